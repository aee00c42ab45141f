"""The sector camera."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from swarm.backend.kernel import FAR, TINY, Array, Record, device
from swarm.physics.scene import Scene, arrange, members, search
from swarm.physics.shapes import outlines, ray_length
from swarm.rules.geometry import bearing, distance
from swarm.rules.one_world import OneWorld
from swarm.sensors.ground import spans
from swarm.sensors.reading import names, sense
from swarm.simulation.bodies import Stage, require_positive
from swarm.simulation.world import World
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class Camera:
    """A field of view around the heading, cut into equal sectors from right to left.

    Each sector has a channel for each of `kinds`, then one for lit LEDs. A reading is
    1 - distance / reach to the edge of the nearest such body, and 0 for none. A body shows in the
    sector of its centre, unless a solid body or a wall hides its centre.
    """

    sectors: int
    reach: float  # from the centre
    field: float = 2 * math.pi
    kinds: tuple[str, ...] = ()
    leds: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", names(self.kinds))
        require_positive(self, "a camera", "sectors", "reach", "field")

    @property
    def edges(self) -> tuple[float, ...]:
        """The angles that bound the sectors."""
        return tuple(self.field * (edge / self.sectors - 0.5) for edge in range(self.sectors + 1))

    @property
    def size(self) -> int:
        return self.sectors * (len(self.kinds) + self.leds)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, reach = world.arrays.scene, float(min(self.reach, FAR))
        starts, stops = spans(world.stage, self.kinds)
        has_led, channels = _leds(world.stage, self.leds), self.size // self.sectors
        arrange(scene, members(world.stage, self.kinds, solids=True, signal="led"))
        for robot, reading in zip(robots, readings, strict=True):
            count = search(scene, robot.x, robot.y, reach) if robot.active else 0
            for slot in range(count):
                body = scene.shapes[scene.found[slot]]
                is_shown = is_lit = has_led[body.index] != 0 and body.signal > 0.0
                for kind in range(len(starts)):
                    is_shown |= starts[kind] <= body.index < stops[kind]
                if not is_shown or body.index == robot.index:
                    continue
                across = bearing(robot, body) / float(self.field) + 0.5
                if not 0.0 <= across <= 1.0 or _is_hidden(scene, count, robot, body):
                    continue
                nearness = 1.0 - max(distance(robot, body) - body.radius, 0.0) / reach
                first = channels * min(int(across * self.sectors), self.sectors - 1)
                for kind in range(len(starts)):
                    if starts[kind] <= body.index < stops[kind]:
                        reading[first + kind] = max(reading[first + kind], nearness)
                if is_lit:
                    reading[first + len(starts)] = max(reading[first + len(starts)], nearness)


def camera(world: World, observers: str, lens: Camera, kinds: tuple[str, ...] = ()) -> Tensor:
    """`[world, observer, sector, channel]`: a `Camera` for a batch, with these `kinds`."""
    readings = sense(world, observers, replace(lens, kinds=kinds or lens.kinds))
    return readings.unflatten(2, (lens.sectors, -1))


@beforehand
@functools.lru_cache(32)
def _leds(stage: Stage, wanted: bool) -> Array:
    has_led = np.zeros(len(outlines(stage)[0]), bool)
    has_led[: len(stage.bodies)] = [wanted and body.signal == "led" for body in stage.bodies]
    return has_led


@device
def _is_hidden(scene: Scene, count: int, robot: Record, target: Record) -> bool:
    """Whether one of the shapes just found stands between a robot and the target's centre."""
    gap = max(distance(robot, target), TINY)
    dx, dy = (target.x - robot.x) / gap, (target.y - robot.y) / gap
    # What stands on a zone does not hide it: only the way to its edge has to be clear.
    way = gap if target.solid else gap - target.radius
    for slot in range(count):
        shape = scene.shapes[scene.found[slot]]
        blocks = ray_length(shape, scene.edges, robot.x, robot.y, dx, dy) < way
        if blocks and shape.solid and shape.index != robot.index and shape.index != target.index:
            return True
    return False
