"""Layers that own no weights: each call takes them as one flat vector, or a stack of vectors."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor


def affine(x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """`x [..., rows, in]` through a flat `matrix [..., in x out]` and `bias [..., out]`."""
    matrix = matrix.unflatten(-1, (x.shape[-1], bias.shape[-1]))
    if bias.dim() == 1:
        return torch.nn.functional.linear(x, matrix.T, bias)
    return (x @ matrix).add_(bias[..., None, :])


@dataclass(frozen=True)
class MLP:
    """A perceptron with a linear last layer. `widths` runs from the input to the output."""

    widths: tuple[int, ...]
    activation: Literal["relu", "tanh"] = "relu"

    @cached_property
    def parts(self) -> list[int]:
        """The lengths of each layer's matrix and bias, in the order they are stored."""
        return [n for a, b in itertools.pairwise(self.widths) for n in (a * b, b)]

    @property
    def size(self) -> int:
        return sum(self.parts)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        """Normal matrices of variance 1 / fan-in, the last one scaled, and zero biases."""
        parts = []
        for fan_in, fan_out in itertools.pairwise(self.widths):
            matrix = torch.randn(fan_in * fan_out, generator=generator) / fan_in**0.5
            parts += [matrix, torch.zeros(fan_out)]
        parts[-2] *= last_gain
        return torch.cat(parts)

    def __call__(self, weights: Tensor, x: Tensor) -> Tensor:
        """`weights [..., size]` and `x [..., rows, in]`, whose leading axes broadcast."""
        parts = weights.split(self.parts, -1)
        for matrix, bias in zip(parts[:-2:2], parts[1:-2:2], strict=True):
            x = affine(x, matrix, bias)
            x = x.relu_() if self.activation == "relu" else x.tanh_()
        return affine(x, *parts[-2:])
