"""What every gradient learner has: its common options, and a step down a loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.errors import UsageError
from swarm.learners.adam import Adam
from swarm.learners.recipe import Recipe
from swarm.options import option


@dataclass(frozen=True)
class GradientRecipe(Recipe):
    worlds: int = option(64, "episodes played side by side", ge=1, le=65_536)
    window: int = option(8, "consecutive steps collected, and learned from, as one", ge=1, le=4096)
    gamma: float = option(0.97, "the discount", ge=0, le=1)
    trace: float = option(0.6, "lambda of TD(lambda) or GAE; 0 is one-step targets", ge=0, le=1)
    rate: float = option(1e-3, "Adam's learning rate at the start", gt=0, le=10)
    rate_halves: int = option(1_000_000, "steps until the rate is half; it falls as 1/t", ge=1)
    max_norm: float = option(10.0, "longer gradients are shortened to this", gt=0)

    def rate_at(self, steps: int) -> float:
        return self.rate / (1 + steps / self.rate_halves)

    def insist(self, name: str, **settings: object) -> None:
        """Refuse the settings under which a learner would not be what its name says."""
        for key, value in settings.items():
            if getattr(self, key) != value:
                raise UsageError(f"{name} is defined by {key}={value}, not {getattr(self, key)}")


def descend(adam: Adam, weights: Tensor, loss: Tensor, max_norm: float) -> Tensor:
    """New weights, one step down the loss's clipped gradient."""
    (gradient,) = torch.autograd.grad(loss, weights)
    return adam.descend(weights, gradient * (max_norm / gradient.norm()).clamp_max(1))


def tracked(weights: Tensor) -> Tensor:
    """The same numbers, to be differentiated by."""
    return weights.detach().requires_grad_()
