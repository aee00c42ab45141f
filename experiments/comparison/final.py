"""The final evaluation, which is the same for every row of a comparison."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swarm.agents.policy import NeuralPolicy
from swarm.core.noise import episode_seeds
from swarm.core.policy import Policy
from swarm.experiments.config.settings import Settings
from swarm.experiments.evaluation.evaluator import Evaluator, check_finite, play
from swarm.experiments.reporting.episode_noise import resampled_means
from swarm.experiments.reporting.statistics import RESAMPLES, Values
from swarm.scenarios.catalog import Task


@dataclass(frozen=True, kw_only=True)
class Scored:
    """A policy's final figures. Those that format 1 stored lack the values of the episodes."""

    scenario: str
    label: str
    final: dict[str, float]
    baselines: dict[str, float]  # the returns of the random and the scripted team
    parameters: int
    by_episode: dict[str, list[float]] = field(default_factory=dict)
    baselines_by_episode: dict[str, list[float]] = field(default_factory=dict)

    def resampled(self, metric: str) -> Values:
        """What its final figure might have been on other episodes."""
        if not self.by_episode:
            return np.full(RESAMPLES, self.final[metric])
        if metric != "score" or "scripted" not in self.baselines:
            return resampled_means(self.by_episode[metric])
        own = resampled_means(self.by_episode["return"])
        random = resampled_means(self.baselines_by_episode["random"])
        scripted = resampled_means(self.baselines_by_episode["scripted"])
        return (own - random) / (scripted - random)


def final_figures(task: Task, settings: Settings, policy: Policy) -> dict[str, Any]:
    """On the seeds of `swarm eval`, which neither the training nor its curve has seen."""
    assert settings.team and settings.episodes
    seeds = episode_seeds(4 * settings.episodes, "evaluation", 0)
    evaluator = Evaluator(task, settings.team, seeds)
    played = play(evaluator.match, policy, seeds)
    final = {name: x for name, x in evaluator.scored(played).items() if math.isfinite(x)}
    check_finite(final.get("return", math.nan), settings.team)
    by_episode = {"return": played.returns, **played.metrics}
    baselines = evaluator.baseline_episodes
    return {
        "final": final,
        "baselines": {name: figures["return"] for name, figures in evaluator.baselines.items()},
        "parameters": policy.weights.numel() if isinstance(policy, NeuralPolicy) else 0,
        "by_episode": {
            name: x.double().tolist() for name, x in by_episode.items() if name in final
        },
        "baselines_by_episode": {name: each.returns.tolist() for name, each in baselines.items()},
    }
