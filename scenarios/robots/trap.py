"""A U-shaped wall between a team and its goal: following the reward leads into it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.physics.geometry import length, unit
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.simulation.bodies import Body, Drive, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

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

    def stage(self) -> Stage:
        back, mouth, side = (x * self.arena / 2 for x in (BACK, MOUTH, HALF_WIDTH))
        walls = pairwise([(mouth, side), (back, side), (back, -side), (mouth, -side)])
        goal = Body("goal", GOAL_RADIUS * self.arena / 2, fixed=True, solid=False, colour="green")
        return Stage((*(ROBOT,) * self.robots, goal), (self.arena,) * 2, 0.3, tuple(walls))

    def place(self, world: World) -> World:
        half = self.arena / 2
        world = world.put("goal", (GOAL * half, 0.0))
        side = max(0.3 * half, 4 * ROBOT.radius * math.sqrt(self.robots))
        world = scatter(world, "robots", size=(side, side), centre=(START * half, 0.0))
        return world.put("robots", world.position("robots"))  # all face east

    def observe(self, world: World) -> dict[str, Tensor]:
        return {"robots": world.position("goal") - world.position("robots")}

    def rules(self, before: World, after: World) -> Outcome:
        distance = self._distance(after)
        home = distance < GOAL_RADIUS
        done = home.all(1)
        metrics = {"success": done, "arrived": home.float().mean(1)}
        metrics["distance"] = distance.mean(1) * (self.arena / 2)
        return Outcome(after, {"robots": done[:, None].expand_as(home).float()}, done, metrics)

    def potential(self, world: World, team: str) -> Tensor:
        """The distance as the crow flies, which is what deceives."""
        return -self._distance(world).clamp_min(GOAL_RADIUS)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._go_round), "direct": Scripted(_direct)}

    def _go_round(self, world: World) -> Tensor:
        """Back out of the U, round the nearer arm, and along its outside."""
        x, y = (world.position("robots") / (self.arena / 2)).unbind(-1)
        side, margin = y.abs(), 2 * ROBOT.radius / (self.arena / 2)
        outside = side > HALF_WIDTH
        aim_x = torch.where(outside, BACK + 2 * margin, MOUTH - 1.5 * margin)
        aim_y = torch.where(outside | (x < MOUTH), HALF_WIDTH + margin, HALF_WIDTH - margin)
        detour = unit(torch.stack([aim_x - x, aim_y.copysign(y) - y], -1))
        return torch.where(x[..., None] > BACK, _direct(world), detour)

    def _distance(self, world: World) -> Tensor:
        return length(world.position("goal") - world.position("robots")) / (self.arena / 2)


def _direct(world: World) -> Tensor:
    """Follow the reward."""
    return unit(world.position("goal") - world.position("robots"))
