"""Scripted e-pucks that gather by sound. They read 8 infrared sensors and 4 microphones."""

import math

from swarm.backend.kernel import Array
from swarm.rules.geometry import head_for
from swarm.scenarios.helpers.short_range import finish_turn

INFRARED = 8
ROAMING, CROWD_LEFT = 1, 2  # in a robot's memory, after the angle that it has yet to turn
ROAMING_STEPS = 60.0
LEAVING_PROBABILITY = 0.3  # at each step, of a robot that is nearly alone
LEAVING_DECAY = 0.05  # that falls by a factor of e for each such share of the team that it hears


def follow_sound(readings: Array, memory: Array, command: Array, turn_per_step: float) -> None:
    """Call out, and drive to where it is loudest."""
    ahead = _level(readings[INFRARED])
    left = _level(readings[INFRARED + 1])
    behind = _level(readings[INFRARED + 2])
    right = _level(readings[INFRARED + 3])
    course = math.atan2(left - right, ahead - behind)
    command[0], command[1] = head_for(course, turn_per_step)
    command[2] = 1.0


def join_crowds(
    readings: Array, memory: Array, command: Array, random: Array, turn_per_step: float, robots: int
) -> None:
    """Follow the sound, but sooner leave a small cluster than a large one, and roam in silence."""
    crowd = 0.0  # about how many robots it hears
    for microphone in range(INFRARED, INFRARED + 4):
        crowd += _level(readings[microphone]) / 2.0
    leaving = LEAVING_PROBABILITY * math.exp(-crowd / float(robots) / LEAVING_DECAY)
    if memory[ROAMING] == 0.0 and crowd > 0.0:
        if random[0] >= leaving:
            memory[0] = 0.0
            follow_sound(readings, memory, command, turn_per_step)
            return
        memory[ROAMING], memory[CROWD_LEFT] = ROAMING_STEPS, crowd
    hears_more = crowd > memory[CROWD_LEFT] + 0.5
    memory[ROAMING] = 0.0 if hears_more else max(memory[ROAMING] - 1.0, 0.0)

    if memory[0] == 0.0 and max(readings[3], readings[4]) > 0.6:  # something is in the way
        right, left = readings[2] + readings[3], readings[4] + readings[5]
        memory[0] = math.copysign(1.0 + 1.6 * random[1], right - left)
    finish_turn(memory, command, turn_per_step)
    command[2] = 1.0 if crowd == 0.0 else -1.0


def _level(heard: float) -> float:
    """Undoes a microphone's saturation."""
    clamped = min(max(heard, 0.0), 0.9999)
    return clamped / (1.0 - clamped)
