"""Strategies that refit a Gaussian to the best candidates: SES and the cross-entropy method."""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.evolution.loop import EvolutionRecipe
from swarm.learners.evolution.sampling import Mirrored
from swarm.learners.evolution.strategy import by_rank
from swarm.learners.stateful import Stateful


@dataclass(frozen=True)
class Ses(EvolutionRecipe):
    """Simple ES: the mean moves to the average of the best tenth."""

    elite: float = option(0.1, "share of the candidates that count", gt=0, le=1)
    sigma_decay: float = option(0.999, "sigma's factor per generation", gt=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> "EliteSearch":
        return EliteSearch(self, mean, seed, smoothing=0.0)


@dataclass(frozen=True)
class Cem(Ses):
    """Cross-entropy method: each weight's mean and variance move to those of the best quarter."""

    elite: float = 0.25
    smoothing: float = option(0.2, "how far a variance moves to the elite's", ge=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> "EliteSearch":
        return EliteSearch(self, mean, seed, self.smoothing)


class EliteSearch(Stateful):
    """The elite's variance is taken about the old mean, as in CEM-RL, so that it grows along a
    slope. With no `smoothing` the variance only decays, which is SES.
    """

    saved = ("mean", "sigma", "generation")

    def __init__(self, options: Ses, mean: Tensor, seed: int, smoothing: float) -> None:
        self.mean, self.sigma, self.generation = mean, torch.full_like(mean, options.sigma), 0
        self.directions = options.pairs(seed, len(mean))
        self.smoothing, self.decay = smoothing, options.sigma_decay
        elite = max(1, round(options.elite * options.population))
        self.shares = (torch.arange(options.population, device=mean.device) < elite) / elite

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        self.refit(self.ask().weights(), fitness)

    def refit(self, candidates: Tensor, fitness: Tensor) -> None:
        """`tell`, for candidates that may have been changed since `ask`."""
        if (fitness != fitness[0]).any():
            shares, steps = by_rank(fitness, self.shares), candidates - self.mean
            variance = self.sigma.square().lerp(shares @ steps.square(), self.smoothing)
            self.mean, self.sigma = self.mean + shares @ steps, variance.sqrt() * self.decay
        self.generation += 1
