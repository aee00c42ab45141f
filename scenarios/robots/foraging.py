"""Robots find food and drag it to their nest."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Literal

from swarm.backend.kernel import Array, Record
from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import bearing, distance, head_for, length, sight, square_distance
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller, Script
from swarm.scenarios.helpers import rover, short_range, short_range_teams
from swarm.scenarios.helpers.levels import Levelled
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import Nearest
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Stage

NEST = Body("nest", 0.25, fixed=True, solid=False, colour="yellow")
FOOD = Body("food", 0.035, mass=0.05, ground_friction=0.1, colour="green", grippable=True)
HEAVY = replace(FOOD, radius=0.06, mass=0.4, ground_friction=0.29)  # 1.14 N; a robot pulls with 1
POISON = replace(FOOD, kind="poison", colour="purple")
# Potentials, in half arenas: an item in the gripper is worth more than any drive to the nest
# costs, and a finished trip more than that item plus the drive to the next.
HOLDING, TRIP = 1.5, 3.0
OBSTACLE = Body("obstacle", 0.12, fixed=True)

MEDIUM = {"inputs": "short-range", "horizon": 300}
HARD = MEDIUM | {"reward": "sparse", "robots": 8, "food": 12, "obstacles": 4, "horizon": 400}
LEVELS = {"medium": MEDIUM, "hard": HARD}


@dataclass(frozen=True)
class Foraging(Levelled, ShapedScenario):
    """Robots with grippers bring food to the nest, and leave poison where it lies."""

    horizon: int = 150
    robots: int = option(4, "number of robots", ge=1, le=1000)
    food: int = option(6, "items that one robot can drag", ge=0, le=1000)
    heavy: int = option(0, "further items, which need two robots", ge=0, le=1000)
    poison: int = option(0, "items that must stay out of the nest", ge=0, le=1000)
    respawn: bool = option(False, "food that is brought home grows again elsewhere")
    arena: float = option(2.0, "side of the square, in metres", ge=1.2, le=1000)
    inputs: Literal["positions", "local", "short-range"] = option(
        "positions", "the last two are rays and a camera"
    )
    _: KW_ONLY
    sight: float = option(
        0.5, "the camera's reach, in metres", gt=0, le=1000, when="inputs=short-range"
    )
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)

    levels = LEVELS
    size_option = "robots"
    time_cost = 0.01
    metrics = ("delivered", "spoilt", "success")

    def __post_init__(self) -> None:
        if not self.food + self.heavy:
            raise UsageError(
                "scenario.food and scenario.heavy are both 0: there is nothing to find"
            )
        if self.heavy and self.robots < 2:
            raise UsageError("scenario.heavy items need at least 2 scenario.robots")
        if self.heavy and self.min_robots == 1:
            raise UsageError("scenario.heavy items need scenario.min_robots of at least 2")

    @property
    def extras(self) -> Mapping[str, int | None]:
        return {**super().extras, "trips": self.robots}

    def stage(self) -> Stage:
        poison = ("poison",) * bool(self.poison)
        load = Reading(self._feel_load, 1 + len(poison) + bool(self.heavy))
        senses = (Reading(self._see_wanted_food, 3), *map(Nearest, ("nest", "robots", *poison)))
        local = rover.local_senses(("food", "nest", "robots", *poison), ("nest",))
        sensors = load, *(local if self.inputs == "local" else senses)
        if self.inputs == "short-range":
            sensors = *short_range.senses(("food", "nest", "robots", *poison), self.sight), load
        robots = (rover.body("forager", "robots", gripper=True, sensors=sensors),) * self.robots
        items = (FOOD,) * self.food + (HEAVY,) * self.heavy + (POISON,) * self.poison
        obstacles = (OBSTACLE,) * self.obstacles
        return Stage((*robots, *items, NEST, *obstacles), (self.arena, self.arena), rover.DT)

    def place(self, world: OneWorld) -> None:
        world.put(world.body("nest"), 0.0, 0.0)
        if self.obstacles:
            world.scatter("obstacle", size=(self.arena - 0.5,) * 2, away_from=("nest", 0.55))
        world.scatter("robots")
        self._grow(world, "food")
        if self.poison:
            self._grow(world, "poison")

    def sparse_rules(self, world: OneWorld) -> None:
        holders, trips = self._holders(world), world.extras["trips"]
        for index, robot in enumerate(world.bodies("robots")):
            if _is_home(world.held_by(robot)):
                trips[index] += self._share(robot, holders)
                robot.grip = -1
        delivered = _take_in(world, "food")
        spoilt = _take_in(world, "poison") if self.poison else 0.0
        world.pay("robots", delivered - 2.0 * spoilt)
        world.metrics["delivered"] += delivered
        world.metrics["spoilt"] += spoilt
        is_done = world.metrics["delivered"] >= self.food + self.heavy
        world.metrics["success"] = is_done and world.metrics["spoilt"] == 0
        if self.respawn:
            self._grow(world, "food")
        elif is_done:
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        holders, half_arena = self._holders(world), self.arena / 2
        for index, robot in enumerate(world.bodies(team)):
            share = self._share(robot, holders)
            if share > 0.0:
                errand = share * (HOLDING - length(robot.x, robot.y) / half_arena)
            else:
                food = self._wanted_food(world, robot, holders)
                errand = (
                    -distance(robot, food) / half_arena if robot.active and food.active else 0.0
                )
            potentials[index] = TRIP * world.extras["trips"][index] + errand
            potentials[index] -= float(self._holds_poison(robot))

    def policies(self, team: str) -> dict[str, Policy]:
        if self.inputs == "short-range":
            channels = 3 + bool(self.poison)
            forage = partial(short_range_teams.forage, sight=self.sight, channels=channels)
            return {"scripted": Controller(team, forage, memory=2, randoms=2)}
        return {"scripted": Script(team, self._fetch)}

    def _feel_load(self, world: OneWorld, robots: Array, readings: Array) -> None:
        """Whether it holds food; poison, if there is any; and heavy food that lacks a partner."""
        holders = self._holders(world)
        for robot, reading in zip(robots, readings, strict=True):
            holds_food = self._holds_food(robot)
            reading[0] = holds_food
            if self.poison:
                reading[1] = self._holds_poison(robot)
            if self.heavy:
                reading[-1] = holds_food and self._is_wanted(world.held_by(robot), holders)

    def _see_wanted_food(self, world: OneWorld, robots: Array, readings: Array) -> None:
        holders = self._holders(world)
        for robot, reading in zip(robots, readings, strict=True):
            reading[0], reading[1], reading[2] = sight(
                robot, self._wanted_food(world, robot, holders)
            )

    def _fetch(self, world: OneWorld, robots: Array, commands: Array) -> None:
        """Grip the nearest item that wants a robot, and drag it home round what is in the way."""
        holders, open_items = self._holders(world), 0
        # With at most one heavy item open for two robots, they cannot all end up waiting for help.
        for item in world.bodies("food")[self.food :]:
            open_items += item.active
            if open_items > len(self.present(world)) // 2:
                holders[item.index] = 2.0
        for robot, command in zip(robots, commands, strict=True):
            is_loaded = self._holds_food(robot)
            target = world.body("nest") if is_loaded else self._wanted_food(world, robot, holders)
            course, way = bearing(robot, target), distance(robot, target)
            if robot.grip < self.robots + self.food:  # partners do not dodge
                course = rover.swerve(
                    robot, course, way, world.nearest(robot, "robots", 0.35), 0.13
                )
            if self.obstacles:
                course = rover.swerve(
                    robot, course, way, world.nearest(robot, "obstacle", 0.45), 0.24
                )
            if self.poison:
                course = rover.swerve(
                    robot, course, way, world.nearest(robot, "poison", 0.35), 0.17
                )
            if target.active:
                command[0], command[1] = head_for(course, rover.TURN_PER_STEP)
            can_grip = target.active and way < 0.15 and not self._holds_poison(robot)
            command[2] = 1.0 if is_loaded or can_grip else -1.0

    def _grow(self, world: OneWorld, kind: str) -> None:
        world.scatter(kind, size=(self.arena - 0.2,) * 2, away_from=("nest", NEST.radius + 0.2))

    def _holders(self, world: OneWorld) -> Array:
        """How many robots hold each item of food, by its index."""
        holders = world.zeros(self.robots + self.food + self.heavy)
        for robot in world.bodies("robots"):
            if self._holds_food(robot):
                holders[robot.grip] += 1.0
        return holders

    def _needed(self, index: int) -> float:
        """The robots that it takes to drag an item."""
        return 2.0 if index >= self.robots + self.food else 1.0

    def _is_wanted(self, item: Record, holders: Array) -> bool:
        return item.active & (holders[item.index] < self._needed(item.index))

    def _wanted_food(self, world: OneWorld, robot: Record, holders: Array) -> Record:
        """The nearest item that is not yet fully manned, or else an inactive body."""
        nearest, least = world.nobody, math.inf
        for item in world.bodies("food"):
            if self._is_wanted(item, holders) & (square_distance(robot, item) < least):
                nearest, least = item, square_distance(robot, item)
        return nearest

    def _share(self, robot: Record, holders: Array) -> float:
        """A robot's share of the food that it holds."""
        if not self._holds_food(robot):
            return 0.0
        return self._needed(robot.grip) / max(holders[robot.grip], self._needed(robot.grip))

    def _holds_food(self, robot: Record) -> bool:
        return 0 <= robot.grip < self.robots + self.food + self.heavy

    def _holds_poison(self, robot: Record) -> bool:
        return robot.grip >= self.robots + self.food + self.heavy


def _is_home(item: Record) -> bool:
    return item.active and length(item.x, item.y) < NEST.radius


def _take_in(world: OneWorld, kind: str) -> float:
    """Remove the items of a kind that lie in the nest, and count them."""
    count = 0.0
    for item in world.bodies(kind):
        if _is_home(item):
            item.active, count = False, count + 1.0
    return count
