"""A whole step of a batch in one launch: commands, physics, rules, restarts and observations."""

from typing import NamedTuple

from swarm.backend.kernel import Array, device, u32
from swarm.core.noise import next_seed
from swarm.rules.arrays import Arrays, hand_over_fault
from swarm.rules.episode import (
    TimeLimits,
    advance,
    begin,
    choose_motion,
    clear_commands,
    give_command,
    observe,
    write_view,
)
from swarm.rules.states import States, load_state, store_state

REACHED, NEXT = range(2)


class StepJob(NamedTuple):
    """In a flat tensor, each team's `[world, agent, ...]` follows that of the team before it."""

    fault: Array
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
def take_step(w: int, job: StepJob, arrays: Arrays) -> None:
    episode, shapes, worlds = arrays.episode[0], arrays.scene.shapes, len(job.before.seed)
    load_state(job.before, w, arrays)
    if len(job.over) and job.over[w]:
        for body in range(len(arrays.command)):
            shapes[body].active = False  # so that they cost next to nothing
    _take_actions(w, job, arrays)
    terminated, truncated = advance(arrays, job.limits, w)
    job.ends[0, w], job.ends[1, w] = terminated, truncated
    job.reached.seed[w], job.reached.step[w] = episode.seed, episode.step
    for metric in range(len(job.metrics)):
        job.metrics[metric, w] = arrays.extras[metric]
    for team in arrays.teams:
        first = worlds * team.agents_before + w * (team.stop - team.start)
        for agent in range(team.stop - team.start):
            job.rewards[first + agent] = shapes[u32(team.start + agent)].reward
    for side in range(2):
        is_new = side == NEXT and (terminated or truncated)
        if is_new and len(job.over):
            job.over[w] = True
        elif is_new:
            store_state(arrays, job.reached, w)
            begin(arrays, next_seed(episode.seed))
        if side == REACHED or is_new:
            observe(arrays)
        for team in arrays.teams:
            agents = team.stop - team.start
            at = worlds * team.features_before + w * agents * team.features
            first = worlds * team.agents_before + w * agents
            write_view(arrays, team, job.observations[side], at, job.alive[side], first)
    if not (arrays.fault[0] and job.stops_at_fault):
        store_state(arrays, job.after, w)
    hand_over_fault(arrays, job.fault)


@device
def _take_actions(w: int, job: StepJob, arrays: Arrays) -> None:
    worlds, start = len(job.before.seed), 0
    clear_commands(arrays)
    for number in range(len(arrays.teams)):
        team, is_discrete = arrays.teams[number], job.discrete >> number & 1
        agents, columns = team.stop - team.start, 1 if is_discrete else team.commands
        for agent in range(agents):
            at = start + (w * agents + agent) * columns
            if is_discrete:
                choose_motion(arrays, team, team.start + agent, job.actions[at])
            else:
                give_command(arrays, team, team.start + agent, job.actions, at)
        start += worlds * agents * columns
