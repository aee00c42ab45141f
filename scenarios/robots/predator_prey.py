"""Predators against a faster prey, which only teamwork catches."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

from torch import Tensor

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import bearing, distance, head_for, in_frame, length, sight
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller, Script
from swarm.scenarios.helpers import rover, short_range, short_range_teams
from swarm.scenarios.helpers.evasion import danger_map, flee_ahead, flee_downhill
from swarm.scenarios.helpers.levels import Levelled
from swarm.sensors.neighbours import HeadingOf, Nearest
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Sensor, Stage
from swarm.simulation.world import World

CONTACT = 2 * rover.RADIUS + 0.005  # centres this close are touching
CAPTURE_REWARD = 10.0
DISTANCE_COST = 0.1  # a second, for each half arena between a predator and the prey

MEDIUM = {"inputs": "short-range", "horizon": 300}
HARD = MEDIUM | {"reward": "sparse", "predators": 6, "obstacles": 3, "arena": 3.0}
LEVELS = {"medium": MEDIUM, "hard": HARD}


@dataclass(frozen=True)
class PredatorPrey(Levelled):
    """Predators encircle a faster prey that flees by a danger map."""

    predators: int = option(3, "number of predators", ge=1, le=1000)
    prey: int = option(1, "number of prey; a caught one leaves", ge=1, le=1000)
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)
    arena: float = option(2.0, "side of the square, in metres", ge=1.2, le=1000)
    prey_speed: float = option(2.0, "the prey's top speed over the predators'", gt=0, le=10)
    evasion: Literal["look-ahead", "chen-gao"] = option("look-ahead", "how scripted prey flee")
    inputs: Literal["full", "chen-gao", "short-range"] = option("full", "what a predator observes")
    reward: Literal["dense", "sparse", "chen-gao"] = option("dense", "the predators' reward")
    _: KW_ONLY
    sight: float = option(
        0.5, "the camera's reach, in metres", gt=0, le=1000, when="inputs=short-range"
    )

    levels = LEVELS
    size_option = "predators"

    @property
    def metrics(self) -> tuple[str, ...]:
        return "success", *["caught"] * (self.reward != "chen-gao"), "prey.success"

    @property
    def extras(self) -> Mapping[str, int | None]:
        sums = {"to_prey": self.predators, "to_mate": self.predators, "touched": None}
        return sums if self.reward == "chen-gao" else {}

    def stage(self) -> Stage:
        obstacles = (Nearest("obstacle", 2),) * bool(self.obstacles)
        hunting: tuple[Sensor, ...] = (
            Nearest("prey"), Nearest("predators", 2), HeadingOf("prey"), Reading(arenas_centre, 2),
            *obstacles,
        )  # fmt: skip
        if self.inputs == "chen-gao":
            hunting = (Reading(chen_gao_inputs, 3),)
        if self.inputs == "short-range":
            hunting = short_range.senses(("prey", "predators"), self.sight)
        fleeing = Nearest("predators", 3), Reading(arenas_centre, 2), *obstacles
        predator = rover.body("predator", "predators", colour="red", sensors=hunting)
        prey = rover.body(
            "prey", "prey", rover.SPEED * self.prey_speed, colour="green", sensors=fleeing
        )
        obstacle = Body("obstacle", 0.12, fixed=True)
        bodies = (*[predator] * self.predators, *[prey] * self.prey, *[obstacle] * self.obstacles)
        return Stage(bodies, (self.arena, self.arena), rover.DT)

    def start(self, world: OneWorld) -> None:
        if self.obstacles:
            world.scatter("obstacle", size=(0.8 * self.arena,) * 2)
        world.scatter("prey", size=(self.arena / 2 + 2 * rover.RADIUS,) * 2)
        world.scatter("predators", away_from=("prey", 0.5))

    def rules(self, world: OneWorld) -> None:
        if self.reward == "chen-gao":
            self._pay_chen_and_gaos_fitness(world)
        else:
            self._capture(world)
        world.metrics["prey.success"] = not world.metrics["success"]

    def policies(self, team: str) -> dict[str, Policy]:
        if team == "predators" and self.inputs == "short-range":
            hunt = partial(short_range_teams.hunt, sight=self.sight)
            return {"scripted": Controller(team, hunt, memory=1, randoms=1)}
        if team == "predators":
            return {"scripted": Script(team, encircle), "chase": Script(team, chase)}
        return {
            "scripted": Script(team, flee_downhill if self.evasion == "chen-gao" else self._flee)
        }

    def field(self, world: World, points: Tensor) -> Tensor:
        return danger_map(world, points)

    def _capture(self, world: OneWorld) -> None:
        """A metre to the nearest enemy costs a predator `cost`, and earns a prey as much."""
        cost = DISTANCE_COST * rover.DT * 2 / self.arena if self.reward == "dense" else 0.0
        for predator in world.bodies("predators"):
            predator.reward = -cost * _gap(world, predator, "prey")
        caught = 0
        for prey in world.bodies("prey"):
            gap = _gap(world, prey, "predators") if prey.active else 0.0
            prey.reward = cost * gap
            if 0.0 < gap <= CONTACT:
                prey.active = False
                prey.reward -= CAPTURE_REWARD
                world.pay("predators", CAPTURE_REWARD)
            caught += not prey.active
        world.metrics["caught"], world.metrics["success"] = caught, caught == self.prey
        if caught == self.prey:
            world.end()

    def _pay_chen_and_gaos_fitness(self, world: OneWorld) -> None:
        """At the last step: 1 / mean distance to the prey + mean distance to a teammate."""
        to_prey, to_mate, fitness = world.extras["to_prey"], world.extras["to_mate"], 0.0
        predators = self.present(world)
        for index, predator in enumerate(predators):
            gap = _gap(world, predator, "prey")
            if gap <= CONTACT:
                world.extras["touched"] = True
            to_prey[index] += gap / self.horizon
            to_mate[index] += _gap(world, predator, "predators") / self.horizon
            fitness += (1.0 / max(to_prey[index], 1e-6) + to_mate[index]) / float(len(predators))
        world.metrics["success"] = world.extras["touched"]
        if world.step == self.horizon:
            world.pay("predators", fitness)
            world.pay("prey", -fitness)
            world.end()

    def _flee(self, world: OneWorld, prey: Array, commands: Array) -> None:
        flee_ahead(world, prey, commands, rover.TURN_PER_STEP * self.prey_speed)


def arenas_centre(world: OneWorld, robots: Array, readings: Array) -> None:
    for robot, reading in zip(robots, readings, strict=True):
        reading[0], reading[1] = in_frame(robot, -robot.x, -robot.y)


def chen_gao_inputs(world: OneWorld, predators: Array, readings: Array) -> None:
    """1 / (8 d) for the nearest teammate, positive to the left; the prey's distance and bearing."""
    for predator, reading in zip(predators, readings, strict=True):
        gap, _, left = sight(predator, world.nearest(predator, "predators"))
        if left:
            reading[0] = math.copysign(1.0, left) / (8.0 * max(gap, rover.RADIUS))
        to_prey, cos, sin = sight(predator, world.nearest(predator, "prey"))
        reading[1], reading[2] = to_prey, math.atan2(sin, cos)


