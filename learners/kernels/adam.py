"""Adam's update in one kernel. On small vectors, calling torch costs more than its arithmetic."""

import math
from typing import Any

from torch import Tensor

from swarm.backend.kernel import ONE, Array, device, f32, launch
from swarm.learners.common.optimiser import BETA1, BETA2, Adam

MEAN_RATE, SQUARE_RATE = f32(1 - BETA1), f32(1 - BETA2)


def update(
    adam: Adam, weights: Tensor, gradient: Tensor, max_norm: float, step_size: float, epsilon: float
) -> Any:
    if isinstance(step_size, Tensor):  # within a CUDA graph, which makes torch's calls cheap
        return NotImplemented
    weights = weights.clone()
    tensors = weights.view(-1), gradient, adam.grad_norm, adam.mean, adam.square
    launch(_update, weights.numel(), *tensors, f32(max_norm), f32(step_size), f32(epsilon))
    return weights


@device
def _update(
    i: int, weights: Array, gradient: Array, grad_norm: Array, mean: Array, square: Array,
    max_norm: float, step_size: float, epsilon: float,
) -> None:  # fmt: skip
    clipped = gradient[i] / max(grad_norm[0] / max_norm, ONE)
    mean[i] += MEAN_RATE * (clipped - mean[i])
    square[i] += SQUARE_RATE * (clipped * clipped - square[i])
    weights[i] -= step_size * mean[i] / (math.sqrt(square[i]) + epsilon)
