"""One substep's contacts, by sequential impulses (Catto, 2005), in units of displacement.

`press` changes the bodies' moves so that no gap closes past zero, with friction. `separate` then
removes what overlap is left, without giving any body speed.
"""

import math

from swarm.backend.kernel import FAR, ONE, TINY, ZERO, Array, Record, device, f32, record
from swarm.physics.shapes import is_polygon

# `dx, dy, turn` is a body's move in this substep, and `drag_*` the ground's share of it.
MOVER = record(
    "dx dy turn drag_x drag_y drag_turn hold turn_hold inverse_mass inverse_moment friction "
    "start_x start_y start_heading vx vy spin travel",
    flags="busy",
)

PARTING_SWEEPS = 4
SWEEPS_PER_LAYER = 6  # at most, for each body that a shift may have to pass through
OVER_RELAXATION = f32(1.6)


@device
def prepare(contact: Record, movers: Array, shapes: Array) -> None:
    a, b, nx, ny = movers[contact.a], movers[contact.b], contact.nx, contact.ny
    ax, ay = contact.x - shapes[contact.a].x, contact.y - shapes[contact.a].y
    bx = by = ZERO
    if b.inverse_moment:
        bx, by = contact.x - shapes[contact.b].x, contact.y - shapes[contact.b].y
    contact.push_arm_a, contact.push_arm_b = ax * ny - ay * nx, bx * ny - by * nx
    contact.push_mass = _mass(a, b, contact.push_arm_a, contact.push_arm_b)
    contact.rub_arm_a, contact.rub_arm_b = ax * nx + ay * ny, bx * nx + by * ny
    contact.rub_mass = _mass(a, b, contact.rub_arm_a, contact.rub_arm_b)
    contact.coupling = (
        a.inverse_moment * contact.push_arm_a * contact.rub_arm_a
        + b.inverse_moment * contact.push_arm_b * contact.rub_arm_b
    )
    contact.room, contact.least_push = max(contact.gap, ZERO), ZERO
    contact.friction, contact.bond = a.friction * b.friction, ZERO
    contact.push = contact.rub = 0
    if contact.held:  # it pulls too, and on a polygon it cannot slide
        contact.room, contact.least_push, contact.friction = ZERO, -FAR, ZERO
        contact.bond = FAR if is_polygon(shapes[contact.a]) else ZERO


@device
def press(contact: Record, a: Record, b: Record) -> float:
    """Correct one contact's impulses. Returns by how much the bodies' moves were wrong."""
    nx, ny = contact.nx, contact.ny
    opening = _opening(a, b, nx, ny, (contact.push_arm_a, contact.push_arm_b))
    push = max(contact.push - (opening + contact.room) * contact.push_mass, contact.least_push)
    more_push = push - contact.push

    sliding = _opening(a, b, -ny, nx, (contact.rub_arm_a, contact.rub_arm_b))
    sliding += more_push * contact.coupling
    limit = contact.friction * push + contact.bond
    rub = min(max(contact.rub - sliding * contact.rub_mass, -limit), limit)
    more_rub = rub - contact.rub

    x, y = more_push * nx - more_rub * ny, more_push * ny + more_rub * nx
    torque_a = more_push * contact.push_arm_a + more_rub * contact.rub_arm_a
    torque_b = more_push * contact.push_arm_b + more_rub * contact.rub_arm_b
    contact.push, contact.rub = push, rub
    apply_impulse(a, -x, -y, -torque_a)
    apply_impulse(b, x, y, torque_b)
    return (abs(more_push) + abs(more_rub)) * (a.inverse_mass + b.inverse_mass)


@device
def brake(mover: Record) -> None:
    """Coulomb friction with the ground. A move that it can cancel becomes exactly zero."""
    x, y, turn = mover.dx - mover.drag_x, mover.dy - mover.drag_y, mover.turn - mover.drag_turn
    distance = math.sqrt(x * x + y * y)
    share = ONE if distance <= mover.hold else mover.hold / distance
    mover.drag_x, mover.drag_y = -share * x, -share * y
    mover.dx, mover.dy = (ONE - share) * x, (ONE - share) * y
    mover.drag_turn = -min(max(turn, -mover.turn_hold), mover.turn_hold)
    mover.turn = turn + mover.drag_turn


@device
def separate(contacts: Array, movers: Array, slop: float, crush: float) -> None:
    """Shift overlapping bodies apart by equal shares, so that a light one is not crushed.

    A few sweeps do, except in a crowd that presses inwards. There a shift has to pass through many
    bodies, so the sweeps go on, and overshoot a little, while any overlap is deeper than `crush`.
    What is fixed has the last word, and a load at rest yields only to what cannot.
    """
    most = PARTING_SWEEPS + SWEEPS_PER_LAYER * int(math.sqrt(len(contacts)))
    for sweep in range(most):
        relaxation = ONE if sweep < PARTING_SWEEPS else OVER_RELAXATION
        deepest = _separate_once(contacts, movers, slop, relaxation, False)
        if not deepest:
            return
        if sweep + 1 >= PARTING_SWEEPS and deepest < crush:
            break
    _separate_once(contacts, movers, slop, ONE, True)


@device
def _separate_once(
    contacts: Array, movers: Array, slop: float, relaxation: float, only_fixed: bool
) -> float:
    """Returns the deepest overlap that it met."""
    deepest = ZERO
    for index in range(len(contacts)):
        contact = contacts[index]
        a, b, nx, ny = movers[contact.a], movers[contact.b], contact.nx, contact.ny
        gap = contact.gap + _opening(a, b, nx, ny, (contact.push_arm_a, contact.push_arm_b))
        if gap >= -slop and not (contact.held and gap > slop):
            continue
        ready_a, ready_b = _readiness(a), _readiness(b)
        if only_fixed and ready_a and ready_b:
            continue
        share_a, share_b = f32(ready_a >= ready_b), f32(ready_b >= ready_a)
        shift, deepest = relaxation * gap / (share_a + share_b), max(deepest, abs(gap))
        a.dx, a.dy = a.dx + share_a * shift * nx, a.dy + share_a * shift * ny
        b.dx, b.dy = b.dx - share_b * shift * nx, b.dy - share_b * shift * ny
    return deepest


@device
def _readiness(mover: Record) -> int:
    """0 if fixed, 1 if held at rest by the ground, 2 if free."""
    if not mover.inverse_mass:
        return 0
    return 1 if mover.hold and not mover.vx and not mover.vy else 2


@device
def _mass(a: Record, b: Record, arm_a: float, arm_b: float) -> float:
    turning = a.inverse_moment * arm_a * arm_a + b.inverse_moment * arm_b * arm_b
    return ONE / max(a.inverse_mass + b.inverse_mass + turning, TINY)


@device
def _opening(a: Record, b: Record, nx: float, ny: float, arms: tuple[float, float]) -> float:
    """How far the contact point of `b` moves from that of `a`, in a direction."""
    return (b.dx - a.dx) * nx + (b.dy - a.dy) * ny + b.turn * arms[1] - a.turn * arms[0]


@device
def apply_impulse(mover: Record, x: float, y: float, torque: float) -> None:
    mover.dx, mover.dy = mover.dx + x * mover.inverse_mass, mover.dy + y * mover.inverse_mass
    mover.turn += torque * mover.inverse_moment
