"""The Scene: a kernel's working copy of one world's shapes, which finds those near a point.

A few shapes are searched as one list. Many are sorted into a uniform grid over their bounding box,
with about one cell for each, so that time and memory grow linearly.
"""

import functools
import math
import threading
from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import FAR, ONE, ZERO, Array, Record, device, f32, i64, record, u32
from swarm.physics.shapes import cos_sin, is_polygon, outlines
from swarm.simulation.bodies import Stage

GRID_FROM = 57  # shapes; below this a grid does not pay
OVERSIZED = 16  # so many of the largest shapes stay out of the grid, and every search tries them
LANES = 8  # a loop over a multiple of this many is all vector instructions

_GRID = record("left bottom cell largest half_width half_height", "columns rows")
PAIR = record(indices="a b")
_ROOM_FOR_PAIRS = 256

Box = tuple[int, int, int, int]  # columns from left to right, rows from bottom to top


class Scene(NamedTuple):
    shapes: Array  # the stage's bodies, then its walls
    edges: Array
    members: Array  # the shapes that searches can find, if they are active
    grid: Array  # one record; `largest` is the greatest reach in the cells, or -1 without cells
    order: Array  # the active members: first those outside the grid, then cell by cell
    circles: Array  # [(x, y, reach), slot] around them, in that order
    ends: Array  # the slot where those outside the grid end, then where each cell's do
    found: Array  # the result of the last search
    pairs: Array  # the result of the last `pair_up`
    values: Array  # a number for each slot or find, for a kernel's own use


def make_scene(stage: Stage, *names: str, solids: bool = False, signal: str = "") -> Scene:
    """Scratch in which to find some teams or kinds, all that is solid, and all with a signal."""
    return _scene(stage, names, solids, signal, threading.get_ident())


@functools.lru_cache(128)
def _scene(stage: Stage, names: tuple[str, ...], solids: bool, signal: str, thread: int) -> Scene:
    shapes, edges = outlines(stage)
    chosen = shapes["solid"] & solids
    chosen[: len(stage.bodies)] |= [body.signal == signal for body in stage.bodies]
    for name in names:
        chosen[stage.span(name)] = True
    reaches, grid = np.sort(shapes["reach"][chosen]), np.zeros(1, _GRID)
    grid["largest"] = reaches[-OVERSIZED - 1] if len(reaches) >= GRID_FROM else -1
    grid["cell"] = FAR
    grid["half_width"] = stage.size[0] / 2 if stage.bounded else FAR
    grid["half_height"] = stage.size[1] / 2 if stage.bounded else FAR
    slots = len(reaches) + LANES
    return Scene(
        shapes.copy(), edges, np.flatnonzero(chosen).astype(np.uint32), grid,
        order=np.zeros(slots, np.uint32), circles=np.zeros((3, slots), np.float32),
        ends=np.zeros(3 * slots, np.uint32), found=np.zeros(slots, np.uint32),
        pairs=np.zeros(slots + _ROOM_FOR_PAIRS, PAIR), values=np.zeros(slots, np.float32),
    )  # fmt: skip


@device
def place(shape: Record, pose: Array) -> None:
    shape.x, shape.y = pose[0], pose[1]
    if is_polygon(shape):
        shape.cos, shape.sin = cos_sin(pose[2])


@device
def arrange(scene: Scene, pose: Array, active: Array) -> int:
    """Put the members where one world has them, for searches to find. Counts the active ones."""
    largest, loose, small = scene.grid[0].largest, 0, 0
    for index in scene.members:
        shape = scene.shapes[index]
        if index < len(active):
            if not active[index]:
                continue
            place(shape, pose[index])
        if shape.reach > largest:
            _enter(scene, u32(loose), index)
            loose += 1
        else:
            scene.found[small], small = index, small + 1
    scene.ends[0] = loose
    if largest >= 0:
        _fill_grid(scene, scene.found[:small])
    return loose + small


@device
def search(scene: Scene, x: float, y: float, radius: float) -> int:
    """List in `found` the shapes whose circles come within `radius` of a point; count them."""
    box, count = cover(scene, x, y, radius), 0
    for row in range(box[2] - 1, box[3] + 1):
        start, stop = slots_of(scene, box, row)
        for slot in range(np.uint64(start), np.uint64(stop)):  # unsigned indices need no wrapping
            scene.found[np.uint64(count)] = scene.order[slot]
            count += _is_near(scene, slot, x, y, radius)
    return count


