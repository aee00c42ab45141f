"""E-pucks gather in one cluster, with no landmark to meet at."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import head_for, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller, Script
from swarm.scenarios.helpers.calling import follow_sound, join_crowds
from swarm.scenarios.helpers.levels import Levelled
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import largest_cluster
from swarm.sensors.rays import LineOfSight, Rays
from swarm.sensors.sets import Neighbours
from swarm.sensors.sound import Microphones
from swarm.sensors.top_down import TopDown
from swarm.simulation.bodies import Body, Drive, Sensor, Stage

RADIUS, MASS = 0.037, 0.152
WHEELS = Drive("differential", speed=0.128, axle=0.051, noise=0.05)
INFRARED = Rays(tuple(math.radians(a) for a in (-142, -90, -45, -18, 18, 45, 90, 142)), 0.12)
LINK = 4 * RADIUS  # centres this close belong to one cluster
SLOTS, PIXELS = 12, 16  # of the set of neighbours, and along a side of the image
GATHERED = 0.9  # the share of the robots that success needs in one cluster
OBSTACLE = Body("obstacle", 0.1, fixed=True)

MEDIUM: dict[str, object] = {"hearing": 0.5, "horizon": 400}
HARD = MEDIUM | {"reward": "sparse", "robots": 20, "obstacles": 3, "arena": 2.0, "horizon": 600}
LEVELS = {"medium": MEDIUM, "hard": HARD}


@dataclass(frozen=True)
class Aggregation(Levelled, ShapedScenario):
    """E-pucks find each other by sound, or by one bit of sight, and gather."""

    horizon: int = 150
    robots: int = option(10, "number of robots", ge=2, le=100_000)
    arena: float = option(1.5, "side of the square, in metres", ge=0.3, le=1000)
    inputs: Literal["sound", "line-of-sight", "neighbours", "image"] = option(
        "sound", "what a robot senses; the last two see as far as it would hear"
    )
    hearing: float = option(2.0, "how far a speaker carries, in metres", gt=0, le=1000)
    dt: float = option(0.2, "seconds in a control step", ge=0.01, le=0.5)
    _: KW_ONLY
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)

    levels = LEVELS
    size_option = "robots"
    metrics = ("success", "largest_cluster", "dispersion")

    def stage(self) -> Stage:
        sensors: dict[str, tuple[Sensor, ...]] = {
            "sound": (
                INFRARED,
                Microphones((0.0, math.pi / 2, math.pi, -math.pi / 2), self.hearing),
            ),
            "line-of-sight": (LineOfSight("robots"),),
            "neighbours": (INFRARED, Neighbours("robots", SLOTS, self.hearing)),
            "image": (INFRARED, TopDown(("robots",), PIXELS, min(self.hearing, self.arena))),
        }
        robot = Body(
            "e-puck", RADIUS, mass=MASS, colour="blue", team="robots", drive=WHEELS,
            signal="speaker" if self.inputs == "sound" else None, sensors=sensors[self.inputs],
        )  # fmt: skip
        bodies = (robot,) * self.robots + (OBSTACLE,) * self.obstacles
        return Stage(bodies, (self.arena, self.arena), self.dt)

    def place(self, world: OneWorld) -> None:
        if self.obstacles:
            world.scatter("obstacle", size=(0.8 * self.arena,) * 2)
        world.scatter("robots")

    def sparse_rules(self, world: OneWorld) -> None:
        share = largest_cluster(world, "robots", LINK)
        is_gathered = share >= GATHERED - 1e-6
        if is_gathered:
            world.pay("robots", 5 / self.horizon)
        (x, y), squares = _centroid(world), 0.0
        for robot in world.bodies("robots"):
            if robot.active:
                squares += (robot.x - x) ** 2 + (robot.y - y) ** 2
        world.metrics["success"], world.metrics["largest_cluster"] = is_gathered, share
        world.metrics["dispersion"] = squares / (2 * RADIUS) ** 2

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        x, y = _centroid(world)
        for index, robot in enumerate(world.bodies(team)):
            potentials[index] = -15 / self.arena * length(robot.x - x, robot.y - y)

    def policies(self, team: str) -> dict[str, Policy]:
        if self.inputs == "sound" and self.level in self.levels:
            join = partial(join_crowds, turn_per_step=self._turn_per_step, robots=self.robots)
            return {"scripted": Controller(team, join, memory=3, randoms=2)}
        if self.inputs == "sound":
            follow = partial(follow_sound, turn_per_step=self._turn_per_step)
            return {"scripted": Controller(team, follow)}
        if self.inputs != "line-of-sight":
            return {"scripted": Script(team, self._head_for_centroid)}
        seeing = Controller(team, gauci)
        return {"scripted": seeing, "gauci": seeing, "blinded": Controller(team, blinded)}

    def _head_for_centroid(self, world: OneWorld, robots: Array, commands: Array) -> None:
        x, y = _centroid(world)
        for robot, command in zip(robots, commands, strict=True):
            course = math.atan2(y - robot.y, x - robot.x) - robot.heading
            command[0], command[1] = head_for(course, self._turn_per_step)

    @property
    def _turn_per_step(self) -> float:
        return 2 * WHEELS.speed / WHEELS.axle * self.dt


def gauci(readings: Array, memory: Array, command: Array) -> None:
    """Gauci et al. (2014): back round a circle, and spin on the spot while a robot is in sight."""
    command[0], command[1] = 1.0 if readings[0] > 0.5 else -0.7, -1.0


def blinded(readings: Array, memory: Array, command: Array) -> None:
    """Gauci's controller with its sensor covered."""
    command[0], command[1] = -0.7, -1.0


def _centroid(world: OneWorld) -> tuple[float, float]:
    x, y, count = 0.0, 0.0, 0.0
    for robot in world.bodies("robots"):
        if robot.active:
            x, y, count = x + robot.x, y + robot.y, count + 1.0
    return x / max(count, 1.0), y / max(count, 1.0)
