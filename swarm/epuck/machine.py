"""Running a state machine of AutoMoDe-Chocolate (Francesca et al., 2015) on one e-puck.

A machine has up to four states, each with a behaviour and up to four exits. A step runs the
behaviour, and then tries the exits in random order. The first that fires wins. None is tried in a
state's first step.

As numbers, a machine is its count of states, and then STATE_SIZE numbers for each of the four.
Those end with EXIT_SIZE numbers for each exit. What is unused has a value all the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import ONE, ZERO, Array, device, f32
from swarm.backend.structs import part
from swarm.backend.vectors import lowest_bit, without_lowest
from swarm.epuck import behaviours
from swarm.epuck.behaviours import ATTRACTION, EXPLORATION, behave, robots_heard
from swarm.epuck.robot import GROUND, HEARD
from swarm.rules.scripts import Controller

MOST_STATES = MOST_EXITS = 4
# An exit's target counts the other states only. It fires by its CHANCE, or else by a sigmoid of the
# robots that are heard, with that COUNT in its middle and that STEEPNESS.
TARGET, CONDITION, CHANCE, COUNT, STEEPNESS, EXIT_SIZE = range(6)
BEHAVIOUR, TAU, ATTRACTION_ALPHA, REPULSION_ALPHA, EXITS, FIRST_EXIT = range(6)
STATE_SIZE = FIRST_EXIT + MOST_EXITS * EXIT_SIZE
SIZE = 1 + MOST_STATES * STATE_SIZE
BLACK, GREY, WHITE, NEIGHBOURS, FEW_NEIGHBOURS, FIXED = range(6)  # the conditions

# A robot's memory. From VOTES on, it has the black readings of each of the last steps, and then
# the white ones.
CURRENT, HAS_RUN, SPIN, VOTES = range(4)
VOTING_STEPS, MAJORITY = 5, 10
MEMORY = VOTES + 2 * VOTING_STEPS
RANDOMS = 2 + MOST_EXITS  # for a spin's length, for the exits' order, and for each exit
_DARKEST, _BRIGHTEST = f32(0.03), f32(0.85)


def controller(team: str, machine: Sequence[float]) -> Controller:
    """A team's policy, in which each robot runs this machine on its own readings."""
    running = _Running(tuple(map(float, machine)))
    return Controller(team, running.step, MEMORY, 2, randoms=RANDOMS, states=state_names(machine))


def state_names(machine: Sequence[float]) -> tuple[str, ...]:
    states = range(int(machine[0]))
    return tuple(
        behaviours.NAMES[int(machine[1 + state * STATE_SIZE + BEHAVIOUR])] for state in states
    )


@dataclass(frozen=True)
class _Running:
    machine: tuple[float, ...]

    @property
    def table(self) -> Array:
        return np.array(self.machine, np.float32)

    def step(self, readings: Array, memory: Array, command: Array, random: Array) -> None:
        step_machine(self.table, readings, memory, command, random)


@device
def step_machine(
    machine: Array, readings: Array, memory: Array, wheels: Array, random: Array
) -> None:
    current = min(max(int(memory[CURRENT]), 0), MOST_STATES - 1)
    state = part(machine, 1 + current * STATE_SIZE, 1 + (current + 1) * STATE_SIZE)
    behaviour, floor = int(state[BEHAVIOUR]), _vote(readings, memory)
    parameter = state[ATTRACTION_ALPHA if behaviour == ATTRACTION else REPULSION_ALPHA]
    parameter = state[TAU] if behaviour == EXPLORATION else parameter
    memory[SPIN] = behave(behaviour, parameter, readings, memory[SPIN], random[0], wheels)
    may_leave, memory[HAS_RUN] = memory[HAS_RUN] != 0 and machine[0] > 1, ONE
    chosen = _chosen_exit(state, floor, readings, random) if may_leave else -1
    if chosen >= 0:
        target = int(state[FIRST_EXIT + chosen * EXIT_SIZE + TARGET]) % (int(machine[0]) - 1)
        memory[CURRENT] = target + (target >= current)
        memory[HAS_RUN] = memory[SPIN] = ZERO


@device
def _chosen_exit(state: Array, floor: int, readings: Array, random: Array) -> int:
    """Or -1. Trying the exits in random order comes to an even choice among those that fire."""
    fired, count = 0, 0  # a bit for each, and their number
    for index in range(min(int(state[EXITS]), MOST_EXITS)):
        way_out = part(state, FIRST_EXIT + index * EXIT_SIZE, FIRST_EXIT + (index + 1) * EXIT_SIZE)
        if random[2 + index] < _chance(way_out, floor, readings):
            fired, count = fired | 1 << index, count + 1
    for _ in range(min(int(random[1] * f32(count)), count - 1)):
        fired = without_lowest(fired)
    return lowest_bit(fired) if fired else -1


@device
def _vote(readings: Array, memory: Array) -> int:
    """BLACK or WHITE if over ten of the last fifteen readings of the floor are, and else GREY."""
    blacks, whites = part(memory, VOTES, MEMORY), part(memory, VOTES + VOTING_STEPS, MEMORY)
    black, white = ZERO, ZERO
    for reading in part(readings, GROUND, HEARD):
        black, white = black + f32(reading < _DARKEST), white + f32(reading > _BRIGHTEST)
    all_black, all_white = ZERO, ZERO
    for age in range(VOTING_STEPS):  # each count moves one place on
        all_black, all_white = all_black + black, all_white + white
        blacks[age], black = black, blacks[age]
        whites[age], white = white, whites[age]
    return BLACK if all_black > MAJORITY else WHITE if all_white > MAJORITY else GREY


@device
def _chance(way_out: Array, floor: int, readings: Array) -> float:
    condition = int(way_out[CONDITION])
    if condition in (NEIGHBOURS, FEW_NEIGHBOURS):
        exponent = way_out[STEEPNESS] * (way_out[COUNT] - robots_heard(readings))
        crowded = ONE / (ONE + f32(math.exp(min(exponent, f32(80)))))
        return crowded if condition == NEIGHBOURS else ONE - crowded
    return way_out[CHANCE] if condition in (FIXED, floor) else ZERO
