"""One body's way through a control step of the batched engine.

A mover's `vx, vy, spin` are a load's velocity, or what a robot aims for in its own frame.
"""

import math

from swarm.backend.kernel import HALF, ONE, ZERO, Record, device
from swarm.backend.vectors import Vector
from swarm.physics.scene import Scene
from swarm.physics.shapes import cos_sin, facing, is_polygon, rotate, sinc, wrap


@device
def set_off(material: Record, shape: Record, mover: Record, dt: float) -> None:
    """Note where a movable body starts, and how far its outline can travel by itself."""
    if not material.driven:  # a robot's aim is there already
        mover.vx, mover.vy, mover.spin = shape.vx, shape.vy, shape.spin
    mover.start_x, mover.start_y, mover.start_heading = shape.x, shape.y, shape.heading
    speed = math.sqrt(mover.vx * mover.vx + mover.vy * mover.vy)
    mover.travel = dt * (speed + abs(mover.spin) * shape.radius if is_polygon(shape) else speed)


@device
def weigh(material: Record, shape: Record, h: float, mover: Record) -> None:
    """Set how a body yields in substeps of `h`."""
    mass = material.damping * h if material.driven else material.mass
    mover.inverse_mass = ONE / (mass * shape.mass_gain)
    mover.inverse_moment = mover.inverse_mass * material.turnability
    mover.friction = material.friction * shape.friction_gain
    mover.hold = material.braking * shape.friction_gain * h * h
    mover.turn_hold = material.turn_braking * shape.friction_gain * h * h


@device
def intend(material: Record, shape: Record, h: float, mover: Record) -> None:
    """The move that a body would make in `h` if nothing stopped it."""
    if material.driven:
        mover.dx, mover.dy = chord(shape.heading, mover.vx, mover.vy, mover.spin, h)
    else:
        mover.dx, mover.dy = mover.vx * h, mover.vy * h
    mover.turn = mover.spin * h
    mover.drag_x = mover.drag_y = mover.drag_turn = 0


@device
def move(scene: Scene, shape: Record, mover: Record, longest: float) -> None:
    """Make the move, cut to `longest`, and stay inside the arena whatever the solver left."""
    square = mover.dx * mover.dx + mover.dy * mover.dy
    scale = longest / math.sqrt(square) if square > longest * longest else ONE
    shape.heading += mover.turn
    left = right = below = above = shape.radius
    if is_polygon(shape):
        facing(shape)
        left = right = below = above = ZERO
        for index in range(shape.first, shape.last):
            x, y = rotate(scene.edges[index].x, scene.edges[index].y, shape.cos, shape.sin)
            left, right, below, above = max(left, -x), max(right, x), max(below, -y), max(above, y)
    width, height = scene.grid[0].half_width, scene.grid[0].half_height
    shape.x = min(max(shape.x + scale * mover.dx, left - width), width - right)
    shape.y = min(max(shape.y + scale * mover.dy, below - height), height - above)


@device
def finish(material: Record, shape: Record, mover: Record, dt: float) -> None:
    """Set a body's velocity. A robot's is its mean over the control step."""
    if material.driven:
        rate = ONE / dt
        shape.vx, shape.vy = (shape.x - mover.start_x) * rate, (shape.y - mover.start_y) * rate
        shape.spin = (shape.heading - mover.start_heading) * rate
    else:
        shape.vx, shape.vy, shape.spin = mover.vx, mover.vy, mover.spin
    shape.heading = wrap(shape.heading)


@device
def chord(
    heading: Vector, ahead: Vector, left: Vector, spin: Vector, h: float
) -> tuple[Vector, Vector]:
    """From the start of a robot's arc to its end, at these speeds in its own frame."""
    half = HALF * spin * h
    (cos, sin), scale = cos_sin(heading + half), h * sinc(half)
    return rotate(scale * ahead, scale * left, cos, sin)
