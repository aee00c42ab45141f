"""Predator-prey among particles: mpe2's simple_tag_v4. The teams bear mpe2's names."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, launch
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.mpe.particles import PUSH, Particles, gap, particle_stage, push, surroundings
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

CHASER_RADIUS, RUNNER_RADIUS, OBSTACLE_RADIUS = 0.075, 0.05, 0.2
TAG_REWARD = 10.0


@dataclass(frozen=True)
class Tag(Particles):
    """Slow adversaries are paid for every step in which they touch a faster agent (MPE)."""

    adversaries: int = option(3, "number of chasers", ge=1, le=100)
    agents: int = option(1, "number of runners", ge=1, le=100)
    obstacles: int = option(2, "number of round obstacles", ge=0, le=100)

    def stage(self) -> Stage:
        def player(team: str, radius: float, colour: str) -> Body:
            return Body(team, radius, colour=colour, team=team, custom_controls=PUSH)

        return particle_stage(
            *[player("adversary", CHASER_RADIUS, "red")] * self.adversaries,
            *[player("agent", RUNNER_RADIUS, "green")] * self.agents,
            *[Body("obstacle", OBSTACLE_RADIUS, fixed=True)] * self.obstacles,
        )

    def motor(self, kind: str) -> tuple[float, float]:
        return (3.0, 1.0) if kind == "adversary" else (4.0, 1.3)

    def spawn(self, world: World) -> World:
        world = super().spawn(world)
        if self.obstacles:
            world = world.put("obstacle", 0.9 * world.position("obstacle"))
        return world.remember(tags=world.pose.new_zeros(len(world.pose)))

    def observe(self, world: World) -> dict[str, Tensor]:
        width = 2 + 2 * (self.obstacles + self.adversaries + 2 * self.agents)
        return {
            "adversary": surroundings(world, "adversary", width, tracked=self.agents),
            "agent": surroundings(world, "agent", width - 2, tracked=self.agents),
        }

    def resolve(self, before: World, after: World) -> Outcome:
        pose, worlds = after.pose, len(after.pose)
        chasers, runners = (pose.new_empty(worlds, n) for n in (self.adversaries, self.agents))
        tags = after.extras["tags"].clone()
        launch(_rewards, worlds, pose, chasers, runners, tags)
        metrics = {"success": tags > 0, "tags": tags, "agent.success": tags == 0}
        rewards = {"adversary": chasers, "agent": runners}
        return Outcome(after.remember(tags=tags), rewards, metrics=metrics)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(intercept if team == "adversary" else evade)}


def intercept(world: World) -> Tensor:
    """Push towards where the nearest runner will be."""
    chasers, runners = world.stage.span("adversary"), world.stage.span("agent")
    force = world.pose.new_empty(len(world.pose), chasers.stop, 2)
    launch(_intercept, len(force), world.pose, world.velocity, runners.stop, force)
    return push(force)


def evade(world: World) -> Tensor:
    """Push in whichever of nine ways leads to the safest place a few steps ahead."""
    runners = world.stage.span("agent")
    force = torch.empty_like(world.position("agent"), memory_format=torch.contiguous_format)
    launch(_evade, len(force), world.pose, world.velocity, runners.start, force)
    return push(force)


@device
def _rewards(w: int, pose: Array, chasers: Array, runners: Array, tags: Array) -> None:
    total = 0
    for runner in range(runners.shape[1]):
        i, touches = chasers.shape[1] + runner, 0
        for j in range(chasers.shape[1]):
            touches += gap(pose, w, i, j) < CHASER_RADIUS + RUNNER_RADIUS
        runners[w, runner] = -TAG_REWARD * touches - _fine(pose[w, i, 0]) - _fine(pose[w, i, 1])
        total += touches
    for j in range(chasers.shape[1]):
        chasers[w, j] = TAG_REWARD * total
    tags[w] += total


@device
def _fine(coordinate: float) -> float:
    """What a runner pays for leaving the field along one axis."""
    out = abs(coordinate)
    return max(10 * (out - 0.9), 0.0) if out < 1 else min(math.exp(2 * out - 2), 10.0)


@device
def _intercept(w: int, pose: Array, velocity: Array, stop: int, force: Array) -> None:
    for i in range(force.shape[1]):
        prey = force.shape[1]
        for j in range(prey + 1, stop):
            if gap(pose, w, i, j) < gap(pose, w, i, prey):
                prey = j
        lead = min(0.2 + gap(pose, w, i, prey), 0.6)  # in seconds
        for axis in range(2):
            there = pose[w, prey, axis] + lead * velocity[w, prey, axis]
            force[w, i, axis] = 10 * (there - pose[w, i, axis] - 0.25 * velocity[w, i, axis])


@device
def _evade(w: int, pose: Array, velocity: Array, chasers: int, force: Array) -> None:
    for runner in range(force.shape[1]):
        i, least = chasers + runner, math.inf
        for way in range(9):
            fx, fy = way // 3 - 1, way % 3 - 1
            x = pose[w, i, 0] + 0.25 * velocity[w, i, 0] + 0.15 * fx
            y = pose[w, i, 1] + 0.25 * velocity[w, i, 1] + 0.15 * fy
            danger = 500.0 * (max(abs(x) - 0.7, 0) ** 2 + max(abs(y) - 0.7, 0) ** 2)
            for j in range(chasers):
                dx = pose[w, j, 0] + 0.25 * velocity[w, j, 0] - x
                dy = pose[w, j, 1] + 0.25 * velocity[w, j, 1] - y
                danger += 1 / (0.02 + dx * dx + dy * dy)
            for j in range(chasers + force.shape[1], pose.shape[1]):
                clearance = math.sqrt((pose[w, j, 0] - x) ** 2 + (pose[w, j, 1] - y) ** 2)
                danger += 30 * max(OBSTACLE_RADIUS + 2 * RUNNER_RADIUS - clearance, 0)
            if danger < least:
                least, force[w, runner, 0], force[w, runner, 1] = danger, fx, fy
