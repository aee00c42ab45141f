"""The batched engine: a control step of one world, which keeps nothing between steps.

A body that can meet nothing in this control step follows its arc in one move. The others are
`busy`, and go through substeps in which none travels far enough to pass through anything.
"""

from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import FAR, TWO, ZERO, Array, Record, device, f32, record, u32
from swarm.backend.structs import part
from swarm.physics.actuators import EQUIPMENT, actuate, equipment_of
from swarm.physics.contacts import CONTACT, add_bounds, add_grip, add_pair
from swarm.physics.materials import MATERIAL, materials, thinnest
from swarm.physics.motion import coast, finish, intend, move, set_off, weigh
from swarm.physics.scene import PAIR, Scene, arrange, members, pair_up
from swarm.physics.shapes import clearance, facing, is_polygon, outlines
from swarm.physics.solver import MOVER, brake, prepare, press, separate
from swarm.simulation.bodies import Stage

# In units of the thinnest moving body's radius: a substep's travel, the most that being shoved
# may make of it, the overlap or error that is let stand, and the overlap that a crowd may keep.
STRIDE, LONGEST_MOVE, SLOP, CRUSH = map(f32, (0.6, 0.8, 0.001, 0.1))
MAX_SUBSTEPS = 256

_SETTINGS = record("dt thinnest largest", "sweeps")


class Physics(NamedTuple):
    """The engine's tables, and then its working memory."""

    settings: Array  # one record; `largest` goes with `solids`, as in `Members`
    equipment: Array
    materials: Array
    solids: Array
    movers: Array
    busy: Array  # indices of bodies
    pairs: Array  # shapes that may touch in this control step; `a` is movable
    contacts: Array


def make_physics(stage: Stage) -> Physics:
    table, (solids, largest) = materials(stage), members(stage, solids=True)
    # Whether a load gives way depends on the forces on it, which take more sweeps to settle.
    sweeps = 24 if table["braking"].any() else 4
    settings = np.array([(stage.dt, thinnest(stage), largest, sweeps)], _SETTINGS)
    count, edges = map(len, outlines(stage))
    return Physics(
        settings, equipment_of(stage), table, solids, np.zeros(count, MOVER),
        np.empty(count, np.uint32), np.empty(count * min(count, 64), PAIR),
        np.empty(16 * count + 2 * edges, CONTACT),
    )  # fmt: skip


def no_physics() -> Physics:
    """For a kernel that moves nothing."""
    kinds = _SETTINGS, EQUIPMENT, MATERIAL, np.int64, MOVER, np.uint32, PAIR, CONTACT
    return Physics(*(np.empty(0, kind) for kind in kinds))


@device
def advance(arrays: Record) -> None:
    """Carry out the commands. Grips have been settled already."""
    actuate(arrays)
    scene, physics, bodies = arrays.scene, arrays.physics, len(arrays.command)
    settings, movers, materials = physics.settings[0], physics.movers, physics.materials
    solids, travel, dt = arrange(scene, (physics.solids, settings.largest)), ZERO, settings.dt
    gripping = False
    for own in range(bodies):
        material, shape, mover = materials[own], scene.shapes[own], movers[own]
        mover.busy = False
        if shape.active and material.movable:
            set_off(material, shape, mover, dt)
            travel, gripping = max(travel, mover.travel), gripping | (shape.grip >= 0)
            if is_polygon(shape) or not material.driven:
                facing(shape)
                mover.busy = mover.vx != 0 or mover.vy != 0 or mover.spin != 0
                mover.busy |= _room(scene, shape) < 0
    for own in range(bodies if gripping else 0):
        shape, held = scene.shapes[own], scene.shapes[own].grip
        if held >= 0 and scene.shapes[held].active and shape.active and materials[own].movable:
            movers[own].busy, movers[held].busy = True, materials[held].movable
            facing(scene.shapes[held])
    strides = travel / (STRIDE * settings.thinnest)
    substeps = int(strides) + 1 if strides < MAX_SUBSTEPS else MAX_SUBSTEPS
    shoved = LONGEST_MOVE * settings.thinnest * f32(substeps)
    pairs = _spread_busy(physics, _find_pairs(scene, physics, solids, TWO * travel, shoved))

    busy = 0
    for own in range(bodies):
        material, shape, mover = materials[own], scene.shapes[own], movers[own]
        if mover.busy:
            physics.busy[u32(busy)], busy = own, busy + 1
        elif shape.active and material.driven:
            coast(scene.grid[0], shape, mover, dt)
            finish(material, shape, mover, dt)
    if busy:
        _jostle(scene, physics, part(physics.busy, 0, busy), pairs, travel, substeps)


