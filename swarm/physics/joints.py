"""Joints in the batched engine. They join the contacts' sweeps, in units of displacement.

An impulse acts along the joint as it lies when the substep starts, and is chosen so that the joint
holds when the substep ends. That is the SHAKE method (Ryckaert et al., 1977), under which a body
that swings round a joint keeps its speed.
"""

import math

import numpy as np

from swarm.backend.kernel import (
    ONE,
    TINY,
    TWO,
    ZERO,
    Array,
    Record,
    device,
    f32,
    not_inlined,
    record,
)
from swarm.physics.materials import joint_frequency, materials
from swarm.physics.scene import Scene
from swarm.physics.shapes import cos_sin, facing, rotate
from swarm.physics.solver import apply_impulse
from swarm.simulation.bodies import Stage

_ROD, _PIVOT, _SPRING, _ROPE = range(4)
_KINDS = {"rod": _ROD, "pivot": _PIVOT, "spring": _SPRING, "rope": _ROPE}
FAR_OFF = f32(0.125)  # of the most that a substep mends

JOINT = record("a_x a_y b_x b_y length stiffness damping frequency", "kind a b")
# A joint in one substep. The arms go from the centres to the anchors, and the normal from anchor
# `a` to anchor `b`, which are `distance` apart. They should end `goal` apart.
# `pull` is the impulse so far.
TIE = record("arm_a_x arm_a_y arm_b_x arm_b_y nx ny distance goal pull", flags="is_active")


def joint_table(stage: Stage) -> Array:
    """Sorted by the pair of bodies, with the lower index as `a`."""
    rows, table = [], materials(stage)
    for joint, (a, b) in zip(stage.joints, stage.joint_ends, strict=True):
        anchors = joint.anchor_a + joint.anchor_b if a < b else joint.anchor_b + joint.anchor_a
        frequency = joint_frequency(joint, table[a], table[b])
        numbers = joint.length, joint.stiffness, joint.damping, frequency
        rows.append((*anchors, *numbers, _KINDS[joint.kind], min(a, b), max(a, b)))
    return np.sort(np.array(rows, JOINT), order=["a", "b"])


@not_inlined
def wake_joined(
    scene: Scene, joints: Array, ties: Array, movers: Array, table: Array, dt: float
) -> float:
    """Mark joined bodies as busy. Returns the furthest that a spring may send one in `dt`."""
    furthest = ZERO
    for index in range(len(joints)):
        joint, tie = joints[index], ties[index]
        movable_a, movable_b = table[joint.a].movable, table[joint.b].movable
        are_active = scene.shapes[joint.a].active and scene.shapes[joint.b].active
        tie.is_active = are_active and (movable_a or movable_b)
        if not tie.is_active:
            continue
        movers[joint.a].busy, movers[joint.b].busy = movable_a, movable_b
        if joint.kind == _SPRING:
            _measure(scene, joint, tie)
            swing = abs(tie.distance - joint.length) * min(joint.frequency * dt, TWO)
            furthest = max(furthest, swing + max(movers[joint.a].travel, movers[joint.b].travel))
    return furthest


@not_inlined
def are_pivoted(joints: Array, one: int, other: int) -> bool:
    """A binary search of the table."""
    a, b, low, high = min(one, other), max(one, other), 0, len(joints)
    while low < high:
        middle = (low + high) // 2
        if joints[middle].a < a or (joints[middle].a == a and joints[middle].b < b):
            low = middle + 1
        else:
            high = middle
    while low < len(joints) and joints[low].a == a and joints[low].b == b:
        if joints[low].kind == _PIVOT:
            return True
        low += 1
    return False


@not_inlined
def prepare_joints(scene: Scene, joints: Array, ties: Array, mending: float) -> bool:
    """A joint's error shrinks by at most `mending`. More at once would fling its bodies.

    Returns whether some joint's error is more than the solver's sweeps would leave.
    """
    is_far_off = False
    for index in range(len(joints)):
        joint, tie = joints[index], ties[index]
        if tie.is_active:
            _measure(scene, joint, tie)
            tie.pull, tie.goal = ZERO, max(joint.length, tie.distance - mending)
            if joint.kind == _ROD:
                tie.goal = min(tie.goal, tie.distance + mending)
            error = tie.distance - joint.length
            error = abs(error) if joint.kind == _ROD else error
            is_far_off |= joint.kind != _SPRING and error > FAR_OFF * mending
    return is_far_off


