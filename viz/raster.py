"""Kernels that paint shapes, antialiased by each pixel's distance from the shape's edge.

pygame draws one shape a call, opaque and on whole pixels. A swarm needs thousands a call,
translucent, and placed finely enough that slow robots glide.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from swarm.backend.kernel import Array, device

Floats: TypeAlias = NDArray[np.float64]
Pixels: TypeAlias = NDArray[np.uint8]  # [row, column, (red, green, blue)]


@device
def paint_capsule(i: int, pixels: Array, clip: Array, shapes: Array, paints: Array) -> None:
    """All that lies between two distances from a segment: a line, a disc or a ring."""
    x0, y0, outer, inner = shapes[i, 0], shapes[i, 1], shapes[i, 4], shapes[i, 5]
    dx, dy, reach = shapes[i, 2] - x0, shapes[i, 3] - y0, outer + 0.5
    per_length, hole = 1 / max(dx * dx + dy * dy, 1e-9), max(inner - 0.5, 0.0)
    top, bottom = _span(min(y0, y0 + dy) - reach, max(y0, y0 + dy) + reach, clip[1], clip[3])
    for row in range(top, bottom):
        y, enter, leave = row + 0.5 - y0, 0.0, dx
        if abs(dy) > 1e-6:  # only a stretch of a slanted line comes near this row
            enter, leave = dx * _unit((y - reach) / dy), dx * _unit((y + reach) / dy)
        low, high = x0 + min(enter, leave) - reach, x0 + max(enter, leave) + reach
        left, right = _span(low, high, clip[0], clip[2])
        for column in range(left, right):
            x = column + 0.5 - x0
            along = _unit((x * dx + y * dy) * per_length)
            squared = (x - along * dx) ** 2 + (y - along * dy) ** 2
            if hole * hole <= squared < reach * reach:
                gap = math.sqrt(squared)
                cover = _unit(reach - gap) - _unit(inner + 0.5 - gap)
                _blend(pixels, row, column, paints, i, cover)


@device
def paint_polygon(
    i: int, pixels: Array, clip: Array, bounds: Array, edges: Array, paints: Array
) -> None:
    """A convex polygon: where `a x + b y + c` is negative for every edge `(a, b, c)`."""
    top, bottom = _span(bounds[i, 1] - 1, bounds[i, 3] + 1, clip[1], clip[3])
    left, right = _span(bounds[i, 0] - 1, bounds[i, 2] + 1, clip[0], clip[2])
    for row in range(top, bottom):
        for column in range(left, right):
            gap = -1.0
            for k in range(edges.shape[1]):
                side = edges[i, k, 0] * (column + 0.5) + edges[i, k, 1] * (row + 0.5)
                gap = max(gap, side + edges[i, k, 2])
            if gap < 0.5:
                _blend(pixels, row, column, paints, i, _unit(0.5 - gap))


@device
def paint_mask(row: int, pixels: Array, top: int, left: int, mask: Array, paints: Array) -> None:
    """One row of a stencil whose values run from 0 to 255."""
    for column in range(mask.shape[1]):
        if mask[row, column]:
            _blend(pixels, top + row, left + column, paints, 0, mask[row, column] / 255)


@device
def _span(low: float, high: float, first: float, last: float) -> tuple[int, int]:
    if not low <= high:  # a position that is not a number
        return 0, 0
    return int(min(max(low, first), last)), int(max(min(high + 1, last), first))


@device
def _unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@device
def _blend(pixels: Array, row: int, column: int, paints: Array, i: int, cover: float) -> None:
    alpha = cover * paints[i, 3]
    for channel in range(3):
        old = float(pixels[row, column, channel])
        pixels[row, column, channel] = int(old + alpha * (paints[i, channel] - old) + 0.5)
