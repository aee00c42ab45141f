"""A whole step of a batch in one launch: commands, physics, rules, restarts and observations."""

from typing import NamedTuple

from swarm.backend.kernel import Array, device, u32
from swarm.backend.structs import flat, matrix, nth, part
from swarm.backend.vectors import clear
from swarm.core.noise import next_seed
from swarm.rules.arrays import Arrays, hand_over_fault
from swarm.rules.episode import (
    TimeLimits,
    advance,
    begin,
    choose_motion,
    give_command,
    is_truncated,
    observe,
    write_view,
)
from swarm.rules.states import States, load_state, store_state

REACHED, NEXT = range(2)


class StepJob(NamedTuple):
    """In a flat tensor, each team's `[world, agent, ...]` follows that of the team before it."""

    fault: Array
    slots: int  # worlds in a block
    stops_at_fault: int  # a GPU does not, since nothing reads its faults
    discrete: int  # a bit for each team, set if its actions are choices
    limits: TimeLimits
    actions: Array  # flat
    before: States
    after: States
    reached: States  # its bodies and numbers are written only where an episode restarts
    over: Array  # [world] which episodes have ended for good; empty if they restart
    observations: Array  # [(REACHED, NEXT), flat]
    alive: Array  # the same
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
    advance(first, everyone)
    observe(first, everyone)
    _write_views(job, first, start, count, REACHED)
    for team in first.teams:
        rewards = matrix(job.rewards, worlds * team.agents_before, worlds, team.stop - team.start)
        for slot in range(count):
            agents, paid = (
                part(nth(first, slot).scene.shapes, team.start, team.stop),
                rewards[u32(start + slot)],
            )
            for agent in range(len(agents)):
                paid[agent] = agents[agent].reward
    for slot in range(count):
        restarting |= _finish(job, nth(first, slot), u32(start + slot)) << slot
    if restarting:
        begin(first, restarting)
        observe(first, restarting)
    _write_views(job, first, start, count, NEXT)
    for slot in range(0 if first.fault[0] and job.stops_at_fault else count):
        store_state(nth(first, slot), job.after, u32(start + slot))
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
    """Write how the step ended. Returns 1 if a new episode is to begin, and then sets its seed."""
    episode = arrays.episode[0]
    terminated, truncated = episode.terminated, is_truncated(episode, job.limits, w)
    job.ends[0, w], job.ends[1, w] = terminated, truncated
    job.reached.seed[w], job.reached.step[w] = episode.seed, episode.step
    for metric in range(len(job.metrics)):
        job.metrics[metric, w] = arrays.extras[metric]
    if not (terminated or truncated):
        return 0
    if len(job.over):
        job.over[w] = True
        return 0
    store_state(arrays, job.reached, w)
    episode.seed = next_seed(episode.seed)
    return 1


@device
def _write_views(job: StepJob, first: Arrays, start: int, count: int, side: int) -> None:
    worlds, observations, alive = len(job.before.seed), job.observations[side], job.alive[side]
    for team in first.teams:
        agents = team.stop - team.start
        at = worlds * team.features_before + start * agents * team.features
        seat = worlds * team.agents_before + start * agents
        for slot in range(count):
            write_view(nth(first, slot), team, observations, at, alive, seat)
            at, seat = at + agents * team.features, seat + agents
