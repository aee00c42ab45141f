"""The rovers' scripted teams at the harder levels. Each robot has only its readings and memory.

`sight` is the camera's reach, and `channels` the number of kinds that it tells apart.
"""

import math

from swarm.backend.kernel import Array
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.short_range import (
    SECTORS,
    is_blocked,
    nearest_seen,
    nearness,
    sector_bearing,
    size,
    steer,
    wander,
)

# The cameras' channels in the three tasks.
FOOD, NEST, FORAGERS = 0, 1, 2
LOAD, GOAL = 0, 1
PREY, PREDATORS = 0, 1

# In a robot's memory. The first number is `wander`'s.
TURNING, STEPS_LEFT, SENSE = 0, 1, 2

LETTING_GO_STEPS, LETTING_GO_PROBABILITY = 8.0, 0.03
CIRCLING_STEPS, CIRCLING_GAP = 7.0, 0.08


def forage(
    readings: Array, memory: Array, command: Array, random: Array, sight: float, channels: int
) -> None:
    """Wander until food is in sight, grip it, and wander with it until the nest is."""
    is_loaded = readings[size(channels)] > 0.5
    near, angle = nearest_seen(readings, channels, NEST)
    if not is_loaded:
        near, angle = _free_food(readings, sight, channels)

    # A teammate that is this close may be pulling at the same item, so one of them gives up.
    near_mate, _ = nearest_seen(readings, channels, FORAGERS)
    if is_loaded and (1.0 - near_mate) * sight < 0.13 and random[1] < LETTING_GO_PROBABILITY:
        memory[STEPS_LEFT] = LETTING_GO_STEPS
    if memory[STEPS_LEFT] > 0.0:
        near, is_loaded = 0.0, False
        memory[STEPS_LEFT] -= 1.0

    gap = (1.0 - near) * sight
    if near == 0.0 or (not is_loaded and _must_dodge(readings, memory, gap)):
        wander(readings, memory, command, random)
    else:
        steer(command, angle)
    command[2] = 1.0 if is_loaded or gap < 0.1 else -1.0


def push(readings: Array, memory: Array, command: Array, random: Array, sight: float) -> None:
    """Chen et al. (2015): push the load where the goal is out of sight, and elsewhere circle it.

    A robot goes on circling for a few steps after it has lost the goal, to get well behind.
    """
    near, inward = nearest_seen(readings, 2, LOAD)
    near_goal, to_goal = nearest_seen(readings, 2, GOAL)
    if near_goal > 0.0 and math.cos(to_goal - inward) < 0.8:
        memory[STEPS_LEFT] = CIRCLING_STEPS
        memory[SENSE] = math.copysign(1.0, math.sin(to_goal - inward))

    gap = (1.0 - near) * sight
    if near == 0.0 or _must_dodge(readings, memory, gap):
        wander(readings, memory, command, random)
    elif memory[STEPS_LEFT] > 0.0:
        tangent = max(math.pi / 2.0 - 6.0 * (gap - CIRCLING_GAP), 0.0)
        steer(command, inward - memory[SENSE] * tangent)
    else:
        steer(command, inward)
    memory[STEPS_LEFT] = max(memory[STEPS_LEFT] - 1.0, 0.0)


def hunt(readings: Array, memory: Array, command: Array, random: Array, sight: float) -> None:
    """Wander until the prey is in sight. Head for it, and while it is far, away from teammates."""
    near, to_prey = nearest_seen(readings, 2, PREY)
    if near == 0.0:
        wander(readings, memory, command, random)
        return
    crowding = 0.0  # positive if the teammates are to the left of the way to the prey
    for sector in range(SECTORS):
        mate = nearness(readings, 2, PREDATORS, sector)
        crowding += mate * math.sin(sector_bearing(sector) - to_prey)
    gap = (1.0 - near) * sight - rover.RADIUS
    memory[TURNING] = 0.0
    steer(command, to_prey - math.atan(crowding * min(max(gap, 0.0) / 0.4, 1.0)))


def _must_dodge(readings: Array, memory: Array, gap: float) -> bool:
    """Whether it is turning away, or touches something other than its target, `gap` ahead."""
    return bool(memory[TURNING] != 0.0 or (gap > 0.2 and is_blocked(readings, 0.03)))


def _free_food(readings: Array, sight: float, channels: int) -> tuple[float, float]:
    """The nearness and bearing of the nearest food that has no teammate beside or before it."""
    best, angle = 0.0, 0.0
    for sector in range(SECTORS):
        food, mate = nearness(readings, channels, FOOD, sector), 0.0
        for beside in range(sector + SECTORS - 1, sector + SECTORS + 2):
            mate = max(mate, nearness(readings, channels, FORAGERS, beside % SECTORS))
        if food > best and (mate == 0.0 or (food - mate) * sight > 0.09):
            best, angle = food, sector_bearing(sector)
    return best, angle
