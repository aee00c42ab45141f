"""Sensors that follow straight lines until they meet a solid body or a wall."""

import math

import torch
from torch import Tensor

from swarm.backend.kernel import (
    FAR,
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    Array,
    Record,
    device,
    f32,
    i64,
    launch,
)
from swarm.core.errors import UsageError
from swarm.physics.scene import Scene, arrange, make_scene, pair_up, search
from swarm.physics.shapes import cos_sin, is_polygon, ray_length, ray_to_disc, rotate
from swarm.sensors.watchers import Watchers, directions, watchers
from swarm.simulation.bodies import Rays
from swarm.simulation.world import World


def proximity(world: World, observers: str, rays: Rays) -> Tensor:
    """`[world, observer, ray]`: 1 - distance / reach, so 1 when touching and 0 for nothing."""
    if math.isinf(rays.reach):
        raise UsageError("proximity needs rays of a finite reach")
    who, out = watchers(world, observers, len(rays.angles))
    scene, reach = make_scene(world.stage, observers, solids=True), f32(rays.reach)
    launch(_proximity, len(out), who, directions(rays.angles), reach, out, scratch=scene)
    return out


def line_of_sight(world: World, observers: str, targets: str, reach: float = math.inf) -> Tensor:
    """`[world, observer]`: is the first thing straight ahead, within `reach` of the rim, a target?

    This is the one bit of Gauci et al. (2014), "Self-organized aggregation without computation".
    """
    who, out = watchers(world, observers)
    span, out = world.stage.span(targets), out.to(torch.bool)
    launch(
        _line_of_sight, len(out), who, (span.start, span.stop), f32(min(reach, FAR)), out,
        scratch=make_scene(world.stage, targets, solids=True),
    )  # fmt: skip
    return out


def visible(
    world: World, observers: str, targets: str, reach: float = math.inf, occluders: str = ""
) -> Tensor:
    """`[world, observer, target]`: is the line between their centres clear, and within `reach`?

    Whatever is solid blocks it, or only the team or kind that `occluders` names.
    """
    stage, span = world.stage, world.stage.span(targets)
    who, out = watchers(world, observers, span.stop - span.start)
    scene = make_scene(stage, occluders) if occluders else make_scene(stage, solids=True)
    out = out.to(torch.bool)
    launch(_visible, len(out), who, span.start, f32(min(reach, FAR)), out, scratch=scene)
    return out


@device
def _proximity(w: int, who: Watchers, rays: Array, reach: float, out: Array, scene: Scene) -> None:
    members, done = arrange(scene, who.pose[w], who.active[w]), 0
    for own in range(who.start, who.stop):
        if who.active[w, own]:
            shape = scene.shapes[own]
            shape.cos, shape.sin = cos_sin(who.pose[w, own, 2])
            _feel_bounds(scene.grid[0], shape, rays, reach, out[w, own - who.start])
    while done < members:
        done, pairs = pair_up(scene, done, members, reach)
        for index in range(2 * pairs):
            pair = scene.pairs[index >> 1]
            own, other = (pair.a, pair.b) if index & 1 else (pair.b, pair.a)
            if who.start <= own < who.stop and scene.shapes[other].solid:
                readings = out[w, i64(own) - who.start]
                _feel(scene.shapes[own], scene.shapes[other], scene.edges, rays, reach, readings)


@device
def _feel_bounds(grid: Record, robot: Record, rays: Array, reach: float, readings: Array) -> None:
    x, y, cos, sin, tip = robot.x, robot.y, robot.cos, robot.sin, robot.reach + reach
    half_width, half_height = grid.half_width, grid.half_height
    if min(half_width - abs(x), half_height - abs(y)) < tip:
        for ray in range(len(readings)):
            dx, dy = rotate(rays[0, ray], rays[1, ray], cos, sin)
            length = _to_bounds(half_width, half_height, x, y, dx, dy)
            readings[ray] = max(min((tip - length) * (ONE / reach), ONE), ZERO)


