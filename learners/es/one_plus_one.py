"""The (1+1)-ES with the one-fifth success rule (Rechenberg, 1973).

A child, mean + sigma N(0, I), replaces its parent if it does better. Then

    log sigma += (success - 1/5) / sqrt(weights + 1)

which is at rest when one child in five wins. The parent plays again beside each child, or one
lucky score would stand for good. A draw changes nothing.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.properties import Properties
from swarm.learners.stateful import Stateful


@dataclass(frozen=True)
class OnePlusOneES(EvolutionRecipe):
    """(1+1)-ES: a better child replaces its parent, and sigma follows the one-fifth rule."""

    population: int = option(2, "the parent and its child", ge=2, le=2)
    episodes: int = 32

    unused = ("population", "orthogonal")

    @property
    def properties(self) -> Properties:
        return Properties()  # two candidates are one shard, so more workers do not help

    def strategy(self, mean: Tensor, seed: int) -> "HillClimb":
        return HillClimb(self, mean, seed)


class HillClimb(Stateful):
    saved = ("mean", "sigma", "generation")

    def __init__(self, options: OnePlusOneES, mean: Tensor, seed: int) -> None:
        self.mean, self.sigma, self.generation = mean, options.sigma, 0
        self.directions = options.directions(seed, 1, len(mean))

    def ask(self) -> Tensor:
        child = self.mean + self.sigma * self.directions(self.generation)[0]
        return torch.stack([self.mean, child])

    def tell(self, fitness: Tensor) -> None:
        parent, child = fitness.tolist()
        if child > parent:
            self.mean = self.ask()[1]
        if child != parent:
            self.sigma *= math.exp(((child > parent) - 1 / 5) / math.sqrt(len(self.mean) + 1))
        self.generation += 1
