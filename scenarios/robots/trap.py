"""A U-shaped wall between a team and its goal: following the reward leads into it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import distance, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Drive, Stage

ROBOT = Body(
    "robot", 0.04, mass=0.2, colour="blue", team="robots", drive=Drive("holonomic", 0.2, noise=0.05)
)
# The layout, in half arenas. The U opens to the west, and the team starts in its mouth.
START, GOAL, GOAL_RADIUS = -0.2, 0.6, 0.25
BACK, MOUTH, HALF_WIDTH = 0.2, -0.3, 0.45


@dataclass(frozen=True)
class Trap(ShapedScenario):
    """Robots must drive away from their goal to get round a U-shaped wall."""

    horizon: int = 60
    robots: int = option(2, "number of robots", ge=1, le=1000)
    arena: float = option(2.0, "side of the square, in metres", ge=1, le=1000)

    size_option = "robots"
    metrics = ("success", "arrived", "distance")

    def stage(self) -> Stage:
        back, mouth, side = (x * self.arena / 2 for x in (BACK, MOUTH, HALF_WIDTH))
        walls = pairwise([(mouth, side), (back, side), (back, -side), (mouth, -side)])
        goal = Body("goal", GOAL_RADIUS * self.arena / 2, fixed=True, solid=False, colour="green")
        robot = replace(ROBOT, sensors=(Reading(way_to_goal, 2),))
        return Stage((*(robot,) * self.robots, goal), (self.arena,) * 2, 0.3, tuple(walls))

    def place(self, world: OneWorld) -> None:
        half = self.arena / 2
        world.put(world.body("goal"), GOAL * half, 0.0)
        side = max(0.3 * half, 4 * ROBOT.radius * math.sqrt(self.robots))
        world.scatter("robots", size=(side, side), centre=(START * half, 0.0))
        for robot in world.bodies("robots"):
            robot.heading = 0.0  # all face east

    def sparse_rules(self, world: OneWorld) -> None:
        goal, arrived, total = world.body("goal"), 0, 0.0
        robots = self.present(world)
        for robot in robots:
            arrived += distance(robot, goal) < goal.radius
            total += distance(robot, goal)
        world.metrics["success"] = arrived == len(robots)
        world.metrics["arrived"] = arrived / float(len(robots))
        world.metrics["distance"] = total / float(len(robots))
        if arrived == len(robots):
            world.pay("robots", 1.0)
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """The distance as the crow flies, which is what deceives."""
        for index, robot in enumerate(world.bodies(team)):
            potentials[index] = -max(
                distance(robot, world.body("goal")) / (self.arena / 2), GOAL_RADIUS
            )

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, self._go_round), "direct": Script(team, _direct)}

    def _go_round(self, world: OneWorld, robots: Array, commands: Array) -> None:
        """Back out of the U, round the nearer arm, and along its outside."""
        half = self.arena / 2
        margin = 2 * ROBOT.radius / half
        _direct(world, robots, commands)
        for robot, command in zip(robots, commands, strict=True):
            x, y = robot.x / half, robot.y / half
            if x <= BACK:
                is_outside = abs(y) > HALF_WIDTH
                aim_x = BACK + 2 * margin if is_outside else MOUTH - 1.5 * margin
                aim_y = HALF_WIDTH + margin if is_outside or x < MOUTH else HALF_WIDTH - margin
                command[0], command[1] = _unit(aim_x - x, math.copysign(aim_y, y) - y)


def way_to_goal(world: OneWorld, robots: Array, readings: Array) -> None:
    goal = world.body("goal")
    for robot, reading in zip(robots, readings, strict=True):
        reading[0], reading[1] = goal.x - robot.x, goal.y - robot.y


def _direct(world: OneWorld, robots: Array, commands: Array) -> None:
    """Follow the reward."""
    goal = world.body("goal")
    for robot, command in zip(robots, commands, strict=True):
        command[0], command[1] = _unit(goal.x - robot.x, goal.y - robot.y)


def _unit(x: float, y: float) -> tuple[float, float]:
    norm = max(length(x, y), 1e-9)
    return x / norm, y / norm