@device
def _feel(
    robot: Record, shape: Record, edges: Array, rays: Array, reach: float, readings: Array
) -> None:
    tip, fading = robot.reach + reach, ONE / reach
    if is_polygon(shape):
        for ray in range(len(readings)):
            dx, dy = rotate(rays[0, ray], rays[1, ray], robot.cos, robot.sin)
            length = ray_length(shape, edges, robot.x, robot.y, dx, dy)
            readings[ray] = max(readings[ray], min((tip - length) * fading, ONE))
        return
    # In the robot's frame the rays are constants, and the loop over them needs no branch.
    ahead, left = rotate(shape.x - robot.x, shape.y - robot.y, robot.cos, -robot.sin)
    radius = shape.reach
    for ray in range(len(readings)):
        length = ray_to_disc(ahead, left, radius, rays[0, ray], rays[1, ray])
        readings[ray] = max(readings[ray], min((tip - length) * fading, ONE))


@device
def _line_of_sight(
    w: int, who: Watchers, targets: tuple[int, int], reach: float, out: Array, scene: Scene
) -> None:
    arrange(scene, who.pose[w], who.active[w])
    for own in range(who.start, who.stop):
        if who.active[w, own]:
            x, y = who.pose[w, own, 0], who.pose[w, own, 1]
            dx, dy = cos_sin(who.pose[w, own, 2])
            length = _to_bounds(scene.grid[0].half_width, scene.grid[0].half_height, x, y, dx, dy)
            length = min(scene.shapes[own].reach + reach, length)
            met = _first_met(scene, (x, y, dx, dy), length, own, own)
            out[w, own - who.start] = targets[0] <= met < targets[1]


@device
def _visible(w: int, who: Watchers, first: int, reach: float, out: Array, scene: Scene) -> None:
    arrange(scene, who.pose[w], who.active[w])
    for own in range(who.start, who.stop):
        for other in range(first, first + out.shape[2]):
            if own != other and who.active[w, own] and who.active[w, other]:
                x, y = who.pose[w, own, 0], who.pose[w, own, 1]
                dx, dy = who.pose[w, other, 0] - x, who.pose[w, other, 1] - y
                length = max(math.sqrt(dx * dx + dy * dy), TINY)
                if length <= reach:
                    met = _first_met(scene, (x, y, dx / length, dy / length), length, own, other)
                    out[w, own - who.start, other - first] = met < 0


@device
def _first_met(
    scene: Scene, ray: tuple[float, float, float, float], length: float, own: int, spared: int
) -> int:
    """The first shape on a ray, other than `own` and `spared`, or -1.

    The ray is searched piece by piece. Far beyond the grid, the pieces double.
    """
    x, y, dx, dy = ray
    grid, met, done = scene.grid[0], -1, ZERO
    across = grid.cell * f32(grid.columns + grid.rows)
    while done < length:
        piece = min(TWO * grid.cell if done <= across else done, length - done)
        middle = done + HALF * piece
        # An endless piece is searched from its start: its middle is past float32's precision.
        centre, radius = (middle, HALF * piece) if piece < 1e4 else (done, piece)
        for slot in range(search(scene, x + centre * dx, y + centre * dy, radius)):
            other = scene.found[slot]
            distance = ray_length(scene.shapes[other], scene.edges, x, y, dx, dy)
            if distance < length and other != own and other != spared:
                length, met = distance, other
        if piece >= length - done:
            break
        done += piece
    return met


@device
def _to_bounds(right: float, top: float, x: float, y: float, dx: float, dy: float) -> float:
    along_x = (right - math.copysign(ONE, dx) * x) / max(abs(dx), TINY)
    along_y = (top - math.copysign(ONE, dy) * y) / max(abs(dy), TINY)
    return min(along_x, along_y, FAR)
