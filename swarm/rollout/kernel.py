"""The kernel of a compiled rollout: policies, physics, rules and sensors for many steps.

One index is a block of worlds, which stay in the cache from the first step to the last. Their
agents are the rows that a network takes at once.
"""

from typing import NamedTuple

from swarm.backend.kernel import Array, Record, device, i64, u32
from swarm.backend.structs import flat, nth, part
from swarm.backend.vectors import clear, copy, lowest_bit, without_lowest
from swarm.core.noise import next_seed
from swarm.rollout.actors import Desk, call_actor
from swarm.rollout.radio import list_neighbours
from swarm.rollout.tape import RUNNING, TERMINATED, TRUNCATED, Tape, Views
from swarm.rules.arrays import STATE, Arrays, hand_over_fault, run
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


class RolloutJob(NamedTuple):
    fault: Array
    slots: int  # worlds in a block
    is_fresh: int  # whether episodes begin, from `states.seed`
    restarts: int
    cut: int  # episodes that do not restart stop after this step
    own_team: int
    limits: TimeLimits
    states: States  # overwritten
    over: Array  # [world]
    returns: Array  # [world, agent] of the own team, added to
    memory: Array  # [world, number] of all the teams, overwritten
    actors: Array  # an ACTOR for each team
    numbers: Array
    integers: Array
    tape: Tape


@device
def roll_out(block: int, job: RolloutJob, first: Arrays, desk: Desk) -> None:
    start, running = block * job.slots, 0
    for slot in range(min(job.slots, len(job.over) - start)):
        world, w = nth(first, slot), start + slot
        world.episode[0].seed = job.states.seed[w]
        if not (job.over[w] or job.is_fresh):
            load_state(job.states, w, world)
        running |= (not job.over[w]) << slot
    if job.is_fresh:
        begin(first, running)
    observe(first, running)
    _list_on_desk(desk, start, running)
    for row in job.tape.rows:
        if not running or first.fault[0]:
            break
        if row >= 0:
            for place in range(desk.count[0]):
                world, w = nth(first, desk.slots[place]), i64(desk.worlds[place])
                _record_views(job, world, job.tape.views, row, w)
                job.tape.flags[RUNNING, row, w] = True
        for team in range(len(first.teams)):
            _decide(job, first, desk, team, row, running)
        _command(job, first, desk)
        hold_actions(first, running, job.limits, start, job.actors[0].discrete != 0, True)
        ended = _settle(job, first, desk)
        keeps_outcomes = row >= 0 and len(job.tape.reached.seed) > 0
        observe(first, running if keeps_outcomes else running & ~ended)
        if keeps_outcomes:
            for place in range(desk.count[0]):
                _record_step(job, nth(first, desk.slots[place]), row, desk.worlds[place])
        if ended and job.restarts:
            _restart(job, first, start, ended)
        elif ended:
            _put_away(job, first, start, ended, True)
            running &= ~ended
            _list_on_desk(desk, start, running)
    _put_away(job, first, start, running, False)
    hand_over_fault(first, job.fault)


@device
def _list_on_desk(desk: Desk, start: int, which: int) -> None:
    count = 0
    while which:
        desk.slots[count], desk.worlds[count] = lowest_bit(which), start + lowest_bit(which)
        count, which = count + 1, without_lowest(which)
    desk.count[0] = count


@device
def _decide(job: RolloutJob, arrays: Arrays, desk: Desk, number: int, row: int, which: int) -> None:
    """Leave a team's actions in each world's `actions`."""
    actor, team, outputs = job.actors[number], arrays.teams[number], job.tape.outputs
    if actor.script:
        _move_memory(job, arrays, desk, team, actor, True)
        run(arrays, actor.script, actor.script, which)
        _move_memory(job, arrays, desk, team, actor, False)
    if actor.network:
        call_actor(actor.network, job, arrays, desk, number)
    if number == job.own_team and row >= 0 and len(outputs):
        for place in range(desk.count[0]):
            kept = outputs[row, desk.worlds[place]]
            copy(desk.work, place * len(kept), kept, 0, len(kept))
    if actor.chooser:
        call_actor(actor.chooser, job, arrays, desk, number)


