"""How each body yields to a push, for both engines."""

import itertools
import math

import numpy as np

from swarm.backend.kernel import Array, Record, record
from swarm.simulation.bodies import GRAVITY, Body, Stage
from swarm.simulation.joints import Joint

# A robot resists a push as a damper does: over a substep h, like a mass of `damping * h` that
# starts at the commanded speed. `turnability` is mass over moment of inertia. `braking` and
# `turn_braking` are the decelerations that ground friction can give.
MATERIAL = record("mass damping turnability friction braking turn_braking", flags="movable driven")

# Radians of an oscillation in a substep: few for an accurate spring, and enough for a stable chain.
SPRING_PHASE, CHAIN_PHASE = 0.05, 1.5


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


def joint_substeps(stage: Stage) -> int:
    """The fewest substeps of a control step that its joints allow."""
    table, rate = materials(stage), 0.0
    strongest = max((_force(body) for body in stage.bodies if body.drive), default=0.0)
    for joint, (a, b) in zip(stage.joints, stage.joint_ends, strict=True):
        rate = max(rate, joint_frequency(joint, table[a], table[b]) / SPRING_PHASE)
        for end, anchor in ((table[a], joint.anchor_a), (table[b], joint.anchor_b)):
            if end["movable"] and not end["driven"]:
                # Between two robots' pulls, a link swings from side to side like a taut string.
                bending = 1 / joint.length if joint.length else 0.0
                bending += math.hypot(*anchor) * end["turnability"]
                rate = max(rate, 2 * math.sqrt(2 * strongest * bending / end["mass"]) / CHAIN_PHASE)
    return max(math.ceil(rate * stage.dt), 1)


def joint_frequency(joint: Joint, a: Record, b: Record) -> float:
    """In radians a second: how fast a spring swings a load, or overcomes a robot's motors."""
    swinging = creeping = 0.0
    for end, anchor in ((a, joint.anchor_a), (b, joint.anchor_b)):
        leverage = 1 + math.hypot(*anchor) ** 2 * end["turnability"]
        if end["driven"]:
            creeping += joint.stiffness * leverage / end["damping"]
        elif end["movable"]:
            swinging += joint.stiffness * leverage / end["mass"]
    return math.sqrt(swinging) + creeping


def _force(robot: Body) -> float:
    assert robot.drive
    return robot.drive.force or robot.mass * GRAVITY


def _material(body: Body) -> tuple[float, ...]:
    if body.fixed:
        return 0, 0, 0, body.friction, 0, 0, False, False
    if drive := body.drive:
        damping = _force(body) / drive.speed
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
