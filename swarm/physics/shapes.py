"""Discs and convex polygons as kernels see them. A wall is a polygon with two corners."""

import functools
import itertools
import math

import numpy as np

from swarm.backend.kernel import (
    FAR,
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    Array,
    Record,
    device,
    exact,
    f32,
    record,
)
from swarm.backend.vector_math import full_like, magnitude
from swarm.backend.vectors import Vector, at_least, at_most, bits, floats, multiply_add, sqrt, where
from swarm.simulation.bodies import Point, Stage

# A body or a wall in one world. `radius` is that of the circle around it. Its edges are
# `edges[first:last]`, and a disc has none. `cos` and `sin` are those of the heading `faced`.
SHAPE = record(
    "x y heading vx vy spin signal reward mass_gain friction_gain motor_gain radius cos sin faced",
    indices="first last",
    signed="grip index",
    flags="active solid",
)
# In its body's frame: where the edge starts, and its outward normal.
EDGE = record("x y nx ny length")

PI = f32(math.pi)
_SINE = tuple(f32((-1) ** n / math.factorial(2 * n + 1)) for n in range(6))
_COSINE = tuple(f32((-1) ** n / math.factorial(2 * n)) for n in range(6))
_NO_LEAK = f32(0.50001)  # of an edge to each side of its middle, so that corners let no ray in
_WHOLE = f32(1.5 * 2**23)  # a float32 of this size has no fraction


@functools.lru_cache(32)
def outlines(stage: Stage) -> tuple[Array, Array]:
    """The shapes of a stage before an episode, and all their edges.

    The bodies come first, then the walls. The last shape is never active: it stands for no body.
    """
    rows, edges = [], list[tuple[float, ...]]()

    def add(x: float, y: float, radius: float, corners: tuple[Point, ...], solid: bool) -> None:
        rows.append((x, y, radius, len(edges), len(edges) + len(corners), solid))
        for (ax, ay), (bx, by) in itertools.pairwise(corners + corners[:1]):
            length = math.hypot(bx - ax, by - ay)
            edges.append((ax, ay, (by - ay) / length, (ax - bx) / length, length))

    for body in stage.bodies:
        add(0, 0, body.reach, tuple(body.corners), body.solid)
    for wall in stage.all_walls:
        x, y = np.mean(wall, 0).tolist()
        corners = tuple((a - x, b - y) for a, b in wall)
        radius = max(math.hypot(*corner) for corner in corners)
        add(x, y, radius, corners if radius else (), True)
    add(0, 0, 0, (), False)
    shapes = np.zeros(len(rows), SHAPE)
    shapes[["x", "y", "radius", "first", "last", "solid"]] = rows
    shapes[["mass_gain", "friction_gain", "motor_gain", "cos", "grip"]] = 1, 1, 1, 1, -1
    shapes["index"], shapes["active"][len(stage.bodies) : -1] = [*range(len(rows) - 1), -1], True
    return shapes, np.array(edges, EDGE)


@device
def facing(shape: Record) -> tuple[float, float]:
    """The cosine and sine of its heading, which are worked out again only after it has turned."""
    if shape.faced != shape.heading:
        shape.faced, (shape.cos, shape.sin) = shape.heading, cos_sin(shape.heading)
    return shape.cos, shape.sin


@exact
def cos_sin(angle: float) -> tuple[float, float]:
    """To 1e-6, by series for half the angle: several times faster than libm, with no branch."""
    half = HALF * wrap(angle)
    cos, sin = _series(half * half, _COSINE), half * _series(half * half, _SINE)
    return multiply_add(-TWO * sin, sin, ONE), TWO * sin * cos


@device
def sinc(angle: Vector) -> Vector:
    """sin(angle) / angle"""
    series, is_wide = _series(angle * angle, _SINE), angle * angle >= HALF * PI * HALF * PI
    return where(is_wide, cos_sin(angle)[1] / angle, series) if bits(is_wide) else series


@exact
def wrap(angle: float) -> float:
    """The same direction, from -pi to pi."""
    turns = floats(angle) * (HALF / PI) + _WHOLE - _WHOLE
    return multiply_add(turns, -TWO * PI, floats(angle))


