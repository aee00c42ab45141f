"""The batched engine: one kernel over all worlds, which keeps nothing between steps.

A body that can meet nothing in this control step follows its arc in one move. The others are
`busy`, and go through substeps in which none travels far enough to pass through anything.
"""

import functools
import threading
from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import FAR, TWO, ZERO, Array, Record, device, f32, launch, u32
from swarm.physics.actuators import Actuators
from swarm.physics.contacts import CONTACT, add_bounds, add_grip, add_pair
from swarm.physics.materials import materials, thinnest
from swarm.physics.motion import Bodies, coast, finish, intend, load, move, weigh
from swarm.physics.scene import PAIR, Scene, arrange, make_scene, pair_up, place
from swarm.physics.shapes import clearance, is_polygon
from swarm.physics.solver import MOVER, brake, part, prepare, press
from swarm.simulation.bodies import Stage
from swarm.simulation.world import FRICTION, World

# In units of the thinnest moving body's radius: a substep's travel, the most that being shoved
# may make of it, the overlap or error that is let stand, and the overlap that a crowd may keep.
STRIDE, LONGEST_MOVE, SLOP, CRUSH = map(f32, (0.6, 0.8, 0.001, 0.1))
MAX_SUBSTEPS = 256


class _Settings(NamedTuple):
    materials: Array
    dt: float
    thinnest: float
    sweeps: int


class _Work(NamedTuple):
    scene: Scene
    movers: Array
    busy: Array  # indices of bodies
    pairs: Array  # shapes that may touch in this control step; `a` is movable
    contacts: Array


