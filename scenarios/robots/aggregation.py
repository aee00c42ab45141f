"""E-pucks gather in one cluster, with no landmark to meet at."""

import math
from dataclasses import dataclass
from typing import Literal

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import head_for, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import largest_cluster
from swarm.sensors.rays import LineOfSight, Rays
from swarm.sensors.sound import Microphones
from swarm.simulation.bodies import Body, Drive, Stage

RADIUS, MASS = 0.037, 0.152
WHEELS = Drive("differential", speed=0.128, axle=0.051, noise=0.05)
INFRARED = Rays(tuple(math.radians(a) for a in (-142, -90, -45, -18, 18, 45, 90, 142)), 0.12)
LINK = 4 * RADIUS  # centres this close belong to one cluster
GATHERED = 0.9  # the share of the robots that success needs in one cluster


@dataclass(frozen=True)
class Aggregation(ShapedScenario):
    """E-pucks find each other by sound, or by one bit of sight, and gather."""

    horizon: int = 150
    robots: int = option(10, "number of robots", ge=2, le=100_000)
    arena: float = option(1.5, "side of the square, in metres", ge=0.3, le=1000)
    inputs: Literal["sound", "line-of-sight"] = option("sound", "what a robot senses")
    hearing: float = option(2.0, "how far a speaker carries, in metres", gt=0, le=1000)
    dt: float = option(0.2, "seconds in a control step", ge=0.01, le=0.5)

    size_option = "robots"
    metrics = ("success", "largest_cluster", "dispersion")

    def stage(self) -> Stage:
        hears = self.inputs == "sound"
        ears = Microphones((0.0, math.pi / 2, math.pi, -math.pi / 2), self.hearing)
        robot = Body(
            "e-puck", RADIUS, mass=MASS, colour="blue", team="robots", drive=WHEELS,
            signal="speaker" if hears else None,
            sensors=(INFRARED, ears) if hears else (LineOfSight("robots"),),
        )  # fmt: skip
        return Stage((robot,) * self.robots, (self.arena, self.arena), self.dt)

    def place(self, world: OneWorld) -> None:
        world.scatter("robots")

    def sparse_rules(self, world: OneWorld) -> None:
        share = largest_cluster(world, "robots", LINK)
        is_gathered = share >= GATHERED - 1e-6
        if is_gathered:
            world.pay("robots", 5 / self.horizon)
        (x, y), squares = _centroid(world), 0.0
        for robot in world.bodies("robots"):
            squares += (robot.x - x) ** 2 + (robot.y - y) ** 2
        world.metrics["success"], world.metrics["largest_cluster"] = is_gathered, share
        world.metrics["dispersion"] = squares / (2 * RADIUS) ** 2

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        x, y = _centroid(world)
        for index, robot in enumerate(world.bodies(team)):
            potentials[index] = -15 / self.arena * length(robot.x - x, robot.y - y)

    def policies(self, team: str) -> dict[str, Policy]:
        if self.inputs == "sound":
            return {"scripted": Controller(team, self._follow_sound)}
        seeing = Controller(team, gauci)
        return {"scripted": seeing, "gauci": seeing, "blinded": Controller(team, blinded)}

    def _follow_sound(self, readings: Array, memory: Array, command: Array) -> None:
        """Call out, and drive to where it is loudest."""
        ahead = _level(readings[8])
        left = _level(readings[9])
        behind = _level(readings[10])
        right = _level(readings[11])
        turn_per_step = 2 * WHEELS.speed / WHEELS.axle * self.dt
        command[0], command[1] = head_for(math.atan2(left - right, ahead - behind), turn_per_step)
        command[2] = 1.0


def gauci(readings: Array, memory: Array, command: Array) -> None:
    """Gauci et al. (2014): back round a circle, and spin on the spot while a robot is in sight."""
    command[0], command[1] = 1.0 if readings[0] > 0.5 else -0.7, -1.0


def blinded(readings: Array, memory: Array, command: Array) -> None:
    """Gauci's controller with its sensor covered."""
    command[0], command[1] = -0.7, -1.0


def _level(heard: float) -> float:
    """Undoes a microphone's saturation."""
    clamped = min(max(heard, 0.0), 0.9999)
    return clamped / (1.0 - clamped)


def _centroid(world: OneWorld) -> tuple[float, float]:
    robots, x, y = world.bodies("robots"), 0.0, 0.0
    for robot in robots:
        x, y = x + robot.x, y + robot.y
    return x / float(len(robots)), y / float(len(robots))
