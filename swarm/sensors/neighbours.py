"""The nearest bodies, and the clusters that bodies form."""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from swarm.backend.kernel import FAR, TWO, Array, device, f32, i64, u32
from swarm.core.errors import UsageError
from swarm.physics.scene import Scene, arrange, members, pair_up
from swarm.physics.shapes import facing
from swarm.rules.geometry import in_frame, square_distance
from swarm.rules.one_world import OneWorld
from swarm.sensors.nearest_kernel import Place, sight_nearest
from swarm.sensors.reading import sense
from swarm.simulation.world import World

_SLACK = f32(1.001)


@dataclass(frozen=True)
class Nearest:
    """The distance, and the bearing's cosine and sine, of the `k` nearest active `targets`.

    They are within `reach`, centre to centre, and the nearest comes first. Zeros stand for none.
    """

    targets: str
    k: int = 1
    reach: float = math.inf

    columns: ClassVar[int] = 3  # for each body; a fourth is its index, plus 1

    def __post_init__(self) -> None:
        if self.k < 0:
            raise UsageError(f"k, the number of nearest bodies, cannot be {self.k}")

    @property
    def name(self) -> str:
        return f"nearest {self.targets}"

    @property
    def size(self) -> int:
        return self.columns * self.k

    def read_block(self, world: OneWorld, place: Place) -> None:
        wanted = self.k, float(min(self.reach, FAR)), self.columns
        sight_nearest(world.arrays, place, members(world.stage, (self.targets,)), wanted)


class _Indexed(Nearest):
    columns = 4


@dataclass(frozen=True)
class HeadingOf:
    """The cosine and sine of the nearest target's heading, in the robot's frame. Zeros for none."""

    targets: str

    size = 2

    @property
    def name(self) -> str:
        return f"heading of {self.targets}"

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        for robot, reading in zip(robots, readings, strict=True):
            target = world.nearest(robot, self.targets)
            if robot.active and target.active:
                east, north = facing(target)
                reading[0], reading[1] = in_frame(robot, east, north)


@dataclass(frozen=True)
class Sighting:
    reading: Tensor  # [world, observer, k, (range, cos, sin)] in its own frame; zeros for none
    index: Tensor  # [world, observer, k] among the targets, nearest first; -1 for none


def nearest(
    world: World, observers: str, targets: str, k: int = 1, reach: float = math.inf
) -> Sighting:
    """`Nearest` for a batch."""
    rows = sense(world, observers, _Indexed(targets, k, reach)).unflatten(2, (k, 4))
    index = (rows[..., 3].long() - 1 - world.stage.span(targets).start).clamp_min_(-1)
    return Sighting(rows[..., :3].contiguous(), index)


def largest_cluster(world: OneWorld, name: str, link: float) -> float:
    """The share of a team's or kind's active bodies that its largest cluster holds.

    Bodies whose centres are within `link` of each other are in one cluster.
    """
    present = arrange(world.arrays.scene, members(world.stage, (name,)))
    return _largest(world.arrays.scene, world.bodies(name), present, link) / max(present, 1)


@device
def _largest(scene: Scene, bodies: Array, present: int, link: float) -> int:
    """Union-find. A root's `parent` is minus the size of its cluster."""
    parent, done, largest, smallest = scene.keys, 0, min(present, 1), FAR
    for body in bodies:
        parent[u32(body.index)], smallest = -1, min(smallest, body.radius)
    while done < present:
        done, pairs = pair_up(scene, done, present, _SLACK * link - TWO * smallest)
        for index in range(pairs):
            one, other = scene.pairs[index].a, scene.pairs[index].b
            a, b = _root(parent, i64(one)), _root(parent, i64(other))
            if a != b and square_distance(scene.shapes[one], scene.shapes[other]) <= link * link:
                a, b = (a, b) if parent[a] < parent[b] else (b, a)  # the larger takes in
                parent[a], parent[b] = parent[a] + parent[b], a
                largest = max(largest, -parent[a])
    return largest


@device
def _root(parent: Array, body: int) -> int:
    while parent[u32(body)] >= 0:
        body = parent[u32(body)]
    return body
