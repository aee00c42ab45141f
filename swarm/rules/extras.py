"""What a scenario keeps from step to step: named tensors in a World, one flat row in a kernel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.simulation.world import World


@dataclass(frozen=True)
class ExtrasLayout:
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()  # () for one number

    @classmethod
    def of(cls, world: World) -> Self:
        return cls(tuple((name, tuple(kept.shape[1:])) for name, kept in world.extras.items()))

    @cached_property
    def places(self) -> dict[str, int | slice]:
        places, start = dict[str, int | slice](), 0
        for name, shape in self.shapes:
            places[name] = slice(start, start + math.prod(shape)) if shape else start
            start += math.prod(shape)
        return places

    @cached_property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.shapes)

    def flatten(self, extras: Mapping[str, Tensor], like: Tensor) -> Tensor:
        """`[world, size]`, with zeros for any that is missing, as from an older checkpoint."""
        rows = like.new_zeros(len(like), self.size, dtype=torch.float32)
        for name, shape in self.shapes:
            if name in extras and extras[name].shape[1:] != shape:
                found = list(extras[name].shape[1:])
                raise UsageError(f"extras[{name!r}] must have shape {list(shape)}, not {found}")
            if name in extras:
                rows[:, self.places[name]] = extras[name].flatten(1) if shape else extras[name]
        return rows

    def split(self, rows: Tensor) -> dict[str, Tensor]:
        return {
            name: rows[:, self.places[name]].reshape(len(rows), *shape).contiguous()
            for name, shape in self.shapes
        }
