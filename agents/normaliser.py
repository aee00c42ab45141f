"""Standardising features by the moments of all that was seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from swarm.backend.accelerate import accelerated_by

CLIP, MIN_STD = 5.0, 0.01


@accelerated_by("swarm.agents.kernels.normaliser.moments")
def moments(values: Tensor, counted: Tensor) -> Tensor:
    """`[(count, sum, sum of squares), feature]` over `values [..., feature]` where `counted [...]`.

    A row that is not finite is left out. Moments add, so workers can gather them apart.
    """
    rows = values.reshape(-1, values.shape[-1]).double()
    kept = counted.reshape(-1, 1) & rows.isfinite().all(-1, keepdim=True)
    return torch.stack([torch.ones_like(rows), rows, rows.square()]).where(kept, 0).sum(1)


@accelerated_by("swarm.agents.kernels.normaliser.standardise")
def standardise(x: Tensor, mean: Tensor, inv_std: Tensor) -> Tensor:
    return ((x - mean) * inv_std).clamp(-CLIP, CLIP)


@dataclass(frozen=True)
class Normaliser:
    """(x - mean) / deviation, clipped to +-5. It changes nothing until it has seen something."""

    moments: Tensor
    scales: tuple[float, ...] = ()  # by feature, a factor on the least deviation, MIN_STD

    @classmethod
    def blank(cls, features: int, scales: tuple[float, ...] = ()) -> Self:
        return cls(torch.zeros(3, features, dtype=torch.float64), scales)

    def including(self, more: Tensor) -> Self:
        return replace(self, moments=self.moments + more)

    def __call__(self, x: Tensor) -> Tensor:
        return x if self._affine is None else standardise(x, *self._affine)

    @property
    def mean_and_inv_std(self) -> tuple[Tensor | float, Tensor | float]:
        """The mean, and 1 / deviation."""
        return self._affine or (0.0, 1.0)

    @cached_property
    def _affine(self) -> tuple[Tensor, Tensor] | None:
        count, total, squares = self.moments
        if not count.any():
            return None
        mean = total / count
        min_std = MIN_STD * mean.new_tensor(self.scales) if self.scales else MIN_STD
        variance = (squares / count - mean.square()).clamp_min(min_std**2)
        return mean.float(), variance.rsqrt().float()
