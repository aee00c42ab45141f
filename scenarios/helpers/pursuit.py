"""Predator-prey's kernels: what each side observes, who is caught, and how predators encircle.

Predators stand first on the body axis, then the prey, then any obstacles.
"""

import math

import numpy as np
from torch import Tensor

from swarm.backend.kernel import FAR, ZERO, Array, device, f32, launch
from swarm.physics.shapes import cos_sin
from swarm.scenarios.helpers.rover import RADIUS, head_for
from swarm.scenarios.helpers.sighting import frame_of, sight, turned
from swarm.simulation.world import World

CONTACT = 2 * RADIUS + 0.005  # centres this close are touching
CAPTURE_REWARD = f32(10)


def observations(world: World) -> tuple[Tensor, Tensor]:
    """The predators' and the prey's, each in the robot's own frame."""
    prey, (worlds, bodies) = world.stage.span("prey"), world.active.shape
    obstacles = 6 * (bodies > prey.stop)
    hunters = world.pose.new_empty(worlds, prey.start, 13 + obstacles)
    hunted = world.pose.new_empty(worlds, prey.stop - prey.start, 11 + obstacles)
    launch(_observe, worlds, world.pose, world.active, hunters, hunted)
    return hunters, hunted


def captures(world: World, cost: float) -> tuple[Tensor, ...]:
    """Who stays active, both sides' rewards, how many prey are caught by now, and whether all are.

    A metre to the nearest enemy costs a predator `cost`, and earns a prey as much.
    """
    prey, worlds, empty = world.stage.span("prey"), world.pose.shape[0], world.pose.new_empty
    hunters, hunted = empty(worlds, prey.start), empty(worlds, prey.stop - prey.start)
    results = world.active.clone(), hunters, hunted, empty(worlds), world.active.new_empty(worlds)
    launch(_capture, worlds, world.pose, world.active, f32(cost), *results)
    return results


def encircle(world: World, fan: float = 1.0) -> Tensor:
    """Head for the prey, and sideways away from the two nearest teammates while it is far."""
    seen = observations(world)[0]
    course = seen.new_empty(seen.shape[:2])
    launch(_encircle, len(seen), seen, float(fan), course)
    return head_for(course)


@device
def _observe(w: int, poses: Array, actives: Array, hunters: Array, hunted: Array) -> None:
    pose, active, predators = poses[w], actives[w], hunters.shape[1]
    robots = predators + hunted.shape[1]
    for i in range(predators):
        frame, out = frame_of(pose, i), hunters[w, i]
        prey = sight(pose, active, i, frame, predators, robots, 1, out)
        sight(pose, active, i, frame, 0, predators, 2, out[3:])
        out[9], out[10] = cos_sin(pose[prey, 2] - pose[i, 2])
        out[11], out[12] = turned(frame, -frame[0], -frame[1])
        if len(pose) > robots:
            sight(pose, active, i, frame, robots, len(pose), 2, out[13:])
    for i in range(predators, robots):
        frame, out = frame_of(pose, i), hunted[w, i - predators]
        sight(pose, active, i, frame, 0, predators, 3, out)
        out[9], out[10] = turned(frame, -frame[0], -frame[1])
        if len(pose) > robots:
            sight(pose, active, i, frame, robots, len(pose), 2, out[11:])


@device
def _capture(
    w: int, pose: Array, active: Array, cost: float, stays: Array, hunters: Array, hunted: Array,
    gone: Array, done: Array,
) -> None:  # fmt: skip
    predators, robots = hunters.shape[1], hunters.shape[1] + hunted.shape[1]
    prize, free = ZERO, 0
    for i in range(predators, robots):
        gap = _gap(pose[w], active[w], i, 0, predators) if active[w, i] else ZERO
        loss = CAPTURE_REWARD if 0 < gap <= CONTACT else ZERO
        stays[w, i], hunted[w, i - predators] = active[w, i] and not loss, cost * gap - loss
        prize, free = prize + loss, free + stays[w, i]
    gone[w], done[w] = hunted.shape[1] - free, free == 0
    for i in range(predators):
        hunters[w, i] = prize - cost * _gap(pose[w], active[w], i, predators, robots)


@device
def _gap(pose: Array, active: Array, i: int, start: int, stop: int) -> float:
    """From body i to the nearest in start:stop, or 0 if there is none."""
    least, x, y = FAR, pose[i, 0], pose[i, 1]
    for j in range(np.uint64(start), np.uint64(stop)):
        dx, dy = pose[j, 0] - x, pose[j, 1] - y
        least = min(least, dx * dx + dy * dy if active[j] else FAR)
    return math.sqrt(least) if least < FAR else ZERO


@device
def _encircle(w: int, seen: Array, fan: float, course: Array) -> None:
    for i in range(seen.shape[1]):
        distance, cos, sin, crowding = seen[w, i, 0], seen[w, i, 1], seen[w, i, 2], 0.0
        for mate in (3, 6):
            gap, mate_cos, mate_sin = seen[w, i, mate], seen[w, i, mate + 1], seen[w, i, mate + 2]
            # Seen from the prey, a teammate crowds us the more, the closer its direction to ours.
            beyond = gap * (mate_cos * cos + mate_sin * sin) - distance
            aside = gap * (mate_sin * cos - mate_cos * sin)
            if gap > 0 and aside != 0:
                closeness = (1 - beyond / math.sqrt(beyond * beyond + aside * aside)) / 2
                crowding += math.copysign(closeness, aside)
        tangent = fan * crowding * min(max((distance - CONTACT) / 0.4, 0.0), 1.0)
        course[w, i] = math.atan2(sin - tangent * cos, cos + tangent * sin)
