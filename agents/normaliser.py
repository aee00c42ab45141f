"""Standardising features by the moments of all that was seen."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, f32, launch

CLIP, LEAST_DEVIATION = 5.0, 0.01
CHUNK = 256  # rows whose moments one index of the kernel sums


def moments(values: Tensor, counted: Tensor) -> Tensor:
    """`[(count, sum, sum of squares), feature]` over `values [..., feature]` where `counted [...]`.

    A row that is not finite is left out. Moments add, so workers can gather them apart.
    """
    rows = values.contiguous().view(-1, values.shape[-1])
    sums = rows.new_zeros(math.ceil(len(rows) / CHUNK), 3, rows.shape[1], dtype=torch.float64)
    launch(_sum_moments, len(sums), rows, counted.contiguous().view(-1), sums)
    return sums.sum(0)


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
        # Neither an export nor autograd can see into a kernel.
        if torch.compiler.is_exporting() or x.requires_grad or not x.numel():
            return (x - mean).mul_(scale).clamp_(-CLIP, CLIP)
        rows = x.contiguous().view(-1, *mean.shape)
        out = torch.empty_like(rows)
        launch(_standardise, rows.shape[0], rows, mean, scale, out)
        return out.view(x.shape)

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


@device
def _standardise(row: int, x: Array, mean: Array, scale: Array, out: Array) -> None:
    for i in range(x.shape[1]):
        value = (x[row, i] - mean[i]) * scale[i]
        out[row, i] = f32(CLIP) if value > CLIP else f32(-CLIP) if value < -CLIP else value


@device
def _sum_moments(chunk: int, rows: Array, counted: Array, sums: Array) -> None:
    for row in range(chunk * CHUNK, min(chunk * CHUNK + CHUNK, len(rows))):
        sound = counted[row]
        for i in range(rows.shape[1]):
            sound &= math.isfinite(rows[row, i])
        for i in range(rows.shape[1] if sound else 0):
            value = np.float64(rows[row, i])
            sums[chunk, 0, i] += 1
            sums[chunk, 1, i] += value
            sums[chunk, 2, i] += value * value
