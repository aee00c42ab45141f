"""Scoring a policy on held-out episodes, the same way for every learner."""

import math
from collections.abc import Callable
from functools import cached_property

from torch import Tensor

from swarm.core.batch import concatenate
from swarm.core.env import Env
from swarm.core.errors import UsageError
from swarm.core.policy import Policy
from swarm.experiments.evaluation.opponents import default_name, find_policy
from swarm.rollout.match import Match
from swarm.rollout.steps import Episodes
from swarm.scenarios.catalog import Task, named_policies
from swarm.simulation.simulation import Simulation


def check_finite(mean_return: float, team: str) -> None:
    if not math.isfinite(mean_return):
        raise UsageError(f"{team} got a reward of NaN or infinity, so it has no return to report")


class Evaluator:
    """Plays a team's policies on fixed seeds against the scripted opponents."""

    def __init__(self, task: Callable[[], Env], team: str, seeds: Tensor) -> None:
        self.seeds, self.match = seeds, Match(task, team, {})
        env = self.match.env
        self.spec = env.teams[team]
        for other in env.teams.keys() - {team}:
            self.match.opponents[other] = find_policy(env, other, default_name(env, other))

    def __call__(self, policy: Policy, episodes: int | None = None) -> dict[str, float]:
        """On all its seeds, or on the first `episodes` of them."""
        return self.scored(play(self.match, policy, self.seeds[:episodes]))

    def scored(self, played: Episodes) -> dict[str, float]:
        """The figures of episodes on its first seeds."""
        result, episodes = figures(played), len(played.steps)
        if "scripted" in named_policies(self.match.env, self.match.team):
            baselines = self.baseline_episodes.values()
            low, high = (figures(each[:episodes])["return"] for each in baselines)
            if low != high:
                result["score"] = (result["return"] - low) / (high - low) + 0.0  # never -0.0
        return result

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """The figures of the "random" team, and of the "scripted" one if there is one."""
        return {name: figures(played) for name, played in self.baseline_episodes.items()}

    @cached_property
    def baseline_episodes(self) -> dict[str, Episodes]:
        named = named_policies(self.match.env, self.match.team)
        chosen = (name for name in ("random", "scripted") if name in named)
        return {name: play(self.match, named[name], self.seeds) for name in chosen}


def play(match: Match, policy: Policy, seeds: Tensor) -> Episodes:
    return concatenate([match.play(policy, part) for part in seeds.split(match.worlds_at_once)])


def figures(played: Episodes) -> dict[str, float]:
    return {
        "episodes": len(played.steps),
        "steps": int(played.steps.sum()),
        "return": played.returns.double().mean().item(),
        **{name: values.double().mean().item() for name, values in played.metrics.items()},
    }


def usual_episodes(task: Task, team: str) -> int:
    """For a point of a learning curve: fewer where they are dear."""
    env = task()
    if not isinstance(env, Simulation) or task.engine == "pymunk":
        return 16
    return max(2, min(128, 2048 // env.teams[team].agents))
