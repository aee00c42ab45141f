"""The course of one world's episode, as the kernels of a step and of a rollout both follow it."""

import math
from typing import NamedTuple

from swarm.backend.kernel import ONE, ZERO, Array, Record, device, u32
from swarm.backend.vectors import copy
from swarm.rules.arrays import MOVE, NOISE, RULES, SENSE, START, VARY, Arrays, clear_rows, run
from swarm.translation.faults import refuse


class TimeLimits(NamedTuple):
    horizon: int
    short_seed: Array  # [world] the episodes that are cut short, or empty
    short_limit: Array


@device
def begin(arrays: Arrays, seed: int) -> None:
    arrays.episode[0].seed, arrays.episode[0].step = seed, 0
    for i in range(len(arrays.command)):
        arrays.scene.shapes[i] = arrays.blank[i]
    clear_commands(arrays)
    for index in range(len(arrays.extras)):
        arrays.extras[index] = 0
    run(arrays, START, VARY)


@device
def clear_commands(arrays: Arrays) -> None:
    for i in range(len(arrays.command)):
        for column in range(arrays.command.shape[1]):
            arrays.command[i, column] = 0


@device
def observe(arrays: Arrays) -> None:
    for team in arrays.teams:
        clear_rows(arrays.readings, team.start, team.stop)
    run(arrays, SENSE, NOISE)


@device
def choose_motion(arrays: Arrays, team: Record, body: int, choice: float) -> None:
    """Set an agent's command to a row of its table of motions."""
    controls, command = arrays.controls[u32(body)], arrays.command[u32(body)]
    if 0 <= choice < controls.choices:
        start = (controls.first_motion + int(choice)) * len(command)
        copy(arrays.motions, start, command, 0, len(command))
        return
    for column in range(len(command)):
        command[column] = 0
    if arrays.scene.shapes[u32(body)].active:
        refuse(arrays, team.no_such_choice, body - team.start, 0, 0, 0)


@device
def give_command(arrays: Arrays, team: Record, body: int, values: Array, at: int) -> None:
    """Set an agent's command to `values[at:]`, clamped."""
    command = arrays.command[u32(body)]
    for column in range(len(command)):
        value = values[u32(at + column)] if column < team.commands else ZERO
        if math.isnan(value):
            value = ZERO
            if arrays.scene.shapes[u32(body)].active:
                refuse(arrays, team.not_a_number, body - team.start, 0, 0, 0)
        command[column] = min(max(value, -ONE), ONE)


@device
def advance(arrays: Arrays, limits: TimeLimits, w: int) -> tuple[bool, bool]:
    """Carry out the commands and apply the rules. Returns `terminated` and `truncated`."""
    episode = arrays.episode[0]
    run(arrays, MOVE, MOVE)
    episode.step, episode.terminated = episode.step + 1, False
    for team in arrays.teams:
        for body in range(team.start, team.stop):
            arrays.scene.shapes[u32(body)].reward = 0
    run(arrays, RULES, RULES)
    is_short = len(limits.short_seed) > 0 and limits.short_seed[w] == episode.seed
    limit = limits.short_limit[w] if is_short else limits.horizon
    return episode.terminated, episode.step >= limit and not episode.terminated


@device
def write_view(arrays: Arrays, team: Record, observations: Array, at: int, alive: Array, first: int) -> None:
    """A team's readings go to the flat `observations` from `at`, and `alive` from `first`."""
    for agent in range(team.stop - team.start):
        body = u32(team.start + agent)
        copy(arrays.readings[body], 0, observations, at + agent * team.features, team.features)
        alive[first + agent] = arrays.scene.shapes[body].active
