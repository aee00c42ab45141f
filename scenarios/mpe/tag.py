"""Predator-prey among particles: mpe2's simple_tag_v4. The teams bear mpe2's names."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import distance, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.mpe.particles import (
    PUSH,
    Particles,
    Surroundings,
    approach,
    particle_stage,
    push,
)
from swarm.simulation.bodies import Body, Stage

CHASER_RADIUS, RUNNER_RADIUS, OBSTACLE_RADIUS = 0.075, 0.05, 0.2
TAG_REWARD = 10.0


@dataclass(frozen=True)
class Tag(Particles):
    """Slow adversaries are paid for every step in which they touch a faster agent (MPE)."""

    adversaries: int = option(3, "number of chasers", ge=1, le=100)
    agents: int = option(1, "number of runners", ge=1, le=100)
    obstacles: int = option(2, "number of round obstacles", ge=0, le=100)

    metrics = ("success", "tags", "agent.success")

    def stage(self) -> Stage:
        def player(team: str, radius: float, colour: str, features: int) -> Body:
            sensors = (Surroundings(features, tracked=self.agents),)
            return Body(
                team, radius, colour=colour, team=team, custom_controls=PUSH, sensors=sensors
            )

        features = 2 + 2 * (self.obstacles + self.adversaries + 2 * self.agents)
        return particle_stage(
            *[player("adversary", CHASER_RADIUS, "red", features)] * self.adversaries,
            *[player("agent", RUNNER_RADIUS, "green", features - 2)] * self.agents,
            *[Body("obstacle", OBSTACLE_RADIUS, fixed=True)] * self.obstacles,
        )

    def motor(self, kind: str) -> tuple[float, float]:
        return (3.0, 1.0) if kind == "adversary" else (4.0, 1.3)

    def start(self, world: OneWorld) -> None:
        super().start(world)
        if self.obstacles:
            for obstacle in world.bodies("obstacle"):
                obstacle.x, obstacle.y = 0.9 * obstacle.x, 0.9 * obstacle.y

    def rules(self, world: OneWorld) -> None:
        for runner in world.bodies("agent"):
            touches = 0.0
            for chaser in world.bodies("adversary"):
                touches += float(distance(runner, chaser) < CHASER_RADIUS + RUNNER_RADIUS)
            runner.reward = -TAG_REWARD * touches - _fine(runner.x) - _fine(runner.y)
            world.pay("adversary", TAG_REWARD * touches)
            world.metrics["tags"] += touches
        world.metrics["success"] = world.metrics["tags"] > 0
        world.metrics["agent.success"] = world.metrics["tags"] == 0

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, intercept if team == "adversary" else self._evade)}

    def _evade(self, world: OneWorld, runners: Array, commands: Array) -> None:
        """Push in whichever of nine ways leads to the safest place a few steps ahead."""
        for runner, command in zip(runners, commands, strict=True):
            least = math.inf
            for way in range(9):
                fx, fy = float(way // 3 - 1), float(way % 3 - 1)
                x = runner.x + 0.25 * runner.vx + 0.15 * fx
                y = runner.y + 0.25 * runner.vy + 0.15 * fy
                danger = self._danger(world, x, y)
                if danger < least:
                    least = danger
                    push(command, fx, fy)

    def _danger(self, world: OneWorld, x: float, y: float) -> float:
        danger = 500.0 * (max(abs(x) - 0.7, 0.0) ** 2 + max(abs(y) - 0.7, 0.0) ** 2)
        for chaser in world.bodies("adversary"):
            dx, dy = chaser.x + 0.25 * chaser.vx - x, chaser.y + 0.25 * chaser.vy - y
            danger += 1.0 / (0.02 + dx * dx + dy * dy)
        if self.obstacles:
            for obstacle in world.bodies("obstacle"):
                clearance = length(obstacle.x - x, obstacle.y - y)
                danger += 30.0 * max(OBSTACLE_RADIUS + 2 * RUNNER_RADIUS - clearance, 0.0)
        return danger


def intercept(world: OneWorld, chasers: Array, commands: Array) -> None:
    """Push towards where the nearest runner will be."""
    for chaser, command in zip(chasers, commands, strict=True):
        runner = world.nearest(chaser, "agent")
        lead = min(0.2 + distance(chaser, runner), 0.6)  # in seconds
        dx, dy = runner.x + lead * runner.vx - chaser.x, runner.y + lead * runner.vy - chaser.y
        approach(command, dx, dy, chaser.vx, chaser.vy)


def _fine(coordinate: float) -> float:
    """What a runner pays for leaving the field along one axis."""
    out = abs(coordinate)
    return max(10.0 * (out - 0.9), 0.0) if out < 1.0 else min(math.exp(2.0 * out - 2.0), 10.0)
