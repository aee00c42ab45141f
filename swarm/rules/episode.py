"""The course of one world's episode, as the kernels of a step and of a rollout both follow it.

`first` is the first of a block of worlds, and `which` has a bit for each of them that is meant.
"""

import math
from typing import NamedTuple

from swarm.backend.kernel import ONE, ZERO, Array, Record, device, not_inlined, u32
from swarm.backend.structs import flat, nth, part
from swarm.backend.vectors import at_least, at_most, clear, copy, lowest_bit, without_lowest
from swarm.rules.arrays import CHOICES, MOVE, NOISE, RULES, SENSE, START, VARY, Arrays, run
from swarm.translation.faults import refuse


class TimeLimits(NamedTuple):
    horizon: int
    repeat: int  # control steps for each action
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
def hold_actions(
    first: Arrays, which: int, limits: TimeLimits, start: int, are_choices: bool, has_readings: bool
) -> None:
    """Take `limits.repeat` control steps, or fewer where an episode ends, and sum their rewards.

    The worlds of the block are those of the batch from `start` on.
    """
    follows_choices = are_choices and first.phases[CHOICES] < first.phases[CHOICES + 1]
    going = which
    for done in range(limits.repeat):
        if follows_choices:
            if done or not has_readings:
                observe(first, going)
            run(first, CHOICES, CHOICES, going)
        _advance(first, going)
        if limits.repeat == 1:
            return
        going = _add_up(first, going, limits, start, done)
        if not going:
            return


@not_inlined
def _add_up(first: Arrays, which: int, limits: TimeLimits, start: int, done: int) -> int:
    """Make each reward the sum of those so far. Returns the worlds that go on."""
    left, going = which, 0
    while left:
        slot, left = lowest_bit(left), without_lowest(left)
        arrays = nth(first, slot)
        for index in range(len(arrays.earned)):
            body = arrays.scene.shapes[index]
            arrays.earned[index] = body.reward + (arrays.earned[index] if done else ZERO)
            body.reward = arrays.earned[index]
        episode = arrays.episode[0]
        if not (episode.terminated or is_truncated(episode, limits, start + slot)):
            going |= 1 << slot
    return going


@device
def _advance(first: Arrays, which: int) -> None:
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
