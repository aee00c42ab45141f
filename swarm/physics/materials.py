"""How each body yields to a push, for both engines."""

import itertools
import math

import numpy as np

from swarm.backend.kernel import Array, record
from swarm.simulation.bodies import GRAVITY, Body, Stage

# A robot resists a push as a damper does: over a substep h, like a mass of `damping * h` that
# starts at the commanded speed. `turnability` is mass over moment of inertia. `braking` and
# `turn_braking` are the decelerations that ground friction can give.
MATERIAL = record("mass damping turnability friction braking turn_braking", flags="movable driven")


def materials(stage: Stage) -> Array:
    """A row for each body, then for each wall, then one for the arena's bounds."""
    table = np.zeros(len(stage.bodies) + len(stage.all_walls) + 1, MATERIAL)
    table["friction"][len(stage.bodies) : -1] = stage.wall_friction
    table[: len(stage.bodies)] = [_material(body) for body in stage.bodies]
    return table


def thinnest(stage: Stage) -> float:
    """The least distance from a moving body's centre to its outline; at least a millimetre."""
    radii = (_inner_radius(body) for body in stage.bodies if body.solid and not body.fixed)
    return max(min(radii, default=1.0), 1e-3)


def _material(body: Body) -> tuple[float, ...]:
    if body.fixed:
        return 0, 0, 0, body.friction, 0, 0, False, False
    if drive := body.drive:
        damping = (drive.force or body.mass * GRAVITY) / drive.speed
        can_be_turned = drive.kind == "differential" and not drive.holds_heading
        turnability = 4 / drive.axle**2 if can_be_turned else 0
        return body.mass, damping, turnability, body.friction, 0, 0, True, True
    turnability, braking = 1 / max(_gyration(body), 1e-12), body.ground_friction * GRAVITY
    # A load stands on its rim, so a push that is too weak to shift it cannot turn it either.
    turn_braking = braking * body.reach * turnability
    return body.mass, 0, turnability, body.friction, braking, turn_braking, True, False


def _gyration(body: Body) -> float:
    """Moment of inertia over mass, for an even plate."""
    if not body.corners:
        return body.radius**2 / 2
    moment = area = 0.0
    for (ax, ay), (bx, by) in itertools.pairwise((*body.corners, body.corners[0])):
        triangle = ax * by - ay * bx
        moment += triangle * (ax * ax + ax * bx + bx * bx + ay * ay + ay * by + by * by) / 6
        area += triangle
    return moment / area


def _inner_radius(body: Body) -> float:
    edges = itertools.pairwise((*body.corners, *body.corners[:1]))
    heights = ((a[0] * b[1] - a[1] * b[0]) / math.dist(a, b) for a, b in edges)
    return min(heights, default=body.radius)