@exact
def _series(x: float, terms: tuple[float, ...]) -> float:
    """A polynomial of six terms, in pairs that do not wait for each other."""
    low, middle = multiply_add(terms[1], x, terms[0]), multiply_add(terms[3], x, terms[2])
    high = multiply_add(terms[5], x, terms[4])
    return multiply_add(multiply_add(high, x * x, middle), x * x, low)


@device
def rotate(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * x - sin * y, sin * x + cos * y


@device
def is_polygon(shape: Record) -> bool:
    return bool(shape.last > shape.first)


@device
def corner(shape: Record, edge: Record) -> tuple[float, float]:
    """Where an edge starts, in the world."""
    x, y = rotate(edge.x, edge.y, shape.cos, shape.sin)
    return shape.x + x, shape.y + y


@device
def clearance(shape: Record, edges: Array, x: float, y: float) -> tuple[float, float, float]:
    """How far a point is outside a shape (negative inside), and the outward direction there."""
    x, y = x - shape.x, y - shape.y
    if not is_polygon(shape):
        distance = math.sqrt(x * x + y * y)
        if distance < TINY:
            return -shape.radius, ONE, ZERO
        return distance - shape.radius, x / distance, y / distance
    x, y = rotate(x, y, shape.cos, -shape.sin)
    gap, facing = -FAR, edges[shape.first]
    for index in range(shape.first, shape.last):
        edge = edges[index]
        height = (x - edge.x) * edge.nx + (y - edge.y) * edge.ny
        if height > gap:
            gap, facing = height, edge
    nx, ny = facing.nx, facing.ny
    along = (y - facing.y) * nx - (x - facing.x) * ny
    beyond = along - min(max(along, ZERO), facing.length)
    if abs(beyond) > TINY:  # nearest to a corner
        distance = math.sqrt(gap * gap + beyond * beyond)
        nx, ny = rotate(nx, ny, gap / distance, beyond / distance)
        gap = distance
    nx, ny = rotate(nx, ny, shape.cos, shape.sin)
    return gap, nx, ny


@device
def ray_to_disc(x: float, y: float, radius: float, dx: Vector, dy: Vector) -> Vector:
    """How far a ray from the origin goes until it enters the disc around (x, y), or FAR."""
    ahead, aside = x * dx + y * dy, x * dy - y * dx
    depth = radius * radius - aside * aside
    length = at_least(ahead - sqrt(at_least(depth, ZERO)), ZERO)
    return where((depth >= ZERO) & (ahead > ZERO), length, FAR)


@device
def ray_to_polygon(
    shape: Record, edges: Array, x: Vector, y: Vector, dx: Vector, dy: Vector
) -> Vector:
    """How far a ray from a point, in a unit direction, goes until it enters a polygon, or FAR."""
    x, y = rotate(x - shape.x, y - shape.y, shape.cos, -shape.sin)
    dx, dy = rotate(dx, dy, shape.cos, -shape.sin)
    shortest = full_like(dx, FAR)
    for index in range(shape.first, shape.last):
        edge = edges[index]
        height = (x - edge.x) * edge.nx + (y - edge.y) * edge.ny
        closing = ZERO - (dx * edge.nx + dy * edge.ny)
        length = height / at_least(closing, TINY)
        along = (y + length * dy - edge.y) * edge.nx - (x + length * dx - edge.x) * edge.ny
        is_on_edge = magnitude(along - HALF * edge.length) <= _NO_LEAK * edge.length
        is_met = (length >= ZERO) & (closing > ZERO) & is_on_edge
        shortest = where(is_met, at_most(length, shortest), shortest)
    return shortest


@device
def ray_length(shape: Record, edges: Array, x: float, y: float, dx: float, dy: float) -> float:
    """The same for one ray, and any shape."""
    if not is_polygon(shape):
        return ray_to_disc(shape.x - x, shape.y - y, shape.radius, dx, dy)
    if abs((x - shape.x) * dy - (y - shape.y) * dx) > shape.radius:
        return FAR
    return ray_to_polygon(shape, edges, x, y, dx, dy)
