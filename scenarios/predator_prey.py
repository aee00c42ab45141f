"""Predators against a faster prey, which only teamwork catches."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.bodies import Body, Drive, Stage
from swarm.geometry import direction, in_frame, steer, unit
from swarm.options import option
from swarm.placement import scatter
from swarm.policy import Policy, Scripted
from swarm.scenario import Outcome, RobotScenario
from swarm.scenarios.evasion import danger, flee_ahead, flee_downhill
from swarm.sensors.neighbours import nearest
from swarm.world import World

RADIUS, AXLE, SPEED, DT = 0.055, 0.072, 0.14, 0.3
CONTACT = 2 * RADIUS + 0.005  # centres this close are touching
TURN_PER_STEP = 2 * SPEED / AXLE * DT
CAPTURE_REWARD, DISTANCE_COST = 10.0, 0.1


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
        def robot(kind: str, team: str, colour: str, speed: float) -> Body:
            drive = Drive("differential", speed, AXLE, noise=0.05)
            return Body(kind, RADIUS, mass=0.3, colour=colour, team=team, drive=drive)

        bodies = (
            *[robot("predator", "predators", "red", SPEED)] * self.predators,
            *[robot("prey", "prey", "green", SPEED * self.prey_speed)] * self.prey,
            *[Body("obstacle", 0.12, fixed=True)] * self.obstacles,
        )
        return Stage(bodies, (self.arena, self.arena), DT)

    def spawn(self, world: World) -> World:
        if self.obstacles:
            world = scatter(world, "obstacle", size=(0.8 * self.arena,) * 2)
        world = scatter(world, "prey", size=(self.arena / 2 + 2 * RADIUS,) * 2)
        world = scatter(world, "predators", away_from=("prey", 0.5))
        if self.reward != "chen-gao":
            return world
        zeros = torch.zeros_like(world.heading("predators"))
        return world.remember(to_prey=zeros, to_mate=zeros, touched=zeros[:, 0].bool())

    def observe(self, world: World) -> dict[str, Tensor]:
        if self.inputs == "chen-gao":
            predators = _chen_gao_inputs(world)
        else:
            prey = nearest(world, "predators", "prey")
            its_heading = world.heading("prey").gather(1, prey.index[..., 0].clamp_min(0))
            predators = self._with_surroundings(
                world,
                "predators",
                prey.reading.flatten(2),
                nearest(world, "predators", "predators", 2).reading.flatten(2),
                direction(its_heading - world.heading("predators")),
            )
        threats = nearest(world, "prey", "predators", 3).reading.flatten(2)
        return {"predators": predators, "prey": self._with_surroundings(world, "prey", threats)}

    def resolve(self, before: World, after: World) -> Outcome:
        to_prey = nearest(after, "predators", "prey").reading[..., 0, 0]
        to_predator = nearest(after, "prey", "predators").reading[..., 0, 0]
        caught = (to_predator <= CONTACT) & after.present("prey")
        if self.reward == "chen-gao":
            return self._chen_gao_fitness(after, to_prey, caught)
        world = after.remove("prey", caught)
        cost = DISTANCE_COST * DT * 2 / self.arena if self.reward == "dense" else 0.0
        rewards = {
            "predators": CAPTURE_REWARD * caught.sum(1, keepdim=True) - cost * to_prey,
            "prey": cost * to_predator - CAPTURE_REWARD * caught,
        }
        free = world.present("prey").sum(1)
        done = free == 0
        metrics = {"success": done, "caught": self.prey - free, "prey.success": ~done}
        return Outcome(world, rewards, done, metrics)

    def policies(self, team: str) -> dict[str, Policy]:
        if team == "predators":
            return {"scripted": Scripted(encircle), "chase": Scripted(partial(encircle, fan=0))}
        if self.evasion == "chen-gao":
            return {"scripted": Scripted(flee_downhill)}
        turn = TURN_PER_STEP * self.prey_speed
        return {"scripted": Scripted(partial(flee_ahead, turn_per_step=turn))}

    def field(self, world: World, points: Tensor) -> Tensor:
        return danger(world, *points.permute(2, 1, 0)).T

    def _with_surroundings(self, world: World, team: str, *parts: Tensor) -> Tensor:
        parts += (in_frame(-world.position(team), world.heading(team)),)
        if self.obstacles:
            parts += (nearest(world, team, "obstacle", 2).reading.flatten(2),)
        return torch.cat(parts, -1)

    def _chen_gao_fitness(self, world: World, to_prey: Tensor, touching: Tensor) -> Outcome:
        """Paid at the last step: 1 / mean distance to the prey + mean distance to a teammate."""
        to_mate = nearest(world, "predators", "predators").reading[..., 0, 0]
        to_prey = world.extras["to_prey"] + to_prey / self.horizon
        to_mate = world.extras["to_mate"] + to_mate / self.horizon
        touched = world.extras["touched"] | touching.any(1)
        last = world.step == self.horizon
        fitness = (1 / to_prey.clamp_min(1e-6) + to_mate).mean(1, keepdim=True) * last[:, None]
        return Outcome(
            world.remember(to_prey=to_prey, to_mate=to_mate, touched=touched),
            {"predators": fitness.expand_as(to_prey), "prey": -fitness.expand_as(touching)},
            last,
            {"success": touched, "prey.success": ~touched},
        )


def encircle(world: World, fan: float = 1.0) -> Tensor:
    """Head for the prey, and sideways away from the two nearest teammates while it is far."""
    prey = nearest(world, "predators", "prey").reading[:, :, 0]
    distance, towards = prey[..., :1], prey[..., 1:]
    sideways = torch.stack([-towards[..., 1], towards[..., 0]], -1)
    mates = nearest(world, "predators", "predators", 2).reading
    # Seen from the prey, a teammate crowds us the more, the closer its direction is to ours.
    around = unit(mates[..., :1] * mates[..., 1:] - (distance * towards)[:, :, None])
    closeness = (1 - (around * towards[:, :, None]).sum(-1)) / 2 * (mates[..., 0] > 0)
    crowding = (closeness * (around * sideways[:, :, None]).sum(-1).sign()).sum(-1, keepdim=True)
    fade = ((distance - CONTACT) / 0.4).clamp(0, 1)
    return steer(towards - fan * fade * crowding * sideways, TURN_PER_STEP)


def _chen_gao_inputs(world: World) -> Tensor:
    """1 / (8 d) for the nearest teammate, positive to the left; the prey's distance and bearing."""
    gap, _, side = nearest(world, "predators", "predators").reading[:, :, 0].unbind(-1)
    distance, cos, sin = nearest(world, "predators", "prey").reading[:, :, 0].unbind(-1)
    return torch.stack([side.sign() / (8 * gap.clamp_min(RADIUS)), distance, sin.atan2(cos)], -1)
