"""The layout that follows from a robot's sensors."""

import math
import re
from collections.abc import Sequence

from swarm.core.errors import UsageError
from swarm.core.layout import Layout, Shape, numbered
from swarm.sensors.reading import Blank
from swarm.simulation.bodies import Sensor, Stage


def sensor_layout(sensors: Sequence[Sensor]) -> Layout:
    """A sensor may have a `name` and a `shape`. By default it is a vector, named by its class."""
    return numbered((_name(sensor), _shape(sensor)) for sensor in sensors)


def team_layout(stage: Stage, team: str) -> Layout:
    """That of the role with the most sensors, if each of the others has those or Blanks for them.

    Otherwise it is empty, and the team's observation counts as one vector.
    """
    kits = {id(body.sensors): body.sensors for body in stage.bodies[stage.span(team)]}.values()
    fullest = max(kits, key=lambda kit: (sum(each.size for each in kit), len(_places(kit))))
    if all(_places(kit) <= _places(fullest) for kit in kits):
        return sensor_layout(fullest)
    return Layout()


def _places(sensors: Sequence[Sensor]) -> set[tuple[int, Shape]]:
    """Where each sensor that reads anything starts, and its shape."""
    places, start = set(), 0
    for sensor in sensors:
        if sensor.size and not isinstance(sensor, Blank):
            places.add((start, _shape(sensor)))
        start += sensor.size
    return places


def _name(sensor: Sensor) -> str:
    in_words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(sensor).__name__).lower()
    return str(getattr(sensor, "name", "") or in_words)


def _shape(sensor: Sensor) -> Shape:
    shape = tuple(getattr(sensor, "shape", ()) or (sensor.size,))
    if math.prod(shape) != sensor.size:
        raise UsageError(
            f"the sensor {_name(sensor)!r} has the size {sensor.size}, but its shape {shape} "
            f"holds {math.prod(shape)} numbers"
        )
    return shape
