"""Sensors of the stage's lights."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import ONE, TINY, TWO, ZERO, Array, Record, device, f32
from swarm.backend.vectors import LANES, at_least, load_first, store_first, width, zeros
from swarm.physics.scene import Scene, arrange, members, search
from swarm.physics.shapes import PI, ray_length, wrap
from swarm.rules.one_world import OneWorld
from swarm.sensors.noise import add_uniform_noise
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
            arrange(scene, members(world.stage, solids=True, inner=True))
        for first in range(0, len(lights), 4):
            light = lights[first], lights[first + 1], lights[first + 2], lights[first + 3]
            for robot, reading in zip(robots, readings, strict=True):
                if robot.active and not _is_shaded(
                    scene, robot, light, heights, len(world.stage.bodies)
                ):
                    _shine(robot, light, angles, reading)
        add_uniform_noise(robots, readings, world.key("light"), float(self.noise))


LightRow = tuple[float, float, float, float]  # x, y, height and intensity


@beforehand
@functools.lru_cache(32)
def _lights(stage: Stage) -> Array:
    rows = [(*light.position, light.height, light.intensity) for light in stage.lights]
    return np.array(rows, float).ravel()


@beforehand
def _array(angles: tuple[float, ...]) -> Array:
    return np.array(angles, float)


@device
def _is_shaded(
    scene: Scene, robot: Record, light: LightRow, heights: tuple[float, float], bodies: int
) -> bool:
    """The line to a light rises above what is h high after the share h / height of its way."""
    (x, y, height, _), (body_height, wall_height) = light, heights
    dx, dy = x - robot.x, y - robot.y
    way = max(math.sqrt(dx * dx + dy * dy), TINY)
    dx, dy, for_each_metre = dx / way, dy / way, way / height
    half = min(max(body_height, wall_height) * for_each_metre, way) / TWO
    for slot in range(search(scene, robot.x + half * dx, robot.y + half * dy, half)):
        shape = scene.shapes[scene.found[slot]]
        if shape.index != robot.index:
            shadow = for_each_metre * (body_height if shape.index < bodies else wall_height)
            if ray_length(shape, scene.edges, robot.x, robot.y, dx, dy) < min(shadow, way):
                return True
    return False


@device
def _shine(robot: Record, light: LightRow, angles: Array, reading: Array) -> None:
    (x, y, height, intensity), lanes = light, zeros(LANES)
    dx, dy = x - robot.x, y - robot.y
    level = f32(math.exp(-TWO * math.sqrt(dx * dx + dy * dy + height * height) / intensity))
    bearing = f32(math.atan2(dy, dx)) - robot.heading
    for first in range(0, len(angles), width(lanes)):
        count = len(angles) - first
        off = wrap(load_first(lanes, angles, first, count) - bearing)
        share = at_least(ONE - at_least(off, ZERO - off) * (TWO / PI), ZERO)
        store_first(load_first(lanes, reading, first, count) + level * share, reading, first, count)