@device
def _jostle(
    scene: Scene, physics: Physics, busy: Array, pairs: int, travel: float, substeps: int
) -> None:
    """Take the busy bodies through their substeps."""
    settings, movers, materials = physics.settings[0], physics.movers, physics.materials
    h, stride = settings.dt / f32(substeps), travel / f32(substeps)
    longest = LONGEST_MOVE * settings.thinnest
    for own in busy:
        weigh(materials[own], scene.shapes[own], h, movers[own])
    _still(movers[len(movers) - 1])
    for index in range(pairs):
        other = physics.pairs[index].b  # what is fixed rubs too
        movers[other].friction = materials[other].friction * scene.shapes[other].friction_gain
        _still(movers[other])
    for _ in range(substeps):
        for own in busy:
            intend(materials[own], scene.shapes[own], h, movers[own])
        count = _find_contacts(scene, physics, busy, pairs, stride, longest)
        _solve(scene, physics, busy, part(physics.contacts, 0, count), h)
        for own in busy:
            move(scene, scene.shapes[own], movers[own], longest)
    for own in busy:
        finish(materials[own], scene.shapes[own], movers[own], settings.dt)


@device
def _find_pairs(scene: Scene, physics: Physics, solids: int, closing: float, shoved: float) -> int:
    """List the solid shapes that may meet, and mark as busy those that may do so by themselves.

    Once pushed, two bodies may come `closing` nearer to each other. Towards what is fixed, one is
    trusted only to stay within `shoved`.
    """
    movers, materials, done, count = physics.movers, physics.materials, 0, 0
    while done < solids:
        done, near = pair_up(scene, done, solids, max(closing, shoved))
        for index in range(near):
            a, b = scene.pairs[index].a, scene.pairs[index].b
            if not materials[a].movable or (is_polygon(scene.shapes[a]) and materials[b].movable):
                a, b = b, a  # the gap is from the circle around `a` to the outline of `b`
            if not materials[a].movable or count == len(physics.pairs):
                continue
            shape, pair = scene.shapes[a], physics.pairs[u32(count)]
            gap = clearance(scene.shapes[b], scene.edges, shape.x, shape.y)[0] - shape.radius
            movers[a].busy |= gap <= movers[a].travel + movers[b].travel
            pair.a, pair.b = a, b
            count += gap <= (closing if materials[b].movable else shoved)
    return count


@device
def _spread_busy(physics: Physics, pairs: int) -> int:
    """Whatever a busy body may meet is busy too. Moves their pairs to the front and counts them."""
    movers, kept, before = physics.movers, 0, -1
    while kept > before:
        before = kept
        for index in range(before, pairs):
            pair, first = physics.pairs[u32(index)], physics.pairs[u32(kept)]
            a, b = pair.a, pair.b
            if movers[a].busy | movers[b].busy:
                movers[a].busy, movers[b].busy = True, physics.materials[b].movable
                pair.a, pair.b = first.a, first.b
                first.a, first.b, kept = a, b, kept + 1
    return kept


@device
def _still(mover: Record) -> None:
    """Even what is fixed takes on the NaN of a body that touches it. No other world may get it."""
    mover.dx = mover.dy = mover.turn = 0


@device
def _room(scene: Scene, shape: Record) -> float:
    """From a shape's circle to the nearest side of the arena."""
    grid = scene.grid[0]
    return min(grid.half_width - abs(shape.x), grid.half_height - abs(shape.y)) - shape.radius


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
    error = FAR
    for sweep in range(settings.sweeps + 1):
        for own in busy:  # the ground comes last, so that a load that it holds stays exactly put
            if movers[own].hold:
                brake(movers[own])
        if error < slop or sweep == settings.sweeps:
            break
        error = ZERO
        for index in range(len(contacts)):
            contact = contacts[index]
            error = max(error, press(contact, movers[contact.a], movers[contact.b]))
    for own in busy:
        mover = movers[own]
        if not physics.materials[own].driven:
            mover.vx, mover.vy, mover.spin = mover.dx / h, mover.dy / h, mover.turn / h
    separate(contacts, movers, slop, CRUSH * settings.thinnest)
