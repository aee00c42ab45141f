"""The cross-entropy method (Rubinstein, 1999), with a variance for each weight.

    mean <- the mean of the elite, which are the best candidates
    sigma^2 <- (1 - s) sigma^2 + s x the mean over the elite of (candidate - old mean)^2

where s is `variance_smoothing`. As in CEM-RL, the variance is taken about the old mean, so that it
grows while the mean travels. Candidates come in mirrored pairs.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.common.ranking import by_rank
from swarm.learners.common.sampling import Mirrored
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.stateful import Stateful


@dataclass(frozen=True)
class EliteOptions:
    elite: float = option(0.25, "share of the candidates that count", gt=0, le=1)
    sigma_decay: float = option(0.999, "sigma's factor per generation", gt=0, le=1)


@dataclass(frozen=True)
class CEM(EliteOptions, EvolutionRecipe):
    """Cross-entropy method: each weight's mean and variance move to those of the best quarter."""

    variance_smoothing: float = option(0.2, "how far a variance moves to the elite's", ge=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> "EliteSearch":
        return EliteSearch(self, mean, seed, self.elite, self.sigma_decay, self.variance_smoothing)


class EliteSearch(Stateful):
    saved = ("mean", "sigma", "generation")

    def __init__(
        self,
        options: EvolutionRecipe,
        mean: Tensor,
        seed: int,
        elite: float,
        sigma_decay: float,
        variance_smoothing: float,
    ) -> None:
        self.mean, self.sigma, self.generation = mean, torch.full_like(mean, options.sigma), 0
        self.directions = options.pairs(seed, len(mean))
        self.sigma_decay, self.variance_smoothing = sigma_decay, variance_smoothing
        count = max(1, round(elite * options.population))
        self.rank_weights = (torch.arange(options.population, device=mean.device) < count) / count

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        self.refit(self.ask().weights(), fitness)

    def refit(self, candidates: Tensor, fitness: Tensor) -> None:
        """`tell`, for candidates that may have been changed since `ask`."""
        if (fitness != fitness[0]).any():
            shares, steps = by_rank(fitness, self.rank_weights), candidates - self.mean
            variance = self.sigma.square().lerp(shares @ steps.square(), self.variance_smoothing)
            self.mean = self.mean + shares @ steps
            self.sigma = variance.sqrt() * self.sigma_decay
        self.generation += 1
