"""Action masks, read along the space that they belong to.

A mask nests as its space does, as Gymnasium's `sample` takes it, or it is one flat row with an
entry for each value of each discrete part.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

FREE_BIT = 2  # in the mask of a MultiBinary, where 0 and 1 force the bit to that value


def discrete_sizes(space: spaces.Space[Any]) -> list[int]:
    """The number of values of each discrete part, in the space's order."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space.spaces
        return [size for part in parts for size in discrete_sizes(part)]
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return [int(size) for size in space.nvec.flat]
    return [2] * spaces.flatdim(space) if isinstance(space, spaces.MultiBinary) else []


def flat_mask(space: spaces.Space[Any], mask: Any) -> NDArray[np.bool_]:
    """Whether each value of each discrete part is allowed. A ValueError says what does not fit."""
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        if unknown := [key for key in mask if key not in space.spaces]:
            raise ValueError(f"has the key {unknown[0]!r}, which {space} lacks")
        return np.concatenate([flat_mask(part, mask.get(key)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple) and _has_parts(mask, len(space)):
        return np.concatenate([flat_mask(*pair) for pair in zip(space.spaces, mask, strict=True)])

    needed = sum(discrete_sizes(space))
    if mask is None or not needed:
        return np.ones(needed, bool)
    entries = _entries(mask)
    has_one_for_each_bit = isinstance(space, spaces.MultiBinary) and 2 * len(entries) == needed
    if has_one_for_each_bit and entries.dtype != bool:
        free = entries == FREE_BIT
        return np.stack([free | (entries == 0), free | (entries == 1)], -1).ravel()
    if len(entries) != needed:
        raise ValueError(f"has {len(entries)} entries, but {space} needs {needed}")
    return entries.astype(bool)


def _has_parts(mask: Any, count: int) -> bool:
    is_sequence = isinstance(mask, list | tuple)
    return is_sequence and len(mask) == count and not any(map(np.isscalar, mask))


def _entries(mask: Any) -> NDArray[Any]:
    if isinstance(mask, Mapping):
        mask = list(mask.values())
    if isinstance(mask, list | tuple) and mask:
        return np.concatenate([_entries(part) for part in mask])
    return np.ravel(mask)
