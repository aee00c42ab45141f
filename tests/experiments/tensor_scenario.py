"""The template of the first release: a scenario as batched tensor code."""

from dataclasses import dataclass

import torch

from swarm import (
    Body,
    Drive,
    Outcome,
    Policy,
    RobotScenario,
    Scripted,
    Stage,
    World,
    nearest,
    option,
    scatter,
    steer,
)

SPEED, AXLE, DT = 0.2, 0.1, 0.2  # metres and seconds


@dataclass(frozen=True)
class MyScenario(RobotScenario):
    """Robots gather in a goal zone."""

    # Each field is an option, as in --set scenario.robots=5.
    robots: int = option(3, "number of robots", ge=1, le=50)
    goal_radius: float = option(0.25, "radius of the goal zone, in metres", gt=0, le=1)

    size_option = "robots"  # the option that `swarm stress` varies to test other team sizes

    def stage(self) -> Stage:
        """What never changes: the bodies, their teams and the arena."""
        drive = Drive("differential", SPEED, AXLE)
        robot = Body("robot", radius=0.05, colour="blue", team="robots", drive=drive)
        goal = Body("goal", radius=self.goal_radius, colour="green", fixed=True, solid=False)
        return Stage((*[robot] * self.robots, goal), size=(2.0, 2.0), dt=DT)

    def spawn(self, world: World) -> World:
        """An episode's start. For random numbers, use world.noise.uniform("purpose", *shape)."""
        return scatter(scatter(world, "goal"), "robots", away_from=("goal", 0.5))

    def observe(self, world: World) -> dict[str, torch.Tensor]:
        """`[world, agent, feature]`: range, cosine and sine of the goal and the nearest robot."""
        goal = nearest(world, "robots", "goal").reading.flatten(2)
        mate = nearest(world, "robots", "robots").reading.flatten(2)
        return {"robots": torch.cat([goal, mate], -1)}

    def resolve(self, before: World, after: World) -> Outcome:
        """The rules: rewards `[world, agent]`, the end of an episode `[world]`, and metrics."""
        distance = (after.position("robots") - after.position("goal")).norm(dim=-1)
        gathered = (distance < self.goal_radius).all(1)
        return Outcome(after, {"robots": -DT * distance}, gathered, {"success": gathered})

    def policies(self, team: str) -> dict[str, Policy]:
        """Optional. `score` is 0 for a random team and 1 for the scripted one."""
        return {"scripted": Scripted(drive_to_goal)}


def drive_to_goal(world: World) -> torch.Tensor:
    """Left and right wheel speeds, `[world, agent, 2]`."""
    direction = nearest(world, "robots", "goal").reading[:, :, 0, 1:]
    return steer(direction, turn_per_step=2 * SPEED / AXLE * DT)
