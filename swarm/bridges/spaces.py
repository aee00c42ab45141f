"""From choices and commands to actions in Gymnasium's spaces."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from swarm.bridges.masks import discrete_sizes, flat_mask
from swarm.core.errors import UsageError

Row: TypeAlias = NDArray[Any]
Space: TypeAlias = spaces.Space[Any]

MASK = "action_mask"
MOST_CHOICES = 1024  # combinations of several discrete actions that still make one table
REACH = 10.0  # stands in for the missing bound of a Box


class Actions:
    """Turns a choice, or commands in [-1, 1], into an action of an agent's space.

    A space of discrete parts has `choices`: a row for each combination, the last part changing
    fastest. Any space has `commands`: one for each number of a Box, spread over its bounds, and
    one for each value of a discrete part, where the largest legal one wins.
    """

    def __init__(self, space: Space, agent: str) -> None:
        self.space, self._agent = space, agent
        leaves = leaves_of(space, f"{agent}'s action")
        self._counts = discrete_sizes(space)
        self._spans = list(itertools.pairwise(itertools.accumulate(self._counts, initial=0)))
        boxes = [leaf for leaf in leaves if isinstance(leaf, spaces.Box)]
        self._bounds = [_finite_bounds(box) for box in boxes]
        self.commands = sum(self._counts) + sum(map(spaces.flatdim, boxes))
        combinations = math.prod(self._counts)
        tabular = not boxes and (len(self._counts) == 1 or combinations <= MOST_CHOICES)
        self.choices = combinations if tabular else 0

    def legal(self, mask: Any) -> Row:
        """`[choice]` the combinations that a mask allows."""
        legal, *later_parts = self._allowed(mask)
        for allowed in later_parts:
            legal = np.outer(legal, allowed).ravel()
        return legal

    def from_choice(self, choice: int) -> Any:
        if not 0 <= choice < self.choices:
            raise UsageError(f"{self._agent} has choices 0 to {self.choices - 1}, not {choice}")
        if isinstance(self.space, spaces.Discrete):  # the usual case, in a tenth of the time
            return int(self.space.start) + choice
        return _assemble(self.space, iter(np.unravel_index(choice, self._counts)), iter(()))

    def from_commands(self, commands: Row, mask: Any) -> Any:
        boxes, picks, at = [], [], 0
        for low, high in self._bounds:
            share = (commands[at : at + len(low)] + 1) / 2
            boxes.append(low + share * (high - low))
            at += len(low)
        for allowed in self._allowed(mask):
            picks.append(np.where(allowed, commands[at : at + len(allowed)], -np.inf).argmax())
            at += len(allowed)
        return _assemble(self.space, iter(picks), iter(boxes))

    def _allowed(self, mask: Any) -> list[Row]:
        """A mask for each discrete part. One that forbids everything forbids nothing."""
        if mask is None or not self._counts:
            return [np.ones(count, bool) for count in self._counts]
        try:
            flat = flat_mask(self.space, mask)
        except ValueError as error:
            raise UsageError(f"{self._agent}'s action mask {error}") from None
        parts = (flat[start:stop] for start, stop in self._spans)
        return [part if part.any() else ~part for part in parts]


def leaves_of(space: Space, what: str) -> list[Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space.spaces
        if not parts:
            raise UsageError(f"{what} space is empty")
        return [leaf for part in parts for leaf in leaves_of(part, what)]
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return [space]
    raise UsageError(
        f"{what} is a {type(space).__name__} space, which is not supported; Box, Discrete, "
        "MultiDiscrete, MultiBinary, and Dict or Tuple of these are"
    )


def _finite_bounds(box: spaces.Box) -> tuple[Row, Row]:
    low, high = box.low.astype(float).ravel(), box.high.astype(float).ravel()
    open_below, open_above = low < -1e18, high > 1e18  # the largest number often stands for none
    low = np.where(open_below, np.minimum(high, 0) - REACH, low)
    return low, np.where(open_above, np.maximum(low, 0) + REACH, high)


def _assemble(space: Space, picks: Iterator[Any], boxes: Iterator[Row]) -> Any:
    """An action from the values of its discrete parts and of its boxes, each in order."""
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, picks, boxes) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, picks, boxes) for part in space.spaces)
    if isinstance(space, spaces.Discrete):
        return int(space.start + next(picks))
    if isinstance(space, spaces.Box):
        values = next(boxes).reshape(space.shape)
        values = values if np.issubdtype(space.dtype, np.floating) else values.round()
        return np.asarray(values.clip(space.low, space.high), space.dtype)
    picked = [next(picks) for _ in discrete_sizes(space)]
    chosen = np.array(picked, space.dtype).reshape(space.shape or ())
    return chosen + space.start if isinstance(space, spaces.MultiDiscrete) else chosen
