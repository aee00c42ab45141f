"""Discs and convex polygons as kernels see them. A wall is a polygon with two corners."""

import functools
import itertools
import math

import numpy as np

from swarm.backend.kernel import FAR, HALF, ONE, TINY, TWO, ZERO, Array, Record, device, f32, record
from swarm.simulation.bodies import Point, Stage

# Its edges are `edges[first:last]`; a disc has none. `cos` and `sin` are kept for polygons only.
SHAPE = record("x y cos sin reach", "first last", "solid")
# In its body's frame: where the edge starts, and its outward normal.
EDGE = record("x y nx ny length")

PI = f32(math.pi)
_SINE = tuple(f32((-1) ** n / math.factorial(2 * n + 1)) for n in range(6))
_COSINE = tuple(f32((-1) ** n / math.factorial(2 * n)) for n in range(6))
_WHOLE = f32(1.5 * 2**23)  # a float32 of this size has no fraction


@functools.lru_cache(32)
def outlines(stage: Stage) -> tuple[Array, Array]:
    """The shapes of a stage's bodies and then of its walls, and all their edges."""
    shapes, edges = [], list[tuple[float, ...]]()

    def add(x: float, y: float, reach: float, corners: tuple[Point, ...], solid: bool) -> None:
        shapes.append((x, y, 1, 0, reach, len(edges), len(edges) + len(corners), solid))
        for (ax, ay), (bx, by) in itertools.pairwise(corners + corners[:1]):
            length = math.hypot(bx - ax, by - ay)
            edges.append((ax, ay, (by - ay) / length, (ax - bx) / length, length))

    for body in stage.bodies:
        add(0, 0, body.reach, tuple(body.corners), body.solid)
    for (ax, ay), (bx, by) in stage.walls:
        x, y = (bx - ax) / 2, (by - ay) / 2
        add(ax + x, ay + y, math.hypot(x, y), ((-x, -y), (x, y)) if x or y else (), True)
    return np.array(shapes, SHAPE), np.array(edges, EDGE)


@device
def cos_sin(angle: float) -> tuple[float, float]:
    """To 1e-6, by series for half the angle: several times faster than libm, with no branch."""
    half = HALF * wrap(angle)
    cos, sin = _series(half * half, _COSINE), half * _series(half * half, _SINE)
    return ONE - TWO * sin * sin, TWO * sin * cos


@device
def sinc(angle: float) -> float:
    """sin(angle) / angle"""
    return _series(angle * angle, _SINE) if abs(angle) < HALF * PI else cos_sin(angle)[1] / angle


@device
def wrap(angle: float) -> float:
    """The same direction, from -pi to pi."""
    turns = f32(angle) * (HALF / PI) + _WHOLE - _WHOLE
    return f32(angle) - turns * (TWO * PI)


@device
def _series(x: float, terms: tuple[float, ...]) -> float:
    """A polynomial of six terms, in pairs that do not wait for each other."""
    high = terms[2] + terms[3] * x + x * x * (terms[4] + terms[5] * x)
    return terms[0] + terms[1] * x + x * x * high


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
            return -shape.reach, ONE, ZERO
        return distance - shape.reach, x / distance, y / distance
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
def ray_to_disc(x: float, y: float, radius: float, dx: float, dy: float) -> float:
    """How far a ray from the origin goes until it enters the disc around (x, y), or FAR."""
    ahead, aside = x * dx + y * dy, x * dy - y * dx
    depth = radius * radius - aside * aside
    length = max(ahead - math.sqrt(abs(depth)), ZERO)
    return length if (depth >= 0) & (ahead > 0) else FAR


@device
def ray_length(shape: Record, edges: Array, x: float, y: float, dx: float, dy: float) -> float:
    """How far a ray from a point, in a unit direction, goes until it enters a shape, or FAR."""
    x, y = x - shape.x, y - shape.y
    if not is_polygon(shape):
        return ray_to_disc(-x, -y, shape.reach, dx, dy)
    if abs(x * dy - y * dx) > shape.reach:
        return FAR
    x, y = rotate(x, y, shape.cos, -shape.sin)
    dx, dy = rotate(dx, dy, shape.cos, -shape.sin)
    for index in range(shape.first, shape.last):
        edge = edges[index]
        height = (x - edge.x) * edge.nx + (y - edge.y) * edge.ny
        closing = -(dx * edge.nx + dy * edge.ny)
        if height >= 0 and closing > 0:
            length = height / closing
            along = (y + length * dy - edge.y) * edge.nx - (x + length * dx - edge.x) * edge.ny
            if abs(along - HALF * edge.length) <= 0.50001 * edge.length:  # no leak at a corner
                return length
    return FAR
