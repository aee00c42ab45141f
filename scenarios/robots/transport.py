"""Robots push a load that is too heavy for one of them to a goal."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import distance, in_frame, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller, Script
from swarm.scenarios.helpers import pushing, rover, short_range, short_range_teams
from swarm.scenarios.helpers.levels import Levelled
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import Nearest
from swarm.sensors.reading import Blank, Compass, Reading
from swarm.simulation.bodies import Body, Sensor, Stage
from swarm.simulation.world import World

GOAL = Body("goal", 0.15, fixed=True, solid=False, colour="green")
OBSTACLE = Body("obstacle", 0.08, fixed=True)
SHAPES = {
    "box": Body("load", corners=((0.15, 0.15), (-0.15, 0.15), (-0.15, -0.15), (0.15, -0.15))),
    "triangle": Body("load", corners=((0.22, 0.0), (-0.11, 0.19), (-0.11, -0.19))),
    "disc": Body("load", 0.17),
}
BEHIND = 0.2  # how far from the load's centre a pushing robot stands

MEDIUM = {"inputs": "short-range", "route": 0.3, "horizon": 300}
HARD = MEDIUM | {"reward": "sparse", "robots": 8, "obstacles": 2}
LEVELS = {"medium": MEDIUM, "hard": HARD}


@dataclass(frozen=True)
class Transport(Levelled, ShapedScenario):
    """Robots push a load to a goal; it stays put unless several push together."""

    horizon: int = 150
    robots: int = option(4, "number of robots that push", ge=1, le=1000)
    scouts: int = option(0, "robots that cannot push; only they see the goal", ge=0, le=1000)
    shape: Literal["box", "triangle", "disc"] = option("box", "the load's shape")
    mass: float = option(0.45, "the load's, in kg; one robot moves up to 0.33", ge=0.01, le=1000)
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)
    arena: float = option(2.0, "side of the square, in metres", ge=1.5, le=1000)
    inputs: Literal["positions", "local", "short-range"] = option(
        "positions", "the last two are rays and a camera"
    )
    _: KW_ONLY
    sight: float = option(
        0.5, "the camera's reach, in metres", gt=0, le=1000, when="inputs=short-range"
    )
    route: float = option(0.45, "from the load to the goal, in sides of the arena", ge=0.05, le=0.6)

    levels = LEVELS
    size_option = "robots"
    time_cost = 0.01
    metrics = ("success", "distance")

    def __post_init__(self) -> None:
        if self.scouts and self.inputs == "short-range":
            raise UsageError("scenario.scouts need scenario.inputs=positions or local")

    def stage(self) -> Stage:
        more = ("obstacle",) * bool(self.obstacles) + ("scout",) * bool(self.scouts)
        goal: tuple[Sensor, ...] = Nearest("goal"), Reading(loads_route, 2)
        rest: tuple[Sensor, ...] = tuple(map(Nearest, ("load", "pusher", *more)))
        if self.inputs == "local":
            goal = (replace(rover.CAMERA, kinds=("goal",), leds=False),)
            rest = rover.local_senses(("load", "pusher", *more), ())
        if self.inputs == "short-range":
            goal, rest = (), short_range.senses(("load", "goal"), self.sight)
        rest += (Compass(),) * bool(self.scouts)  # for messages to refer to
        blind = (Blank(sum(sensor.size for sensor in goal)),)
        pusher = rover.body("pusher", "robots", sensors=(blind if self.scouts else goal) + rest)
        # Scouts hover: they pass over every body, so they can neither push nor be in the way.
        scout = rover.body("scout", "robots", 2 * rover.SPEED, colour="sky", sensors=goal + rest)
        load = replace(SHAPES[self.shape], mass=self.mass, ground_friction=0.3, colour="orange")
        robots = (pusher,) * self.robots + (replace(scout, solid=False),) * self.scouts
        bodies = (*robots, load, GOAL, *(OBSTACLE,) * self.obstacles)
        return Stage(bodies, (self.arena, self.arena), rover.DT)

    def place(self, world: OneWorld) -> None:
        way, turn = math.tau * world.uniform("route", 0), math.tau * world.uniform("route", 1)
        east, north = self.arena * math.cos(way), self.arena * math.sin(way)
        back, on = self.route / 3, 2 * self.route / 3
        world.put(world.body("load"), -back * east, -back * north, turn)
        world.put(world.body("goal"), on * east, on * north)
        if self.obstacles:
            world.scatter("obstacle", size=(0.6 * self.arena,) * 2, away_from=("goal", 0.4))
        world.scatter("robots")

    def sparse_rules(self, world: OneWorld) -> None:
        gap = distance(world.body("load"), world.body("goal"))
        world.metrics["success"], world.metrics["distance"] = gap < GOAL.radius, gap
        if gap < GOAL.radius:
            world.pay("robots", 5.0)
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """The load near the goal, each pusher behind the load, and each scout on the goal."""
        load, (gap, east, north) = world.body("load"), _route(world)
        for index, robot in enumerate(world.bodies(team)):
            back = BEHIND if index < self.robots else -gap
            to_post = length(load.x - back * east - robot.x, load.y - back * north - robot.y)
            potentials[index] = -2 / self.arena * (5.0 * gap + 2.0 * to_post)

    def behaviour(self, world: World, team: str) -> Tensor:
        return torch.cat([super().behaviour(world, team), world.position("load")[:, 0]], -1)

    def policies(self, team: str) -> dict[str, Policy]:
        if self.inputs == "short-range":
            push = partial(short_range_teams.push, sight=self.sight)
            return {"scripted": Controller(team, push, memory=3, randoms=1)}
        if self.scouts:
            return {"scripted": Script(team, pushing.follow_scouts)}
        return {
            "scripted": Script(team, pushing.from_behind),
            "occlusion": Script(team, pushing.occlusion),
        }


def loads_route(world: OneWorld, robots: Array, readings: Array) -> None:
    """The way that the load must go, in the robot's frame."""
    _, east, north = _route(world)
    for robot, reading in zip(robots, readings, strict=True):
        reading[0], reading[1] = in_frame(robot, east, north)


def _route(world: OneWorld) -> tuple[float, float, float]:
    """The distance and direction from the load to the goal."""
    load, goal = world.body("load"), world.body("goal")
    gap = distance(load, goal) + 1e-12
    return gap, (goal.x - load.x) / gap, (goal.y - load.y) / gap
