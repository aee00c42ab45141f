"""One body's way through a control step of the batched engine.

A mover's `vx, vy, spin` are a load's velocity, or what a robot aims for in its own frame.
"""

import math
from typing import NamedTuple

from swarm.backend.kernel import HALF, ONE, ZERO, Array, Record, device
from swarm.physics.scene import Scene, place
from swarm.physics.shapes import cos_sin, is_polygon, rotate, sinc, wrap
from swarm.simulation.world import FRICTION, MASS


class Bodies(NamedTuple):
    """Each `[world, body, ...]`. The kernel overwrites `pose` and `velocity`."""

    pose: Array
    velocity: Array
    active: Array
    gain: Array
    speeds: Array
    grip: Array


@device
def load(
    bodies: Bodies, w: int, own: int, material: Record, shape: Record, mover: Record, dt: float
) -> None:
    """Read a movable body from the world, and note how far its outline can travel by itself."""
    if not shape.solid:  # the scene has placed the others
        place(shape, bodies.pose[w, own])
    speeds = bodies.speeds[w, own] if material.driven else bodies.velocity[w, own]
    vx, vy, spin = speeds[0], speeds[1], speeds[2]
    mover.heading, mover.vx, mover.vy, mover.spin = bodies.pose[w, own, 2], vx, vy, spin
    speed = math.sqrt(vx * vx + vy * vy)
    mover.travel = dt * (speed + abs(spin) * shape.reach if is_polygon(shape) else speed)


@device
def weigh(material: Record, gain: Array, h: float, mover: Record) -> None:
    """Set how a body yields in substeps of `h`."""
    mass = material.damping * h if material.driven else material.mass
    mover.inverse_mass = ONE / (mass * gain[MASS])
    mover.inverse_moment = mover.inverse_mass * material.turnability
    mover.friction = material.friction * gain[FRICTION]
    mover.hold = material.braking * gain[FRICTION] * h * h
    mover.turn_hold = material.turn_braking * gain[FRICTION] * h * h


@device
def intend(material: Record, h: float, mover: Record) -> None:
    """The move that a body would make in `h` if nothing stopped it."""
    mover.dx, mover.dy = _chord(mover, h) if material.driven else (mover.vx * h, mover.vy * h)
    mover.turn = mover.spin * h
    mover.drag_x = mover.drag_y = mover.drag_turn = 0


@device
def coast(grid: Record, shape: Record, mover: Record, dt: float) -> None:
    """The whole control step of a robot that meets nothing, or slides along the bounds."""
    dx, dy = _chord(mover, dt)
    width, height = grid.half_width - shape.reach, grid.half_height - shape.reach
    shape.x, shape.y = (
        min(max(shape.x + dx, -width), width),
        min(max(shape.y + dy, -height), height),
    )
    mover.heading += mover.spin * dt


@device
def move(scene: Scene, shape: Record, mover: Record, longest: float) -> None:
    """Make the move, cut to `longest`, and stay inside the arena whatever the solver left."""
    square = mover.dx * mover.dx + mover.dy * mover.dy
    scale = longest / math.sqrt(square) if square > longest * longest else ONE
    mover.heading += mover.turn
    left = right = below = above = shape.reach
    if is_polygon(shape):
        shape.cos, shape.sin = cos_sin(mover.heading)
        left = right = below = above = ZERO
        for index in range(shape.first, shape.last):
            x, y = rotate(scene.edges[index].x, scene.edges[index].y, shape.cos, shape.sin)
            left, right, below, above = max(left, -x), max(right, x), max(below, -y), max(above, y)
    width, height = scene.grid[0].half_width, scene.grid[0].half_height
    shape.x = min(max(shape.x + scale * mover.dx, left - width), width - right)
    shape.y = min(max(shape.y + scale * mover.dy, below - height), height - above)


@device
def finish(
    bodies: Bodies, w: int, own: int, material: Record, shape: Record, mover: Record, dt: float
) -> None:
    """Write a body back. A robot's velocity is its mean over the control step."""
    pose, velocity = bodies.pose[w, own], bodies.velocity[w, own]
    if material.driven:
        rate = ONE / dt
        velocity[0], velocity[1] = (shape.x - pose[0]) * rate, (shape.y - pose[1]) * rate
        velocity[2] = (mover.heading - pose[2]) * rate
    else:
        velocity[0], velocity[1], velocity[2] = mover.vx, mover.vy, mover.spin
    pose[0], pose[1], pose[2] = shape.x, shape.y, wrap(mover.heading)


@device
def _chord(mover: Record, h: float) -> tuple[float, float]:
    """From the start of a robot's arc to its end."""
    half = HALF * mover.spin * h
    (cos, sin), scale = cos_sin(mover.heading + half), h * sinc(half)
    return rotate(scale * mover.vx, scale * mover.vy, cos, sin)
