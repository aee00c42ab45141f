"""The sensor that gives a set: the bodies within a range."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import FAR, ONE, TINY, Array, Record, device, not_inlined, u32
from swarm.backend.structs import part
from swarm.core.errors import UsageError
from swarm.physics.scene import Members, Scene, arrange, members
from swarm.rules.geometry import in_frame, offset
from swarm.rules.one_world import OneWorld
from swarm.sensors.nearest_kernel import list_near
from swarm.simulation.bodies import require_positive


@dataclass(frozen=True)
class Neighbours:
    """The active `targets` within `reach`, centre to centre, as a set of up to `slots` members.

    A slot has 1 if it is filled, the distance, and the bearing's cosine and sine. With `velocity`,
    it also has the target's velocity relative to the robot, as (ahead, left). If there are too
    many, the nearest are kept.
    """

    targets: str
    slots: int
    reach: float = math.inf
    velocity: bool = False
    torus: float = 0.0  # the side of a square whose opposite edges are joined; 0 for none
    nearest_first: bool = True  # or else in the stage's order; it matters only without an encoder

    def __post_init__(self) -> None:
        require_positive(self, "a Neighbours sensor", "slots", "reach")
        if self.torus < 0:
            raise UsageError(f"the side of a torus cannot be {self.torus}")

    @property
    def name(self) -> str:
        return self.targets

    @property
    def shape(self) -> tuple[int, int]:
        return self.slots, 6 if self.velocity else 4

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, columns = world.arrays.scene, self.shape[1]
        self.prepare(world)
        for robot, reading in zip(robots, readings, strict=True):
            for rank in range(self.find(world, robot)):
                slot = reading[rank * columns : (rank + 1) * columns]
                _describe(robot, scene.shapes[scene.found[rank]], float(self.torus), slot)

    def prepare(self, world: OneWorld) -> None:
        """Call it once before `find`."""
        if not self.torus:
            arrange(world.arrays.scene, members(world.stage, (self.targets,)))

    def find(self, world: OneWorld, robot: Record) -> int:
        """List in the scene's `found` the bodies that a robot senses, and count them."""
        targets, reach = members(world.stage, (self.targets,)), float(min(self.reach, FAR))
        count = _rank(world.arrays.scene, robot, targets, self.slots, reach, float(self.torus))
        if not self.nearest_first:
            _sort(world.arrays.scene.found, count)
        return count


@not_inlined
def _rank(
    scene: Scene, robot: Record, targets: Members, slots: int, reach: float, torus: float
) -> int:
    """An insertion sort, which keeps the `slots` nearest. A torus has no grid, so all are tried."""
    if not robot.active:
        return 0
    if torus > 0:
        candidates = len(targets[0])
        for place in range(candidates):
            scene.keys[place] = targets[0][place]
    else:
        candidates = list_near(scene, robot, (slots, reach, 0))
    kept, squares, count = scene.found, scene.values, 0
    for index in part(scene.keys, 0, candidates):
        body = scene.shapes[u32(index)]
        dx, dy = offset(robot, body, torus)
        square = dx * dx + dy * dy
        is_seen = body.active and index != robot.index and square <= reach * reach
        if not is_seen or (count == slots and square >= squares[u32(count - 1)]):
            continue
        count = min(count + 1, slots)
        place = count - 1
        while place > 0 and squares[u32(place - 1)] > square:
            kept[u32(place)], squares[u32(place)] = kept[u32(place - 1)], squares[u32(place - 1)]
            place -= 1
        kept[u32(place)], squares[u32(place)] = index, square
    return count


@device
def _sort(indices: Array, count: int) -> None:
    for done in range(1, count):
        index, place = indices[done], done
        while place > 0 and indices[place - 1] > index:
            indices[place] = indices[place - 1]
            place -= 1
        indices[place] = index


@device
def _describe(robot: Record, body: Record, torus: float, slot: Array) -> None:
    dx, dy = offset(robot, body, torus)
    ahead, left = in_frame(robot, dx, dy)
    gap = math.sqrt(dx * dx + dy * dy)
    scale = ONE / max(gap, TINY)
    slot[0], slot[1] = ONE, gap
    slot[2], slot[3] = ahead * scale, left * scale
    if len(slot) > 4:
        slot[4], slot[5] = in_frame(robot, body.vx - robot.vx, body.vy - robot.vy)
