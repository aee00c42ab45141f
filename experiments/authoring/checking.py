"""Trying a scenario before a learner does, so that a fault is reported by its method's name."""

import copy
import itertools
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from swarm.bridges import is_outside
from swarm.bridges.outside import Outside
from swarm.bridges.source import blamed_on
from swarm.core.batch import map_tensors
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.noise import Noise, episode_seeds
from swarm.core.policy import Memory, Policy, Random, forget
from swarm.experiments.authoring.contracts import Contracts, Fault, expect, tensor
from swarm.experiments.authoring.doubts import doubts
from swarm.experiments.authoring.rules_check import WRITTEN_AS, play_uncompiled, writers
from swarm.io.failures import brief, is_out_of_memory, users_line
from swarm.io.notices import say_once
from swarm.rollout.match import Match, reported_name
from swarm.rules.scenario import Rules, batched_override, program_of
from swarm.scenarios.catalog import AnyScenario, Task
from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Scenario
from swarm.simulation.simulation import Simulation

WORLDS = 7  # unlike the size of most teams, so that swapped axes show
MOST_STEPS = 120  # under each policy
MOST_IMAGES = 16  # steps, where each has to be drawn
RETRY_EVERY = 16  # steps; calling a method again, and world by world, is the dear part
METHODS = [name for name in vars(Contracts) if not name.startswith("_")]


def check_task(task: Task) -> list[str]:
    """Check a scenario, or try an outside environment with random actions. Returns any doubts."""
    if not is_outside(task.name):
        scenario = task.scenario()
        check_scenario(scenario, task.engine)
        return list(doubts(scenario))
    if fault := try_outside(replace(task, state=True)):
        say_once(f"{task.name}: {fault}. Critics and mixers will see the joined observations.")
    return []


def try_outside(task: Task) -> str:
    """Play at random, which raises any breach of the API. Returns what is wrong with state()."""
    env = task()
    if isinstance(env, Outside):
        env.is_on_trial = True
    (team, policy), *others = ((name, Random(spec)) for name, spec in env.teams.items())
    has_images = any(spec.layout.images for spec in env.teams.values())
    with blamed_on(task.name, "failed in an episode"):
        match, steps = (
            Match(lambda: env, team, dict(others)),
            MOST_IMAGES if has_images else MOST_STEPS,
        )
        match.play(policy, episode_seeds(2, "check"), horizon=steps)
    return env.roster.state.fault if isinstance(env, Outside) else ""


def check_scenario(scenario: AnyScenario, engine: str | None = None) -> None:
    """Play some episodes with each named policy, watching every call of the scenario's methods.

    Raises a UsageError unless each returns finite tensors of the right shape and type, leaves its
    arguments as they were, repeats itself, and treats a world alike in any batch.
    """
    if not isinstance(scenario, Scenario):
        scenario = Task.of(scenario).scenario()
    with _blaming(scenario, "stage"):
        stage = scenario.stage()
        expect(stage, Stage, "a Stage")
        if not stage.teams:
            raise Fault("has no agent; give a Body a team")
        contracts = Contracts(stage)
    if isinstance(scenario, Rules):
        with _blaming(scenario, "stage", passing=UsageError):
            program_of(scenario, on_cpu=True)  # its messages name the user's line themselves
    watched = copy.copy(scenario)
    for method in METHODS:  # an attribute hides the method of the same name
        object.__setattr__(watched, method, partial(_watch, scenario, contracts, method))
    env = Simulation(watched, worlds=WORLDS, engine=engine, radio=True)
    with _blaming(scenario, "policies"):
        named = {team: scenario.policies(team) for team in env.teams}
        for policies in named.values():
            expect(policies, Mapping, "a dict of policies by name")
    metrics: set[str] = set()
    placed: set[str] = set()
    for name in dict.fromkeys(["random", *(name for team in named.values() for name in team)]):
        cast = {team: named[team].get(name, Random(spec)) for team, spec in env.teams.items()}
        reported, active_kinds = _play(scenario, env, name, cast)
        metrics |= reported
        placed |= active_kinds
    for kind in sorted({body.kind for body in stage.bodies} - placed):
        logging.getLogger("swarm").warning(
            f"No {kind!r} was placed in the trial episodes. A body takes no part until it is "
            "put or scattered, even a fixed one."
        )
    for metric in sorted(metrics):
        if (renamed := reported_name(metric, metrics)) != metric:
            logging.getLogger("swarm").warning(
                f"Swarm reports a figure {metric!r} itself, so the task's is called {renamed!r}."
            )
    for team in env.teams:
        env.behaviour(team)
    watched.field(env.world, env.world.pose[..., :2].clone())
    if isinstance(scenario, Rules):
        for method in writers(scenario, env.world):
            with _blaming(scenario, method):
                raise Fault("changes the world, which only start, dynamics and rules may do")
        with _blaming(scenario, "uncompiled"):
            play_uncompiled(scenario)


