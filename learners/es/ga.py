"""A genetic algorithm with truncation selection.

The elite survive, and play again. Each child takes every weight from one of two of them, and adds
sigma N(0, 1). That is `mu_lambda.py` with plus selection, discrete recombination and a step size
that only decays.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.core.options import option
from swarm.learners.es.mu_lambda import ParentSearch
from swarm.learners.loops.evolution import EvolutionRecipe


@dataclass(frozen=True)
class GA(EvolutionRecipe):
    """Genetic algorithm: the best tenth survive, and breed by uniform crossover and mutation."""

    elite: float = option(0.1, "share of the candidates that survive", gt=0, le=0.5)
    sigma_decay: float = option(0.999, "sigma's factor per generation", gt=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> ParentSearch:
        survivors = max(1, round(self.elite * self.population))
        return ParentSearch(
            mean.expand(survivors, -1),
            self.sigma,
            self.directions(seed, self.population - survivors, len(mean)),
            recombination="discrete",
            plus=True,
            sigma_decay=self.sigma_decay,
        )
