"""The batched engine: a control step of a block of worlds. It keeps nothing between steps.

A body that can meet nothing in this control step follows its arc in one move. The others are
`busy`, and go through substeps in which none travels far enough to pass through anything.
"""

from swarm.backend.kernel import FAR, TWO, ZERO, Array, Record, device, f32, not_inlined, u32
from swarm.backend.structs import nth, part
from swarm.backend.vectors import lowest_bit, without_lowest
from swarm.physics.actuators import actuate
from swarm.physics.broad_phase import make_plan
from swarm.physics.coasting import coast, queue_free_robots
from swarm.physics.contacts import add_bounds, add_grip, add_pair
from swarm.physics.joints import prepare_joints, pull_joints
from swarm.physics.motion import finish, intend, move, weigh
from swarm.physics.scene import Scene
from swarm.physics.solver import brake, prepare, press, separate
from swarm.physics.workspace import CRUSH, LONGEST_MOVE, SLOP, Physics


@device
def advance(first: Record) -> None:
    """Carry out the commands in the worlds of `first.which`. Grips have been settled already."""
    left, free = first.which[0], 0
    while left:
        slot, left = lowest_bit(left), without_lowest(left)
        arrays = nth(first, slot)
        actuate(arrays)
        busy, pairs, travel, substeps = make_plan(arrays.scene, arrays.physics, len(arrays.command))
        free = queue_free_robots(arrays, slot, free)
        if busy:
            _jostle(arrays.scene, arrays.physics, busy, pairs, travel, substeps)
    coast(first, free)


@not_inlined
def _jostle(
    scene: Scene, physics: Physics, count: int, pairs: int, travel: float, substeps: int
) -> None:
    """Take the `count` busy bodies through their substeps."""
    settings, movers, materials = physics.settings[0], physics.movers, physics.materials
    h, stride = settings.dt / f32(substeps), travel / f32(substeps)
    busy, longest = part(physics.busy, 0, count), LONGEST_MOVE * settings.thinnest
    for own in busy:
        weigh(materials[own], scene.shapes[own], h, movers[own])
    _still(movers[len(movers) - 1])
    for index in range(pairs):
        other = physics.pairs[index].b  # what is fixed rubs too
        movers[other].friction = materials[other].friction * scene.shapes[other].friction_gain
        _still(movers[other])
    for index in range(len(physics.joints)):  # an end may be fixed
        _still(movers[physics.joints[index].a])
        _still(movers[physics.joints[index].b])
    for _ in range(substeps):
        for own in busy:
            intend(materials[own], scene.shapes[own], h, movers[own])
        found = _find_contacts(scene, physics, busy, pairs, stride, longest)
        _solve(scene, physics, busy, part(physics.contacts, 0, found), h)
        for own in busy:
            move(scene, scene.shapes[own], movers[own], longest)
    for own in busy:
        finish(materials[own], scene.shapes[own], movers[own], settings.dt)


@device
def _still(mover: Record) -> None:
    """Even what is fixed takes on the NaN of a body that touches it. No other world may get it."""
    mover.dx = mover.dy = mover.turn = 0


@device
def _find_contacts(
    scene: Scene, physics: Physics, busy: Array, pairs: int, travel: float, shoved: float
) -> int:
    shapes, contacts, count = scene.shapes, physics.contacts, 0
    for own in busy:
        held = shapes[own].grip
        if held >= 0 and shapes[held].active:
            count = add_grip(scene, contacts, count, u32(held), own)
        count = add_bounds(scene, contacts, count, own, shoved)
    for pair in range(pairs):
        a, b = physics.pairs[pair].a, physics.pairs[pair].b
        if shapes[a].grip != b and shapes[b].grip != a:
            margin = TWO * travel if physics.movers[b].inverse_mass else shoved
            count = add_pair(scene, contacts, count, a, b, margin)
    return count


@device
def _solve(scene: Scene, physics: Physics, busy: Array, contacts: Array, h: float) -> None:
    settings, movers = physics.settings[0], physics.movers
    slop = SLOP * settings.thinnest
    for index in range(len(contacts)):
        prepare(contacts[index], movers, scene.shapes)
    is_far_off = False
    if len(physics.joints):
        is_far_off = prepare_joints(scene, physics.joints, physics.ties, CRUSH * settings.thinnest)
    error = FAR
    for sweep in range(settings.sweeps + 1):
        for own in busy:  # the ground comes last, so that a load that it holds stays exactly put
            if movers[own].hold:
                brake(movers[own])
        if error < slop or sweep == settings.sweeps:
            break
        error = ZERO
        if len(physics.joints):
            error = pull_joints(physics.joints, physics.ties, movers, h)
        for index in range(len(contacts)):
            contact = contacts[index]
            error = max(error, press(contact, movers[contact.a], movers[contact.b]))
    for own in busy:
        mover = movers[own]
        if not physics.materials[own].driven:
            mover.vx, mover.vy, mover.spin = mover.dx / h, mover.dy / h, mover.turn / h
    if is_far_off:  # as an overlap is, it is mended whatever the ground's friction
        pull_joints(physics.joints, physics.ties, movers, h)
    separate(contacts, movers, slop, CRUSH * settings.thinnest)
