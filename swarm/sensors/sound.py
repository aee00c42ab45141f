"""Microphones."""

import math

import numpy as np
from torch import Tensor

from swarm.backend.kernel import (
    FAR,
    HALF,
    ONE,
    TINY,
    ZERO,
    Array,
    device,
    f32,
    launch,
    summing,
    u32,
)
from swarm.physics.scene import Scene, arrange, cover, make_scene, slots_of, whole_lanes
from swarm.physics.shapes import cos_sin, rotate
from swarm.sensors.watchers import Watchers, directions, watchers
from swarm.simulation.bodies import Microphones
from swarm.simulation.world import World


def microphones(world: World, observers: str, ears: Microphones) -> Tensor:
    """`[world, observer, microphone]`, from 0 to 1: s / (1 + s).

    s sums over all other speakers: signal * (1 - distance / reach) * (1 + cos(angle off axis)) / 2.
    Nothing blocks sound.
    """
    who, out = watchers(world, observers, len(ears.angles))
    reach, scene = f32(min(ears.reach, FAR)), make_scene(world.stage, signal="speaker")
    launch(_listen, len(out), who, world.signal, directions(ears.angles), reach, out, scratch=scene)
    return out


@device
def _listen(
    w: int, who: Watchers, signal: Array, ears: Array, reach: float, out: Array, scene: Scene
) -> None:
    for slot in range(arrange(scene, who.pose[w], who.active[w])):
        scene.values[slot] = signal[w, scene.order[slot]]
    for own in range(who.start, who.stop):
        if not who.active[w, own]:
            continue
        total, east, north = _sound_at(scene, who.pose[w, own, 0], who.pose[w, own, 1], reach, own)
        cos, sin = cos_sin(who.pose[w, own, 2])
        ahead, left = rotate(east, north, cos, -sin)
        for ear in range(out.shape[2]):
            heard = max(HALF * (total + ahead * ears[0, ear] + left * ears[1, ear]), ZERO)
            out[w, own - who.start, ear] = heard / (ONE + heard)


@summing
def _sound_at(
    scene: Scene, x: float, y: float, reach: float, own: int
) -> tuple[float, float, float]:
    """The total level and its vector sum. A cardioid is linear, so these serve every ear."""
    box, fading = cover(scene, x, y, reach), ONE / reach
    total = east = north = ZERO
    for row in range(box[2] - 1, box[3] + 1):
        start, stop = slots_of(scene, box, row)
        for lane in range(whole_lanes(stop - start)):
            slot = np.uint64(start + lane)
            dx, dy = scene.circles[0, slot] - x, scene.circles[1, slot] - y
            distance = math.sqrt(dx * dx + dy * dy + TINY)
            counts = (start + lane < stop) & (scene.order[slot] != u32(own))
            level = scene.values[slot] * max(ONE - distance * fading, ZERO)
            share = level / distance
            total += level if counts else ZERO
            east += share * dx if counts else ZERO
            north += share * dy if counts else ZERO
    return total, east, north
