"""The nearest bodies, and the clusters that bodies form."""

import functools
import math
import threading
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from swarm.backend.kernel import FAR, ONE, TINY, TWO, Array, device, f32, i64, launch
from swarm.physics.scene import Scene, arrange, make_scene, pair_up, search
from swarm.physics.shapes import cos_sin, rotate
from swarm.sensors.watchers import Watchers, watchers
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World

_NEVER, _SLACK = map(f32, (np.inf, 1.001))


@dataclass(frozen=True)
class Sighting:
    reading: Tensor  # [world, observer, k, (range, cos, sin)] in its own frame; zeros for none
    index: Tensor  # [world, observer, k] among the targets, nearest first; -1 for none


def nearest(
    world: World, observers: str, targets: str, k: int = 1, reach: float = math.inf
) -> Sighting:
    """The `k` nearest active `targets` within `reach` of each observer, centre to centre."""
    who, reading = watchers(world, observers, k, 3)
    index = world.seed.new_full(reading.shape[:3], -1)
    first, scene = world.stage.span(targets).start, make_scene(world.stage, targets)
    limit = f32(min(reach, FAR))
    launch(_nearest, len(index), who, first, limit, reading, index, scratch=scene)
    return Sighting(reading, index)


def clusters(world: World, name: str, link: float) -> Tensor:
    """`[world]`: the share of a team's or kind's active bodies that its largest cluster holds.

    Bodies whose centres are within `link` of each other are in one cluster.
    """
    who, share = watchers(world, name)[0], world.pose.new_empty(len(world.pose))
    scratch = make_scene(world.stage, name), _parents(world.stage, threading.get_ident())
    launch(_clusters, len(share), who, f32(link), share, scratch=scratch)
    return share


@functools.lru_cache(16)
def _parents(stage: Stage, thread: int) -> Array:
    return np.empty(len(stage.bodies), np.int32)


@device
def _nearest(
    w: int, who: Watchers, first: int, reach: float, reading: Array, index: Array, scene: Scene
) -> None:
    arrange(scene, who.pose[w], who.active[w])
    k, squares = index.shape[2], scene.values
    for own in range(who.start, who.stop):
        if not who.active[w, own]:
            continue
        x, y, radius = who.pose[w, own, 0], who.pose[w, own, 1], scene.grid[0].cell
        while True:  # widen the search until it is sure to hold the nearest
            radius = min(TWO * radius, reach)
            count, within = search(scene, x, y, radius), 0
            for slot in range(count):
                shape = scene.shapes[scene.found[slot]]
                dx, dy = shape.x - x, shape.y - y
                squares[slot] = dx * dx + dy * dy if scene.found[slot] != own else _NEVER
                within += squares[slot] <= radius * radius
            if within >= k or not radius < reach:
                break
        cos, sin = cos_sin(who.pose[w, own, 2])
        for rank in range(min(k, within)):
            other, square = _take_least(scene, count)
            ahead, left = rotate(scene.shapes[other].x - x, scene.shapes[other].y - y, cos, -sin)
            distance, sight = math.sqrt(square), reading[w, own - who.start, rank]
            scale = ONE / max(distance, TINY)
            sight[0], sight[1], sight[2] = distance, ahead * scale, left * scale
            index[w, own - who.start, rank] = other - first


@device
def _take_least(scene: Scene, count: int) -> tuple[int, float]:
    """The find with the least value, and that value, which is struck out."""
    best, least = 0, _NEVER
    for slot in range(count):
        best = slot if scene.values[slot] < least else best
        least = min(least, scene.values[slot])
    scene.values[best] = _NEVER
    return scene.found[best], least


@device
def _clusters(
    w: int, who: Watchers, link: float, share: Array, scratch: tuple[Scene, Array]
) -> None:
    """Union-find. A root's `parent` is minus the size of its cluster."""
    scene, parent = scratch
    present, done, largest = arrange(scene, who.pose[w], who.active[w]), 0, 1
    smallest = FAR
    for own in range(who.start, who.stop):
        parent[own], smallest = -1, min(smallest, scene.shapes[own].reach)
    while done < present:
        done, pairs = pair_up(scene, done, present, _SLACK * link - TWO * smallest)
        for index in range(pairs):
            one, other = scene.pairs[index].a, scene.pairs[index].b
            dx = scene.shapes[other].x - scene.shapes[one].x
            dy = scene.shapes[other].y - scene.shapes[one].y
            a, b = _root(parent, i64(one)), _root(parent, i64(other))
            if a != b and dx * dx + dy * dy <= link * link:
                a, b = (a, b) if parent[a] < parent[b] else (b, a)  # the larger takes in
                parent[a], parent[b] = parent[a] + parent[b], a
                largest = max(largest, -parent[a])
    share[w] = largest / present if present else 0


@device
def _root(parent: Array, body: int) -> int:
    while parent[body] >= 0:
        body = parent[body]
    return body
