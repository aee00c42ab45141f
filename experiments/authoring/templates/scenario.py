"""A task for Swarm. Its functions take one world, and Swarm compiles them to run thousands.

swarm check FILE:MyScenario
swarm watch FILE:MyScenario --policy scripted
swarm train FILE:MyScenario openai-es --steps 1M

A function that calls print() or breakpoint() runs as plain Python.
"""

import math
from dataclasses import dataclass

from swarm import (
    Body,
    Controller,
    Drive,
    Nearest,
    OneWorld,
    Policy,
    RobotRules,
    Stage,
    distance,
    head_for,
    option,
)

SPEED, AXLE, DT = 0.2, 0.1, 0.2  # metres and seconds


@dataclass(frozen=True)
class MyScenario(RobotRules):
    """Robots gather in a goal zone."""

    # Each field is an option, as in --set scenario.robots=5.
    robots: int = option(3, "number of robots", ge=1, le=50)
    goal_radius: float = option(0.25, "radius of the goal zone, in metres", gt=0, le=1)

    size_option = "robots"  # the option that `swarm stress` varies to test other team sizes
    metrics = ("success", "steps_in_goal")

    def stage(self) -> Stage:
        """What never changes: the bodies, their teams, their sensors and the arena."""
        drive = Drive("differential", SPEED, AXLE)
        sensors = (Nearest("goal"), Nearest("robots"))  # each gives a range, a cosine and a sine
        robot = Body("robot", 0.05, colour="blue", team="robots", drive=drive, sensors=sensors)
        goal = Body("goal", self.goal_radius, colour="green", fixed=True, solid=False)
        return Stage((*[robot] * self.robots, goal), size=(2.0, 2.0), dt=DT)

    def start(self, world: OneWorld) -> None:
        """Place the bodies. For random numbers, use world.uniform("purpose", index)."""
        world.scatter("goal")
        world.scatter("robots", away_from=("goal", 0.5))

    def rules(self, world: OneWorld) -> None:
        """After each step: the rewards, the metrics, and the end of the episode."""
        goal = world.body("goal")
        arrived = 0
        for robot in world.bodies("robots"):
            gap = distance(robot, goal)
            robot.reward = -DT * gap
            if gap < self.goal_radius:
                arrived += 1
        world.metrics["steps_in_goal"] += arrived / self.robots  # summed over the episode
        world.metrics["success"] = arrived == self.robots  # as it stands at the end
        if arrived == self.robots:
            world.end()

    def policies(self, team: str) -> dict[str, Policy]:
        """Optional. `score` is 0 for a random team and 1 for the scripted one."""
        return {"scripted": Controller(team, drive_to_goal)}


def drive_to_goal(readings: list[float], memory: list[float], command: list[float]) -> None:
    """One robot's left and right wheel speeds, from its own readings."""
    cos, sin = readings[1], readings[2]
    command[0], command[1] = head_for(math.atan2(sin, cos), turn_per_step=2 * SPEED / AXLE * DT)
