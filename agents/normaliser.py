"""Standardising features by the moments of all that was seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

CLIP, LEAST_DEVIATION = 5.0, 0.01


def moments(values: Tensor, counted: Tensor) -> Tensor:
    """`[(count, sum, sum of squares), feature]` over `values [..., feature]` where `counted [...]`.

    Moments add, so workers can gather them apart.
    """
    rows = values.reshape(-1, values.shape[-1])
    rows = rows.where(counted.reshape(-1, 1), 0).double()
    return torch.stack([counted.sum().expand(rows.shape[1]), rows.sum(0), rows.mul_(rows).sum(0)])


@dataclass(frozen=True)
class Normaliser:
    """(x - mean) / deviation, clipped to +-5. It changes nothing until it has seen something."""

    moments: Tensor

    @classmethod
    def blank(cls, features: int) -> Self:
        return cls(torch.zeros(3, features, dtype=torch.float64))

    def including(self, more: Tensor) -> Self:
        return type(self)(self.moments + more)

    def __call__(self, x: Tensor) -> Tensor:
        if self._affine is None:
            return x
        mean, scale = self._affine
        return (x - mean).mul_(scale).clamp_(-CLIP, CLIP)

    @property
    def mean_and_scale(self) -> tuple[Tensor | float, Tensor | float]:
        """The mean, and 1 / deviation."""
        return self._affine or (0.0, 1.0)

    @cached_property
    def _affine(self) -> tuple[Tensor, Tensor] | None:
        count, total, squares = self.moments
        if not count.any():
            return None
        mean = total / count
        variance = (squares / count - mean.square()).clamp_min(LEAST_DEVIATION**2)
        return mean.float(), variance.rsqrt().float()
