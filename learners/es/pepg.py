"""Parameter-exploring policy gradients (Sehnke et al., 2010).

Each weight has a step size of its own. Over pairs mean +- sigma e, with utilities u+ and u-:

    the mean follows (u+ - u-) sigma e
    sigma follows (u+ + u-) sigma (e^2 - 1)

It departs from the paper in centred ranks for u, which need no baseline, and in Adam for the mean.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.common.optimiser import Adam
from swarm.learners.common.ranking import centred_ranks
from swarm.learners.common.sampling import Mirrored
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.stateful import Stateful

LARGEST_CHANGE = 0.2  # of a step size in a generation


@dataclass(frozen=True)
class PEPG(EvolutionRecipe):
    """PEPG: mirrored pairs move the mean by their difference, and the step sizes by their sum."""

    lr: float = option(0.1, "Adam's learning rate for the mean", gt=0, le=100)
    sigma_lr: float = option(0.2, "learning rate of the step sizes", ge=0, le=100)

    def strategy(self, mean: Tensor, seed: int) -> "ParameterExploration":
        return ParameterExploration(self, mean, seed)


class ParameterExploration(Stateful):
    saved = ("mean", "sigma", "generation", "adam")

    def __init__(self, options: PEPG, mean: Tensor, seed: int) -> None:
        self.mean, self.sigma, self.generation = mean, torch.full_like(mean, options.sigma), 0
        self.directions = options.pairs(seed, len(mean))
        self.adam, self.sigma_lr = Adam(mean, options.lr), options.sigma_lr

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        plus, minus = centred_ranks(fitness).view(-1, 2).T
        noise = self.directions(self.generation)
        if (plus != minus).any():
            self.mean = self.adam.step(self.mean, self.sigma * ((minus - plus) @ noise))
        change = self.sigma_lr * (plus + minus) @ (noise.square() - 1) / len(noise)
        self.sigma = self.sigma * (1 + change.clamp(-LARGEST_CHANGE, LARGEST_CHANGE))
        self.generation += 1
