"""OpenAI-ES (Salimans et al., 2017)."""

from dataclasses import dataclass

from torch import Tensor

from swarm.core.options import option
from swarm.learners.adam import Adam
from swarm.learners.evolution.loop import EvolutionRecipe
from swarm.learners.evolution.sampling import Mirrored
from swarm.learners.evolution.strategy import centred_ranks
from swarm.learners.stateful import Stateful


@dataclass(frozen=True)
class OpenAiEs(EvolutionRecipe):
    """OpenAI-ES: Adam along a gradient estimated from mirrored perturbations."""

    sigma: float = 0.15  # with this and the rate doubled, a team stalls early on transport
    rate: float = option(0.05, "Adam's learning rate", gt=0, le=100)
    decay: float = option(0.005, "L2 penalty on the weights", ge=0, le=1)

    def strategy(self, mean: Tensor, seed: int) -> "GradientSearch":
        return GradientSearch(self, mean, seed)


class GradientSearch(Stateful):
    """g = sum_i (u(mean + sigma e_i) - u(mean - sigma e_i)) e_i / (population x sigma).

    The utility u is the centred rank. Unlike the paper's code, tied candidates share a rank.
    """

    saved = ("mean", "generation", "adam")

    def __init__(self, options: OpenAiEs, mean: Tensor, seed: int) -> None:
        self.options, self.mean, self.generation = options, mean, 0
        self.directions = options.pairs(seed, len(mean))
        self.adam = Adam(mean, options.rate)

    def ask(self) -> Mirrored:
        return Mirrored(self.mean, self.options.sigma, self.directions, self.generation)

    def tell(self, fitness: Tensor) -> None:
        self.ascend(self.gradient(centred_ranks(fitness)))

    def gradient(self, utility: Tensor) -> Tensor:
        """From `utility [candidate]`, or `[block, candidate]` for equal blocks of the vector."""
        gain = (utility[..., 0::2] - utility[..., 1::2]).reshape(-1, 1, self.directions.count)
        blocks = self.directions(self.generation).unflatten(1, (len(gain), -1)).transpose(0, 1)
        return (gain @ blocks).flatten() / (self.options.population * self.options.sigma)

    def ascend(self, gradient: Tensor) -> None:
        # Adam would blow the penalty alone up to full steps, and wipe the weights on a plateau.
        if gradient.any():
            self.mean = self.adam.descend(self.mean, self.options.decay * self.mean - gradient)
        self.generation += 1
