"""The rover's holonomic twin. It never turns, so its own frame is the arena's."""

from dataclasses import replace
from typing import Any

from swarm.backend.kernel import Array, Record
from swarm.rules.geometry import length
from swarm.rules.one_world import OneWorld
from swarm.scenarios.helpers.rover import DT, RADIUS, SPEED
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Drive


def body(kind: str, team: str, speed: float = SPEED, **more: Any) -> Body:
    """`more` sets any other field of the Body."""
    drive = Drive("holonomic", speed, noise=0.05, force=1.0)
    return replace(Body(kind, RADIUS, mass=0.3, colour="blue", team=team, drive=drive), **more)


def drive_to(robot: Record, x: float, y: float, command: Array) -> None:
    """At full speed, and within the last step so as to stop there."""
    scale = 1.0 / max(length(x - robot.x, y - robot.y), SPEED * DT)
    command[0], command[1] = scale * (x - robot.x), scale * (y - robot.y)


def _own_position(world: OneWorld, robots: Array, readings: Array) -> None:
    for robot, reading in zip(robots, readings, strict=True):
        reading[0], reading[1] = robot.x, robot.y


def _own_velocity(world: OneWorld, robots: Array, readings: Array) -> None:
    for robot, reading in zip(robots, readings, strict=True):
        reading[0], reading[1] = robot.vx, robot.vy


POSITION, VELOCITY = Reading(_own_position, 2), Reading(_own_velocity, 2)
