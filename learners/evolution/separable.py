"""Strategies that follow the gradient of a step size for each weight, too: SNES and PEPG."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.adam import Adam
from swarm.learners.evolution.loop import EvolutionRecipe
from swarm.learners.evolution.sampling import Mirrored
from swarm.learners.evolution.strategy import by_rank, centred_ranks
from swarm.learners.stateful import Stateful

LARGEST_CHANGE = 0.2  # of one of PEPG's step sizes in a generation


@dataclass(frozen=True)
class Snes(EvolutionRecipe):
    """Separable NES: the natural gradient of a Gaussian with a step size for each weight."""

    rate: float = option(1.0, "learning rate of the mean", gt=0, le=100)

    def strategy(self, mean: Tensor, seed: int) -> "NaturalSearch":
        return NaturalSearch(self, mean, seed)


class NaturalSearch(Stateful):
    """mean += rate sigma sum_k u_k e_k, and log sigma += eta / 2 sum_k u_k (e_k^2 - 1).

    Schaul, Glasmachers and Schmidhuber (2011), with mirrored samples.
    """

    saved = ("mean", "sigma", "generation")

    def __init__(self, options: Snes, mean: Tensor, seed: int) -> None:
        self.mean, self.sigma, self.generation = mean, torch.full_like(mean, options.sigma), 0
        self.directions = options.pairs(seed, len(mean))
        self.rate, self.eta = options.rate, (3 + math.log(len(mean))) / (5 * len(mean) ** 0.5)
        ranks = torch.arange(1, options.population + 1, device=mean.device)
        shares = (math.log(options.population / 2 + 1) - ranks.log()).clamp_min(0)
        self.utilities = shares / shares.sum() - 1 / options.population

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        plus, minus = by_rank(fitness, self.utilities).view(-1, 2).T
        noise = self.directions(self.generation)
        self.mean = self.mean + self.rate * self.sigma * ((plus - minus) @ noise)
        self.sigma = self.sigma * (self.eta / 2 * (plus + minus) @ (noise.square() - 1)).exp()
        self.generation += 1


@dataclass(frozen=True)
class Pepg(EvolutionRecipe):
    """PEPG: mirrored pairs move the mean by their difference, and the step sizes by their sum."""

    rate: float = option(0.1, "Adam's learning rate for the mean", gt=0, le=100)
    sigma_rate: float = option(0.2, "learning rate of the step sizes", ge=0, le=100)

    def strategy(self, mean: Tensor, seed: int) -> "ParameterExploration":
        return ParameterExploration(self, mean, seed)


class ParameterExploration(Stateful):
    """Over pairs, the mean follows (u+ - u-) sigma e, and sigma follows (u+ + u-) sigma (e^2 - 1).

    Sehnke et al. (2010), with centred ranks for u, which need no baseline, and Adam for the mean.
    """

    saved = ("mean", "sigma", "generation", "adam")

    def __init__(self, options: Pepg, mean: Tensor, seed: int) -> None:
        self.mean, self.sigma, self.generation = mean, torch.full_like(mean, options.sigma), 0
        self.directions = options.pairs(seed, len(mean))
        self.adam, self.sigma_rate = Adam(mean, options.rate), options.sigma_rate

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        plus, minus = centred_ranks(fitness).view(-1, 2).T
        noise = self.directions(self.generation)
        if (plus != minus).any():
            self.mean = self.adam.descend(self.mean, self.sigma * ((minus - plus) @ noise))
        change = self.sigma_rate * (plus + minus) @ (noise.square() - 1) / len(noise)
        self.sigma = self.sigma * (1 + change.clamp(-LARGEST_CHANGE, LARGEST_CHANGE))
        self.generation += 1
