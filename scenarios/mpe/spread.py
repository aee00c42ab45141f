"""Cooperative navigation: mpe2's simple_spread_v4."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.backend.kernel import FAR, Array, device, launch
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.mpe.particles import (
    ARRIVED,
    PUSH,
    Particles,
    approach,
    particle_stage,
    square_gap,
    surroundings,
)
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

RADIUS = 0.15


@dataclass(frozen=True)
class Spread(Particles):
    """Agents cover as many landmarks, without bumping into each other (MPE)."""

    agents: int = option(3, "number of agents, and of landmarks", ge=1, le=100)
    local_ratio: float = option(0.5, "weight of an agent's collisions in its reward", ge=0, le=1)

    def stage(self) -> Stage:
        agent = Body("agent", RADIUS, colour="blue", team="agents", custom_controls=PUSH)
        landmark = Body("landmark", 0.05, fixed=True, solid=False, colour="yellow")
        return particle_stage(*[agent] * self.agents, *[landmark] * self.agents)

    def motor(self, kind: str) -> tuple[float, float]:
        return 5.0, math.inf

    def observe(self, world: World) -> dict[str, Tensor]:
        # mpe2 ends each observation with two numbers per teammate for words that nobody says.
        return {"agents": surroundings(world, "agents", 6 * self.agents, tracked=0)}

    def resolve(self, before: World, after: World) -> Outcome:
        worlds = len(after.pose)
        rewards, covered = after.pose.new_empty(worlds, self.agents), after.pose.new_empty(worlds)
        launch(_rewards, worlds, after.pose, float(self.local_ratio), rewards, covered)
        metrics = {"success": covered == self.agents, "covered": covered}
        return Outcome(after, {"agents": rewards}, metrics=metrics)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(divide_landmarks)}


def divide_landmarks(world: World) -> Tensor:
    """Each agent takes one landmark, and two swap whenever that shortens their ways."""
    places, span = world.position("agents"), world.stage.span("agents")
    goals = torch.arange(span.stop, 2 * span.stop, device=places.device).repeat(len(places), 1)
    launch(_swap_goals, len(goals), world.pose, goals)
    targets = world.pose.gather(1, goals[..., None].expand_as(places))
    return approach(targets - places, world.velocity[:, span, :2])


@device
def _rewards(w: int, pose: Array, local_ratio: float, rewards: Array, covered: Array) -> None:
    agents, distance, reached = rewards.shape[1], 0.0, 0
    for landmark in range(agents, 2 * agents):
        closest = FAR
        for i in range(agents):
            closest = min(closest, square_gap(pose, w, i, landmark))
        distance += math.sqrt(closest)
        reached += closest < ARRIVED**2
    covered[w] = reached
    for i in range(agents):
        collisions = 0
        for j in range(agents):
            collisions += (j != i) & (square_gap(pose, w, i, j) < (2 * RADIUS) ** 2)
        rewards[w, i] = -(1 - local_ratio) * distance - local_ratio * collisions


@device
def _swap_goals(w: int, pose: Array, goals: Array) -> None:
    for _ in range(goals.shape[1]):
        for i in range(goals.shape[1]):
            for j in range(i):
                mine, yours = goals[w, i], goals[w, j]
                kept = square_gap(pose, w, i, mine) + square_gap(pose, w, j, yours)
                if square_gap(pose, w, i, yours) + square_gap(pose, w, j, mine) < kept:
                    goals[w, i], goals[w, j] = yours, mine