@not_inlined
def pull_joints(joints: Array, ties: Array, movers: Array, h: float) -> float:
    """Correct each joint's impulse. Returns by how much the worst one's moves were wrong."""
    error = ZERO
    for index in range(len(joints)):
        joint, tie = joints[index], ties[index]
        if not tie.is_active:
            continue
        a, b = movers[joint.a], movers[joint.b]
        if joint.kind == _PIVOT:
            error = max(error, _pull_pivot(tie, a, b))
        else:
            error = max(error, _pull_along(joint, tie, a, b, h))
    return error


@device
def _pull_along(joint: Record, tie: Record, a: Record, b: Record, h: float) -> float:
    """For a rod, a rope or a spring."""
    x, y = _span_after(tie, a, b)
    distance, mobility = math.sqrt(x * x + y * y), _mobility(tie, a, b, tie.nx, tie.ny)
    if joint.kind == _SPRING:  # its stiffness is explicit in time, and its damping implicit
        speed = (distance - tie.distance) / h
        force = joint.stiffness * (tie.distance - joint.length) + joint.damping * speed
        more = (force * h * h - tie.pull) / (ONE + joint.damping * h * mobility)
    else:
        more = (distance - tie.goal) / mobility
    if joint.kind == _ROPE:
        more = max(more, -tie.pull)  # it cannot push
    tie.pull += more
    _draw_together(tie, a, b, more * tie.nx, more * tie.ny)
    return abs(more) * mobility


@device
def _pull_pivot(tie: Record, a: Record, b: Record) -> float:
    """Solves for both axes at once, with the 2 x 2 matrix of the anchors' mobility."""
    x, y = _span_after(tie, a, b)
    x, y = x - tie.goal * tie.nx, y - tie.goal * tie.ny
    xx, yy = _mobility(tie, a, b, ONE, ZERO), _mobility(tie, a, b, ZERO, ONE)
    xy = -a.inverse_moment * tie.arm_a_x * tie.arm_a_y
    xy -= b.inverse_moment * tie.arm_b_x * tie.arm_b_y
    scale = ONE / max(xx * yy - xy * xy, TINY)
    _draw_together(tie, a, b, scale * (yy * x - xy * y), scale * (xx * y - xy * x))
    return abs(x) + abs(y)


@device
def _measure(scene: Scene, joint: Record, tie: Record) -> None:
    a, b = scene.shapes[joint.a], scene.shapes[joint.b]
    (cos_a, sin_a), (cos_b, sin_b) = facing(a), facing(b)
    tie.arm_a_x, tie.arm_a_y = rotate(joint.a_x, joint.a_y, cos_a, sin_a)
    tie.arm_b_x, tie.arm_b_y = rotate(joint.b_x, joint.b_y, cos_b, sin_b)
    x, y = b.x + tie.arm_b_x - a.x - tie.arm_a_x, b.y + tie.arm_b_y - a.y - tie.arm_a_y
    tie.distance = math.sqrt(x * x + y * y)
    tie.nx, tie.ny = (x / tie.distance, y / tie.distance) if tie.distance > TINY else (ONE, ZERO)


@device
def _span_after(tie: Record, a: Record, b: Record) -> tuple[float, float]:
    """From anchor `a` to anchor `b`, once the bodies have made their moves."""
    a_x, a_y = _anchor_move(a, tie.arm_a_x, tie.arm_a_y)
    b_x, b_y = _anchor_move(b, tie.arm_b_x, tie.arm_b_y)
    return tie.distance * tie.nx + b_x - a_x, tie.distance * tie.ny + b_y - a_y


@device
def _anchor_move(mover: Record, arm_x: float, arm_y: float) -> tuple[float, float]:
    if arm_x == 0 and arm_y == 0:
        return mover.dx, mover.dy
    cos, sin = cos_sin(mover.turn)
    x, y = rotate(arm_x, arm_y, cos, sin)
    return mover.dx + x - arm_x, mover.dy + y - arm_y


@device
def _mobility(tie: Record, a: Record, b: Record, nx: float, ny: float) -> float:
    """How far a unit impulse along (nx, ny) brings the anchors together."""
    lever_a, lever_b = tie.arm_a_x * ny - tie.arm_a_y * nx, tie.arm_b_x * ny - tie.arm_b_y * nx
    turning = a.inverse_moment * lever_a * lever_a + b.inverse_moment * lever_b * lever_b
    return a.inverse_mass + b.inverse_mass + turning


@device
def _draw_together(tie: Record, a: Record, b: Record, x: float, y: float) -> None:
    apply_impulse(a, x, y, tie.arm_a_x * y - tie.arm_a_y * x)
    apply_impulse(b, -x, -y, tie.arm_b_y * x - tie.arm_b_x * y)
