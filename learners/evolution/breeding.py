"""Strategies that keep a set of parents: the (mu, lambda)- and (mu + lambda)-ES, and a GA."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.core.noise import generator
from swarm.core.options import option
from swarm.learners.evolution.loop import EvolutionRecipe
from swarm.learners.evolution.sampling import Directions
from swarm.learners.stateful import Stateful

Recombination = Literal["intermediate", "discrete", "none"]


@dataclass(frozen=True)
class MuLambda(EvolutionRecipe):
    """(mu, lambda)- or (mu + lambda)-ES, with recombination and self-adapted step sizes."""

    population: int = option(128, "lambda, the children in a generation", ge=2, le=100_000)
    parents: int = option(32, "mu, the candidates that survive", ge=1, le=100_000)
    selection: Literal["comma", "plus"] = option("comma", "plus lets the parents compete too")
    recombination: Recombination = option(
        "intermediate", "the parents' average, each weight from one of two, or a copy of one"
    )

    def strategy(self, mean: Tensor, seed: int) -> "Breeding":
        if self.selection == "comma" and self.parents >= self.population:
            raise UsageError(
                f"comma selection needs fewer learner.parents ({self.parents}) "
                f"than learner.population ({self.population})"
            )
        return Breeding(
            mean.expand(self.parents, -1),
            self.sigma,
            self.directions(seed, self.population, len(mean)),
            self.recombination,
            plus=self.selection == "plus",
            tau=(2 * len(mean)) ** -0.5,
        )


@dataclass(frozen=True)
class Ga(EvolutionRecipe):
    """Genetic algorithm: the best tenth survive, and breed by uniform crossover and mutation."""

    elite: float = option(0.1, "share of the candidates that survive", gt=0, le=0.5)
    sigma_decay: float = option(0.999, "sigma's factor per generation", gt=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> "Breeding":
        elite = max(1, round(self.elite * self.population))
        children = self.directions(seed, self.population - elite, len(mean))
        parents = mean.expand(elite, -1)
        return Breeding(parents, self.sigma, children, "discrete", True, decay=self.sigma_decay)


@dataclass
class Breeding(Stateful):
    """A child's sigma is its parents' times decay x exp(tau N(0, 1)); its weights are theirs,
    recombined, plus sigma N(0, I) (Beyer and Schwefel, 2002).

    With `plus` the parents play again among their children, since a fitness is noisy.
    """

    parents: Tensor  # [parent, weight], the best first
    first_sigma: float
    directions: Directions  # one for each child
    recombination: Recombination
    plus: bool
    tau: float = 0.0
    decay: float = 1.0

    saved = ("parents", "sigmas", "generation")

    def __post_init__(self) -> None:
        self.sigmas, self.generation = torch.full_like(self.parents[:, :1], self.first_sigma), 0

    @property
    def mean(self) -> Tensor:
        best = self.parents[0]  # about one of them, so that equal parents give exactly their value
        return best + (self.parents - best).mean(0)

    def ask(self) -> Tensor:
        return self._candidates()[0]

    def tell(self, fitness: Tensor) -> None:
        self.refit(self.ask(), fitness)

    def refit(self, candidates: Tensor, fitness: Tensor) -> None:
        """`tell`, for candidates that may have been changed since `ask`."""
        if (fitness != fitness[0]).any():
            best = fitness.argsort(descending=True, stable=True)[: len(self.parents)]
            self.parents, self.sigmas = candidates[best], self._candidates()[1][best] * self.decay
        self.generation += 1

    def _candidates(self) -> tuple[Tensor, Tensor]:
        """Their weights, and their step sizes `[candidate, 1]`."""
        luck = generator(self.directions.seed, "breeding", self.generation)
        weights, sigmas = self._recombined(luck)
        sigmas = sigmas * (self.tau * torch.randn(self.directions.count, 1, generator=luck)).exp()
        weights = weights + sigmas * self.directions(self.generation)
        if self.plus:
            return torch.cat([self.parents, weights]), torch.cat([self.sigmas, sigmas])
        return weights, sigmas

    def _recombined(self, luck: torch.Generator) -> tuple[Tensor, Tensor]:
        if self.recombination == "intermediate":
            return self.mean, self.sigmas.log().mean().exp()
        one, other = torch.randint(len(self.parents), (2, self.directions.count), generator=luck)
        if self.recombination == "none":
            return self.parents[one], self.sigmas[one]
        heads = torch.rand(self.directions.count, self.directions.size, generator=luck) < 0.5
        crossed = torch.where(heads, self.parents[one], self.parents[other])
        return crossed, (self.sigmas[one] * self.sigmas[other]).sqrt()
