"""The batched engine: one kernel over all worlds, which keeps nothing between steps.

A body that can meet nothing in this control step follows its arc in one move. The others are
`busy`, and go through substeps in which none travels far enough to pass through anything.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swarm.bodies import Stage
from swarm.engines.actuators import Actuators
from swarm.engines.contacts import CONTACT, add_bounds, add_grip, add_pair
from swarm.engines.materials import materials, thinnest
from swarm.engines.motion import Bodies, finish, intend, load, move, weigh
from swarm.engines.solver import MOVER, brake, part, prepare, press
from swarm.kernel import FAR, TWO, ZERO, Array, device, launch
from swarm.scene import Scene, arrange, make_scene, search
from swarm.shapes import clearance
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
        launch(_advance, len(pose), bodies, self._settings, scratch=self._work())
        return replace(world, pose=pose, velocity=velocity, signal=signal, grip=grip)

    def _work(self) -> _Work:
        scene, count = make_scene(self.stage, solids=True), len(self._settings.materials)
        pairs = np.empty((count * min(count, 64), 2), np.uint32)
        contacts = np.empty(16 * count + 2 * len(scene.edges), CONTACT)
        return _Work(scene, np.zeros(count, MOVER), np.empty(count, np.uint32), pairs, contacts)


@device
def _advance(w: int, bodies: Bodies, settings: _Settings, work: _Work) -> None:
    scene, movers, dt = work.scene, work.movers, settings.dt
    active, grip, longest = bodies.active[w], bodies.grip[w], LONGEST_MOVE * settings.thinnest
    arrange(scene, bodies.pose[w], active)
    fastest = ZERO
    for own in range(len(active)):
        movers[own].busy = False
        if active[own]:
            speed = load(bodies, w, own, settings.materials[own], scene.shapes[own], movers[own])
            fastest = max(fastest, speed)
    substeps = int(min(fastest * dt / (STRIDE * settings.thinnest), MAX_SUBSTEPS - 1)) + 1
    h = dt / np.float32(substeps)
    pairs = _find_pairs(work, settings, active, fastest * dt, longest * np.float32(substeps))
    for own in range(len(active)):
        if active[own] and grip[own] >= 0 and active[grip[own]]:
            movers[own].busy = movers[grip[own]].busy = True

    busy = 0
    for own in range(len(active)):
        material, mover = settings.materials[own], movers[own]
        if not active[own] or not material.movable:
            continue
        if mover.busy or (not material.driven and (mover.vx or mover.vy or mover.spin)):
            work.busy[busy], busy = own, busy + 1
            weigh(material, bodies.gain[w, own], h, mover)
        elif material.driven:
            intend(material, dt, mover)
            move(scene, scene.shapes[own], mover, FAR)
    for _ in range(substeps if busy else 0):
        for own in work.busy[:busy]:
            intend(settings.materials[own], h, movers[own])
        count = _find_contacts(work, work.busy[:busy], pairs, bodies, w, fastest * h, longest)
        _solve(work, settings, work.busy[:busy], work.contacts[:count], h)
        for own in work.busy[:busy]:
            move(scene, scene.shapes[own], movers[own], longest)
    for own in range(len(active)):
        if active[own] and settings.materials[own].movable:
            finish(bodies, w, own, settings.materials[own], scene.shapes[own], movers[own], dt)


@device
def _find_pairs(
    work: _Work, settings: _Settings, active: Array, travel: float, shoved: float
) -> int:
    """List the solid shapes that may meet, and mark as busy those that may meet anything.

    A body goes as far as `travel`. Towards what is fixed, it is trusted only to stay in `shoved`.
    """
    scene, grid, count = work.scene, work.scene.grid[0], 0
    for own in range(len(active)):
        if not active[own] or not settings.materials[own].movable:
            continue
        shape, mover = scene.shapes[own], work.movers[own]
        room = min(grid.half_width - abs(shape.x), grid.half_height - abs(shape.y))
        mover.busy |= room < shape.reach + travel
        if not shape.solid:
            continue
        for slot in range(search(scene, shape.x, shape.y, shape.reach + max(TWO * travel, shoved))):
            other = scene.found[slot]
            movable = settings.materials[other].movable
            if (movable and other >= own) or count == len(work.pairs):
                continue
            gap = clearance(scene.shapes[other], scene.edges, shape.x, shape.y)[0] - shape.reach
            if gap <= (TWO * travel if movable else shoved):
                work.pairs[count, 0], work.pairs[count, 1], count = own, other, count + 1
                mover.busy = work.movers[other].busy = True
    return count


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
