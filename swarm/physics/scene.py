"""The Scene: one world's shapes as a kernel holds them, and the search for those near a point.

A few shapes are searched as one list. Many are sorted into a uniform grid over their bounding box,
with about one cell for each, so that time and memory grow linearly.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import (
    FAR,
    ONE,
    ZERO,
    Array,
    Record,
    device,
    f32,
    i64,
    not_inlined,
    record,
    u32,
)
from swarm.backend.structs import part
from swarm.backend.vectors import LANES, bits, load, lowest_bit, width, without_lowest, zeros
from swarm.physics.shapes import facing, is_polygon, outlines
from swarm.simulation.bodies import Stage
from swarm.simulation.regions import is_convex
from swarm.translation.constants import beforehand

OVERSIZED = 16  # so many of the largest shapes stay out of the grid, and every search tries them

_GRID = record("left bottom cell largest half_width half_height", "columns rows sides")
PAIR = record(indices="a b")
ROOM_FOR_PAIRS = 256
_SLOTS_AT_ONCE = 56  # a bit for each fits in a whole number. For so few, a grid does not pay

Box = tuple[int, int, int, int]  # columns from left to right, rows from bottom to top
# The indices of the shapes that searches can find, and the greatest radius in the grid's cells.
# That is -1 where they are too few for a grid.
Members = tuple[Array, float]


class Scene(NamedTuple):
    shapes: Array  # see `outlines`
    edges: Array
    grid: Array  # one record
    order: Array  # the active members: first those outside the grid, then cell by cell
    circles: Array  # [(x, y, radius), slot] around them, in that order
    ends: Array  # the slot where those outside the grid end, then where each cell's do
    found: Array  # the result of the last search
    pairs: Array  # the result of the last `pair_up`
    values: Array  # a float for each shape, for a kernel's own use
    keys: Array  # the same, in whole numbers
    lanes: Array  # [row, lane] for turning numbers into vectors and back
    seats: Array  # [2, lane] whole numbers that say whose the lanes are


def make_scene(stage: Stage, lanes: int) -> Scene:
    (shapes, edges), grid = outlines(stage), np.zeros(1, _GRID)
    grid["half_width"] = stage.size[0] / 2 if stage.bounded else FAR
    grid["half_height"] = stage.size[1] / 2 if stage.bounded else FAR
    grid["sides"] = convex_sides(stage)
    slots = len(shapes) + max(LANES, lanes)  # a vector may start at the last shape
    return Scene(
        shapes.copy(), edges, grid, order=np.zeros(slots, np.uint32),
        circles=np.zeros((3, slots), np.float32), ends=np.zeros(3 * slots, np.uint32),
        found=np.zeros(slots, np.uint32), pairs=np.zeros(slots + ROOM_FOR_PAIRS, PAIR),
        values=np.zeros(slots, np.float32), keys=np.zeros(slots, np.int64),
        lanes=np.zeros((2 * slots, lanes), np.float32), seats=np.zeros((2, lanes), np.int64),
    )  # fmt: skip


def convex_sides(stage: Stage) -> int:
    """The number of sides of a convex outline, which are the last shapes but one; or else 0."""
    corners = stage.outline.corners if stage.outline else ()
    return len(corners) if is_convex(corners) else 0


@beforehand
@functools.lru_cache(128)
def members(
    stage: Stage, names: tuple[str, ...] = (), solids: bool = False, signal: str = "",
    grippable: bool = False, inner: bool = False,
) -> Members:  # fmt: skip
    """Some teams or kinds, all that is solid, all with a signal, and all that can be gripped.

    `inner` leaves out a convex outline, which comes between no two points of its arena.
    """
    shapes = outlines(stage)[0]
    chosen = shapes["solid"] & solids
    if inner:
        chosen[len(shapes) - 1 - convex_sides(stage) :] = False
    if signal:
        chosen[: len(stage.bodies)] |= [body.signal == signal for body in stage.bodies]
    if grippable:
        chosen[: len(stage.bodies)] |= [body.grippable for body in stage.bodies]
    for name in names:
        chosen[stage.span(name)] = True
    radii = np.sort(shapes["radius"][chosen])
    largest = radii[:-OVERSIZED].max(initial=0) if len(radii) > _SLOTS_AT_ONCE else -1
    return np.flatnonzero(chosen), f32(largest)


@device
def arrange(scene: Scene, members: Members) -> int:
    """Make the active members ready for searches to find, and count them."""
    (indices, largest), loose, small = members, 0, 0
    scene.grid[0].largest, scene.grid[0].cell = largest, FAR
    for index in indices:
        shape = scene.shapes[u32(index)]
        if not shape.active:
            continue
        if is_polygon(shape):
            facing(shape)
        if shape.radius > largest:
            _enter(scene, u32(loose), u32(index))
            loose += 1
        else:
            scene.found[small], small = index, small + 1
    scene.ends[0] = loose
    if largest >= 0:
        _fill_grid(scene, small)
    return loose + small


@device
def search(scene: Scene, x: float, y: float, radius: float) -> int:
    """List in `found` the shapes whose circles come within `radius` of a point; count them."""
    if scene.grid[0].largest >= 0:
        return _search_grid(scene, x, y, radius)
    return _list_found(scene, 0, _near(scene, 0, i64(scene.ends[0]), x, y, radius), 0)


@device
def pair_up(scene: Scene, done: int, members: int, margin: float) -> tuple[int, int]:
    """List in `pairs` the shapes whose circles come within `margin` of each other, each pair once.

    It goes on from `done` of the arranged `members` until the list may overflow, and returns how
    many are done and how many pairs it listed.
    """
    count, has_grid, circles = 0, scene.grid[0].largest >= 0, scene.circles
    for own in range(max(done, 1), members):
        x, y, radius = circles[0, own], circles[1, own], circles[2, own] + margin
        if has_grid:
            count = _pair_in_grid(scene, own, x, y, radius, count)
        else:
            count = list_pairs_of(
                scene, scene.order[u32(own)], 0, _near(scene, 0, own, x, y, radius), count
            )
        if count >= ROOM_FOR_PAIRS:
            return own + 1, count
    return members, count


@not_inlined
def pair_with_outline(scene: Scene, done: int, members: int, margin: float) -> tuple[int, int]:
    """As `pair_up`, for `inner` members and the sides of a convex outline.

    The circle around a side is large, so its line is a far better test.
    """
    lanes, count, last = zeros(LANES), 0, len(scene.shapes) - 1
    for first in range(done, members, width(lanes)):
        x, y = load(lanes, scene.circles, (0, first)), load(lanes, scene.circles, (1, first))
        within = load(lanes, scene.circles, (2, first)) + margin
        real = (1 << min(members - first, width(lanes))) - 1
        for side in range(last - scene.grid[0].sides, last):
            wall = scene.shapes[u32(side)]
            outward = scene.edges[wall.first]
            near = bits((wall.x - x) * outward.nx + (wall.y - y) * outward.ny <= within) & real
            if count + width(lanes) < len(scene.pairs):
                count = list_pairs_of(scene, side, first, near, count)
        if count >= ROOM_FOR_PAIRS:
            return first + width(lanes), count
    return members, count


@device
def all_pairs(scene: Scene, done: int, members: int, margin: float) -> tuple[int, int]:
    """`pair_up` and then `pair_with_outline`. All are done at `pairings(scene, members)`."""
    if done < members:
        return pair_up(scene, done, members, margin)
    done, count = pair_with_outline(scene, done - members, members, margin)
    return members + done, count


@device
def pairings(scene: Scene, members: int) -> int:
    return 2 * members if scene.grid[0].sides else members


@not_inlined
def _search_grid(scene: Scene, x: float, y: float, radius: float) -> int:
    box, count = cover(scene, x, y, radius), 0
    for row in range(box[2] - 1, box[3] + 1):
        start, stop = slots_of(scene, box, row)
        for first in range(start, stop, _SLOTS_AT_ONCE):
            near = _near(scene, first, min(stop, first + _SLOTS_AT_ONCE), x, y, radius)
            count = _list_found(scene, first, near, count)
    return count


@not_inlined
def _pair_in_grid(scene: Scene, own: int, x: float, y: float, radius: float, count: int) -> int:
    box = cover(scene, x, y, radius)
    for row in range(box[2] - 1, box[3] + 1):
        start, stop = slots_of(scene, box, row)
        for first in range(start, min(stop, own), _SLOTS_AT_ONCE):
            near = _near(scene, first, min(stop, own, first + _SLOTS_AT_ONCE), x, y, radius)
            count = list_pairs_of(scene, scene.order[u32(own)], first, near, count)
    return count


@device
def _list_found(scene: Scene, first: int, near: int, count: int) -> int:
    while near:
        scene.found[u32(count)] = scene.order[u32(first + lowest_bit(near))]
        near, count = without_lowest(near), count + 1
    return count


@device
def list_pairs_of(scene: Scene, shape: int, first: int, near: int, count: int) -> int:
    """Add to `pairs` a shape with each slot from `first` on whose bit is set in `near`.

    Most shapes have one partner or none, and a branch between those would be mispredicted.
    """
    while True:
        pair, other = scene.pairs[u32(count)], first + lowest_bit(near or 1)
        pair.a, pair.b = shape, scene.order[u32(other)]
        near, count = without_lowest(near), count + (near != 0)
        if not near:
            return count


@device
def _near(scene: Scene, start: int, stop: int, x: float, y: float, radius: float) -> int:
    """A bit for each of up to 56 slots, set if its circle is near. Nothing branches on that."""
    lanes, count, near, done = zeros(LANES), stop - start, 0, 0
    while done < count:
        dx = load(lanes, scene.circles, (0, start + done)) - x
        dy = load(lanes, scene.circles, (1, start + done)) - y
        within = load(lanes, scene.circles, (2, start + done)) + radius
        near |= bits(dx * dx + dy * dy <= within * within) << done
        done += width(lanes)
    return near & ((1 << count) - 1)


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


@not_inlined
def _fill_grid(scene: Scene, count: int) -> None:
    """A counting sort by cell of the first `count` that were found."""
    grid, ends, members = scene.grid[0], scene.ends, part(scene.found, 0, count)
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
    circles[0, slot], circles[1, slot], circles[2, slot] = shape.x, shape.y, shape.radius
    scene.order[slot] = index
