"""A Match: a task, the team in question, and the policies of all the other teams."""

import itertools
import logging
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic
from typing import Any, Protocol

import torch
from torch import Tensor

from swarm.core.batch import Batch
from swarm.core.env import Env, Step, View, own_metrics
from swarm.core.noise import Noise
from swarm.core.policy import Memory, Policy

# Whole episodes are played in batches of at most this size: more would take memory and gain little.
WORLDS_AT_ONCE, AGENTS_AT_ONCE = 1024, 16_384
GPU_BATCHES = 64  # a GPU takes so many of them at once
SECONDS_IN_SILENCE = 10  # before a word on long episodes; each later pause is twice as long

# Swarm's own figures, in results, curves and tables. A task's metric of such a name is renamed.
OWN_FIGURES = (
    *("return", "score", "steps", "episodes", "seconds", "team", "learner"),
    *("scenario", "family", "seed", "status", "error", "parameters", "peak_memory_bytes"),
    *("step_count", "run", "test", "level", "note", "opponent"),
)


@dataclass(frozen=True)
class Transition(Batch):
    """One team's step."""

    view: View
    action: Tensor
    reward: Tensor  # [world, agent]
    terminated: Tensor  # [world]
    truncated: Tensor  # [world]
    reached: View  # before any restart: the one to bootstrap from
    others: dict[str, "Transition"] = field(default_factory=dict)  # the other teams', on request


@dataclass(frozen=True)
class Episodes(Batch):
    returns: Tensor  # [episode, agent]
    steps: Tensor  # [episode]
    behaviours: Tensor  # [episode, feature]
    metrics: dict[str, Tensor]  # [episode]


class Observer(Protocol):
    def see(self, transition: Transition, running: Tensor) -> None:
        """One step of every episode. Where `running [world]` is false it has ended already."""

    def result(self) -> Any:
        """What to keep. It may have to travel from a worker, so it should be small."""


@dataclass
class Match:
    make_env: Callable[[], Env]
    team: str
    opponents: dict[str, Policy]

    @cached_property
    def env(self) -> Env:
        return self.make_env()

    @property
    def worlds_at_once(self) -> int:
        agents = sum(spec.agents for spec in self.env.teams.values())
        worlds = max(1, min(WORLDS_AT_ONCE, AGENTS_AT_ONCE // agents))
        return worlds if torch.get_default_device().type == "cpu" else GPU_BATCHES * worlds

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "env"}

    def act(
        self, policy: Policy, views: Mapping[str, View], memories: Mapping[str, Memory]
    ) -> tuple[dict[str, Tensor], dict[str, Memory]]:
        """Every team's actions and next memory."""
        actions, kept = {}, {}
        for team, actor in (self.opponents | {self.team: policy}).items():
            rng = Noise(views[team].seed, views[team].step, team)
            actions[team], kept[team] = actor.act(views[team], memories.get(team), rng)
        return actions, kept

    def transition(
        self, views: Mapping[str, View], actions: Mapping[str, Tensor], step: Step, others: bool,
        **replaced: Tensor,
    ) -> Transition:  # fmt: skip
        def of(team: str) -> Transition:
            view, reached = (
                side[team].but(world=None, **replaced) for side in (views, step.reached)
            )
            ends = step.terminated, step.truncated
            return Transition(view, actions[team], step.rewards[team], *ends, reached)

        own = of(self.team)
        return replace(own, others={team: of(team) for team in self.opponents}) if others else own

    @torch.no_grad()
    def play(
        self,
        policy: Policy,
        seeds: Tensor,
        observer: Observer | None = None,
        horizon: int | None = None,
    ) -> Episodes:
        """One whole episode for each seed, or its first `horizon` steps."""
        views = self.env.reset(seeds, restart=False)
        memories: dict[str, Memory] = {}
        running, steps = torch.ones_like(seeds, dtype=torch.bool), torch.zeros_like(seeds)
        returns = torch.zeros(views[self.team].alive.shape)
        metrics: dict[str, Tensor] = {}
        some_ended, start, silence = False, monotonic(), SECONDS_IN_SILENCE
        for time in itertools.count(1):
            actions, memories = self.act(policy, views, memories)
            step = self.env.step(actions)
            if observer:
                observer.see(self.transition(views, actions, step, others=False), running)
            reward = step.rewards[self.team]
            returns += reward.where(running[:, None], 0) if some_ended else reward
            views = step.views
            if monotonic() - start > silence:
                silence *= 2
                logging.getLogger("swarm").info(f"Playing whole episodes: at step {time:,}.")
            ending = running if time == horizon else running & (step.terminated | step.truncated)
            if ending.any():
                some_ended = True
                for name, value in self.own_metrics(step.metrics).items():
                    metrics[name] = value.where(ending, metrics.get(name, value))
                steps, running = steps.masked_fill(ending, time), running & ~ending
                if not running.any():
                    break
        return Episodes(returns, steps, self.env.behaviour(self.team), metrics)

    def own_metrics(self, metrics: Mapping[str, Tensor]) -> dict[str, Tensor]:
        own = own_metrics(metrics, self.team)
        return {reported_name(name, own): values for name, values in own.items()}


def reported_name(metric: str, others: Container[str]) -> str:
    """The name of a task's metric in results: `task_score` for `score`."""
    name = metric
    while name in OWN_FIGURES or (name != metric and name in others):
        name = f"task_{name}"
    return name