@device
def _move_memory(
    job: RolloutJob, first: Arrays, desk: Desk, team: Record, actor: Record, inwards: bool
) -> None:
    """A Controller's, between the job and the worlds."""
    for place in range(desk.count[0] if actor.memory else 0):
        kept, agents = job.memory[desk.worlds[place]], team.stop - team.start
        size = actor.memory // agents
        for agent in range(agents):
            own = nth(first, desk.slots[place]).memory[team.start + agent]
            if inwards:
                copy(kept, actor.memory_at + agent * size, own, 0, size)
            else:
                copy(own, 0, kept, actor.memory_at + agent * size, size)


@device
def _command(job: RolloutJob, first: Arrays, desk: Desk) -> None:
    for slot in part(desk.slots, 0, desk.count[0]):
        clear(flat(nth(first, slot).command))
    for number in range(len(first.teams)):
        team, actor = first.teams[number], job.actors[number]
        is_discrete, is_forgiving = actor.discrete, actor.forgiving != 0
        for slot in part(desk.slots, 0, desk.count[0]):
            world = nth(first, slot)
            for body in range(team.start, team.stop):
                if is_discrete:
                    choose_motion(world, team, body, world.actions[u32(body), 0])
                else:
                    give_command(world, team, body, world.actions[u32(body)], 0, is_forgiving)


@device
def _settle(job: RolloutJob, first: Arrays, desk: Desk) -> int:
    """Add the rewards to the returns. Returns the slots whose episodes have ended."""
    own, ended = first.teams[job.own_team], 0
    for place in range(desk.count[0]):
        world, w = nth(first, desk.slots[place]), u32(desk.worlds[place])
        agents = part(world.scene.shapes, own.start, own.stop)
        returns, episode = job.returns[w], world.episode[0]
        for agent in range(len(agents)):
            returns[agent] += agents[agent].reward
        is_cut = 0 <= job.cut <= episode.step
        has_ended = episode.terminated or is_truncated(episode, job.limits, w) or is_cut
        ended |= has_ended << desk.slots[place]
    return ended


@device
def _restart(job: RolloutJob, first: Arrays, start: int, which: int) -> None:
    left = which
    while left:
        episode = nth(first, lowest_bit(left)).episode[0]
        episode.seed = next_seed(episode.seed)
        clear(job.memory[start + lowest_bit(left)])
        left = without_lowest(left)
    begin(first, which)
    observe(first, which)


@device
def _put_away(job: RolloutJob, first: Arrays, start: int, which: int, is_over: bool) -> None:
    while which:
        store_state(nth(first, lowest_bit(which)), job.states, start + lowest_bit(which))
        job.over[start + lowest_bit(which)], which = is_over, without_lowest(which)


@device
def _record_step(job: RolloutJob, world: Arrays, row: int, w: int) -> None:
    tape, cells, cell = job.tape, job.tape.views.seed.size, row * len(job.over) + w
    _record_views(job, world, tape.reached, row, w)
    tape.flags[TERMINATED, row, w] = world.episode[0].terminated
    tape.flags[TRUNCATED, row, w] = is_truncated(world.episode[0], job.limits, w)
    for number in range(len(world.teams)):
        actor, team = job.actors[number], world.teams[number]
        agents, columns = team.stop - team.start, 1 if actor.discrete else team.commands
        for agent in range(agents if actor.recorded else 0):
            body, seat = u32(team.start + agent), cell * agents + agent
            tape.rewards[cells * actor.agents_before + seat] = world.scene.shapes[body].reward
            at = cells * actor.actions_before + seat * columns
            copy(world.actions[body], 0, tape.actions, at, columns)


@device
def _record_views(job: RolloutJob, world: Arrays, views: Views, row: int, w: int) -> None:
    cells, cell = views.seed.size, row * len(job.over) + w
    views.seed[row, w], views.step[row, w] = world.episode[0].seed, world.episode[0].step
    for number in range(len(world.teams)):
        actor, team = job.actors[number], world.teams[number]
        if actor.recorded:
            first = cell * (team.stop - team.start)
            at = cells * actor.features_before + first * team.features
            write_view(
                world, team, views.observation, at, views.alive, cells * actor.agents_before + first
            )
        if actor.recorded and actor.links:
            at = cells * actor.links_before + cell * (team.stop - team.start) * actor.links
            list_neighbours(world, team, actor, part(views.neighbours, at, len(views.neighbours)))
    if views.state.shape[2]:
        run(world, STATE, STATE, 1)
        copy(world.state, 0, views.state[row, w], 0, len(world.state))
