"""Cooperative navigation: mpe2's simple_spread_v4."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import square_distance
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.mpe.particles import (
    ARRIVED,
    PUSH,
    Particles,
    Surroundings,
    approach,
    particle_stage,
)
from swarm.simulation.bodies import Body, Stage

RADIUS = 0.15


@dataclass(frozen=True)
class Spread(Particles):
    """Agents cover as many landmarks, without bumping into each other (MPE)."""

    agents: int = option(3, "number of agents, and of landmarks", ge=1, le=100)
    local_ratio: float = option(0.5, "weight of an agent's collisions in its reward", ge=0, le=1)

    metrics = ("success", "covered")

    def stage(self) -> Stage:
        # mpe2 ends each observation with two numbers per teammate for words that nobody says.
        sensors = (Surroundings(6 * self.agents),)
        agent = Body(
            "agent", RADIUS, colour="blue", team="agents", custom_controls=PUSH, sensors=sensors
        )
        landmark = Body("landmark", 0.05, fixed=True, solid=False, colour="yellow")
        return particle_stage(*[agent] * self.agents, *[landmark] * self.agents)

    def motor(self, kind: str) -> tuple[float, float]:
        return 5.0, math.inf

    def rules(self, world: OneWorld) -> None:
        agents, total, covered = world.bodies("agents"), 0.0, 0
        for landmark in world.bodies("landmark"):
            closest = math.inf
            for agent in agents:
                closest = min(closest, square_distance(agent, landmark))
            total += math.sqrt(closest)
            covered += closest < ARRIVED**2
        for agent in agents:
            collisions = -1  # it is within that distance of itself
            for other in agents:
                collisions += square_distance(agent, other) < (2 * RADIUS) ** 2
            agent.reward = -(1 - self.local_ratio) * total - self.local_ratio * float(collisions)
        world.metrics["success"], world.metrics["covered"] = covered == self.agents, covered

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, divide_landmarks)}


def divide_landmarks(world: OneWorld, agents: Array, commands: Array) -> None:
    """Each agent takes one landmark, and two swap whenever that shortens their ways."""
    landmarks, goals = world.bodies("landmark"), world.zeros(len(agents))
    for i in range(len(agents)):
        goals[i] = i
    for _ in range(len(agents)):
        for i in range(len(agents)):
            for j in range(i):
                mine, yours = landmarks[int(goals[i])], landmarks[int(goals[j])]
                kept = square_distance(agents[i], mine) + square_distance(agents[j], yours)
                if square_distance(agents[i], yours) + square_distance(agents[j], mine) < kept:
                    goals[i], goals[j] = goals[j], goals[i]
    for agent, goal, command in zip(agents, goals, commands, strict=True):
        landmark = landmarks[int(goal)]
        approach(command, landmark.x - agent.x, landmark.y - agent.y, agent.vx, agent.vy)
