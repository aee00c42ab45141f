"""Sensors of the stage's lights."""

import functools
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import ONE, TINY, TWO, ZERO, Array, device, i64, u32
from swarm.backend.structs import part
from swarm.backend.vector_math import atan2, exp_of_minus, magnitude
from swarm.backend.vectors import (
    LANES,
    REGISTER_LANES,
    at_least,
    load,
    load_first,
    sqrt,
    store,
    store_first,
    where,
    width,
    zeros,
)
from swarm.physics.scene import Scene, arrange, members
from swarm.physics.shapes import PI, wrap
from swarm.rules.one_world import OneWorld
from swarm.sensors.noise import add_uniform_noise
from swarm.sensors.sight_lines import enters, near_group
from swarm.simulation.bodies import Stage
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class LightSensors:
    """How much light falls on the rim at each of `angles` to the left of the heading, from 0 to 1.

    A Light at a distance D, in three dimensions, and an angle a from a sensor's direction adds

        exp(-2 D / intensity) x max(0, 1 - a / 90 degrees)

    unless the robot is in a shadow. Solid bodies and walls cast one, by how far they rise above the
    sensors. A reading is off by up to `noise`.
    """

    angles: tuple[float, ...]
    noise: float = 0.0
    body_height: float = 0.07575  # an e-puck's, above its own sensors
    wall_height: float = 0.06975

    name = "light"

    def __post_init__(self) -> None:
        object.__setattr__(self, "angles", tuple(self.angles))

    @property
    def size(self) -> int:
        return len(self.angles)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, lights, angles = world.arrays.scene, _lights(world.stage), _array(self.angles)
        heights = float(self.body_height), float(self.wall_height)
        if len(lights):
            arranged = arrange(scene, members(world.stage, world.stage.teams, True, inner=True))
            for first in range(0, len(lights), 4):
                light = lights[first], lights[first + 1], lights[first + 2], lights[first + 3]
                shading = arranged, len(world.stage.bodies), heights[0], heights[1]
                _shine(scene, light, shading, robots, angles, readings)
        add_uniform_noise(robots, readings, world.lanes_key("light"), float(self.noise))


LightRow = tuple[float, float, float, float]  # x, y, height and intensity
Shading = tuple[int, int, float, float]  # shapes that are arranged, bodies, and the two heights
_LEVEL, _DIRECTION = range(2)  # rows of `Scene.lanes`


@beforehand
@functools.lru_cache(32)
def _lights(stage: Stage) -> Array:
    rows = [(*light.position, light.height, light.intensity) for light in stage.lights]
    return np.array(rows, float).ravel()


@beforehand
def _array(angles: tuple[float, ...]) -> Array:
    return np.array(angles, float)


@device
def _shine(
    scene: Scene, light: LightRow, shading: Shading, robots: Array, angles: Array, readings: Array
) -> None:
    lanes, arranged = zeros(REGISTER_LANES), shading[0]
    for first in range(0, arranged, width(lanes)):
        stop = min(first + width(lanes), arranged)
        _light_on_group(scene, light, shading, first, stop)
        for slot in range(first, stop):
            row, lane = u32(i64(scene.order[u32(slot)]) - robots[0].index), u32(slot - first)
            if row < len(robots):
                bearing = scene.lanes[_DIRECTION, lane] - robots[row].heading
                _spread(scene.lanes[_LEVEL, lane], bearing, angles, readings[row])


@device
def _light_on_group(scene: Scene, light: LightRow, shading: Shading, first: int, stop: int) -> None:
    """The line to a light rises above what is h high after the share h / height of its way."""
    (at_x, at_y, height, intensity), (arranged, bodies, body_height, wall_height) = light, shading
    lanes = zeros(REGISTER_LANES)
    x, y = load(lanes, scene.circles, (0, first)), load(lanes, scene.circles, (1, first))
    dx, dy = at_x - x, at_y - y
    way = at_least(sqrt(dx * dx + dy * dy), TINY)
    level = exp_of_minus(sqrt(way * way + height * height) * (TWO / intensity))
    store(atan2(dy, dx), scene.lanes, (_DIRECTION, 0))
    store(way, scene.lanes, (_LEVEL, 0))
    longest = ZERO
    for lane in range(stop - first):
        longest = max(longest, scene.lanes[_LEVEL, lane])
    of_body, of_wall = min(body_height / height, ONE), min(wall_height / height, ONE)
    lines = x, y, dx / way, dy / way
    near = near_group(scene, first, stop, arranged, longest * max(of_body, of_wall))
    for index in part(scene.found, 0, near):
        if scene.shapes[index].solid:
            shadow = way * (of_body if index < bodies else of_wall)
            level = where(enters(scene.shapes[index], scene.edges, lines, shadow), ZERO, level)
    store(level, scene.lanes, (_LEVEL, 0))


@device
def _spread(level: float, bearing: float, angles: Array, reading: Array) -> None:
    """Over one robot's sensors."""
    lanes = zeros(LANES)
    for first in range(0, len(angles), width(lanes)):
        count = len(angles) - first
        off = magnitude(wrap(load_first(lanes, angles, first, count) - bearing))
        share = at_least(ONE - off * (TWO / PI), ZERO)
        store_first(load_first(lanes, reading, first, count) + level * share, reading, first, count)
