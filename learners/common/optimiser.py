"""Adam (Kingma and Ba, 2015) on one flat vector of weights."""

import math

import torch
from torch import Tensor

from swarm.backend.accelerate import accelerated_by
from swarm.learners.stateful import Stateful

BETA1, BETA2 = 0.9, 0.999


class Adam(Stateful):
    """A step returns new weights, so that a policy which holds the old ones stays as it was."""

    saved = ("mean", "square", "updates")

    def __init__(self, like: Tensor, lr: float, epsilon: float = 1e-8) -> None:
        self.lr, self.epsilon, self.updates = lr, epsilon, 0
        self.mean = like.new_zeros(like.numel())  # the running mean of the gradient
        self.square = like.new_zeros(like.numel())  # and of its square
        self.grad_norm = like.new_zeros(1)  # at the last step, before clipping
        self.clipped_apart: list[int] | None = None  # sizes of parts with a norm of their own

    def minimise(self, loss: Tensor, weights: Tensor, max_grad_norm: float = math.inf) -> Tensor:
        """One step down a loss that was computed from `weights`."""
        (gradient,) = torch.autograd.grad(loss, weights)
        return self.step(weights, gradient, max_grad_norm)

    def step(self, weights: Tensor, gradient: Tensor, max_grad_norm: float = math.inf) -> Tensor:
        gradient = gradient.detach().flatten()
        self.grad_norm = torch.linalg.vector_norm(gradient, keepdim=True)
        if self.clipped_apart:
            parts = gradient.split_with_sizes(self.clipped_apart)
            gradient = torch.cat([_clipped(part, max_grad_norm) for part in parts])
            max_grad_norm = math.inf
        return self._update(weights.detach(), gradient, max_grad_norm, *self.next_step())

    def next_step(self) -> tuple[float, float]:
        """Count one more step, and return its step size and its epsilon.

        This is the paper's faster form, in which both bias corrections move into these constants.
        """
        self.updates += 1
        correction = (1 - BETA2**self.updates) ** 0.5
        return self.lr * correction / (1 - BETA1**self.updates), self.epsilon * correction

    @accelerated_by("swarm.learners.kernels.adam.update")
    def _update(
        self, weights: Tensor, gradient: Tensor, max_norm: float, step_size: float, epsilon: float
    ) -> Tensor:
        gradient = gradient / (self.grad_norm / max_norm).clamp_min(1)
        self.mean.lerp_(gradient, 1 - BETA1)
        self.square.lerp_(gradient.square(), 1 - BETA2)
        change = step_size * self.mean / (self.square.sqrt() + epsilon)
        return weights - change.view_as(weights)


def _clipped(gradient: Tensor, max_norm: float) -> Tensor:
    return gradient / (torch.linalg.vector_norm(gradient) / max_norm).clamp_min(1)


def with_grad(weights: Tensor) -> Tensor:
    """The same numbers, as a leaf that a loss can be differentiated by."""
    return weights.detach().requires_grad_()
