"""The course of one world's episode, as the kernels of a step and of a rollout both follow it.

`first` is the first of a block of worlds, and `which` has a bit for each of them that is meant.
"""

import math
from typing import NamedTuple

from swarm.backend.kernel import ONE, Array, Record, device, u32
from swarm.backend.structs import flat, nth, part
from swarm.backend.vectors import at_least, at_most, clear, copy, lowest_bit, without_lowest
from swarm.rules.arrays import MOVE, NOISE, RULES, SENSE, START, VARY, Arrays, run
from swarm.translation.faults import refuse


class TimeLimits(NamedTuple):
    horizon: int
    short_seed: Array  # [world] the episodes that are cut short, or empty
    short_limit: Array


@device
def begin(first: Arrays, which: int) -> None:
    """New episodes, whose seeds are set already."""
    left = which
    while left:
        arrays, left = nth(first, lowest_bit(left)), without_lowest(left)
        arrays.episode[0].step = 0
        for i in range(len(arrays.command)):
            arrays.scene.shapes[i] = arrays.blank[i]
        clear(flat(arrays.command))
        clear(arrays.extras)
    run(first, START, VARY, which)


@device
def observe(first: Arrays, which: int) -> None:
    left = which
    while left:
        clear(nth(first, lowest_bit(left)).readings)
        left = without_lowest(left)
    run(first, SENSE, NOISE, which)


@device
def choose_motion(arrays: Arrays, team: Record, body: int, choice: float) -> None:
    """Set an agent's command to a row of its table of motions."""
    controls, command = arrays.controls[u32(body)], arrays.command[u32(body)]
    if 0 <= choice < controls.choices:
        start = (controls.first_motion + u32(choice)) * len(command)
        copy(arrays.motions, start, command, 0, len(command))
        return
    clear(command)
    if arrays.scene.shapes[u32(body)].active:
        refuse(arrays, team.no_such_choice, body - team.start, 0, 0, 0)


@device
def give_command(
    arrays: Arrays, team: Record, body: int, values: Array, at: int, forgiving: bool
) -> None:
    """Set an agent's command to `values[at:]`, clamped. NaN counts as 0, if it is forgiven."""
    command, given = arrays.command[u32(body)], part(values, at, at + team.commands)
    for column in range(len(given)):
        command[column] = at_least(at_most(given[column], ONE), -ONE)
        if math.isnan(given[column]):
            command[column] = 0
            if not forgiving and arrays.scene.shapes[u32(body)].active:
                refuse(arrays, team.not_a_number, body - team.start, 0, 0, 0)


@device
def advance(first: Arrays, which: int) -> None:
    """Carry out the commands and apply the rules."""
    run(first, MOVE, MOVE, which)
    left, agents = which, first.teams[len(first.teams) - 1].stop
    while left:
        arrays, left = nth(first, lowest_bit(left)), without_lowest(left)
        arrays.episode[0].step, arrays.episode[0].terminated = arrays.episode[0].step + 1, False
        for body in part(arrays.scene.shapes, first.teams[0].start, agents):
            body.reward = 0
    run(first, RULES, RULES, which)


@device
def is_truncated(episode: Record, limits: TimeLimits, w: int) -> bool:
    is_short = len(limits.short_seed) > 0 and limits.short_seed[w] == episode.seed
    limit = limits.short_limit[w] if is_short else limits.horizon
    return episode.step >= limit and not episode.terminated


@device
def write_view(
    arrays: Arrays, team: Record, observations: Array, at: int, alive: Array, first: int
) -> None:
    """A team's readings go to the flat `observations` from `at`, and `alive` from `first`."""
    agents = part(arrays.scene.shapes, team.start, team.stop)
    copy(arrays.readings, team.features_before, observations, at, len(agents) * team.features)
    flags = part(alive, first, first + len(agents))
    for agent in range(len(agents)):
        flags[agent] = agents[agent].active
