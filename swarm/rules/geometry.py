"""Distances and directions between bodies, for functions over one world."""

import math

from swarm.backend.kernel import HALF, ONE, TINY, ZERO, Record, device, f32
from swarm.physics.shapes import facing, rotate, wrap


@device
def distance(one: Record, other: Record) -> float:
    """Between the centres of two bodies."""
    return math.sqrt(square_distance(one, other))


@device
def square_distance(one: Record, other: Record) -> float:
    dx, dy = other.x - one.x, other.y - one.y
    return dx * dx + dy * dy


@device
def offset(one: Record, other: Record, torus: float) -> tuple[float, float]:
    """The shortest way from one body to another, on a torus of this side; 0 is the plane."""
    dx, dy = other.x - one.x, other.y - one.y
    side, half = f32(torus), HALF * f32(torus)
    dx += side if dx < -half else -side if dx > half else ZERO
    dy += side if dy < -half else -side if dy > half else ZERO
    return dx, dy


@device
def length(x: float, y: float) -> float:
    """As math.hypot, in a fraction of the time."""
    return math.sqrt(x * x + y * y)


@device
def in_frame(robot: Record, x: float, y: float) -> tuple[float, float]:
    """A vector of the world as (ahead, left) of the robot."""
    cos, sin = facing(robot)
    return rotate(f32(x), f32(y), cos, -sin)


@device
def bearing(robot: Record, body: Record) -> float:
    """The angle at which the body lies, to the left of the robot's heading: from -pi to pi."""
    ahead, left = in_frame(robot, body.x - robot.x, body.y - robot.y)
    return math.atan2(left, ahead)


@device
def sight(robot: Record, body: Record) -> tuple[float, float, float]:
    """The body's distance, and the cosine and sine of its bearing. All 0 if it is inactive."""
    if not body.active:
        return ZERO, ZERO, ZERO
    ahead, left = in_frame(robot, body.x - robot.x, body.y - robot.y)
    gap = distance(robot, body)
    scale = ONE / max(gap, TINY)
    return gap, ahead * scale, left * scale


@device
def head_for(angle: float, turn_per_step: float) -> tuple[float, float]:
    """Left and right wheel commands that turn a robot by `angle`, and drive with what is left.

    `turn_per_step` is the angle that it turns in one control step when it spins on the spot.
    """
    turn = min(max(wrap(angle) / f32(turn_per_step), -ONE), ONE)
    return ONE - abs(turn) - turn, ONE - abs(turn) + turn
