"""The simple evolution strategy: `cem.py` with a step size that only decays.

mean <- the mean of the best candidates,   sigma <- sigma x sigma_decay
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.learners.es.cem import EliteOptions, EliteSearch
from swarm.learners.loops.evolution import EvolutionRecipe


@dataclass(frozen=True)
class SES(EliteOptions, EvolutionRecipe):
    """Simple ES: the mean moves to the average of the best tenth."""

    elite: float = 0.1

    def strategy(self, mean: Tensor, seed: int) -> EliteSearch:
        return EliteSearch(self, mean, seed, self.elite, self.sigma_decay, variance_smoothing=0.0)
