"""Operations on every tensor of a dataclass at once."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

T = TypeVar("T")


def map_tensors(function: Callable[..., Tensor], first: T, *others: T) -> T:
    """Apply `function` to matching tensors in Batches, dicts and tuples that nest alike.

    Whatever holds no tensor is taken from `first`.
    """
    if isinstance(first, Tensor):
        return cast(T, function(first, *others))
    if isinstance(first, dict):
        rest = cast(Sequence[dict[str, Any]], others)
        mapped = {k: map_tensors(function, v, *(o[k] for o in rest)) for k, v in first.items()}
        return cast(T, mapped)
    if isinstance(first, Batch):
        return first.but(**map_tensors(function, *map(_fields, (first, *others))))
    if type(first) is tuple:
        rows = zip(*cast(Sequence[tuple[Any, ...]], (first, *others)), strict=True)
        return cast(T, tuple(map_tensors(function, *row) for row in rows))
    return first


@dataclasses.dataclass(frozen=True)
class Batch:
    """A dataclass whose tensors share their leading axes, and can be indexed together."""

    def __getitem__(self: T, index: Any) -> T:
        return map_tensors(lambda tensor: tensor[index], self)

    def but(self: T, **changes: Any) -> T:
        """As `dataclasses.replace`, in a fifth of the time and without its checks."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed


class Deferred:
    """A field of a Batch that may be given as a function, which is called when it is read."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, batch: object, owner: type) -> Any:
        if batch is None:
            raise AttributeError(self.name)
        value = vars(batch)[self.name]
        return value() if callable(value) else value

    def __set__(self, batch: object, value: Any) -> None:
        vars(batch)[self.name] = value


def _fields(batch: object) -> dict[str, Any]:
    return {name: getattr(batch, name) for name in vars(batch)}


def stack(items: Sequence[T]) -> T:
    """Join along a new first axis."""
    return map_tensors(lambda *tensors: torch.stack(tensors), *items)


def concatenate(items: Sequence[T]) -> T:
    return map_tensors(lambda *tensors: torch.cat(tensors), *items)


def overlay(old: T, chosen: Tensor, new: T) -> T:
    """`old` with the rows of `new` where `chosen [row]` is true."""
    if not chosen.is_cpu:  # finding the rows would stall a GPU
        return map_tensors(lambda a, b: b.where(chosen.view(-1, *[1] * (a.dim() - 1)), a), old, new)
    rows = chosen.numpy().nonzero()[0]
    if len(rows) == len(chosen):
        return new

    def patched(kept: Tensor, other: Tensor) -> Tensor:
        copy = kept.clone()
        copy.numpy()[rows] = other.numpy()[rows]  # for a few rows, far quicker than torch
        return copy

    return map_tensors(patched, old, new)
