"""Sensors of one's own, and how any sensor is read."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.structs import columns, matrix, part
from swarm.core.errors import UsageError
from swarm.physics.shapes import facing
from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part
from swarm.simulation.bodies import Sensor, require_positive
from swarm.simulation.world import World
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class Reading:
    """A sensor from `function(world, robots, readings)`, which gives `size` numbers a robot.

    They are a vector, unless `shape` makes them a set or an image of a Layout.
    """

    function: Callable[[OneWorld, Array, Array], None]
    size: int
    shape: tuple[int, ...] = ()
    name: str = ""  # by default the function's

    def __post_init__(self) -> None:
        require_positive(self, "a Reading", "size")
        own_name = getattr(getattr(self.function, "func", self.function), "__name__", "")
        object.__setattr__(self, "name", self.name or own_name.replace("_", " ").strip())
        object.__setattr__(self, "shape", tuple(self.shape))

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


def sensing(sensor: Sensor, robots: slice, first: int, features: int, column: int) -> Part:
    """The part of a program that reads a sensor of these bodies.

    Their observations lie in `readings` from `first` on, and the sensor fills them from `column`.
    One of Swarm's own may have `read_block` in place of `read`, which reads many worlds at a time.
    """
    end = first + (robots.stop - robots.start) * features
    if memory_size(sensor):
        arguments = sensor, robots.start, robots.stop, first, features, column
        return Part(_recall, (*arguments, memory_key(robots, column)), readings=end)
    if hasattr(sensor, "read_block"):
        place = robots.start, robots.stop, first + column, features
        return Part(sensor.read_block, (place,), readings=end, takes_block=True)
    return Part(_read, (sensor, robots.start, robots.stop, first, features, column), readings=end)


def remembering(sensor: Sensor, robots: slice, column: int) -> Part:
    """The part that updates the memories of a sensor that has them."""
    return Part(_update, (sensor, robots.start, robots.stop, memory_key(robots, column)))


def memory_size(sensor: Sensor) -> int:
    return getattr(sensor, "memory_size", 0)


def memory_key(robots: slice, column: int) -> str:
    """That of a sensor's memories in `world.extras`."""
    return f"sensor at {column} of the bodies from {robots.start}"


def sense(world: World, observers: str, sensor: Sensor) -> Tensor:
    """`[world, observer, reading]` for a batch."""
    robots = world.stage.span(observers)
    if memory_size(sensor):
        raise UsageError(f"{type(sensor).__name__} has a memory, so only Rules can use it")
    reading = sensing(sensor, robots, 0, sensor.size, 0)
    readings = apply(world, reading, readings=(reading.readings,)).results.readings
    return readings.view(len(readings), robots.stop - robots.start, sensor.size)


@beforehand
@functools.lru_cache(64)
def directions(angles: tuple[float, ...]) -> tuple[Array, Array]:
    """Their cosines and sines."""
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _read(
    world: OneWorld, sensor: Any, start: int, stop: int, first: int, features: int, column: int
) -> None:
    rows = matrix(world.arrays.readings, first, stop - start, features)
    sensor.read(
        world,
        part(world.arrays.scene.shapes, start, stop),
        columns(rows, column, column + sensor.size),
    )


def _recall(
    world: OneWorld, sensor: Any, start: int, stop: int, first: int, features: int, column: int,
    key: str,
) -> None:  # fmt: skip
    rows = matrix(world.arrays.readings, first, stop - start, features)
    sensor.read(
        world,
        part(world.arrays.scene.shapes, start, stop),
        columns(rows, column, column + sensor.size),
        _memories(world, sensor, stop - start, key),
    )


def _update(world: OneWorld, sensor: Any, start: int, stop: int, key: str) -> None:
    robots = part(world.arrays.scene.shapes, start, stop)
    sensor.update(world, robots, _memories(world, sensor, stop - start, key))


def _memories(world: OneWorld, sensor: Any, robots: int, key: str) -> Array:
    return matrix(world.arrays.extras, world.extras.start_of(key), robots, sensor.memory_size)
