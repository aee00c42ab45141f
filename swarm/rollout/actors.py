"""A team's policy as a compiled rollout plays it.

A policy says how by `compiled_by`. An Actor is a script, or else up to two device functions: a
network, which leaves its outputs at the start of `Desk.work`, and a chooser, which makes actions of
them. Both take `(job, arrays, desk, team)`, and work on all the worlds that the desk lists.
"""

import functools
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from torch import Tensor

from swarm.backend.kernel import (
    ONE,
    TWO,
    Array,
    Function,
    Record,
    device,
    i64,
    record,
    specialised,
    u32,
)
from swarm.backend.linking import PARTS_BY_ADDRESS, by_address
from swarm.backend.structs import nth, part
from swarm.core.env import TeamSpec
from swarm.core.noise import draw, stream
from swarm.core.policy import Policy, Random
from swarm.rollout.steps import Transition
from swarm.rules.scripts import Controller, Script

F = TypeVar("F", bound=Callable[..., Any])

CACHE_LINE = 16  # floats
# The owners of these draws are the teams, as in `Match.act`.
PURPOSES = "choice", "command", "explore", "random"

ACTOR = record(
    longs=" ".join(
        [
            "script network chooser",  # a phase of the program, and two addresses; 0 for none
            "discrete forgiving",  # whether its actions are choices, and whether NaN counts as 0
            "memory memory_at",  # its numbers for a world, and where they start in a world's
            "carried",  # so many more follow them, which are the chooser's
            "outputs most_choices",  # of the network for each agent, and of any agent
            "recorded agents_before features_before actions_before",  # its place on the tape
            "numbers_at integers_at",  # where its own start in the job's
            "links links_before",  # how many an agent may hear, and the lists' place on the tape
            "hears_nearest radio",  # or else all of them; and the purpose of the draws for losses
            *PURPOSES,
        ]
    ),
    floats="radio_range message_loss",
)


class Desk(NamedTuple):
    """Scratch for the worlds that are played side by side. The first `count` are still running."""

    count: Array  # one number
    slots: Array  # where each is among the Arrays
    worlds: Array  # and in the batch
    members: Array  # for a network's own use
    work: Array


class SlowPath(Exception):
    """A rollout cannot be compiled. The message says why, and follows the word "because"."""


@dataclass(frozen=True)
class Actor:
    discrete: bool
    script: Script | Controller | None = None
    network: Function | None = None
    chooser: Function | None = None
    numbers: tuple[Tensor, ...] = ()  # the network's, laid end to end
    parameters: Tensor | None = None  # the chooser's; they lie just before the network's numbers
    integers: tuple[int, ...] = ()
    memory: tuple[int, int] = (0, 0)  # [minds, feature]
    # [world or 0, agent, number] what the chooser keeps in an episode
    carried: Tensor | None = None
    outputs: int = 0
    work: int = 0  # floats of scratch for each world
    forgiving: bool = False
    # Is given the outputs `[time, world, agent, output]` and the steps, after `Arena.collect`.
    keep_outputs: Callable[[Tensor, Transition], None] | None = None
    keep_carried: Callable[[Tensor], None] | None = None


def compiled_by(function_name: str) -> Callable[[F], F]:
    """Mark a policy's `act` with the dotted name of `function(policy, spec) -> Actor`.

    That is imported when it is needed, so a definition never imports its kernel.
    """

    def decorate(act: F) -> F:
        vars(act)["compiled_by"] = function_name
        return act

    return decorate


def actor_of(policy: Policy, spec: TeamSpec) -> Actor:
    """A subclass may have changed anything, so only the class that is marked counts."""
    kind = type(policy)
    if kind in (Script, Controller):
        assert isinstance(policy, Script | Controller)
        memory = policy.memory if isinstance(policy, Controller) else 0
        return Actor(discrete=False, script=policy, memory=(spec.agents, memory))
    if kind is Random:
        if all(spec.commands):
            return Actor(discrete=False, chooser=_random_commands)
        return Actor(discrete=True, chooser=_random_choices)
    if name := getattr(vars(kind).get("act"), "compiled_by", None):
        return _resolved(name)(policy, spec)
    raise SlowPath(f"the policy of {spec.name}, a {kind.__name__}, is Python or tensor code")


_resolved = functools.cache(pkgutil.resolve_name)


@by_address
def call_actor(address: int, job: Record, arrays: Record, desk: Desk, team: int) -> None:
    PARTS_BY_ADDRESS[address](job, arrays, desk, team)


class Seat(NamedTuple):
    """One agent at one step, as a chooser sees it."""

    agent: int
    choices: int  # its own
    episode: Record
    actor: Record
    parameters: Array  # they end where this array does
    carried: Array  # the whole team's


def for_each_agent(choose: Callable[[Array, Seat, Array], None]) -> Function:
    """A chooser from `choose(outputs, seat, action)`. A choice goes into `action[0]`."""
    return specialised(_every_agent, _choose=device(choose))


@device
def key_of(seat: Seat, purpose: int) -> Any:
    return stream(seat.episode.seed, seat.episode.step, purpose)


@device
def random_choice(seat: Seat) -> int:
    """As `random_choices`."""
    key, best, highest = key_of(seat, seat.actor.choice), 0, -ONE
    for choice in range(seat.choices):
        number = draw(key, seat.agent * seat.actor.most_choices + choice)
        best, highest = choice if number > highest else best, max(number, highest)
    return best


_choose: Any = None  # see `for_each_agent`


def _every_agent(job: Record, arrays: Record, desk: Desk, number: int) -> None:
    actor, team = job.actors[number], arrays.teams[number]
    agents, parameters = team.stop - team.start, part(job.numbers, 0, actor.numbers_at)
    for place in range(desk.count[0]):
        world, start = nth(arrays, desk.slots[place]), actor.memory_at + actor.memory
        carried = part(job.memory[desk.worlds[place]], start, start + actor.carried)
        for agent in range(agents):
            body, first = u32(team.start + agent), (place * agents + agent) * actor.outputs
            seat = Seat(
                agent,
                i64(arrays.controls[body].choices),
                world.episode[0],
                actor,
                parameters,
                carried,
            )
            action = part(world.actions[body], 0, 1 if actor.discrete else team.commands)
            _choose(part(desk.work, first, first + actor.outputs), seat, action)


@for_each_agent
def _random_commands(outputs: Array, seat: Seat, action: Array) -> None:
    key = key_of(seat, seat.actor.random)
    for column in range(len(action)):
        action[column] = TWO * draw(key, seat.agent * len(action) + column) - ONE


@for_each_agent
def _random_choices(outputs: Array, seat: Seat, action: Array) -> None:
    action[0] = random_choice(seat)
