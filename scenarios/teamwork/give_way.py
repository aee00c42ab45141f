"""A task that needs agents that differ: one of two must give way. It is after the one in VMAS."""

from dataclasses import dataclass
from functools import partial

from swarm.backend.kernel import Array
from swarm.core.policy import Policy
from swarm.rules.geometry import distance
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers import omni, rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.regions import Polygon

# Half the corridor's length, and half its width, which is also half the recess's.
END, SIDE = 0.86, 0.069
RECESS_TOP = SIDE + 0.165
CORRIDOR = Polygon((
    (-END, -SIDE), (END, -SIDE), (END, SIDE), (SIDE, SIDE),
    (SIDE, RECESS_TOP), (-SIDE, RECESS_TOP), (-SIDE, SIDE), (-END, SIDE),
))  # fmt: skip
START = 0.7  # a robot's goal is so far from the middle, and it starts near the other's
GOAL = Body("goal", SIDE, fixed=True, solid=False, colour="green")


@dataclass(frozen=True)
class GiveWay(ShapedScenario):
    """Two like robots swap ends of a narrow corridor that has one recess."""

    fits_learners = True
    metrics = ("success", "distance")

    def stage(self) -> Stage:
        robot = omni.body("robot", "robots", sensors=(omni.POSITION, omni.VELOCITY))
        return Stage((robot, robot, GOAL, GOAL), dt=rover.DT, outline=CORRIDOR)

    def place(self, world: OneWorld) -> None:
        for index, robot in enumerate(world.bodies("robots")):
            way = 1.0 if index == 0 else -1.0
            start = START + 0.1 * (2.0 * world.uniform("start", index) - 1.0)
            world.put(robot, -way * start, 0.0)
            world.put(world.bodies("goal")[index], way * START, 0.0)

    def sparse_rules(self, world: OneWorld) -> None:
        first, second = _ways_left(world)
        has_swapped = max(first, second) < GOAL.radius
        world.metrics["success"], world.metrics["distance"] = has_swapped, (first + second) / 2.0
        if has_swapped:
            world.pay("robots", 1.0)
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        first, second = _ways_left(world)
        potentials[0] = potentials[1] = -(first + second) / (2.0 * START)

    def policies(self, team: str) -> dict[str, Policy]:
        teams = {"scripted": 1, "neither": 0, "both": 2}
        return {name: Script(team, partial(swap, yielding=count)) for name, count in teams.items()}


def swap(world: OneWorld, robots: Array, commands: Array, yielding: int) -> None:
    """The first `yielding` robots wait in the recess until the other has passed it."""
    for index, robot in enumerate(robots):
        other, goal = robots[1 - index], world.bodies("goal")[index]
        has_other_passed = other.x * goal.x < -0.13 * START
        is_yielding = yielding > 0 if index == 0 else yielding > 1
        x, y = goal.x, 0.0
        if is_yielding and not has_other_passed:
            x, y = 0.0, RECESS_TOP if abs(robot.x) < 0.013 else 0.0
        elif robot.y > 0.013:  # out of the recess
            x = 0.0
        elif abs(robot.x) < 0.25 and other.y < 0.11 and (other.x - robot.x) * goal.x > 0.0:
            x = robot.x if yielding else x  # it leaves room for the other to turn in
        omni.drive_to(robot, x, y, commands[index])


def _ways_left(world: OneWorld) -> tuple[float, float]:
    robots, goals = world.bodies("robots"), world.bodies("goal")
    return distance(robots[0], goals[0]), distance(robots[1], goals[1])
