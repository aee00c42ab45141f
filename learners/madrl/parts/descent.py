"""What every gradient learner has: its common options, and a step down a loss."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from swarm.core.options import option
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.returns import lambda_returns, n_step
from swarm.learners.properties import Properties
from swarm.learners.recipe import Recipe


@dataclass(frozen=True)
class GradientRecipe(Recipe):
    worlds: int = option(64, "episodes played side by side", ge=1, le=65_536)
    gamma: float = option(0.95, "the discount", ge=0, le=1)
    rate: float = option(3e-3, "Adam's learning rate at the start", gt=0, le=10)
    rate_halves: int = option(1_000_000, "steps until the rate is half; it falls as 1/t", ge=1)
    max_norm: float = option(10.0, "longer gradients are shortened to this", gt=0)
    bonus: Literal["none", "counts", "rnd", "icm"] = option(
        "none", "an extra reward for reaching what is rarely seen or hard to predict"
    )
    bonus_weight: float = option(1.0, "its size, in typical rewards", ge=0, le=1000)

    @property
    def properties(self) -> Properties:
        teamwork: Literal["messages", "joint", "independent"]
        teamwork = "joint" if self.control == "centralized" else "independent"
        return Properties(bonus=self.bonus, teamwork="messages" if self.uses_radio else teamwork)

    def rate_at(self, steps: int) -> float:
        return self.rate / (1 + steps / self.rate_halves)


@dataclass(frozen=True)
class ValueRecipe(GradientRecipe):
    """For those that learn values from windows of steps."""

    window: int = option(8, "consecutive steps collected, and learned from, as one", ge=1, le=4096)
    returns: Literal["td-lambda", "n-step"] = option("td-lambda", "the targets of values")
    trace: float = option(0.8, "lambda; 0 is one-step targets", ge=0, le=1)
    lookahead: int = option(3, "the n of n-step targets, which end with a window", ge=1, le=4096)

    @property
    def properties(self) -> Properties:
        one_step = self.lookahead == 1 if self.returns == "n-step" else not self.trace
        return replace(super().properties, values="td" if one_step else self.returns)

    def estimate(self, reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor) -> Tensor:
        if self.returns == "n-step":
            return torch.addcmul(*n_step(reward, discount, following, cut, self.lookahead))
        return lambda_returns(reward, discount, following, cut, self.trace)


def descend(adam: Adam, weights: Tensor, loss: Tensor, max_norm: float) -> Tensor:
    """New weights, one step down the loss's clipped gradient."""
    (gradient,) = torch.autograd.grad(loss, weights)
    return adam.descend(weights, gradient, max_norm)


def tracked(weights: Tensor) -> Tensor:
    """The same numbers, to be differentiated by."""
    return weights.detach().requires_grad_()


def squared_error(values: Tensor, target: Tensor, axis: int) -> Tensor:
    """Its mean along an axis, which is mostly one long."""
    errors = mse_loss(values, target.expand_as(values), reduction="none")
    return errors.mean(axis) if errors.shape[axis] > 1 else errors.squeeze(axis)
