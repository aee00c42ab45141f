"""The nearest bodies, and the clusters that bodies form."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from swarm.backend.kernel import FAR, TWO, Array, Record, device, f32, i64, u32
from swarm.backend.structs import part
from swarm.core.errors import UsageError
from swarm.physics.scene import Scene, arrange, members, pair_up, search
from swarm.physics.shapes import facing
from swarm.rules.geometry import in_frame, sight, square_distance
from swarm.rules.one_world import OneWorld, span_of
from swarm.sensors.reading import sense
from swarm.simulation.world import World

_NOBODY, _INDEX = 2**62, 2**31 - 1  # a key above all others, and the bits of a key's index
_SLACK = f32(1.001)


@dataclass(frozen=True)
class Nearest:
    """The distance, and the bearing's cosine and sine, of the `k` nearest active `targets`.

    They are within `reach`, centre to centre, and the nearest comes first. Zeros stand for none.
    """

    targets: str
    k: int = 1
    reach: float = math.inf

    columns: ClassVar[int] = 3  # for each body; a fourth is its place among the targets, plus 1

    def __post_init__(self) -> None:
        if self.k < 0:
            raise UsageError(f"k, the number of nearest bodies, cannot be {self.k}")

    @property
    def size(self) -> int:
        return self.columns * self.k

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, (start, stop) = world.arrays.scene, span_of(world.stage, self.targets)
        targets, reach = members(world.stage, (self.targets,)), float(min(self.reach, FAR))
        has_grid = targets[1] >= 0
        if has_grid:
            arrange(scene, targets)
        for robot, reading in zip(robots, readings, strict=True):
            if not robot.active:
                continue
            if has_grid:
                count = _rank_those_near(scene, robot, self.k, reach)
            else:
                count = _rank_all(part(scene.shapes, start, stop), robot, reach, scene.keys)
            key = -1
            for rank in range(self.k):
                key = _next_key(scene.keys, count, key)
                if key == _NOBODY:
                    break
                body, at = scene.shapes[u32(key & _INDEX)], self.columns * rank
                reading[u32(at)], reading[u32(at + 1)], reading[u32(at + 2)] = sight(robot, body)
                if self.columns > 3:
                    reading[at + 3] = body.index - start + 1


class _Indexed(Nearest):
    columns = 4


@dataclass(frozen=True)
class HeadingOf:
    """The cosine and sine of the nearest target's heading, in the robot's frame. Zeros for none."""

    targets: str

    size = 2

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
    return Sighting(rows[..., :3].contiguous(), rows[..., 3].long() - 1)


def largest_cluster(world: OneWorld, name: str, link: float) -> float:
    """The share of a team's or kind's active bodies that its largest cluster holds.

    Bodies whose centres are within `link` of each other are in one cluster.
    """
    present = arrange(world.arrays.scene, members(world.stage, (name,)))
    return _largest(world.arrays.scene, world.bodies(name), present, link) / max(present, 1)


@device
def _key(robot: Record, body: Record, reach: float) -> int:
    """The bits of the squared distance above the body's index. They rank as the distance does."""
    square = square_distance(robot, body)
    counts = body.active & (body.index != robot.index) & (square <= reach * reach)
    key = i64(np.float32(square).view(np.uint32)) << 31 | i64(body.index)
    return key if counts else _NOBODY


@device
def _rank_all(bodies: Array, robot: Record, reach: float, keys: Array) -> int:
    for slot in range(len(bodies)):
        keys[slot] = _key(robot, bodies[slot], reach)
    return len(bodies)


@device
def _rank_those_near(scene: Scene, robot: Record, k: int, reach: float) -> int:
    """Widen the search until it is sure to hold the nearest."""
    radius = scene.grid[0].cell
    while True:
        radius = min(TWO * radius, reach)
        count, within = search(scene, robot.x, robot.y, radius), 0
        for slot in range(count):
            scene.keys[slot] = _key(robot, scene.shapes[scene.found[slot]], radius)
            within += scene.keys[slot] != _NOBODY
        if within >= k or not radius < reach:
            return count


@device
def _next_key(keys: Array, count: int, last: int) -> int:
    least = _NOBODY
    for slot in range(count):
        least = min(least, keys[slot] if keys[slot] > last else _NOBODY)
    return least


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
