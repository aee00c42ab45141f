"""The sensor of the floor's grey level."""

import functools
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import Array, device, f32, u32
from swarm.backend.structs import part
from swarm.backend.vectors import REGISTER_LANES, load, store, where, width, zeros
from swarm.physics.shapes import facing, rotate
from swarm.rules.one_world import OneWorld
from swarm.sensors.noise import add_uniform_noise
from swarm.simulation.bodies import Stage
from swarm.simulation.regions import LENGTH, Point, as_points, is_inside, joined
from swarm.translation.constants import beforehand

UNPAINTED = 0.5  # the grey of the floor where no Patch lies
_X, _Y, _COS, _SIN, _LEVEL = range(5)  # rows of `Scene.lanes`


@dataclass(frozen=True)
class Floor:
    """The floor's grey level under each of `points`: 0 is black, 0.5 unpainted and 1 white.

    A point is (ahead, left) of the robot's centre. A reading is off by up to `noise`.
    """

    points: tuple[Point, ...] = ((0.0, 0.0),)
    noise: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_points(self.points, "a Floor sensor"))

    @property
    def size(self) -> int:
        return len(self.points)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        points, (regions, greys) = _flat(self.points), _paint(world.stage)
        _look_down(world.arrays.scene.lanes, robots, points, regions, greys, readings)
        add_uniform_noise(robots, readings, world.lanes_key("floor"), float(self.noise))


@beforehand
def _flat(points: tuple[Point, ...]) -> Array:
    return np.array(points, float).ravel()


@beforehand
@functools.lru_cache(32)
def _paint(stage: Stage) -> tuple[Array, Array]:
    greys = np.array([patch.grey for patch in stage.patches], float)
    return joined([patch.region for patch in stage.patches]), greys


@device
def _look_down(
    table: Array, robots: Array, points: Array, regions: Array, greys: Array, readings: Array
) -> None:
    """The robots are the lanes of a vector. A later patch covers an earlier one."""
    lanes = zeros(REGISTER_LANES)
    for first in range(0, len(robots), width(lanes)):
        group = part(robots, first, min(first + width(lanes), len(robots)))
        for lane in range(len(group)):
            table[_X, lane], table[_Y, lane] = group[lane].x, group[lane].y
            table[_COS, lane], table[_SIN, lane] = facing(group[lane])
        x, y = load(lanes, table, (_X, 0)), load(lanes, table, (_Y, 0))
        cos, sin = load(lanes, table, (_COS, 0)), load(lanes, table, (_SIN, 0))
        for point in range(readings.shape[1]):
            dx, dy = rotate(points[u32(2 * point)], points[u32(2 * point + 1)], cos, sin)
            level, at = lanes + f32(UNPAINTED), 0
            for grey in greys:
                level = where(is_inside(regions, x + dx, y + dy, at), grey, level)
                at += int(regions[u32(at + LENGTH)])
            store(level, table, (_LEVEL, 0))
            for lane in range(len(group)):
                readings[u32(first + lane), point] = table[_LEVEL, lane] * f32(group[lane].active)