@device
def pair_up(scene: Scene, done: int, members: int, margin: float) -> tuple[int, int]:
    """List in `pairs` the shapes whose circles come within `margin` of each other, each pair once.

    It goes on from `done` of the arranged `members` until the list may overflow, and returns how
    many are done and how many pairs it listed. One list costs less than a search for each shape,
    because nothing branches on what is found.
    """
    count = 0
    while done < members and count < _ROOM_FOR_PAIRS:
        own = np.uint64(done)
        x, y, radius = scene.circles[0, own], scene.circles[1, own], scene.circles[2, own] + margin
        box, shape = cover(scene, x, y, radius), scene.order[own]
        for row in range(box[2] - 1, box[3] + 1):
            start, stop = slots_of(scene, box, row)
            for slot in range(np.uint64(start), np.uint64(min(stop, done))):
                pair = scene.pairs[np.uint64(count)]
                pair.a, pair.b = shape, scene.order[slot]
                count += _is_near(scene, slot, x, y, radius)
        done += 1
    return done, count


@device
def _is_near(scene: Scene, slot: int, x: float, y: float, radius: float) -> int:
    dx, dy = scene.circles[0, slot] - x, scene.circles[1, slot] - y
    within = scene.circles[2, slot] + radius
    return int(dx * dx + dy * dy <= within * within)


@device
def cover(scene: Scene, x: float, y: float, radius: float) -> Box:
    """The cells that can hold a shape within `radius` of a point; no rows if there is no grid."""
    grid = scene.grid[0]
    if grid.largest < 0:
        return 0, 0, 1, 0
    span = radius + grid.largest
    (left, bottom), (right, top) = _cell(grid, x - span, y - span), _cell(grid, x + span, y + span)
    return left, right, bottom, top


@device
def slots_of(scene: Scene, box: Box, row: int) -> tuple[int, int]:
    """The slots in a row of a box. The row below the box stands for those outside the grid."""
    if row < box[2]:
        return 0, i64(scene.ends[0])
    first = row * scene.grid[0].columns
    return i64(scene.ends[first + box[0]]), i64(scene.ends[first + box[1] + 1])


@device
def whole_lanes(count: int) -> int:
    return (count + LANES - 1) & -LANES


@device
def _fill_grid(scene: Scene, members: Array) -> None:
    """A counting sort by cell."""
    grid, ends = scene.grid[0], scene.ends
    left, bottom, right, top = FAR, FAR, -FAR, -FAR
    for index in members:
        shape = scene.shapes[index]
        if abs(shape.x) + abs(shape.y) < FAR:  # the grid's size must not become NaN
            left, right = min(left, shape.x), max(right, shape.x)
            bottom, top = min(bottom, shape.y), max(top, shape.y)
    width, height = max(right - left, ZERO), max(top - bottom, ZERO)
    share = 1 / max(len(members), 1)
    grid.left, grid.bottom = left, bottom
    grid.cell = max(math.sqrt(width * height * share), (width + height) * share, 1e-3)
    grid.columns, grid.rows = width / grid.cell + ONE, height / grid.cell + ONE
    cells = i64(grid.columns * grid.rows)
    for cell in range(1, cells + 1):
        ends[cell] = 0
    for index in members:
        ends[_bucket(grid, scene.shapes[index])] += 1
    total = ends[0]
    for cell in range(1, cells + 1):
        ends[cell], total = total, total + ends[cell]
    for index in members:
        bucket = _bucket(grid, scene.shapes[index])
        _enter(scene, ends[bucket], index)
        ends[bucket] += 1


@device
def _cell(grid: Record, x: float, y: float) -> tuple[int, int]:
    column, row = (x - grid.left) / grid.cell, (y - grid.bottom) / grid.cell
    column = min(column, f32(grid.columns) - ONE) if column > 0 else ZERO
    row = min(row, f32(grid.rows) - ONE) if row > 0 else ZERO
    return int(column), int(row)


@device
def _bucket(grid: Record, shape: Record) -> int:
    column, row = _cell(grid, shape.x, shape.y)
    return int(1 + row * grid.columns + column)


@device
def _enter(scene: Scene, slot: int, index: int) -> None:
    shape, circles = scene.shapes[index], scene.circles
    circles[0, slot], circles[1, slot], circles[2, slot] = shape.x, shape.y, shape.reach
    scene.order[slot] = index
