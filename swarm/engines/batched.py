"""The batched engine: one kernel over all worlds, which keeps nothing between steps.

A body that can meet nothing in this control step follows its arc in one move. The others are
`busy`, and go through substeps in which none travels far enough to pass through anything.
"""

import functools
import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swarm.bodies import Stage
from swarm.engines.actuators import Actuators
from swarm.engines.contacts import CONTACT, add_bounds, add_grip, add_pair
from swarm.engines.materials import materials, thinnest
from swarm.engines.motion import Bodies, finish, intend, load, move, weigh
from swarm.engines.solver import MOVER, brake, part, prepare, press
from swarm.kernel import FAR, TWO, ZERO, Array, Record, device, launch
from swarm.scene import Scene, arrange, make_scene, search
from swarm.shapes import clearance, is_polygon
from swarm.world import World

# In units of the thinnest moving body's radius: a substep's travel, the most that being shoved
# may make of it, and the overlap or error that is let stand.
STRIDE, LONGEST_MOVE, SLOP = np.float32([0.6, 0.8, 0.001])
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
    pairs: Array  # [pair, 2] shapes that may touch in this control step
    contacts: Array


class BatchedEngine:
    """Discs and convex polygons with hard contacts, friction and grips."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self._actuators, table = stage, Actuators(stage), materials(stage)
        # Whether a load gives way depends on the forces on it, which take more sweeps to settle.
        sweeps = 24 if table["braking"].any() else 4
        self._settings = _Settings(table, np.float32(stage.dt), np.float32(thinnest(stage)), sweeps)

    def forget(self) -> None:
        pass

    def step(self, world: World) -> World:
        speeds, signal, grip = self._actuators(world)
        pose, velocity = world.pose.clone(), world.velocity.clone()
        bodies = Bodies(pose, velocity, world.active, world.gain, speeds, grip)
        work = _workspace(self.stage, threading.get_ident())
        launch(_advance, len(pose), bodies, self._settings, scratch=work)
        return replace(world, pose=pose, velocity=velocity, signal=signal, grip=grip)


@functools.lru_cache(16)
def _workspace(stage: Stage, thread: int) -> _Work:
    scene = make_scene(stage, solids=True)
    count = len(scene.shapes) + 1
    pairs = np.empty((count * min(count, 64), 2), np.uint32)
    contacts = np.empty(16 * count + 2 * len(scene.edges), CONTACT)
    return _Work(scene, np.zeros(count, MOVER), np.empty(count, np.uint32), pairs, contacts)


@device
def _advance(w: int, bodies: Bodies, settings: _Settings, work: _Work) -> None:
    scene, movers, dt, active = work.scene, work.movers, settings.dt, bodies.active[w]
    arrange(scene, bodies.pose[w], active)
    travel = ZERO
    for own in range(len(movers)):
        mover = movers[own]
        mover.dx = mover.dy = mover.turn = mover.travel = 0
        mover.busy = False
        if own < len(active) and active[own]:
            load(bodies, w, own, settings.materials[own], scene.shapes[own], mover, dt)
            travel = max(travel, mover.travel)
    strides = travel / (STRIDE * settings.thinnest)
    substeps = int(strides) + 1 if strides < MAX_SUBSTEPS else MAX_SUBSTEPS
    h, longest = dt / np.float32(substeps), LONGEST_MOVE * settings.thinnest
    pairs = _find_pairs(work, settings, bodies, w, travel, longest * np.float32(substeps))
    pairs = _spread_busy(work, settings.materials, pairs)

    busy = 0
    for own in range(len(active)):
        material, shape, mover = settings.materials[own], scene.shapes[own], movers[own]
        if mover.busy:
            work.busy[busy], busy = own, busy + 1
            weigh(material, bodies.gain[w, own], h, mover)
        elif active[own] and material.driven:
            # Sliding along the bounds is no more than being kept inside at every substep.
            pieces = substeps if _room(scene, shape) < mover.travel else 1
            for _ in range(pieces):
                intend(material, dt / np.float32(pieces), mover)
                move(scene, shape, mover, FAR)
    for _ in range(substeps if busy else 0):
        for own in work.busy[:busy]:
            intend(settings.materials[own], h, movers[own])
        stride = travel / np.float32(substeps)
        count = _find_contacts(work, work.busy[:busy], pairs, bodies, w, stride, longest)
        _solve(work, settings, work.busy[:busy], work.contacts[:count], h)
        for own in work.busy[:busy]:
            move(scene, scene.shapes[own], movers[own], longest)
    for own in range(len(active)):
        if active[own] and settings.materials[own].movable:
            finish(bodies, w, own, settings.materials[own], scene.shapes[own], movers[own], dt)


@device
def _find_pairs(
    work: _Work, settings: _Settings, bodies: Bodies, w: int, travel: float, shoved: float
) -> int:
    """List the solid shapes that may meet, and mark as busy those that may do so by themselves.

    Once pushed, a body may go as far as the fastest one's `travel`. Towards what is fixed, it is
    trusted only to stay within `shoved`.
    """
    scene, movers, active, count = work.scene, work.movers, bodies.active[w], 0
    for own in range(len(active)):
        material, shape, mover = settings.materials[own], scene.shapes[own], movers[own]
        if not active[own] or not material.movable:
            continue
        held = bodies.grip[w, own]
        if held >= 0 and active[held]:
            mover.busy, movers[held].busy = True, settings.materials[held].movable
        if is_polygon(shape) or not material.driven:
            mover.busy |= bool(mover.vx or mover.vy or mover.spin) or _room(scene, shape) < 0
        radius = shape.reach + max(TWO * travel, shoved)
        for slot in range(search(scene, shape.x, shape.y, radius) if shape.solid else 0):
            other = scene.found[slot]
            movable = settings.materials[other].movable
            if (movable and other >= own) or count == len(work.pairs):
                continue
            gap = clearance(scene.shapes[other], scene.edges, shape.x, shape.y)[0] - shape.reach
            mover.busy |= gap <= mover.travel + movers[other].travel
            work.pairs[count, 0], work.pairs[count, 1] = own, other
            count += gap <= (TWO * travel if movable else shoved)
    return count


@device
def _spread_busy(work: _Work, materials: Array, pairs: int) -> int:
    """Whatever a busy body may meet is busy too. Moves their pairs to the front and counts them."""
    kept, before = 0, -1
    while kept > before:
        before = kept
        for pair in range(before, pairs):
            a, b = work.pairs[pair, 0], work.pairs[pair, 1]
            if work.movers[a].busy or work.movers[b].busy:
                work.movers[a].busy, work.movers[b].busy = True, materials[b].movable
                work.pairs[pair, 0], work.pairs[pair, 1] = work.pairs[kept, 0], work.pairs[kept, 1]
                work.pairs[kept, 0], work.pairs[kept, 1], kept = a, b, kept + 1
    return kept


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
            count = add_grip(scene, contacts, count, np.uint32(grip[own]), own)
        count = add_bounds(scene, contacts, count, own, shoved)
    for pair in range(pairs):
        a, b = work.pairs[pair, 0], work.pairs[pair, 1]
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
    part(contacts, movers, slop)
