"""The kernel of the `Nearest` sensor. The lanes of its vectors are robots, of one world or several."""

import math

from swarm.backend.kernel import ONE, TINY, TWO, ZERO, Array, Record, device, f32, not_inlined, u32
from swarm.backend.structs import nth, part
from swarm.backend.vectors import (
    REGISTER_LANES,
    at_least,
    load,
    lowest_bit,
    sqrt,
    store,
    where,
    width,
    zeros,
)
from swarm.physics.scene import Members, Scene, arrange, search
from swarm.physics.shapes import facing
from swarm.rules.geometry import square_distance

# The robots' span, where the first one's readings start, and the step to the next one's.
Place = tuple[int, int, int, int]
Wanted = tuple[int, float, int]  # k, the reach, and the columns for each body

# The rows of `Scene.lanes`. From OFFSETS on, each target has one for x and one for y.
COS, SIN, GAP, AHEAD, LEFT, RANKED, OFFSETS = range(7)
_NOWHERE = f32(math.inf)


@device
def sight_nearest(first: Record, place: Place, targets: Members, wanted: Wanted) -> None:
    (start, stop, at, stride), table, seats = place, first.scene.lanes, first.scene.seats
    which, has_grid, filled, near = first.which[0], targets[1] >= 0, 0, targets[0]
    while which:
        slot, which = lowest_bit(which), which & (which - 1)
        scene, column = nth(first, slot).scene, at
        if has_grid:
            _arrange(scene, targets)
        for robot in part(scene.shapes, start, stop):
            if robot.active:
                if has_grid:
                    near = part(scene.keys, 0, _list_near(scene, robot, wanted))
                lane = u32(filled)
                seats[0, lane], seats[1, lane] = slot, column
                table[COS, lane], table[SIN, lane] = facing(robot)
                _write_offsets(scene.shapes, robot, near, table, lane)
                filled += 1
                if has_grid or filled == width(zeros(REGISTER_LANES)):
                    _rank(first, filled, near, wanted)
                    filled = 0
            column += stride
    if filled:
        _rank(first, filled, near, wanted)


@device
def _write_offsets(shapes: Array, robot: Record, targets: Array, table: Array, lane: int) -> None:
    x, y, own, row = robot.x, robot.y, robot.index, OFFSETS
    for target in targets:
        body = shapes[u32(target)]
        table[row, lane] = body.x - x if body.active and target != own else _NOWHERE
        table[row + 1, lane], row = body.y - y, row + 2


@not_inlined
def _rank(first: Record, filled: int, targets: Array, wanted: Wanted) -> None:
    """Each pass over the targets finds every robot's next nearest. Of equals, the first is nearer."""
    (k, reach, columns), table, seats = wanted, first.scene.lanes, first.scene.seats
    lanes = zeros(REGISTER_LANES)
    cos, sin, best = load(lanes, table, (COS, 0)), load(lanes, table, (SIN, 0)), lanes - ONE
    for rank in range(min(k, len(targets))):
        least, last, east, north = lanes + _NOWHERE, best, lanes, lanes
        for target in range(len(targets)):
            row = OFFSETS + 2 * target
            dx = where(last == f32(target), _NOWHERE, load(lanes, table, (row, 0)))
            store(dx, table, (row, 0))
            dy = load(lanes, table, (row + 1, 0))
            square = dx * dx + dy * dy
            is_best = square < least
            least, best = where(is_best, square, least), where(is_best, f32(target), best)
            east, north = where(is_best, dx, east), where(is_best, dy, north)
        is_seen = least <= reach * reach
        gap = sqrt(where(is_seen, least, ZERO))
        scale = where(is_seen, ONE / at_least(gap, TINY), ZERO)
        store(gap, table, (GAP, 0))
        store((cos * east + sin * north) * scale, table, (AHEAD, 0))
        store((cos * north - sin * east) * scale, table, (LEFT, 0))
        store(where(is_seen, best, -ONE), table, (RANKED, 0))
        for lane in range(filled):
            at = seats[1, lane] + rank * columns
            reading = part(nth(first, seats[0, lane]).readings, at, at + columns)
            reading[0], reading[1], reading[2] = table[GAP, lane], table[AHEAD, lane], table[LEFT, lane]
            if columns > 3 and table[RANKED, lane] >= 0:
                reading[3] = targets[int(table[RANKED, lane])] + 1


@not_inlined
def _arrange(scene: Scene, targets: Members) -> None:
    arrange(scene, targets)


@not_inlined
def _list_near(scene: Scene, robot: Record, wanted: Wanted) -> int:
    """Widen a search until it is sure to hold the nearest. Lists the finds in `keys`, and counts them."""
    (k, reach, _), radius = wanted, scene.grid[0].cell
    while True:
        radius = min(TWO * radius, reach)
        count, within = search(scene, robot.x, robot.y, radius), 0
        for slot in range(count):
            body = scene.shapes[scene.found[slot]]
            scene.keys[slot] = body.index
            within += body.index != robot.index and square_distance(robot, body) <= radius * radius
        if within >= k or not radius < reach:
            return count
