"""Regions of the floor, and the patches and lights that a Stage can have."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from swarm.backend.kernel import HALF, ONE, ZERO, Array, Record, device, u32
from swarm.backend.vector_math import full_like
from swarm.backend.vectors import Mask, Vector, where
from swarm.core.errors import UsageError

Point = tuple[float, float]

# A region as a kernel reads it: these numbers, and then any corners' x and y in turn.
LENGTH, KIND, LEFT, RIGHT, BOTTOM, TOP, CORNERS = range(7)
_RECTANGLE, _DISC, _POLYGON = range(3)


class Region(ABC):
    """A part of the floor."""

    @property
    @abstractmethod
    def table(self) -> Array:
        """As `is_inside` takes it."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Its least and greatest x, and its least and greatest y."""
        left, right, bottom, top = self.table[LEFT:CORNERS].tolist()
        return left, right, bottom, top

    def contains(self, body: Record) -> bool:
        """In rules: whether an active body's centre is in it."""
        return body.active & is_inside(self.table, body.x, body.y, 0)


@dataclass(frozen=True)
class Disc(Region):
    """A round region of the floor."""

    centre: Point
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "centre", as_point(self.centre, "the centre of a Disc"))
        if not 0 < self.radius < math.inf:
            raise UsageError(f"the radius of a Disc must be above 0, not {self.radius}")

    @cached_property
    def table(self) -> Array:
        (x, y), r = self.centre, self.radius
        return np.array([CORNERS, _DISC, x - r, x + r, y - r, y + r], float)


@dataclass(frozen=True)
class Rectangle(Region):
    """Its sides run along the axes."""

    centre: Point
    size: Point

    def __post_init__(self) -> None:
        object.__setattr__(self, "centre", as_point(self.centre, "the centre of a Rectangle"))
        object.__setattr__(self, "size", as_point(self.size, "the size of a Rectangle"))
        if not all(0 < side < math.inf for side in self.size):
            raise UsageError(f"the sides of a Rectangle must be above 0, not {self.size}")

    @property
    def corners(self) -> tuple[Point, ...]:
        left, right, bottom, top = self.bounds
        return (left, bottom), (right, bottom), (right, top), (left, top)

    @cached_property
    def table(self) -> Array:
        (x, y), (width, height) = self.centre, self.size
        sides = x - width / 2, x + width / 2, y - height / 2, y + height / 2
        return np.array([CORNERS, _RECTANGLE, *sides], float)


@dataclass(frozen=True)
class Polygon(Region):
    """Its corners may go round either way, and it need not be convex."""

    corners: tuple[Point, ...]

    def __post_init__(self) -> None:
        corners = as_points(self.corners, "the corners of a Polygon")
        corners = tuple(dict.fromkeys(corners))  # the first may be repeated to close it
        area = sum(a[0] * b[1] - a[1] * b[0] for a, b in sides_of(corners)) / 2
        if not 0 < abs(area) < math.inf:
            raise UsageError(f"the corners of a Polygon must enclose an area: {self.corners}")
        object.__setattr__(self, "corners", corners if area > 0 else corners[::-1])

    @classmethod
    def regular(cls, sides: int, apothem: float) -> Self:
        """Around the origin. Each side is `apothem` from it, and one faces along the x axis."""
        if sides < 3:
            raise UsageError(f"a Polygon has at least 3 sides, not {sides}")
        radius = apothem / math.cos(math.pi / sides)
        angles = (math.tau * (corner + 0.5) / sides for corner in range(sides))
        return cls(tuple((radius * math.cos(angle), radius * math.sin(angle)) for angle in angles))

    @cached_property
    def table(self) -> Array:
        xs, ys = zip(*self.corners, strict=True)
        head = CORNERS + 2 * len(xs), _POLYGON, min(xs), max(xs), min(ys), max(ys)
        return np.array([*head, *itertools.chain(*self.corners)], float)


@dataclass(frozen=True)
class Patch:
    """Paint on the floor. `grey` runs from 0 for black to 1 for white."""

    region: Region
    grey: float

    def __post_init__(self) -> None:
        if not isinstance(self.region, Region):
            raise UsageError(f"a Patch takes a Disc, a Rectangle or a Polygon, not {self.region}")
        if not 0 <= self.grey <= 1:
            raise UsageError(f"the grey of a Patch is from 0 (black) to 1 (white), not {self.grey}")


@dataclass(frozen=True)
class Light:
    """A lamp at some `height` above a point, which may be outside the arena."""

    position: Point
    height: float
    intensity: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "position", as_point(self.position, "the position of a Light"))
        if not (self.height > 0 and self.intensity > 0):
            raise UsageError("the height and the intensity of a Light must be above 0")


def as_point(value: Any, what: str) -> Point:
    try:
        x, y = map(float, value)
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be two numbers, (x, y), not {value!r}") from None
    return x, y


def as_points(values: Any, what: str) -> tuple[Point, ...]:
    """A Rectangle or a Polygon stands for its corners."""
    points = getattr(values, "corners", values)
    if not isinstance(points, Iterable):
        raise UsageError(f"{what} must be points, a Rectangle or a Polygon, not {values!r}")
    return tuple(as_point(point, f"each point of {what}") for point in points)


def sides_of(corners: Sequence[Point]) -> list[tuple[Point, Point]]:
    return list(itertools.pairwise((*corners, *corners[:1])))


def is_convex(corners: Sequence[Point]) -> bool:
    """Whether they go anticlockwise, and no corner is to the right of a side."""
    return all(
        (bx - ax) * (y - ay) - (by - ay) * (x - ax) > -1e-9
        for (ax, ay), (bx, by) in sides_of(corners)
        for x, y in corners
    )


def joined(regions: Sequence[Region]) -> Array:
    """Their tables, one after another."""
    return np.concatenate([np.zeros(0), *(region.table for region in regions)])


@device
def is_inside(table: Array, x: Vector, y: Vector, at: int) -> Mask:
    """`at` is the index at which the region starts in the table: 0 in a region's own table."""
    left, right = table[u32(at + LEFT)], table[u32(at + RIGHT)]
    bottom, top = table[u32(at + BOTTOM)], table[u32(at + TOP)]
    if table[u32(at + KIND)] == _DISC:
        dx, dy = x - HALF * (left + right), y - HALF * (bottom + top)
        return dx * dx + dy * dy <= (HALF * (right - left)) * (HALF * (right - left))
    if table[u32(at + KIND)] == _RECTANGLE:
        return (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    # A ray to the right of a point inside a polygon crosses an odd number of its sides.
    end, sign = at + int(table[u32(at + LENGTH)]), full_like(x, ONE)
    ax, ay = table[end - 2], table[end - 1]
    for corner in range(at + CORNERS, end, 2):
        bx, by = table[corner], table[corner + 1]
        if ay != by:
            is_level = (y >= min(ay, by)) & (y < max(ay, by))
            is_to_the_right = x < (y - ay) * ((bx - ax) / (by - ay)) + ax
            sign = where(is_level & is_to_the_right, ZERO - sign, sign)
        ax, ay = bx, by
    return sign < ZERO
