"""Microphones."""

import math

import numpy as np
from torch import Tensor

from swarm.bodies import Microphones
from swarm.kernel import FAR, HALF, ONE, TINY, ZERO, Array, device, launch
from swarm.scene import Scene, arrange, make_scene, search
from swarm.sensors.watchers import Watchers, directions, watchers
from swarm.shapes import cos_sin, rotate
from swarm.world import World


def microphones(world: World, observers: str, ears: Microphones) -> Tensor:
    """`[world, observer, microphone]`, from 0 to 1: s / (1 + s).

    s sums over all other speakers: signal * (1 - distance / reach) * (1 + cos(angle off axis)) / 2.
    Nothing blocks sound.
    """
    who, out = watchers(world, observers, len(ears.angles))
    reach, scene = np.float32(min(ears.reach, FAR)), make_scene(world.stage, signal="speaker")
    launch(_listen, len(out), who, world.signal, directions(ears.angles), reach, out, scratch=scene)
    return out


@device
def _listen(
    w: int, who: Watchers, signal: Array, ears: Array, reach: float, out: Array, scene: Scene
) -> None:
    arrange(scene, who.pose[w], who.active[w])
    fading = ONE / reach
    for own in range(who.start, who.stop):
        if not who.active[w, own]:
            continue
        x, y = who.pose[w, own, 0], who.pose[w, own, 1]
        # The cardioid is linear in the direction, so one total and one vector serve all the ears.
        total = east = north = ZERO
        for slot in range(search(scene, x, y, reach)):
            other = scene.found[slot]
            dx, dy = scene.shapes[other].x - x, scene.shapes[other].y - y
            distance = math.sqrt(dx * dx + dy * dy + TINY)
            level = signal[w, other] * max(ONE - distance * fading, ZERO) * np.float32(other != own)
            total += level
            east, north = east + level / distance * dx, north + level / distance * dy
        cos, sin = cos_sin(who.pose[w, own, 2])
        ahead, left = rotate(east, north, cos, -sin)
        for ear in range(len(ears)):
            heard = max(HALF * (total + ahead * ears[ear, 0] + left * ears[ear, 1]), ZERO)
            out[w, own - who.start, ear] = heard / (ONE + heard)
