"""The kernel of a compiled rollout: policies, physics, rules and sensors for many steps.

One index is a block of worlds, which stay in the cache from the first step to the last. Their
agents are the rows that a network takes at once.
"""

import math
from typing import NamedTuple

from swarm.backend.kernel import Array, Record, device, u32
from swarm.backend.structs import nth
from swarm.backend.vectors import copy
from swarm.core.noise import next_seed
from swarm.rollout.actors import Desk, call_actor
from swarm.rules.arrays import STATE, Arrays, hand_over_fault, run
from swarm.rules.episode import (
    TimeLimits,
    advance,
    begin,
    choose_motion,
    give_command,
    observe,
    write_view,
)
from swarm.rules.states import States, load_commands, load_state, store_state


class Views(NamedTuple):
    """In a flat tensor, each recorded team's `[row, world, agent, ...]` follows the one before."""

    observation: Array  # flat
    alive: Array  # flat
    state: Array  # [row, world, feature], with no features if it is not wanted
    seed: Array  # [row, world]
    step: Array


class Tape(NamedTuple):
    rows: Array  # [step] the row that records it, or -1
    views: Views
    reached: Views
    actions: Array  # flat; choices too are floats
    rewards: Array  # flat
    outputs: Array  # [row, world, agent x output] of the own team's network; or empty
    flags: Array  # [(terminated, truncated, running), row, world]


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
def roll_out(block: int, job: RolloutJob, arrays: Arrays, desk: Desk) -> None:
    count, first = 0, block * job.slots
    for w in range(first, min(first + job.slots, len(job.over))):
        if not job.over[w]:
            world = nth(arrays, count)
            if job.is_fresh:
                begin(world, job.states.seed[w])
            else:
                load_state(job.states, w, world)
                load_commands(job.states, w, world)
            observe(world)
            desk.slots[count], desk.worlds[count], count = count, w, count + 1
    for row in job.tape.rows:
        if not count or arrays.fault[0]:
            break
        desk.count[0] = count
        for place in range(count if row >= 0 else 0):
            _record_views(job, nth(arrays, desk.slots[place]), job.tape.views, row, desk.worlds[place])
        for team in range(len(arrays.teams)):
            _decide(job, arrays, desk, team, row)
        count = 0
        for place in range(desk.count[0]):
            slot, w = desk.slots[place], desk.worlds[place]
            if _step(job, nth(arrays, slot), row, w):
                desk.slots[count], desk.worlds[count], count = slot, w, count + 1
    for place in range(count):
        store_state(nth(arrays, desk.slots[place]), job.states, desk.worlds[place])
    hand_over_fault(arrays, job.fault)


@device
def _decide(job: RolloutJob, arrays: Arrays, desk: Desk, number: int, row: int) -> None:
    """Leave a team's actions in each world's `actions`."""
    actor, team, outputs = job.actors[number], arrays.teams[number], job.tape.outputs
    for place in range(desk.count[0] if actor.script else 0):
        world, memory = nth(arrays, desk.slots[place]), job.memory[desk.worlds[place]]
        each = actor.memory // (team.stop - team.start) if actor.memory else 0
        for agent in range(team.stop - team.start if each else 0):
            copy(memory, actor.memory_at + agent * each, world.memory[team.start + agent], 0, each)
        run(world, actor.script, actor.script)
        for agent in range(team.stop - team.start if each else 0):
            copy(world.memory[team.start + agent], 0, memory, actor.memory_at + agent * each, each)
    if actor.network:
        call_actor(actor.network, job, arrays, desk, number)
    if number == job.own_team and row >= 0 and len(outputs):
        for place in range(desk.count[0]):
            kept = outputs[row, desk.worlds[place]]
            copy(desk.work, place * len(kept), kept, 0, len(kept))
    if actor.chooser:
        call_actor(actor.chooser, job, arrays, desk, number)


@device
def _step(job: RolloutJob, world: Arrays, row: int, w: int) -> bool:
    """Returns whether the world goes on."""
    for number in range(len(world.teams)):
        _command(world, world.teams[number], job.actors[number])
    terminated, truncated = advance(world, job.limits, w)
    own, returns = world.teams[job.own_team], job.returns[w]
    for agent in range(len(returns)):
        returns[agent] += world.scene.shapes[u32(own.start + agent)].reward
    ended = terminated or truncated or world.episode[0].step == job.cut
    if row >= 0 or not ended:
        observe(world)
    if row >= 0:
        _record_step(job, world, row, w)
        job.tape.flags[0, row, w], job.tape.flags[1, row, w] = terminated, truncated
        job.tape.flags[2, row, w] = True
    if ended and job.restarts:
        begin(world, next_seed(world.episode[0].seed))
        observe(world)
        for index in range(job.memory.shape[1]):
            job.memory[w, index] = 0
    elif ended:
        store_state(world, job.states, w)
        job.over[w] = True
    return job.restarts != 0 or not ended


@device
def _command(world: Arrays, team: Record, actor: Record) -> None:
    for body in range(team.start, team.stop):
        action = world.actions[u32(body)]
        if actor.discrete:
            choose_motion(world, team, body, action[0])
            continue
        for column in range(team.commands if actor.forgiving else 0):
            if math.isnan(action[column]):
                action[column] = 0
        give_command(world, team, body, action, 0)


@device
def _record_step(job: RolloutJob, world: Arrays, row: int, w: int) -> None:
    tape, cells, cell = job.tape, job.tape.views.seed.size, row * len(job.over) + w
    _record_views(job, world, tape.reached, row, w)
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
            write_view(world, team, views.observation, at, views.alive, cells * actor.agents_before + first)
    if views.state.shape[2]:
        run(world, STATE, STATE)
        copy(world.state, 0, views.state[row, w], 0, len(world.state))
