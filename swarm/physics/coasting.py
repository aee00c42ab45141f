"""The whole control step of the robots that meet nothing, or only slide along the bounds.

They are queued from all the worlds of a block, and their arcs are worked out as vectors.
"""

from swarm.backend.kernel import ONE, Record, device, u32
from swarm.backend.structs import nth
from swarm.backend.vectors import REGISTER_LANES, load, store, width, zeros
from swarm.physics.motion import chord
from swarm.physics.shapes import cos_sin, wrap
from swarm.physics.workspace import ARC_ROWS

# The rows of `Physics.arcs`. X and Y hold a robot's aim at first, and then its move.
X, Y, HEADING, SPIN, COS, SIN = range(ARC_ROWS)


@device
def queue_free_robots(arrays: Record, slot: int, count: int) -> int:
    """Returns the queue's new length."""
    physics, arcs = arrays.physics, arrays.physics.arcs
    for own in range(len(arrays.command)):
        shape, mover, at = arrays.scene.shapes[own], physics.movers[own], u32(count)
        if shape.active and physics.materials[own].driven:
            physics.queue[at].slot, physics.queue[at].index = slot, own
            arcs[X, at], arcs[Y, at] = mover.vx, mover.vy
            arcs[HEADING, at], arcs[SPIN, at] = shape.heading, mover.spin
            count += not mover.busy
    return count


@device
def coast(first: Record, count: int) -> None:
    """Move the first `count` robots of the queue."""
    arcs, dt, grid = first.physics.arcs, first.physics.settings[0].dt, first.scene.grid[0]
    lanes = zeros(REGISTER_LANES)
    for at in range(0, count, width(lanes)):
        ahead, left = load(lanes, arcs, (X, at)), load(lanes, arcs, (Y, at))
        heading, spin = load(lanes, arcs, (HEADING, at)), load(lanes, arcs, (SPIN, at))
        dx, dy = chord(heading, ahead, left, spin, dt)
        heading = wrap(heading + spin * dt)
        cos, sin = cos_sin(heading)  # its sensors will ask for them
        store(dx, arcs, (X, at))
        store(dy, arcs, (Y, at))
        store(heading, arcs, (HEADING, at))
        store(cos, arcs, (COS, at))
        store(sin, arcs, (SIN, at))
    half_width, half_height, rate = grid.half_width, grid.half_height, ONE / dt
    for at in range(count):
        entry = first.physics.queue[at]
        shape = nth(first, entry.slot).scene.shapes[entry.index]
        right, top = half_width - shape.radius, half_height - shape.radius
        x = min(max(shape.x + arcs[X, at], -right), right)
        y = min(max(shape.y + arcs[Y, at], -top), top)
        shape.vx, shape.vy, shape.spin = (x - shape.x) * rate, (y - shape.y) * rate, arcs[SPIN, at]
        shape.x, shape.y, shape.heading = x, y, arcs[HEADING, at]
        shape.cos, shape.sin, shape.faced = arcs[COS, at], arcs[SIN, at], shape.heading
