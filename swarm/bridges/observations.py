"""From observations in Gymnasium's spaces to the flat rows that learners use."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch.nn.functional import interpolate

from swarm.bridges.spaces import MASK, Row, Space, leaves_of
from swarm.core.errors import UsageError
from swarm.core.layout import numbered

MOST_FEATURES = 10_000  # more numbers than this must be images
IMAGE_SIZE = 64  # pixels along the longer side, unless scenario.image_size says otherwise
MOST_COLOURS = 4


class Observations:
    """Flattens an agent's observations. Discrete parts become one-hot, and a mask is left out.

    With an `image_size`, or where there are too many numbers, each array of two or three axes is
    an image. A row holds the latest `frames`: as further channels, or one vector after another.
    """

    def __init__(self, space: Space, agent: str, image_size: int = 0, frames: int = 1) -> None:
        self._masked, self.space = has_mask(space), without_mask(space)
        leaves = leaves_of(self.space, f"{agent}'s observation")
        if not image_size and spaces.flatdim(self.space) > MOST_FEATURES:
            image_size = IMAGE_SIZE
        self._parts: list[Vector | Image] = [Vector(self.space)]
        if image_size and any(map(_is_image, leaves)):
            self._parts = [
                Image(leaf, image_size) if _is_image(leaf) else Vector(leaf) for leaf in leaves
            ]
        features = sum(part.shape[0] for part in self._parts if isinstance(part, Vector))
        if features > MOST_FEATURES:
            raise UsageError(
                f"{agent}'s observation has {features:,} numbers outside its images, and the "
                f"limit is {MOST_FEATURES:,}"
            )
        self.layout = numbered(
            (part.name, (frames * part.shape[0], *part.shape[1:])) for part in self._parts
        )
        self.size, self._frames, self._agent = self.layout.size, frames, agent

    @property
    def bounds(self) -> Row:
        """`[(low, high), feature]`"""
        return np.hstack([np.tile(part.bounds, self._frames) for part in self._parts])

    def flatten(self, observation: Any, earlier: Row | None = None) -> Row:
        """`earlier` is the row of the step before. Without one, every frame is this one."""
        is_whole = isinstance(self._parts[0], Vector) and len(self._parts) == 1
        values = [observation] if is_whole else _values(self.space, observation)
        frames = [part.flatten(value) for part, value in zip(self._parts, values, strict=True)]
        if (size := sum(map(len, frames))) * self._frames != self.size:
            raise UsageError(
                f"{self._agent} observed {size} numbers, but its space declares "
                f"{self.size // self._frames}"
            )
        if earlier is None and self._frames > 1:
            frames = [np.tile(frame, self._frames) for frame in frames]
        elif earlier is not None and self._frames > 1:
            stacks = (earlier[self.layout.span(name)] for name in self.layout.shapes)
            pairs = zip(stacks, frames, strict=True)
            frames = [np.concatenate([stack[len(frame) :], frame]) for stack, frame in pairs]
        return frames[0] if len(frames) == 1 else np.concatenate(frames)

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Any:
        return observation[MASK] if self._masked else info.get(MASK)


class Vector:
    name = "observation"

    def __init__(self, space: Space) -> None:
        self.space, self.shape = space, (spaces.flatdim(space),)

    @property
    def bounds(self) -> Row:
        box = spaces.flatten_space(self.space)
        assert isinstance(box, spaces.Box)
        return np.array([box.low, box.high], float)

    def flatten(self, value: Any) -> Row:
        return np.asarray(spaces.flatten(self.space, value), np.float32)


class Image:
    """Gives `(channels, height, width)`, shrunk to fit a square. Bytes become 0 to 1."""

    name = "image"

    def __init__(self, space: Any, side: int) -> None:
        self.space, self._is_in_bytes = space, space.dtype == np.uint8 and space.high.max() == 255
        channels, *sides = self._channels_first(space.low).shape
        shrinking = min(side / max(sides), 1)
        self.shape = (channels, *(max(round(shrinking * each), 1) for each in sides))

    @property
    def bounds(self) -> Row:
        ends = [0, 1] if self._is_in_bytes else [self.space.low.min(), self.space.high.max()]
        return np.array(ends, float)[:, None].repeat(math.prod(self.shape), 1)

    def flatten(self, value: Any) -> Row:
        if np.shape(value) != self.space.shape:
            raise UsageError(
                f"an image has the shape {np.shape(value)}, but its space {self.space.shape}"
            )
        pixels = np.array(value, np.uint8 if self._is_in_bytes else np.float32, order="C")
        image = torch.from_numpy(self._channels_first(pixels))
        if image.shape != self.shape:
            image = interpolate(image[None], self.shape[1:], mode="bilinear", antialias=True)
        return (image / 255 if self._is_in_bytes else image).flatten().numpy()

    def _channels_first(self, pixels: Row) -> Row:
        """They come last, unless the first axis is as short as colours are, and the shorter."""
        if pixels.ndim == 2:
            return pixels[None]
        first, _, last = pixels.shape
        return pixels if first <= MOST_COLOURS and first < last else pixels.transpose(2, 0, 1)


def has_mask(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def without_mask(space: Space) -> Space:
    if isinstance(space, spaces.Dict) and has_mask(space):
        return spaces.Dict([item for item in space.items() if item[0] != MASK])
    return space


def _is_image(space: Space) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) in (2, 3)


def _values(space: Space, observation: Any) -> Iterator[Any]:
    """One for each of `leaves_of(space)`."""
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _values(part, observation[key])
    elif isinstance(space, spaces.Tuple):
        for part, value in zip(space.spaces, observation, strict=True):
            yield from _values(part, value)
    else:
        yield observation
