"""The sensor of the floor's grey level."""

import functools
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import Array, Record, device, f32
from swarm.physics.shapes import facing, rotate
from swarm.rules.one_world import OneWorld
from swarm.sensors.noise import add_uniform_noise
from swarm.simulation.bodies import Stage
from swarm.simulation.regions import LENGTH, Point, is_inside, joined
from swarm.translation.constants import beforehand

UNPAINTED = 0.5  # the grey of the floor where no Patch lies


@dataclass(frozen=True)
class Floor:
    """The floor's grey level under each of `points`: 0 is black, 0.5 unpainted and 1 white.

    A point is (ahead, left) of the robot's centre. A reading is off by up to `noise`.
    """

    points: tuple[Point, ...] = ((0.0, 0.0),)
    noise: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", tuple(map(tuple, self.points)))

    @property
    def size(self) -> int:
        return len(self.points)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        points, (regions, greys) = _flat(self.points), _paint(world.stage)
        for robot, reading in zip(robots, readings, strict=True):
            if robot.active:
                _look_down(robot, points, regions, greys, reading)
        add_uniform_noise(robots, readings, world.key("floor"), float(self.noise))


@beforehand
def _flat(points: tuple[Point, ...]) -> Array:
    return np.array(points, float).ravel()


@beforehand
@functools.lru_cache(32)
def _paint(stage: Stage) -> tuple[Array, Array]:
    greys = np.array([patch.grey for patch in stage.patches], float)
    return joined([patch.region for patch in stage.patches]), greys


@device
def _look_down(robot: Record, points: Array, regions: Array, greys: Array, reading: Array) -> None:
    """A later patch covers an earlier one."""
    cos, sin = facing(robot)
    for index in range(len(reading)):
        dx, dy = rotate(points[2 * index], points[2 * index + 1], cos, sin)
        level, at = f32(UNPAINTED), 0
        for grey in greys:
            if is_inside(regions, robot.x + dx, robot.y + dy, at):
                level = grey
            at += int(regions[at + LENGTH])
        reading[index] = level
