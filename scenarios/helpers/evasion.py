"""How the scripted prey flees: by the danger map of Chen and Gao's predator-prey study."""

import math

import numpy as np
from torch import Tensor

from swarm.backend.kernel import ONE, TWO, ZERO, Array, device, f32
from swarm.backend.vectors import (
    REGISTER_LANES,
    Vector,
    at_least,
    at_most,
    load_first,
    sqrt,
    store_first,
    width,
    zeros,
)
from swarm.rules.geometry import head_for, in_frame, length
from swarm.rules.one_world import OneWorld
from swarm.sensors.reading import directions
from swarm.simulation.world import World

PREDATOR_WIDTH, WALL_WIDTH = 0.25, 0.2
PREDATOR_PEAK, WALL_PEAK = 0.1 / (2 * math.pi * PREDATOR_WIDTH**2), 1 / (2 * math.pi * WALL_WIDTH)
SECTOR = math.tau / 16
LOOK_AHEAD = tuple(0.3 * np.array(directions(tuple(SECTOR * sector for sector in range(16)))))
GRADIENT_PROBES = tuple(0.01 * np.array(directions(tuple(math.pi / 2 * side for side in range(4)))))


def flee_ahead(world: OneWorld, prey: Array, commands: Array, turn_per_step: float) -> None:
    """Head for the safest of 16 points around, steering on the move."""
    dangers = world.zeros(16)
    for robot, command in zip(prey, commands, strict=True):
        danger(world, robot.x, robot.y, LOOK_AHEAD, dangers)
        safest, least = 0, dangers[0]
        for sector in range(16):
            safest = sector if dangers[sector] < least else safest
            least = min(dangers[sector], least)
        command[0], command[1] = head_for(float(safest) * SECTOR - robot.heading, turn_per_step)


def flee_downhill(world: OneWorld, prey: Array, commands: Array) -> None:
    """Chen and Gao's prey: drive down the gradient if facing it, else turn on the spot."""
    dangers = world.zeros(4)
    for robot, command in zip(prey, commands, strict=True):
        danger(world, robot.x, robot.y, GRADIENT_PROBES, dangers)
        east, north, west, south = dangers[0], dangers[1], dangers[2], dangers[3]
        ahead, left = in_frame(robot, west - east, south - north)
        if ahead >= 0.9 * max(length(ahead, left), 1e-9):
            command[0] = command[1] = 1.0
        else:
            turn = 0.5 if left >= 0.0 else -0.5
            command[0], command[1] = -turn, turn


def danger(world: OneWorld, x: float, y: float, offsets: tuple[Array, Array], out: Array) -> None:
    """The danger at some `offsets` from a point.

    It is a Gaussian around each predator and along each wall. An obstacle counts as a round wall,
    and beyond a wall it is as dangerous as on it.
    """
    has_obstacles = world.stage.bodies[-1].kind == "obstacle"
    obstacles = world.bodies("obstacle") if has_obstacles else world.bodies("prey")[:0]
    _danger(x, y, offsets, world.bodies("predators"), obstacles, world.stage.size[0] / 2, out)


def danger_map(world: World, points: Tensor) -> Tensor:
    """`[world, point]` the same in tensors, for the viewer's thousands of points."""

    def bell(gap: Tensor, width: float) -> Tensor:
        return (-0.5 * (gap.clamp_min(0) / width) ** 2).exp()

    def gaps(name: str) -> Tensor:
        return (points[:, :, None] - world.position(name)[:, None]).square().sum(-1).sqrt()

    half_side, last = world.stage.size[0] / 2, world.stage.bodies[-1]
    walls = bell(half_side - points, WALL_WIDTH).sum(-1) + bell(half_side + points, WALL_WIDTH).sum(
        -1
    )
    if last.kind == "obstacle":
        walls += bell(gaps("obstacle") - last.radius, WALL_WIDTH).sum(-1)
    predators = bell(gaps("predators"), PREDATOR_WIDTH) * world.present("predators")[:, None]
    return WALL_PEAK * walls + PREDATOR_PEAK * predators.sum(-1)


@device
def _danger(
    x: float, y: float, offsets: tuple[Array, Array], predators: Array, obstacles: Array,
    half_side: float, out: Array,
) -> None:  # fmt: skip
    lanes = zeros(REGISTER_LANES)
    for first in range(0, len(out), width(lanes)):
        count = len(out) - first
        px = x + load_first(lanes, offsets[0], first, count)
        py = y + load_first(lanes, offsets[1], first, count)
        total = (
            _wall(half_side - px)
            + _wall(half_side + px)
            + _wall(half_side - py)
            + _wall(half_side + py)
        )
        for predator in predators:
            dx, dy = px - predator.x, py - predator.y
            total += f32(PREDATOR_PEAK * predator.active) * _bell(dx * dx + dy * dy, PREDATOR_WIDTH)
        for obstacle in obstacles:
            dx, dy = px - obstacle.x, py - obstacle.y
            total += _wall(sqrt(dx * dx + dy * dy) - obstacle.radius)
        store_first(total, out, first, count)


@device
def _wall(gap: Vector) -> Vector:
    inside = at_least(gap, ZERO)
    return f32(WALL_PEAK) * _bell(inside * inside, WALL_WIDTH)


@device
def _bell(squared_distance: Vector, width: float) -> Vector:
    """exp(-d^2 / 2 width^2) to 1e-5, as the 32nd power of a short series for its 32nd root."""
    # The bound keeps the result out of denormal numbers, which are slow.
    x = at_most(squared_distance * f32(0.5 / width**2 / 32), TWO)
    root = ONE / (ONE + x * (ONE + x * (f32(1 / 2) + x * f32(1 / 6))))
    for _ in range(5):
        root *= root
    return root
