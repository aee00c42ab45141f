"""The layout of an observation: which of its numbers are vectors, sets and images."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import torch
from torch import Tensor

from swarm.core.errors import UsageError, choose

Shape = tuple[int, ...]

VECTOR, SET, IMAGE = 1, 2, 3  # the axes in the shape of each


@dataclass(frozen=True, init=False)
class Layout:
    """Names the slices of a flat observation, in order. A slice's shape says what it is:

    - `(features,)` is a vector;
    - `(slots, 1 + features)` is a set, whose slots each start with 1 if filled and 0 if empty;
    - `(channels, height, width)` is an image.
    """

    slices: tuple[tuple[str, Shape], ...]

    def __init__(self, shapes: Mapping[str, Shape] | Iterable[tuple[str, Shape]] = ()) -> None:
        checked = ((name, _checked(name, shape)) for name, shape in dict(shapes).items())
        object.__setattr__(self, "slices", tuple(checked))

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return dict(self.slices)

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @cached_property
    def sets(self) -> tuple[str, ...]:
        return tuple(name for name, shape in self.slices if len(shape) == SET)

    @cached_property
    def images(self) -> tuple[str, ...]:
        return tuple(name for name, shape in self.slices if len(shape) == IMAGE)

    def span(self, name: str) -> slice:
        """Where a slice lies in the flat observation."""
        if name not in self._spans:
            name = choose(name, self._spans, "part of the observation")
        return self._spans[name]

    def split(self, x: Tensor) -> dict[str, Tensor]:
        """By name, `[..., *shape]` from `x [..., size]`."""
        return {name: x[..., self.span(name)].unflatten(-1, shape) for name, shape in self.slices}

    def members(self, x: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """A set's `features [..., slot, feature]`, 0 where empty, and its `mask [..., slot]`."""
        return masked(self.split(x)[choose(name, self.sets, "set in the observation")])

    def without_junk(self, x: Tensor) -> Tensor:
        """`x` with zeros in the empty slots of its sets."""
        if not self.sets:
            return x
        parts = self.split(x)
        for name in self.sets:
            features, mask = masked(parts[name])
            parts[name] = torch.cat([mask[..., None], features], -1)
        return torch.cat([part.flatten(x.dim() - 1) for part in parts.values()], -1)

    def is_measured(self, x: Tensor) -> Tensor:
        """`[..., size]` false for the masks of sets and for empty slots, which get no noise."""
        measured = torch.ones_like(x, dtype=torch.bool)
        for name in self.sets:
            slots = self.split(measured)[name]  # a view
            slots &= self.members(x, name)[1][..., None]
            slots[..., 0] = False
        return measured

    def averaged(self, x: Tensor) -> Tensor:
        """`x` with each set replaced by its mean member, which is as long for any team."""
        if not self.sets:
            return x
        parts = self.split(x)
        for name in self.sets:
            parts[name] = masked_mean(*masked(parts[name]))
        return torch.cat([part.flatten(x.dim() - 1) for part in parts.values()], -1)

    @cached_property
    def averaged_size(self) -> int:
        return self.averaged(torch.zeros(self.size)).numel()

    @cached_property
    def _spans(self) -> dict[str, slice]:
        ends = itertools.accumulate(map(math.prod, self.shapes.values()), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        return dict(zip(self.shapes, spans, strict=True))


def numbered(slices: Iterable[tuple[str, Shape]]) -> Layout:
    """A Layout of those slices that are not empty. A name that is taken gets a number."""
    shapes: dict[str, Shape] = {}
    for name, shape in slices:
        spellings = (f"{name} {number}" if number > 1 else name for number in itertools.count(1))
        if math.prod(shape):
            shapes[next(each for each in spellings if each not in shapes)] = shape
    return Layout(shapes)


def masked(slots: Tensor) -> tuple[Tensor, Tensor]:
    """The features and the mask of `slots [..., slot, 1 + feature]`."""
    mask = slots[..., 0] > 0.5
    return slots[..., 1:].where(mask[..., None], 0), mask


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of finite `values [..., slot, feature]` where `mask [..., slot]`, or else 0."""
    share = mask / mask.sum(-1, keepdim=True).clamp_min(1)
    return (values * share[..., None]).sum(-2)


def _checked(name: str, shape: Shape) -> Shape:
    is_shape = isinstance(shape, tuple | list) and VECTOR <= len(shape) <= IMAGE
    if not (is_shape and all(isinstance(n, Integral) and n > 0 for n in shape)):
        raise UsageError(
            f"the shape of {name!r} must be (features,), (slots, 1 + features) or "
            f"(channels, height, width), not {shape!r}"
        )
    if len(shape) == SET and shape[1] < 2:
        raise UsageError(f"each slot of the set {name!r} needs a feature after its mask")
    return tuple(map(int, shape))
