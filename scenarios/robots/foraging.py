"""Robots find food and drag it to their nest."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.physics.geometry import length
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import nearest
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

NEST = Body("nest", 0.25, fixed=True, solid=False, colour="yellow")
FOOD = Body("food", 0.035, mass=0.05, ground_friction=0.1, colour="green", grippable=True)
HEAVY = replace(FOOD, radius=0.06, mass=0.4, ground_friction=0.29)  # 1.14 N; a robot pulls with 1
POISON = replace(FOOD, kind="poison", colour="purple")
# Potentials, in half arenas: an item in the gripper is worth more than any drive to the nest
# costs, and a finished trip more than that item plus the drive to the next.
HOLDING, TRIP = 1.5, 3.0


@dataclass(frozen=True)
class Foraging(ShapedScenario):
    """Robots with grippers bring food to the nest, and leave poison where it lies."""

    horizon: int = 150
    robots: int = option(4, "number of robots", ge=1, le=1000)
    food: int = option(6, "items that one robot can drag", ge=0, le=1000)
    heavy: int = option(0, "further items, which need two robots", ge=0, le=1000)
    poison: int = option(0, "items that must stay out of the nest", ge=0, le=1000)
    respawn: bool = option(False, "food that is brought home grows again elsewhere")
    arena: float = option(2.0, "side of the square, in metres", ge=1.2, le=1000)
    inputs: Literal["positions", "local"] = option("positions", "local: rays, ground and camera")

    size_option = "robots"
    time_cost = 0.01

    def __post_init__(self) -> None:
        if not self.food + self.heavy:
            raise UsageError(
                "scenario.food and scenario.heavy are both 0: there is nothing to find"
            )
        if self.heavy and self.robots < 2:
            raise UsageError("scenario.heavy items need at least 2 scenario.robots")

    def stage(self) -> Stage:
        sensors = (rover.RAYS, rover.CAMERA) if self.inputs == "local" else ()
        robots = (rover.body("forager", "robots", gripper=True, sensors=sensors),) * self.robots
        items = (FOOD,) * self.food + (HEAVY,) * self.heavy + (POISON,) * self.poison
        return Stage((*robots, *items, NEST), (self.arena, self.arena), rover.DT)

    def place(self, world: World) -> World:
        world = scatter(world.put("nest", (0.0, 0.0)), "robots")
        world = self._grow(world)
        world = self._grow(world, "poison") if self.poison else world
        trips = torch.zeros_like(world.heading("robots"))
        return world.remember(
            trips=trips, delivered=trips[:, 0].clone(), spoilt=trips[:, 0].clone()
        )

    def observe(self, world: World) -> dict[str, Tensor]:
        share, wanted = self._loads(world)
        parts = [(share > 0)[..., None]]
        if self.poison:
            parts += [self._holds_poison(world)[..., None]]
        if self.heavy:
            parts += [self._stuck(world, wanted)[..., None]]
        kinds = ("food", "nest", "robots") + ("poison",) * bool(self.poison)
        if self.inputs == "local":
            parts += [rover.local_senses(world, "robots", kinds, ("nest",))]
        else:
            seen = replace(world, active=wanted)
            parts += [nearest(seen, "robots", kind).reading[:, :, 0] for kind in kinds]
        return {"robots": torch.cat(parts, -1)}

    def rules(self, before: World, after: World) -> Outcome:
        home = after.active & (length(after.pose[..., :2]) < NEST.radius)
        home[:, : self.robots] = home[:, -1] = False
        food, extras = after.stage.span("food"), after.extras
        delivered, spoilt = home[:, food].sum(1), home[:, food.stop :].sum(1)
        emptied = home.gather(1, after.grip.clamp_min(0))
        world = after.remember(
            trips=extras["trips"] + self._loads(after)[0] * emptied[:, : self.robots],
            delivered=extras["delivered"] + delivered,
            spoilt=extras["spoilt"] + spoilt,
        )
        world = replace(world, active=world.active & ~home, grip=world.grip.where(~emptied, -1))
        done = world.extras["delivered"] >= self.food + self.heavy
        metrics = {name: world.extras[name] for name in ("delivered", "spoilt")}
        metrics["success"] = done & (metrics["spoilt"] == 0)
        reward = (delivered - 2.0 * spoilt)[:, None].expand(-1, self.robots)
        if self.respawn:
            return Outcome(self._grow(world), {"robots": reward}, None, metrics)
        return Outcome(world, {"robots": reward}, done, metrics)

    def potential(self, world: World, team: str) -> Tensor:
        share, wanted = self._loads(world)
        to_food = nearest(replace(world, active=wanted), team, "food").reading[:, :, 0, 0]
        homeward = share * (HOLDING - length(world.position(team)) * (2 / self.arena))
        errand = homeward.where(share > 0, to_food * (-2 / self.arena))
        return TRIP * world.extras["trips"] + errand - self._holds_poison(world).float()

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._fetch)}

    def _fetch(self, world: World) -> Tensor:
        """Grip the nearest item that wants a robot, and drag it home round what is in the way."""
        share, wanted = self._loads(world)
        # With at most one heavy item open for two robots, they cannot all end up waiting for help.
        heavy = slice(self.robots + self.food, world.stage.span("food").stop)
        wanted[:, heavy] &= world.active[:, heavy].cumsum(1) <= self.robots // 2
        food = nearest(replace(world, active=wanted), "robots", "food")
        nest = nearest(world, "robots", "nest").reading[:, :, 0]
        loaded, found = share > 0, food.index[..., 0] >= 0
        target = nest.where(loaded[..., None], food.reading[:, :, 0])
        course, distance = rover.bearing(target), target[..., 0]
        alone = world.grip[:, : self.robots, None] < heavy.start  # partners do not dodge
        for kind, clearance in [("robots", 0.13)] + [("poison", 0.17)] * bool(self.poison):
            obstacle = nearest(world, "robots", kind, reach=0.35).reading[:, :, 0]
            obstacle = obstacle * alone if kind == "robots" else obstacle
            course = rover.swerve(course, distance, obstacle, clearance)
        wheels = rover.head_for(course) * (loaded | found)[..., None]
        grip = loaded | (found & (distance < 0.15) & ~self._holds_poison(world))
        return torch.cat([wheels, grip[..., None] * 2.0 - 1], -1)

    def _grow(self, world: World, kind: str = "food") -> World:
        size = (self.arena - 0.2,) * 2
        return scatter(world, kind, size=size, away_from=("nest", NEST.radius + 0.2))

    def _loads(self, world: World) -> tuple[Tensor, Tensor]:
        """Each robot's share of the food that it holds, and the bodies not yet fully manned."""
        held = world.grip[:, : self.robots]
        food = (held >= 0) & (held < world.stage.span("food").stop)
        held = held.clamp_min(0)
        holders = torch.zeros_like(world.signal).scatter_add_(1, held, food.float())
        needed = 1 + (torch.arange(holders.shape[1], device=held.device) >= self.robots + self.food)
        share = food * (needed / holders.clamp_min(needed)).gather(1, held)
        return share, world.active & (holders < needed)

    def _stuck(self, world: World, wanted: Tensor) -> Tensor:
        held = world.grip[:, : self.robots]
        return (held >= 0) & wanted.gather(1, held.clamp_min(0)) & ~self._holds_poison(world)

    def _holds_poison(self, world: World) -> Tensor:
        return world.grip[:, : self.robots] >= world.stage.span("food").stop
