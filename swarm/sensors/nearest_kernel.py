"""The kernel of the `Nearest` sensor. Its lanes are robots, of one world or several."""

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
    without_lowest,
    zeros,
)
from swarm.physics.scene import Members, Scene, arrange, search
from swarm.physics.shapes import facing
from swarm.rules.geometry import square_distance

# The robots' span, where the first one's readings start, and the step to the next one's.
Place = tuple[int, int, int, int]
Wanted = tuple[int, float, int]  # k, the reach, and the columns for each body

# The rows of `Scene.lanes`. From TARGETS on, each target has one for x and one for y.
X, Y, COS, SIN, GAP, AHEAD, LEFT, RANKED, TARGETS = range(9)
_NOWHERE = f32(math.inf)


@device
def sight_nearest(first: Record, place: Place, targets: Members, wanted: Wanted) -> None:
    if targets[1] >= 0:
        _sight_by_grid(first, place, targets, wanted)
        return
    (start, stop, at, stride), table, indices = place, first.scene.lanes, targets[0]
    which, filled, lowest = first.which[0], 0, indices[0]
    while which:
        slot, which = lowest_bit(which), without_lowest(which)
        shapes, column = nth(first, slot).scene.shapes, at
        for robot in part(shapes, start, stop):
            if robot.active:
                lane, row = u32(filled), TARGETS
                _seat(first.scene, lane, robot, slot, column)
                for body in part(shapes, lowest, lowest + len(indices)):
                    table[row, lane] = body.x if body.active else _NOWHERE
                    table[row + 1, lane] = body.y
                    row += 2
                if u32(robot.index - lowest) < len(indices):  # it is one of the targets
                    table[u32(TARGETS + 2 * (robot.index - lowest)), lane] = _NOWHERE
                filled += 1
                if filled == width(zeros(REGISTER_LANES)):
                    _rank(first, filled, indices, wanted)
                    filled = 0
            column += stride
    if filled:
        _rank(first, filled, indices, wanted)


@not_inlined
def _sight_by_grid(first: Record, place: Place, targets: Members, wanted: Wanted) -> None:
    """Each robot has other bodies near it, and so a vector to itself."""
    (start, stop, at, stride), table, which = place, first.scene.lanes, first.which[0]
    while which:
        slot, which = lowest_bit(which), without_lowest(which)
        scene = nth(first, slot).scene
        arrange(scene, targets)
        for own in range(start, stop):
            robot = scene.shapes[own]
            near = part(scene.keys, 0, list_near(scene, robot, wanted) if robot.active else 0)
            _seat(scene, u32(0), robot, slot, at + (own - start) * stride)
            for target in range(len(near)):
                body, row = scene.shapes[near[target]], TARGETS + 2 * target
                table[row, 0], table[row + 1, 0] = _NOWHERE if body.index == own else body.x, body.y
            _rank(first, 1, near, wanted)


@device
def _seat(scene: Scene, lane: int, robot: Record, slot: int, column: int) -> None:
    scene.seats[0, lane], scene.seats[1, lane] = slot, column
    scene.lanes[X, lane], scene.lanes[Y, lane] = robot.x, robot.y
    scene.lanes[COS, lane], scene.lanes[SIN, lane] = facing(robot)


@not_inlined
def _rank(first: Record, filled: int, targets: Array, wanted: Wanted) -> None:
    """Each pass over the targets finds every robot's next nearest. Ties go to the first."""
    (k, reach, columns), table, seats = wanted, first.scene.lanes, first.scene.seats
    lanes, ranks = zeros(REGISTER_LANES), min(k, len(targets))
    x, y, best = load(lanes, table, (X, 0)), load(lanes, table, (Y, 0)), lanes - ONE
    cos, sin = load(lanes, table, (COS, 0)), load(lanes, table, (SIN, 0))
    for rank in range(ranks):
        least, last, east, north = lanes + _NOWHERE, best, lanes, lanes
        for target in range(len(targets)):
            row = TARGETS + 2 * target
            its_x = where(last == f32(target), _NOWHERE, load(lanes, table, (row, 0)))
            store(its_x, table, (row, 0))
            dx, dy = its_x - x, load(lanes, table, (row + 1, 0)) - y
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
        gaps = table[GAP]
        aheads = table[AHEAD]
        lefts = table[LEFT]
        slots = seats[0]
        starts = seats[1]
        for lane in range(filled):
            at = starts[lane] + rank * columns
            reading = part(nth(first, slots[lane]).readings, at, at + columns)
            reading[0], reading[1], reading[2] = gaps[lane], aheads[lane], lefts[lane]
        for lane in range(filled if columns > 3 else 0):
            if table[RANKED, lane] >= 0:
                at = starts[lane] + rank * columns + 3
                nth(first, slots[lane]).readings[at] = targets[int(table[RANKED, lane])] + 1


@device
def list_near(scene: Scene, robot: Record, wanted: Wanted) -> int:
    """Widen a search until it is sure to hold the nearest. Counts the finds, now in `keys`."""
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