def _play(
    scenario: Scenario, env: Simulation, name: str, cast: Mapping[str, Policy]
) -> tuple[set[str], set[str]]:
    """Returns the names of the metrics, and the kinds of body that were ever active."""
    views, memories = env.reset(), dict[str, Memory].fromkeys(cast)
    was_active = torch.zeros_like(env.world.active[0])
    for _ in range(min(scenario.horizon + 1, MOST_STEPS)):
        actions = {}
        was_active |= env.world.active.any(0)
        for team, policy in cast.items():
            with _blaming(scenario, f"policies({team!r})[{name!r}]"):
                actions[team], memories[team] = _act(
                    policy, env.teams[team], views[team], memories[team]
                )
        step = env.step(actions)
        ended, views = step.terminated | step.truncated, step.views
        memories = {team: forget(memory, ended) for team, memory in memories.items()}
    metrics = {metric.rpartition(".")[2] for metric in step.metrics}
    active_bodies = itertools.compress(env.stage.bodies, was_active.tolist())
    return metrics, {body.kind for body in active_bodies}


def _act(policy: Policy, spec: TeamSpec, view: View, memory: Memory) -> tuple[Tensor, Memory]:
    if not hasattr(policy, "act"):
        raise Fault("is not a policy; wrap a function of the World in Scripted()")
    action, memory = _purely(policy.act, view, memory, Noise(view.seed, view.step, spec.name))
    axes = {"world": WORLDS, "agent": spec.agents}
    if isinstance(action, Tensor) and not action.is_floating_point():
        tensor(action, "choices", axes)
        if ((action < 0) | (action >= max(spec.choices))).any():
            raise Fault(f"returns a choice outside 0 to {max(spec.choices) - 1}")
    else:
        tensor(action, "commands", axes | {"command": max(spec.commands)})
    return action, memory


def _watch(scenario: Scenario, contracts: Contracts, method: str, *arguments: Any) -> Any:
    function, contract = getattr(scenario, method), getattr(contracts, method)
    with _blaming(scenario, method):
        result = _purely(function, *arguments)
        contract(result, *arguments)
        if (arguments[0].step % RETRY_EVERY).min() > 0 or len(arguments[0].seed) == 1:
            return result
        if changed := _difference(result, function(*arguments)):
            raise Fault(
                f"does not repeat itself ({changed} differs); draw numbers from world.noise, "
                "and keep what changes in world.extras"
            )
        for row in (slice(1), slice(-1, None)):
            alone = [map_tensors(lambda t, row=row: t[row].clone(), part) for part in arguments]
            single = function(*alone)
            contract(single, *alone)
            if changed := _difference(single, result, row):
                raise Fault(
                    f"mixes worlds ({changed} differs when a world runs alone); "
                    "look for a sum, mean, any or index over the first axis"
                )
    return result


def _purely(function: Callable[..., Any], *arguments: Any) -> Any:
    before = [map_tensors(Tensor.clone, argument) for argument in arguments]
    result = function(*arguments)
    for old, new in zip(before, arguments, strict=True):
        if changed := _difference(old, new, label=type(new).__name__.lower()):
            raise Fault(f"writes into {changed}; clone() it, or use world.put() or remember()")
    return result


def _difference(one: Any, other: Any, rows: slice = slice(None), label: str = "result") -> str:
    """The name of the first tensor of `one` that is not as in these rows of `other`, if any."""
    ours, theirs = dict(_tensors(one, label)), dict(_tensors(other, label))
    for name in ours | theirs:
        if name not in ours or name not in theirs or not _close(ours[name], theirs[name][rows]):
            return name
    return ""


def _close(one: Tensor, other: Tensor) -> bool:
    """The last bits may differ between batch sizes."""
    if one.equal(other):
        return True
    comparable = one.is_floating_point() and (one.shape, one.dtype) == (other.shape, other.dtype)
    return comparable and torch.allclose(one, other, rtol=1e-4, atol=1e-5, equal_nan=True)


def _tensors(value: Any, label: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield label, value
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from _tensors(part, f"{label}[{key!r}]")
    elif is_dataclass(value) and not isinstance(value, Stage):
        for key in vars(value):
            yield from _tensors(getattr(value, key), f"{label}.{key}")


@contextmanager
def _blaming(
    scenario: Scenario, method: str, passing: type[Exception] = MemoryError
) -> Iterator[None]:
    if isinstance(scenario, Rules) and not batched_override(scenario, method):
        method = WRITTEN_AS.get(method, method)
    name = type(scenario).__name__ + (
        ", run as Python," if method == "uncompiled" else f".{method}"
    )
    try:
        yield
    except Fault as fault:
        raise UsageError(f"{name} {fault}") from None
    except Exception as error:
        if is_out_of_memory(error) or isinstance(error, passing):
            raise
        line = users_line(error)
        place = f" at {Path(line.filename).name}:{line.lineno}" if line else ""
        raise UsageError(f"{name} failed{place}: {brief(error)}") from error