def encircle(world: OneWorld, predators: Array, commands: Array) -> None:
    """Head for the prey, and sideways away from the two nearest teammates while it is far."""
    for predator, command in zip(predators, commands, strict=True):
        gap, cos, sin = sight(predator, world.nearest(predator, "prey"))
        first = world.nearest(predator, "predators")
        second = world.nearest(predator, "predators", besides=first)
        crowding = _crowding(predator, first, gap, cos, sin) + _crowding(
            predator, second, gap, cos, sin
        )
        tangent = crowding * min(max((gap - CONTACT) / 0.4, 0.0), 1.0)
        course = math.atan2(sin - tangent * cos, cos + tangent * sin)
        command[0], command[1] = head_for(course, rover.TURN_PER_STEP)


def chase(world: OneWorld, predators: Array, commands: Array) -> None:
    """Head straight for the prey."""
    for predator, command in zip(predators, commands, strict=True):
        course = bearing(predator, world.nearest(predator, "prey"))
        command[0], command[1] = head_for(course, rover.TURN_PER_STEP)


def _crowding(predator: Record, mate: Record, to_prey: float, cos: float, sin: float) -> float:
    """Seen from the prey, a teammate crowds us the more, the closer its direction is to ours."""
    gap, mate_cos, mate_sin = sight(predator, mate)
    beyond = gap * (mate_cos * cos + mate_sin * sin) - to_prey
    aside = gap * (mate_sin * cos - mate_cos * sin)
    if not aside:
        return 0.0
    return math.copysign((1.0 - beyond / length(beyond, aside)) / 2.0, aside)


def _gap(world: OneWorld, robot: Record, team: str) -> float:
    """To the nearest other of a team, or 0 if there is none."""
    nearest = world.nearest(robot, team)
    return distance(robot, nearest) if nearest.active else 0.0
