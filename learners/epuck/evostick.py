"""EvoStick (Francesca et al., 2014): one layer of weights, evolved by elitism and mutation.

On an e-puck it has 24 inputs and a bias for each of two wheels, so 50 weights in [-5, 5]:

    wheel = 2 sigmoid(4.924273 z) - 1 = tanh(2.462137 z),   z = w . x + b

The best 20 of 100 individuals survive, and play again. Each of the others is replaced by a copy of
one of them, with every weight changed by up to `sigma`. There is no crossover.

The published code is a NEAT whose topology never changes. Its mutation leaves a few weights alone
and draws some anew, where ours changes them all.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.noise import generator
from swarm.core.options import option
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.stateful import Stateful

GAIN, LIMIT = 4.924273 / 2, 5.0  # a policy's weights are GAIN times the published ones


@dataclass(frozen=True)
class EvoStick(EvolutionRecipe):
    """The e-puck missions' published network, with no hidden layer, and its genetic algorithm."""

    hidden: tuple[int, ...] = ()
    normalise: bool = False
    population: int = 100
    episodes: int = 10
    sigma: float = option(1.0, "the most that mutation changes a weight", gt=0, le=10)
    elite: float = option(0.2, "share of the individuals that survive", gt=0, le=0.5)

    action_kinds = ("continuous",)
    last_gain = 0.0
    fixed = ("hidden", "normalise", "encoder", "network_class", "memory", "orthogonal")
    unused = ("activation",)

    def strategy(self, mean: Tensor, seed: int) -> "Elitism":
        return Elitism(self, mean, seed)


class Elitism(Stateful):
    """The first generation has the start, and mutants of it."""

    saved = ("elites", "generation")

    def __init__(self, options: EvoStick, start: Tensor, seed: int) -> None:
        self.options, self.seed, self.sigma = options, seed, options.sigma
        self.elites, self.generation = start[None], 0  # the best first

    @property
    def mean(self) -> Tensor:
        """The best individual of the last generation."""
        return self.elites[0]

    def ask(self) -> Tensor:
        count = self.options.population - len(self.elites)
        parents = self.elites[torch.arange(count) % len(self.elites)]
        draws = torch.rand(
            parents.shape, generator=generator(self.seed, "mutation", self.generation)
        )
        children = parents + GAIN * self.sigma * (2 * draws - 1)
        return torch.cat([self.elites, children.clamp(-GAIN * LIMIT, GAIN * LIMIT)])

    def tell(self, fitness: Tensor) -> None:
        survivors = max(1, round(self.options.elite * self.options.population))
        self.elites = self.ask()[fitness.argsort(descending=True, stable=True)[:survivors]]
        self.generation += 1
