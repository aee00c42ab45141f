"""The ground sensor."""

import functools
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from swarm.backend.kernel import ZERO, Array
from swarm.physics.scene import arrange, members, search
from swarm.physics.shapes import clearance
from swarm.rules.one_world import OneWorld
from swarm.sensors.reading import names, sense
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class Ground:
    """For each kind of zone: 1 where the robot's centre is on one, and else 0."""

    zones: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "zones", names(self.zones))

    @property
    def size(self) -> int:
        return len(self.zones)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene = world.arrays.scene
        starts, stops = spans(world.stage, self.zones)
        arrange(scene, members(world.stage, self.zones))
        for robot, reading in zip(robots, readings, strict=True):
            for slot in range(search(scene, robot.x, robot.y, ZERO) if robot.active else 0):
                zone = scene.shapes[scene.found[slot]]
                if (
                    zone.index != robot.index
                    and clearance(zone, scene.edges, robot.x, robot.y)[0] <= 0
                ):
                    for kind in range(len(reading)):
                        if starts[kind] <= zone.index < stops[kind]:
                            reading[kind] = 1.0


def ground(world: World, observers: str, zones: tuple[str, ...]) -> Tensor:
    """`[world, observer, zone]`: `Ground` for a batch."""
    return sense(world, observers, Ground(zones))


@beforehand
@functools.lru_cache(64)
def spans(stage: Stage, kinds: tuple[str, ...]) -> tuple[Array, Array]:
    """Where each team or kind starts on the body axis, and where it stops."""
    found = [stage.span(kind) for kind in kinds]
    return np.array([span.start for span in found], int), np.array(
        [span.stop for span in found], int
    )
