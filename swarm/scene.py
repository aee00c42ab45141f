"""The Scene: a kernel's working copy of one world's shapes, which finds those near a point.

A few shapes are searched one by one. Many are sorted into a uniform grid over their bounding box,
with about one cell for each, so that time and memory grow linearly.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from swarm.bodies import Stage
from swarm.kernel import FAR, ONE, ZERO, Array, Record, device, record
from swarm.shapes import cos_sin, is_polygon, outlines

GRID_FROM = 64  # shapes; below this a grid does not pay
OVERSIZED = 16  # so many of the largest shapes stay out of the grid, and every search tries them

_SPOT = record("x y reach", "shape")
_GRID = record("left bottom cell largest half_width half_height", "columns rows")


class Scene(NamedTuple):
    shapes: Array  # the stage's bodies, then its walls
    edges: Array
    members: Array  # the shapes that searches can find, if they are active
    grid: Array  # one record; `largest` is the greatest reach in the cells, or -1 without cells
    spots: Array  # the active members: first those outside the grid, then cell by cell
    ends: Array  # where the spots outside the grid end, then where each cell's do
    found: Array  # the result of the last search


def make_scene(stage: Stage, *names: str, solids: bool = False, signal: str = "") -> Scene:
    """Scratch in which to find some teams or kinds, all that is solid, and all with a signal."""
    shapes, edges, members, grid = _template(stage, names, solids, signal)
    count = len(members)
    return Scene(
        _copy(shapes), edges, members, _copy(grid),
        np.empty(count, _SPOT), np.empty(3 * count + 3, np.uint32), np.empty(count + 1, np.uint32),
    )  # fmt: skip


@functools.lru_cache(256)
def _template(stage: Stage, names: tuple[str, ...], solids: bool, signal: str) -> tuple[Array, ...]:
    shapes, edges = outlines(stage)
    chosen = shapes["solid"] & solids
    chosen[: len(stage.bodies)] |= [body.signal == signal for body in stage.bodies]
    for name in names:
        chosen[stage.span(name)] = True
    reaches = np.sort(shapes["reach"][chosen])
    grid = np.zeros(1, _GRID)
    grid["largest"] = reaches[-OVERSIZED - 1] if len(reaches) >= GRID_FROM else -1
    grid["cell"] = FAR
    grid["half_width"], grid["half_height"] = (
        np.divide(stage.size, 2) if stage.bounded else [FAR] * 2
    )
    return shapes, edges, np.flatnonzero(chosen).astype(np.uint32), grid


def _copy(records: Array) -> Array:
    return np.frombuffer(bytearray(records), records.dtype)  # copy() goes field by field


@device
def place(shape: Record, pose: Array) -> None:
    shape.x, shape.y = pose[0], pose[1]
    if is_polygon(shape):
        shape.cos, shape.sin = cos_sin(pose[2])


@device
def arrange(scene: Scene, pose: Array, active: Array) -> None:
    """Put the members where one world has them. Searches then find the active ones."""
    grid, loose = scene.grid[0], 0
    for index in scene.members:
        shape = scene.shapes[index]
        if index < len(active):
            if not active[index]:
                continue
            place(shape, pose[index])
        if shape.reach > grid.largest:
            _mark(scene.spots[loose], shape, index)
            loose += 1
    scene.ends[0] = loose
    if grid.largest >= 0:
        _fill_grid(scene, active)


@device
def search(scene: Scene, x: float, y: float, radius: float) -> int:
    """List in `found` the shapes whose circles come within `radius` of a point; count them."""
    grid = scene.grid[0]
    count = _collect(scene, 0, 0, scene.ends[0], x, y, radius)
    if grid.largest >= 0:
        span = radius + grid.largest
        left, bottom = _cell(grid, x - span, y - span)
        right, top = _cell(grid, x + span, y + span)
        for row in range(bottom, top + 1):
            start = scene.ends[row * grid.columns + left]
            stop = scene.ends[row * grid.columns + right + 1]
            count = _collect(scene, count, start, stop, x, y, radius)
    return count


@device
def _collect(
    scene: Scene, count: int, start: int, stop: int, x: float, y: float, radius: float
) -> int:
    for index in range(np.uint32(start), np.uint32(stop)):
        spot = scene.spots[index]
        dx, dy, within = spot.x - x, spot.y - y, spot.reach + radius
        scene.found[np.uint32(count)] = spot.shape  # kept only if counted: no branch to mispredict
        count += dx * dx + dy * dy <= within * within
    return count


@device
def _fill_grid(scene: Scene, active: Array) -> None:
    """A counting sort by cell."""
    grid, ends = scene.grid[0], scene.ends
    left, bottom, right, top, count = FAR, FAR, -FAR, -FAR, 0
    for index in scene.members:
        shape = scene.shapes[index]
        if shape.reach <= grid.largest and (index >= len(active) or active[index]):
            left, right = min(left, shape.x), max(right, shape.x)
            bottom, top = min(bottom, shape.y), max(top, shape.y)
            scene.found[count] = index
            count += 1
    width, height = max(right - left, ZERO), max(top - bottom, ZERO)
    share = 1 / max(count, 1)
    grid.left, grid.bottom = left, bottom
    grid.cell = max(math.sqrt(width * height * share), (width + height) * share, 1e-3)
    grid.columns, grid.rows = width / grid.cell + ONE, height / grid.cell + ONE
    cells = grid.columns * grid.rows
    for cell in range(1, cells + 1):
        ends[cell] = 0
    for slot in range(count):
        ends[_bucket(grid, scene.shapes[scene.found[slot]])] += 1
    total = ends[0]
    for cell in range(1, cells + 1):
        ends[cell], total = total, total + ends[cell]
    for slot in range(count):
        shape = scene.shapes[scene.found[slot]]
        bucket = _bucket(grid, shape)
        _mark(scene.spots[ends[bucket]], shape, scene.found[slot])
        ends[bucket] += 1


@device
def _cell(grid: Record, x: float, y: float) -> tuple[int, int]:
    column = min(np.float32(grid.columns) - ONE, max(ZERO, (x - grid.left) / grid.cell))
    row = min(np.float32(grid.rows) - ONE, max(ZERO, (y - grid.bottom) / grid.cell))
    return int(column), int(row)


@device
def _bucket(grid: Record, shape: Record) -> int:
    column, row = _cell(grid, shape.x, shape.y)
    return int(1 + row * grid.columns + column)


@device
def _mark(spot: Record, shape: Record, index: int) -> None:
    spot.x, spot.y, spot.reach, spot.shape = shape.x, shape.y, shape.reach, index
