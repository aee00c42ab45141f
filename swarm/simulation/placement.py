"""Placing bodies at random, clear of each other."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import ONE, TWO, ZERO, Array, device, f32, launch
from swarm.core.errors import UsageError
from swarm.core.noise import draw, purpose_id, stream
from swarm.physics.scene import Scene, arrange, make_scene, search
from swarm.physics.shapes import PI, clearance, outlines
from swarm.simulation.bodies import Point, Stage
from swarm.simulation.world import World

# Discs dropped at random jam when they cover 55% of the ground, and get slow to place before that.
COVER = 0.4
ROUNDS = 2000


class _Bodies(NamedTuple):
    pose: Array
    velocity: Array
    active: Array
    grip: Array
    seed: Array
    step: Array
    trying: Array  # active, or waiting for a place


class _Request(NamedTuple):
    start: int
    stop: int
    purpose: int
    region: tuple[float, float, float, float]  # left, bottom, right, top
    avoided: tuple[int, int]
    distance: float
    may_refuse: bool  # not on a GPU, which would have to stop and wait for the answer


def scatter(
    world: World,
    name: str,
    *,
    size: Point | None = None,
    centre: Point = (0.0, 0.0),
    away_from: tuple[str, float] | None = None,
) -> World:
    """With the inactive bodies of a team or kind placed at random, at rest and active.

    They lie in the rectangle of `size` around `centre` (by default the arena), overlap nothing
    solid, and keep a distance, centre to centre, from the bodies that `away_from` names. Too many
    are refused at an episode's start; later, a body that finds no room stays inactive.
    """
    stage, span = world.stage, world.stage.span(name)
    left, bottom, right, top = _region(stage, size or stage.size, centre)
    place = f"in {right - left:g} x {top - bottom:g} m"
    shapes = outlines(stage)[0][span]
    taken = math.pi * float(np.square(shapes["reach"]) @ shapes["solid"])
    if taken:
        fit = max(int(COVER * (right - left) * (top - bottom) / taken * len(shapes)), 1)
        if len(shapes) > fit:
            raise UsageError(f"{len(shapes)} bodies of {name!r} do not fit {place}; {fit} do")

    avoided, distance = (stage.span(away_from[0]), away_from[1]) if away_from else (slice(0, 0), 0)
    changed = {key: getattr(world, key).clone() for key in ("pose", "velocity", "active", "grip")}
    bodies = _Bodies(**changed, seed=world.seed, step=world.step, trying=world.active.clone())
    request = _Request(
        span.start, span.stop, purpose_id(name), (f32(left), f32(bottom), f32(right), f32(top)),
        (avoided.start, avoided.stop), f32(distance), world.seed.is_cpu,
    )  # fmt: skip
    fewest, scene = world.seed.new_full((1,), len(shapes)), make_scene(stage, solids=True)
    launch(_scatter, len(world.seed), bodies, request, fewest, scratch=scene)
    if request.may_refuse and fewest.item() < len(shapes):
        raise UsageError(
            f"{len(shapes)} bodies of {name!r} do not fit {place} with what is there already; "
            f"{fewest.item()} do"
        )
    return replace(world, **changed)


def _region(stage: Stage, size: Point, centre: Point) -> tuple[float, float, float, float]:
    """The part of a rectangle that is inside the arena."""
    x, y = (side / 2 if stage.bounded else math.inf for side in stage.size)
    left, right = (min(max(centre[0] + side * size[0] / 2, -x), x) for side in (-1, 1))
    bottom, top = (min(max(centre[1] + side * size[1] / 2, -y), y) for side in (-1, 1))
    return left, bottom, right, top


@device
def _scatter(w: int, bodies: _Bodies, request: _Request, fewest: Array, scene: Scene) -> None:
    """In rounds: every waiting body tries a place, and keeps it if it is clear of those placed."""
    if fewest[0] < request.stop - request.start:  # an earlier world has been refused
        return
    pose, active, waiting = bodies.pose[w], bodies.active[w], 0
    for own in range(request.start, request.stop):
        if not active[own]:
            bodies.trying[w, own], bodies.grip[w, own], waiting = True, -1, waiting + 1
            for axis in range(3):
                bodies.velocity[w, own, axis] = 0
    if not waiting:
        return
    for holder in range(len(active)):
        if bodies.grip[w, holder] >= 0 and not active[bodies.grip[w, holder]]:
            bodies.grip[w, holder] = -1
    key, drawn = stream(bodies.seed[w], bodies.step[w], request.purpose), 0
    left, bottom, right, top = request.region
    for _ in range(ROUNDS):
        for own in range(request.start, request.stop):
            if not active[own]:
                reach = scene.shapes[own].reach
                pose[own, 0] = _between(left, right, reach, draw(key, drawn))
                pose[own, 1] = _between(bottom, top, reach, draw(key, drawn + 1))
                pose[own, 2] = _between(-PI, PI, ZERO, draw(key, drawn + 2))
                drawn += 3
        arrange(scene, pose, bodies.trying[w])
        for own in range(request.start, request.stop):
            if not active[own] and _is_clear(scene, request, pose, active, own):
                active[own], waiting = True, waiting - 1
        if not waiting:
            return
    if request.may_refuse and bodies.step[w] == 0:
        fewest[0] = request.stop - request.start - waiting


@device
def _between(low: float, high: float, reach: float, draw: float) -> float:
    """Where a body lies within an interval; in the middle if it is too large."""
    return (low + high) / TWO + (TWO * draw - ONE) * max((high - low) / TWO - reach, ZERO)


@device
def _is_clear(scene: Scene, request: _Request, pose: Array, active: Array, own: int) -> bool:
    x, y, reach = pose[own, 0], pose[own, 1], scene.shapes[own].reach
    for other in range(*request.avoided):
        dx, dy = pose[other, 0] - x, pose[other, 1] - y
        if active[other] and dx * dx + dy * dy < request.distance * request.distance:
            return False
    for slot in range(search(scene, x, y, reach)):
        other = scene.found[slot]
        placed = other >= len(active) or active[other]
        if placed and clearance(scene.shapes[other], scene.edges, x, y)[0] < reach:
            return False
    return True
