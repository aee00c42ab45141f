"""The (mu, lambda)- and (mu + lambda)-ES with self-adaptation (Beyer and Schwefel, 2002).

    child's sigma = its parents' sigma x exp(tau N(0, 1))
    child = its parents' weights, recombined, + child's sigma x N(0, I)

The best mu candidates are the next parents. Under plus selection the parents play again among
their children, since a fitness is noisy.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.core.noise import generator
from swarm.core.options import option
from swarm.learners.common.sampling import Directions
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.stateful import Stateful

Recombination = Literal["intermediate", "discrete", "none"]


@dataclass(frozen=True)
class MuLambdaES(EvolutionRecipe):
    """(mu, lambda)- or (mu + lambda)-ES, with recombination and self-adapted step sizes."""

    population: int = option(128, "lambda, the children in a generation", ge=2, le=100_000)
    parents: int = option(32, "mu, the candidates that survive", ge=1, le=100_000)
    selection: Literal["comma", "plus"] = option("comma", "plus lets the parents compete too")
    recombination: Recombination = option(
        "intermediate", "the parents' average, each weight from one of two, or a copy of one"
    )

    def strategy(self, mean: Tensor, seed: int) -> "ParentSearch":
        if self.selection == "comma" and self.parents >= self.population:
            raise UsageError(
                f"comma selection needs fewer learner.parents ({self.parents}) "
                f"than learner.population ({self.population})"
            )
        return ParentSearch(
            mean.expand(self.parents, -1),
            self.sigma,
            self.directions(seed, self.population, len(mean)),
            self.recombination,
            plus=self.selection == "plus",
            tau=(2 * len(mean)) ** -0.5,
        )


@dataclass
class ParentSearch(Stateful):
    parents: Tensor  # [parent, weight], the best first
    first_sigma: float
    directions: Directions  # one for each child
    recombination: Recombination
    plus: bool
    tau: float = 0.0
    sigma_decay: float = 1.0

    saved = ("parents", "sigma", "generation")

    def __post_init__(self) -> None:
        self.sigma, self.generation = torch.full_like(self.parents[:, :1], self.first_sigma), 0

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
            _, sigma = self._candidates()
            self.parents, self.sigma = candidates[best], sigma[best] * self.sigma_decay
        self.generation += 1

    def _candidates(self) -> tuple[Tensor, Tensor]:
        """Their weights, and their step sizes `[candidate, 1]`."""
        rng = generator(self.directions.seed, "breeding", self.generation)
        weights, sigma = self._recombined(rng)
        sigma = sigma * (self.tau * torch.randn(self.directions.count, 1, generator=rng)).exp()
        weights = weights + sigma * self.directions(self.generation)
        if self.plus:
            return torch.cat([self.parents, weights]), torch.cat([self.sigma, sigma])
        return weights, sigma

    def _recombined(self, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        if self.recombination == "intermediate":
            return self.mean, self.sigma.log().mean().exp()
        one, other = torch.randint(len(self.parents), (2, self.directions.count), generator=rng)
        if self.recombination == "none":
            return self.parents[one], self.sigma[one]
        from_first = torch.rand(self.directions.count, self.directions.size, generator=rng) < 0.5
        crossed = torch.where(from_first, self.parents[one], self.parents[other])
        return crossed, (self.sigma[one] * self.sigma[other]).sqrt()
