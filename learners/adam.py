"""Adam (Kingma and Ba, 2015) on one flat vector."""

import math

import torch
from torch import Tensor

from swarm.backend.kernel import ONE, Array, device, f32, launch
from swarm.learners.stateful import Stateful


class Adam(Stateful):
    """Returns new weights, so a policy that holds the old ones stays as it was.

    It is a kernel: on vectors this small, calling torch's operations costs more than they do.
    """

    saved = ("mean", "square", "updates")

    def __init__(self, like: Tensor, rate: float, epsilon: float = 1e-8) -> None:
        self.rate, self.epsilon, self.updates = rate, epsilon, 0
        self.mean, self.square = like.new_zeros(like.numel()), like.new_zeros(like.numel())

    def descend(self, weights: Tensor, gradient: Tensor, max_norm: float = math.inf) -> Tensor:
        """A gradient longer than `max_norm` is shortened to that."""
        self.updates += 1
        bias = (1 - 0.999**self.updates) ** 0.5
        step = self.rate * bias / (1 - 0.9**self.updates)
        gradient, moved = gradient.detach().flatten(), weights.detach().clone()
        length = torch.linalg.vector_norm(gradient, keepdim=True)
        launch(
            _descend, moved.numel(), moved.view(-1), gradient, length, self.mean, self.square,
            f32(max_norm), f32(step), f32(self.epsilon * bias),
        )  # fmt: skip
        return moved


@device
def _descend(
    i: int, weights: Array, gradient: Array, length: Array, mean: Array, square: Array,
    max_norm: float, step: float, epsilon: float,
) -> None:  # fmt: skip
    slope = gradient[i] / max(length[0] / max_norm, ONE)
    mean[i] += f32(0.1) * (slope - mean[i])
    square[i] += f32(0.001) * (slope * slope - square[i])
    weights[i] -= step * mean[i] / (math.sqrt(square[i]) + epsilon)
