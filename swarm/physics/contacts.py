"""Where shapes touch, or soon may. Each function adds to a list and returns its new length."""

import math

from swarm.backend.kernel import FAR, HALF, ONE, TINY, ZERO, Array, Record, device, f32, record, u32
from swarm.physics.scene import Scene
from swarm.physics.shapes import clearance, corner, cos_sin, is_polygon, rotate

# The normal points from shape `a` to shape `b`; `gap` is negative where they overlap. The solver
# fills in the rest: lever arms, masses and impulses along the normal (push) and across it (rub).
# `coupling` is the sliding that a push causes, and `bond` the rub that it bears with no push.
CONTACT = record(
    "x y nx ny gap push_arm_a push_arm_b push_mass push room least_push "
    "rub_arm_a rub_arm_b rub_mass rub coupling friction bond",
    "a b",
    "held",
)

_GOLDEN_ANGLE = f32(2.39996)

Place = tuple[float, float, float, float, float]  # x, y, nx, ny, gap


@device
def add_pair(scene: Scene, contacts: Array, count: int, a: int, b: int, margin: float) -> int:
    """The contacts of two shapes that are less than `margin` apart."""
    if is_polygon(scene.shapes[b]):
        if is_polygon(scene.shapes[a]):
            return _add_polygons(scene, contacts, count, a, b, margin)
        a, b = b, a
    shape, disc = scene.shapes[a], scene.shapes[b]
    gap, nx, ny = clearance(shape, scene.edges, disc.x, disc.y)
    if gap - disc.radius >= margin:
        return count
    if shape.x == disc.x and shape.y == disc.y and not is_polygon(shape):
        nx, ny = cos_sin(_GOLDEN_ANGLE * f32(a + b))  # a heap spreads in all directions
    x, y = disc.x - nx * disc.radius, disc.y - ny * disc.radius
    return _add(contacts, count, a, b, (x, y, nx, ny, gap - disc.radius))


@device
def add_grip(scene: Scene, contacts: Array, count: int, item: int, holder: int) -> int:
    """Keeps the holder's rim on the item: by a rod to a disc's centre, or a pivot on a polygon."""
    robot = scene.shapes[holder]
    gap, nx, ny = clearance(scene.shapes[item], scene.edges, robot.x, robot.y)
    added = _add(contacts, count, item, holder, (robot.x, robot.y, nx, ny, gap - robot.radius))
    if added > count:
        contacts[count].held = True
    return added


@device
def add_bounds(scene: Scene, contacts: Array, count: int, own: int, margin: float) -> int:
    """The contacts of a shape with the arena's sides, which count as the last shape."""
    shape, grid, bounds = scene.shapes[own], scene.grid[0], u32(len(scene.shapes) - 1)
    for axis in range(2):
        nx = math.copysign(ONE, shape.x) if axis == 0 else ZERO
        ny = math.copysign(ONE, shape.y) if axis == 1 else ZERO
        side = grid.half_height if axis else grid.half_width
        gap = side - shape.x * nx - shape.y * ny - shape.radius
        if gap >= margin:
            continue
        if not is_polygon(shape):
            count = _add(contacts, count, own, bounds, (shape.x, shape.y, nx, ny, gap))
        for index in range(shape.first, shape.last):
            x, y = corner(shape, scene.edges[index])
            if side - x * nx - y * ny < margin:
                count = _add(contacts, count, own, bounds, (x, y, nx, ny, side - x * nx - y * ny))
    return count


@device
def _add_polygons(scene: Scene, contacts: Array, count: int, a: int, b: int, margin: float) -> int:
    """Find the face that parts them best, and cut the other's facing edge to its length."""
    gap, index = _parting_face(scene.edges, scene.shapes[a], scene.shapes[b])
    other_gap, other_index = _parting_face(scene.edges, scene.shapes[b], scene.shapes[a])
    if max(gap, other_gap) >= margin:
        return count
    if other_gap > gap:
        a, b, index = b, a, other_index
    shape, other, face = scene.shapes[a], scene.shapes[b], scene.edges[index]
    nx, ny = rotate(face.nx, face.ny, shape.cos, shape.sin)
    edge = _facing_edge(scene.edges, other, nx, ny)
    (fx, fy), (ex, ey) = corner(shape, face), corner(other, edge)
    dx, dy = rotate(-edge.ny * edge.length, edge.nx * edge.length, other.cos, other.sin)
    start, run = (ey - fy) * nx - (ex - fx) * ny, min(dy * nx - dx * ny, -TINY)
    if start < -HALF * margin or start + run > face.length + HALF * margin:
        return count
    for end in (ZERO, face.length):
        share = min(max((end - start) / run, ZERO), ONE)
        x, y = ex + share * dx, ey + share * dy
        gap = (x - fx) * nx + (y - fy) * ny
        if gap < margin:
            count = _add(contacts, count, a, b, (x, y, nx, ny, gap))
    return count


@device
def _parting_face(edges: Array, shape: Record, other: Record) -> tuple[float, int]:
    """The face of `shape` that `other` is furthest outside, and how far."""
    widest, best = -FAR, shape.first
    for index in range(shape.first, shape.last):
        fx, fy = corner(shape, edges[index])
        nx, ny = rotate(edges[index].nx, edges[index].ny, shape.cos, shape.sin)
        gap = FAR
        for point in range(other.first, other.last):
            x, y = corner(other, edges[point])
            gap = min(gap, (x - fx) * nx + (y - fy) * ny)
        if gap > widest:
            widest, best = gap, index
    return widest, best


@device
def _facing_edge(edges: Array, shape: Record, nx: float, ny: float) -> Record:
    """The edge whose normal is most opposed to (nx, ny)."""
    nx, ny = rotate(nx, ny, shape.cos, -shape.sin)
    best = edges[shape.first]
    for index in range(shape.first, shape.last):
        if edges[index].nx * nx + edges[index].ny * ny < best.nx * nx + best.ny * ny:
            best = edges[index]
    return best


@device
def _add(contacts: Array, count: int, a: int, b: int, place: Place) -> int:
    if count == len(contacts):  # only a heap has so many; the rest wait until it has spread
        return count
    contact = contacts[count]
    contact.x, contact.y, contact.nx, contact.ny, contact.gap = place
    contact.a, contact.b, contact.held = a, b, False
    return count + 1
