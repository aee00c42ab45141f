"""Robots shuttle between two zones in a crowded corridor (after Hiraga et al.)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import head_for, in_frame, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import Nearest
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Stage

ZONE = 0.25  # radius
PACE = 0.5  # success is this share of the trips that a robot could make if it never slowed


@dataclass(frozen=True)
class PathFormation(ShapedScenario):
    """Robots with LEDs travel to and fro between two zones, and must not jam."""

    horizon: int = 150
    robots: int = option(20, "number of robots", ge=1, le=1000)
    arena: float = option(2.0, "length of the corridor, in metres", ge=1.4, le=1000)
    width: float = option(0.7, "width of the corridor, in metres", ge=0.5, le=1000)
    inputs: Literal["positions", "local"] = option("positions", "local: rays, ground and camera")

    size_option = "robots"
    metrics = ("success", "trips", "pace")

    @property
    def offset(self) -> float:
        """From the middle of the corridor to a zone's centre."""
        return self.arena / 2 - ZONE - 0.05

    @property
    def leg(self) -> float:
        """From one zone's edge to the other's."""
        return 2 * (self.offset - ZONE)

    @property
    def extras(self) -> Mapping[str, int | None]:
        """The zone that each robot is bound for: +1 is east, and -1 west. And its trips so far."""
        return {**super().extras, "bound": self.robots, "trips": self.robots}

    def stage(self) -> Stage:
        senses = Reading(self._see_the_way, 4), Nearest("robots", 2), Reading(neighbours_leds, 2)
        local = rover.local_senses(("west", "east", "robots"), ("west", "east"))
        sensors = Reading(destination, 1), *(local if self.inputs == "local" else senses)
        robots = (rover.body("robot", "robots", signal="led", sensors=sensors),) * self.robots
        west = Body("west", ZONE, fixed=True, solid=False, colour="yellow")
        east = Body("east", ZONE, fixed=True, solid=False, colour="green")
        return Stage((*robots, west, east), (self.arena, self.width), rover.DT)

    def place(self, world: OneWorld) -> None:
        world.put(world.body("west"), -self.offset, 0.0)
        world.put(world.body("east"), self.offset, 0.0)
        world.scatter("robots")
        for robot in world.bodies("robots"):  # each starts for the farther zone
            world.extras["bound"][robot.index] = 1.0 if robot.x < 0.0 else -1.0

    def sparse_rules(self, world: OneWorld) -> None:
        bound, trips, total = world.extras["bound"], world.extras["trips"], 0.0
        robots = self.present(world)
        for robot in robots:
            dx, dy = self._to_zone(world, robot)
            if length(dx, dy) < ZONE:
                robot.reward = 1.0
                bound[robot.index] = -bound[robot.index]
                trips[robot.index] += 1.0
            total += trips[robot.index]
        mean = total / float(len(robots))
        pace = mean * (self.leg / (rover.SPEED * rover.DT * self.horizon))
        world.metrics["success"] = pace >= PACE
        world.metrics["trips"] = mean
        world.metrics["pace"] = pace

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """The legs travelled, in whole and in part."""
        for robot in world.bodies(team):
            dx, dy = self._to_zone(world, robot)
            potentials[robot.index] = (
                world.extras["trips"][robot.index] - (length(dx, dy) - ZONE) / self.leg
            )

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, self._keep_right), "direct": Script(team, self._direct)}

    def _see_the_way(self, world: OneWorld, robots: Array, readings: Array) -> None:
        """In the robot's frame: the way to its zone, and the corridor's direction towards it."""
        for robot, reading in zip(robots, readings, strict=True):
            dx, dy = self._to_zone(world, robot)
            reading[0], reading[1] = in_frame(robot, dx, dy)
            reading[2], reading[3] = in_frame(robot, world.extras["bound"][robot.index], 0.0)

    def _keep_right(self, world: OneWorld, robots: Array, commands: Array) -> None:
        """Follow the right-hand lane, and turn into the zone at its end."""
        for robot, command in zip(robots, commands, strict=True):
            dx, dy = self._to_zone(world, robot)
            lane = -0.15 * world.extras["bound"][robot.index] if abs(dx) > ZONE + 0.1 else 0.0
            _drive(world, robot, min(max(dx, -0.12), 0.12), dy + lane, command)

    def _direct(self, world: OneWorld, robots: Array, commands: Array) -> None:
        """Drive straight at the zone, and into whoever comes the other way."""
        for robot, command in zip(robots, commands, strict=True):
            dx, dy = self._to_zone(world, robot)
            _drive(world, robot, dx, dy, command)

    def _to_zone(self, world: OneWorld, robot: Record) -> tuple[float, float]:
        return self.offset * world.extras["bound"][robot.index] - robot.x, -robot.y


def destination(world: OneWorld, robots: Array, readings: Array) -> None:
    for robot, reading in zip(robots, readings, strict=True):
        reading[0] = world.extras["bound"][robot.index]


def neighbours_leds(world: OneWorld, robots: Array, readings: Array) -> None:
    """Those of the two nearest teammates."""
    for robot, reading in zip(robots, readings, strict=True):
        first = world.nearest(robot, "robots")
        reading[0], reading[1] = first.signal, world.nearest(robot, "robots", besides=first).signal


def _drive(world: OneWorld, robot: Record, dx: float, dy: float, command: Array) -> None:
    """The LED is lit on the way east."""
    command[0], command[1] = head_for(math.atan2(dy, dx) - robot.heading, rover.TURN_PER_STEP)
    command[2] = world.extras["bound"][robot.index]
