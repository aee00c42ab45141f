"""Predators against a faster prey, which only teamwork catches."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.evasion import danger, flee_ahead, flee_downhill
from swarm.scenarios.helpers.pursuit import CONTACT, captures, encircle, observations
from swarm.sensors.neighbours import nearest
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome, RobotScenario
from swarm.simulation.world import World

DISTANCE_COST = 0.1  # a second, for each half arena between a predator and the prey


@dataclass(frozen=True)
class PredatorPrey(RobotScenario):
    """Predators encircle a faster prey that flees by a danger map."""

    predators: int = option(3, "number of predators", ge=1, le=1000)
    prey: int = option(1, "number of prey; a caught one leaves", ge=1, le=1000)
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)
    arena: float = option(2.0, "side of the square, in metres", ge=1.2, le=1000)
    prey_speed: float = option(2.0, "the prey's top speed over the predators'", gt=0, le=10)
    evasion: Literal["look-ahead", "chen-gao"] = option("look-ahead", "how scripted prey flee")
    inputs: Literal["full", "chen-gao"] = option("full", "what a predator observes")
    reward: Literal["dense", "sparse", "chen-gao"] = option("dense", "the predators' reward")

    size_option = "predators"

    def stage(self) -> Stage:
        prey = rover.body("prey", "prey", rover.SPEED * self.prey_speed, colour="green")
        bodies = (
            *[rover.body("predator", "predators", colour="red")] * self.predators,
            *[prey] * self.prey,
            *[Body("obstacle", 0.12, fixed=True)] * self.obstacles,
        )
        return Stage(bodies, (self.arena, self.arena), rover.DT)

    def spawn(self, world: World) -> World:
        if self.obstacles:
            world = scatter(world, "obstacle", size=(0.8 * self.arena,) * 2)
        world = scatter(world, "prey", size=(self.arena / 2 + 2 * rover.RADIUS,) * 2)
        world = scatter(world, "predators", away_from=("prey", 0.5))
        if self.reward != "chen-gao":
            return world
        zeros = torch.zeros_like(world.heading("predators"))
        return world.remember(to_prey=zeros, to_mate=zeros, touched=zeros[:, 0].bool())

    def observe(self, world: World) -> dict[str, Tensor]:
        predators, prey = observations(world)
        if self.inputs == "chen-gao":
            predators = _chen_gao_inputs(predators)
        return {"predators": predators, "prey": prey}

    def resolve(self, before: World, after: World) -> Outcome:
        if self.reward == "chen-gao":
            return self._chen_gao_fitness(after)
        cost = DISTANCE_COST * rover.DT * 2 / self.arena if self.reward == "dense" else 0.0
        active, predators, prey, caught, done = captures(after, cost)
        metrics = {"success": done, "caught": caught, "prey.success": ~done}
        rewards = {"predators": predators, "prey": prey}
        return Outcome(after.but(active=active), rewards, done, metrics)

    def policies(self, team: str) -> dict[str, Policy]:
        if team == "predators":
            return {"scripted": Scripted(encircle), "chase": Scripted(partial(encircle, fan=0))}
        if self.evasion == "chen-gao":
            return {"scripted": Scripted(flee_downhill)}
        turn = rover.TURN_PER_STEP * self.prey_speed
        return {"scripted": Scripted(partial(flee_ahead, turn_per_step=turn))}

    def field(self, world: World, points: Tensor) -> Tensor:
        return danger(world, points)[..., 0]

    def _chen_gao_fitness(self, world: World) -> Outcome:
        """Paid at the last step: 1 / mean distance to the prey + mean distance to a teammate."""
        to_prey = nearest(world, "predators", "prey").reading[..., 0, 0]
        to_mate = nearest(world, "predators", "predators").reading[..., 0, 0]
        touched = world.extras["touched"] | (to_prey <= CONTACT).any(1)
        to_prey = world.extras["to_prey"] + to_prey / self.horizon
        to_mate = world.extras["to_mate"] + to_mate / self.horizon
        last = world.step == self.horizon
        fitness = (1 / to_prey.clamp_min(1e-6) + to_mate).mean(1, keepdim=True) * last[:, None]
        return Outcome(
            world.remember(to_prey=to_prey, to_mate=to_mate, touched=touched),
            {"predators": fitness.expand_as(to_prey), "prey": -fitness.expand(-1, self.prey)},
            last,
            {"success": touched, "prey.success": ~touched},
        )


def _chen_gao_inputs(full: Tensor) -> Tensor:
    """1 / (8 d) for the nearest teammate, positive to the left; the prey's distance and bearing."""
    crowding = full[..., 5].sign() / (8 * full[..., 3].clamp_min(rover.RADIUS))
    return torch.stack([crowding, full[..., 0], rover.bearing(full)], -1)
