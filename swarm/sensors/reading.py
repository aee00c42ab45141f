"""Sensors of one's own, and how any sensor is read."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.structs import columns, part
from swarm.physics.shapes import facing
from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part
from swarm.simulation.bodies import Sensor, require_positive
from swarm.simulation.world import World
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class Reading:
    """A sensor from `function(world, robots, readings)`, which gives `size` numbers a robot."""

    function: Callable[[OneWorld, Array, Array], None]
    size: int

    def __post_init__(self) -> None:
        require_positive(self, "a Reading", "size")

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        self.function(world, robots, readings)


@dataclass(frozen=True)
class Blank:
    """Zeros, which keep the places of a sensor that other roles of the team have."""

    size: int

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        """The readings stay 0."""


@dataclass(frozen=True)
class Compass:
    """The cosine and sine of the robot's heading."""

    size = 2

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        for robot, reading in zip(robots, readings, strict=True):
            reading[0], reading[1] = facing(robot)


def sensing(sensor: Sensor, robots: slice, column: int) -> Part:
    """The part of a program that reads a sensor of these bodies, into the columns from `column`."""
    arguments = sensor, robots.start, robots.stop, column, column + sensor.size
    return Part(_read, arguments, features=column + sensor.size)


def sense(world: World, observers: str, sensor: Sensor, extras: bool = False) -> Tensor:
    """`[world, observer, reading]` for a batch."""
    rows = world.stage.span(observers)
    done = apply(world, sensing(sensor, rows, 0), extras=extras, rows=rows, readings=(sensor.size,))
    return done.results.readings


@beforehand
@functools.lru_cache(64)
def directions(angles: tuple[float, ...]) -> tuple[Array, Array]:
    """Their cosines and sines."""
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _read(world: OneWorld, sensor: Sensor, start: int, stop: int, left: int, right: int) -> None:
    rows = part(world.arrays.readings, start, stop)
    sensor.read(world, part(world.arrays.scene.shapes, start, stop), columns(rows, left, right))
