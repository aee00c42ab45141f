"""Standardising features by the moments of all that was seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from swarm.backend.accelerate import accelerated_by
from swarm.core.env import TeamSpec
from swarm.core.layout import SET, Layout

CLIP, MIN_STD = 5.0, 0.01
LARGEST_BOUND = 1e9  # a larger one stands for none
PRIOR_COUNT = 2.0**-120


@accelerated_by("swarm.agents.kernels.normaliser.moments")
def moments(values: Tensor, counted: Tensor) -> Tensor:
    """`[(count, sum, sum of squares), feature]` over `values [..., feature]` where `counted [...]`.

    A row that is not finite is left out. Moments add, so workers can gather them apart.
    """
    rows = values.reshape(-1, values.shape[-1]).double()
    kept = counted.reshape(-1, 1) & rows.isfinite().all(-1, keepdim=True)
    return torch.stack([torch.ones_like(rows), rows, rows.square()]).where(kept, 0).sum(1)


def uniform_prior(low: Tensor, high: Tensor) -> Tensor:
    """The moments of features that are uniform within these bounds, or else standard normal.

    They weigh so little that the first real observation replaces them.
    """
    is_bounded = (low.abs() <= LARGEST_BOUND) & (high.abs() <= LARGEST_BOUND) & (low < high)
    mean = ((low + high) / 2).where(is_bounded, 0)
    variance = ((high - low).square() / 12).where(is_bounded, 1)
    return PRIOR_COUNT * torch.stack([torch.ones_like(mean), mean, variance + mean.square()])


@accelerated_by("swarm.agents.kernels.normaliser.standardise")
def standardise(x: Tensor, mean: Tensor, inv_std: Tensor) -> Tensor:
    return ((x - mean) * inv_std).clamp(-CLIP, CLIP)


@dataclass(frozen=True)
class Normaliser:
    """(x - mean) / deviation, clipped to +-5. It changes nothing until it has seen something.

    The members of a set share their statistics, or their order would matter, and their masks pass
    unchanged. The pixels of an image's channel share theirs too.
    """

    moments: Tensor
    scales: tuple[float, ...] = ()  # by feature, a factor on the least deviation, MIN_STD
    layout: Layout = field(default_factory=Layout)

    @classmethod
    def blank(cls, features: int, scales: tuple[float, ...] = ()) -> Self:
        return cls(torch.zeros(3, features, dtype=torch.float64), scales)

    @classmethod
    def for_observations(cls, spec: TeamSpec) -> Self:
        return replace(
            cls.blank(spec.observation_size, spec.observation_scales), layout=spec.layout
        )

    def resized(self, layout: Layout) -> Self:
        """For observations whose sets have other numbers of slots. The first takes all the sums."""
        parts = []
        for old, shape in zip(
            self.layout.split(self.moments).values(), layout.shapes.values(), strict=True
        ):
            if len(shape) == SET:
                old = pad(old.sum(1, keepdim=True), (0, 0, 0, shape[0] - 1))
            parts.append(old.flatten(1))
        return replace(self, moments=torch.cat(parts, 1), layout=layout)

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
        if not self.moments[0].any():
            return None
        count, total, squares = self._shared_moments()
        mean = total / count
        min_std = MIN_STD * mean.new_tensor(self.scales) if self.scales else MIN_STD
        variance = (squares / count - mean.square()).clamp_min(min_std**2)
        return mean.float(), variance.rsqrt().float()

    def _shared_moments(self) -> Tensor:
        """Empty slots have been counted as zeros, so the sum of a set's masks is its count."""
        shared = self.moments.clone()
        if not (self.layout.sets or self.layout.images):
            return shared
        parts = self.layout.split(shared)  # views, which write into `shared`
        for name in self.layout.images:
            parts[name][:] = parts[name].sum((2, 3), keepdim=True)
        for name in self.layout.sets:
            _, total, squares = parts[name].sum(1)
            count = total[0].expand_as(total)
            is_standardised = (count > 0) & (torch.arange(len(count), device=count.device) > 0)
            unchanged = shared.new_tensor([[1.0], [0.0], [1.0]])  # mean 0 and variance 1
            pooled = torch.stack([count, total, squares]).where(is_standardised, unchanged)
            parts[name][:] = pooled[:, None]
        return shared