class BatchedEngine:
    """Discs and convex polygons with hard contacts, friction and grips."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self._actuators, table = stage, Actuators(stage), materials(stage)
        # Whether a load gives way depends on the forces on it, which take more sweeps to settle.
        sweeps = 24 if table["braking"].any() else 4
        self._settings = _Settings(table, f32(stage.dt), f32(thinnest(stage)), sweeps)

    def forget(self) -> None:
        pass

    def step(self, world: World) -> World:
        speeds, signal, grip = self._actuators(world)
        pose, velocity = world.pose.clone(), world.velocity.clone()
        bodies = Bodies(pose, velocity, world.active, world.gain, speeds, grip)
        work = _workspace(self.stage, threading.get_ident())
        launch(_advance, pose.shape[0], bodies, self._settings, scratch=work)
        return world.but(pose=pose, velocity=velocity, signal=signal, grip=grip)


@functools.lru_cache(16)
def _workspace(stage: Stage, thread: int) -> _Work:
    scene = make_scene(stage, solids=True)
    count = len(scene.shapes) + 1
    pairs = np.empty(count * min(count, 64), PAIR)
    contacts = np.empty(16 * count + 2 * len(scene.edges), CONTACT)
    return _Work(scene, np.zeros(count, MOVER), np.empty(count, np.uint32), pairs, contacts)


@device
def _advance(w: int, bodies: Bodies, settings: _Settings, work: _Work) -> None:
    scene, movers, dt, active = work.scene, work.movers, settings.dt, bodies.active[w]
    members, travel = arrange(scene, bodies.pose[w], active), ZERO
    for own in range(len(active)):
        material, shape, mover = settings.materials[own], scene.shapes[own], movers[own]
        mover.busy = False
        if active[own] and material.movable:
            load(bodies, w, own, material, shape, mover, dt)
            travel = max(travel, mover.travel)
            if is_polygon(shape) or not material.driven:
                mover.busy = mover.vx != 0 or mover.vy != 0 or mover.spin != 0
                mover.busy |= _room(scene, shape) < 0
    for own in range(len(active)):
        held = bodies.grip[w, own]
        if held >= 0 and active[held] and active[own] and settings.materials[own].movable:
            movers[own].busy, movers[held].busy = True, settings.materials[held].movable
            if not settings.materials[held].movable:
                place(scene.shapes[held], bodies.pose[w, held])
    strides = travel / (STRIDE * settings.thinnest)
    substeps = int(strides) + 1 if strides < MAX_SUBSTEPS else MAX_SUBSTEPS
    shoved = LONGEST_MOVE * settings.thinnest * f32(substeps)
    pairs = _find_pairs(work, settings.materials, members, TWO * travel, shoved)
    pairs = _spread_busy(work, settings.materials, pairs)

    busy = 0
    for own in range(len(active)):
        material, shape, mover = settings.materials[own], scene.shapes[own], movers[own]
        if mover.busy:
            work.busy[busy], busy = own, busy + 1
        elif active[own] and material.driven:
            coast(scene.grid[0], shape, mover, dt)
            finish(bodies, w, own, material, shape, mover, dt)
    if busy:
        _jostle(w, bodies, settings, work, work.busy[:busy], pairs, travel, substeps)


@device
def _jostle(
    w: int, bodies: Bodies, settings: _Settings, work: _Work, busy: Array, pairs: int,
    travel: float, substeps: int,
) -> None:  # fmt: skip
    """Take the busy bodies through their substeps."""
    scene, movers, materials = work.scene, work.movers, settings.materials
    h, stride = settings.dt / f32(substeps), travel / f32(substeps)
    longest = LONGEST_MOVE * settings.thinnest
    for own in busy:
        weigh(materials[own], bodies.gain[w, own], h, movers[own])
    _still(movers[len(movers) - 1])
    for index in range(pairs):
        other = work.pairs[index].b
        _still(movers[other])
        if other < bodies.gain.shape[1]:  # what is fixed rubs too
            movers[other].friction = materials[other].friction * bodies.gain[w, other, FRICTION]
    for _ in range(substeps):
        for own in busy:
            intend(materials[own], h, movers[own])
        count = _find_contacts(work, busy, pairs, bodies, w, stride, longest)
        _solve(work, settings, busy, work.contacts[:count], h)
        for own in busy:
            move(scene, scene.shapes[own], movers[own], longest)
    for own in busy:
        finish(bodies, w, own, materials[own], scene.shapes[own], movers[own], settings.dt)


@device
def _find_pairs(work: _Work, materials: Array, members: int, closing: float, shoved: float) -> int:
    """List the solid shapes that may meet, and mark as busy those that may do so by themselves.

    Once pushed, two bodies may come `closing` nearer to each other. Towards what is fixed, one is
    trusted only to stay within `shoved`.
    """
    scene, movers, done, count = work.scene, work.movers, 0, 0
    while done < members:
        done, near = pair_up(scene, done, members, max(closing, shoved))
        for index in range(near):
            a, b = scene.pairs[index].a, scene.pairs[index].b
            if not materials[a].movable or (is_polygon(scene.shapes[a]) and materials[b].movable):
                a, b = b, a  # the gap is from the circle around `a` to the outline of `b`
            if not materials[a].movable or count == len(work.pairs):
                continue
            shape, pair = scene.shapes[a], work.pairs[count]
            gap = clearance(scene.shapes[b], scene.edges, shape.x, shape.y)[0] - shape.reach
            movers[a].busy |= gap <= movers[a].travel + movers[b].travel
            pair.a, pair.b = a, b
            count += gap <= (closing if materials[b].movable else shoved)
    return count


@device
def _spread_busy(work: _Work, materials: Array, pairs: int) -> int:
    """Whatever a busy body may meet is busy too. Moves their pairs to the front and counts them."""
    kept, before = 0, -1
    while kept > before:
        before = kept
        for index in range(before, pairs):
            pair, first = work.pairs[index], work.pairs[kept]
            a, b = pair.a, pair.b
            if work.movers[a].busy | work.movers[b].busy:
                work.movers[a].busy, work.movers[b].busy = True, materials[b].movable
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
    return min(grid.half_width - abs(shape.x), grid.half_height - abs(shape.y)) - shape.reach


@device
def _find_contacts(
    work: _Work, busy: Array, pairs: int, bodies: Bodies, w: int, travel: float, shoved: float
) -> int:
    scene, contacts, grip, count = work.scene, work.contacts, bodies.grip[w], 0
    for own in busy:
        if grip[own] >= 0 and bodies.active[w, grip[own]]:
            count = add_grip(scene, contacts, count, u32(grip[own]), own)
        count = add_bounds(scene, contacts, count, own, shoved)
    for pair in range(pairs):
        a, b = work.pairs[pair].a, work.pairs[pair].b
        if grip[a] != b and (b >= len(grip) or grip[b] != a):
            margin = TWO * travel if work.movers[b].inverse_mass else shoved
            count = add_pair(scene, contacts, count, a, b, margin)
    return count


@device
def _solve(work: _Work, settings: _Settings, busy: Array, contacts: Array, h: float) -> None:
    movers, slop = work.movers, SLOP * settings.thinnest
    for index in range(len(contacts)):
        prepare(contacts[index], movers, work.scene.shapes)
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
        if not settings.materials[own].driven:
            mover.vx, mover.vy, mover.spin = mover.dx / h, mover.dy / h, mover.turn / h
    part(contacts, movers, slop, CRUSH * settings.thinnest)
