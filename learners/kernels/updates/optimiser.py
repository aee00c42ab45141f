"""Gradient clipping, Adam and Polyak averaging within an update's kernel."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import ONE, Array, not_inlined
from swarm.backend.vectors import (
    REGISTER_LANES,
    load_first,
    multiply_add,
    sqrt,
    store_first,
    total,
    width,
    zeros,
)
from swarm.learners.common.optimiser import Adam
from swarm.learners.kernels.adam import MEAN_RATE, SQUARE_RATE


class Optimiser(NamedTuple):
    weights: Array
    target: Array  # the weights that follow those, or empty
    gradient: Array
    mean: Array
    square: Array
    grad_norm: Array
    constants: Array  # [update, (step size, epsilon, the largest norm, tau)]


def optimiser_of(
    adam: Adam, updates: int, weights: Tensor, max_grad_norm: float,
    target: Tensor | None = None, tau: float = 0.0,
) -> Optimiser:  # fmt: skip
    """For so many more of Adam's steps, which it counts. It changes copies of the weights."""
    constants = [(*adam.next_step(), max_grad_norm, tau) for _ in range(updates)]
    adam.grad_norm = torch.empty(1)
    return Optimiser(
        weights=weights.flatten().clone(),
        target=torch.empty(0) if target is None else target.flatten().clone(),
        gradient=torch.empty(weights.numel()),
        mean=adam.mean,
        square=adam.square,
        grad_norm=adam.grad_norm,
        constants=np.array(constants, np.float32),
    )


@not_inlined
def adam_step(adam: Optimiser, update: int) -> None:
    """As `Adam.step`, down `adam.gradient`. Then any target moves towards the weights."""
    step_size, epsilon, max_norm, tau = adam.constants[update]
    lanes, size = zeros(REGISTER_LANES), len(adam.weights)
    squares = lanes
    for i in range(0, size, width(lanes)):
        gradient = load_first(lanes, adam.gradient, i, size - i)
        squares = multiply_add(gradient, gradient, squares)
    adam.grad_norm[0] = math.sqrt(total(squares))
    clipping = ONE / max(adam.grad_norm[0] / max_norm, ONE)

    for i in range(0, size, width(lanes)):
        left = size - i
        gradient = clipping * load_first(lanes, adam.gradient, i, left)
        mean, square = (
            load_first(lanes, adam.mean, i, left),
            load_first(lanes, adam.square, i, left),
        )
        mean += MEAN_RATE * (gradient - mean)
        square += SQUARE_RATE * (gradient * gradient - square)
        change = step_size * mean / (sqrt(square) + epsilon)
        weights = load_first(lanes, adam.weights, i, left) - change
        store_first(mean, adam.mean, i, left)
        store_first(square, adam.square, i, left)
        store_first(weights, adam.weights, i, left)
        if len(adam.target):
            target = load_first(lanes, adam.target, i, left)
            store_first(target + tau * (weights - target), adam.target, i, left)
