"""A whole step of a batch in one launch: commands, physics, rules, restarts and observations."""

from typing import NamedTuple

from swarm.backend.kernel import Array, device, u32
from swarm.backend.structs import flat, matrix, nth, part
from swarm.backend.vectors import clear, lowest_bit, without_lowest
from swarm.core.noise import next_seed
from swarm.rules.arrays import Arrays, hand_over_fault
from swarm.rules.episode import (
    TimeLimits,
    begin,
    choose_motion,
    give_command,
    hold_actions,
    is_truncated,
    observe,
    write_view,
)
from swarm.rules.states import States, load_state, store_state


class Shown(NamedTuple):
    """Worlds and their views. Each team's `[world, agent, ...]` follows the one before it."""

    states: States
    observations: Array  # flat
    alive: Array  # flat


class StepJob(NamedTuple):
    fault: Array
    slots: int  # worlds in a block
    stops_at_fault: int  # a GPU does not, since nothing reads its faults
    discrete: int  # a bit for each team, set if its actions are choices
    limits: TimeLimits
    actions: Array  # flat, in the order of `Shown`
    before: States
    after: Shown
    reached: Shown  # written only for the worlds whose episodes restart
    restarts: Array  # one number, which is set to 1 if any does
    over: Array  # [world] which episodes have ended for good; empty if they restart
    rewards: Array  # flat
    ends: Array  # [(terminated, truncated), world]
    metrics: Array  # [metric, world]


@device
def take_step(block: int, job: StepJob, first: Arrays) -> None:
    """For the `job.slots` worlds of a block."""
    start, worlds = block * job.slots, len(job.before.seed)
    count = min(job.slots, worlds - start)
    for slot in range(count):
        load_state(job.before, start + slot, nth(first, slot))
        clear(flat(nth(first, slot).command))
        if len(job.over) and job.over[start + slot]:
            for body in part(nth(first, slot).scene.shapes, 0, len(first.command)):
                body.active = False  # so that they cost next to nothing
    _take_actions(job, first, start, count)
    everyone, restarting = (1 << count) - 1, 0
    hold_actions(first, everyone, job.limits, start, job.discrete & 1 != 0, False)
    observe(first, everyone)
    for slot in range(count):
        restarting |= _finish(job, nth(first, slot), u32(start + slot)) << slot
    if restarting:
        _restart(job, first, start, restarting)
    if not (first.fault[0] and job.stops_at_fault):
        for slot in range(count):
            _show(nth(first, slot), job.after, u32(start + slot))
    hand_over_fault(first, job.fault)


@device
def _take_actions(job: StepJob, first: Arrays, start: int, count: int) -> None:
    at = 0
    for number in range(len(first.teams)):
        team, is_discrete = first.teams[number], job.discrete >> number & 1
        agents, columns = team.stop - team.start, 1 if is_discrete else team.commands
        actions = matrix(job.actions, at, len(job.before.seed), agents * columns)
        for slot in range(count):
            arrays, own = nth(first, slot), actions[u32(start + slot)]
            for agent in range(agents):
                if is_discrete:
                    choose_motion(arrays, team, team.start + agent, own[agent])
                else:
                    give_command(arrays, team, team.start + agent, own, agent * columns, False)
        at += actions.size


@device
def _finish(job: StepJob, arrays: Arrays, w: int) -> int:
    """Write what the step paid and how it ended. Returns 1 if a new episode is to begin."""
    for team in arrays.teams:
        agents = part(arrays.scene.shapes, team.start, team.stop)
        at = len(job.before.seed) * team.agents_before + w * len(agents)
        paid = part(job.rewards, at, at + len(agents))
        for agent in range(len(agents)):
            paid[agent] = agents[agent].reward
    for metric in range(len(job.metrics)):
        job.metrics[metric, w] = arrays.extras[metric]
    episode = arrays.episode[0]
    terminated, truncated = episode.terminated, is_truncated(episode, job.limits, w)
    job.ends[0, w], job.ends[1, w] = terminated, truncated
    if len(job.over):
        job.over[w] |= terminated or truncated
        return 0
    return 1 if terminated or truncated else 0


@device
def _restart(job: StepJob, first: Arrays, start: int, which: int) -> None:
    job.restarts[0], left = 1, which
    while left:
        arrays = nth(first, lowest_bit(left))
        _show(arrays, job.reached, u32(start + lowest_bit(left)))
        arrays.episode[0].seed, left = next_seed(arrays.episode[0].seed), without_lowest(left)
    begin(first, which)
    observe(first, which)


@device
def _show(arrays: Arrays, shown: Shown, w: int) -> None:
    store_state(arrays, shown.states, w)
    worlds = len(shown.states.seed)
    for team in arrays.teams:
        agents = team.stop - team.start
        at = worlds * team.features_before + w * agents * team.features
        seat = worlds * team.agents_before + w * agents
        write_view(arrays, team, shown.observations, at, shown.alive, seat)
