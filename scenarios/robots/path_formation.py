"""Robots shuttle between two zones in a crowded corridor (after Hiraga et al.)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.physics.geometry import in_frame, length
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import nearest
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

ZONE = 0.25  # radius
PACE = 0.5  # success is this share of the trips that a robot could make if it never slowed


@dataclass(frozen=True)
class PathFormation(ShapedScenario):
    """Robots with LEDs travel to and fro between two zones, and must not jam."""

    horizon: int = 150
    robots: int = option(20, "number of robots", ge=1, le=1000)
    arena: float = option(2.0, "length of the corridor, in metres", ge=1.4, le=1000)
    width: float = option(0.7, "width of the corridor, in metres", ge=0.5, le=1000)
    inputs: Literal["positions", "local"] = option("positions", "local: rays, ground and camera")

    size_option = "robots"

    @property
    def offset(self) -> float:
        """From the middle of the corridor to a zone's centre."""
        return self.arena / 2 - ZONE - 0.05

    @property
    def leg(self) -> float:
        """From one zone's edge to the other's."""
        return 2 * (self.offset - ZONE)

    def stage(self) -> Stage:
        sensors = (rover.RAYS, rover.CAMERA) if self.inputs == "local" else ()
        robots = (rover.body("robot", "robots", signal="led", sensors=sensors),) * self.robots
        west = Body("west", ZONE, fixed=True, solid=False, colour="yellow")
        east = Body("east", ZONE, fixed=True, solid=False, colour="green")
        return Stage((*robots, west, east), (self.arena, self.width), rover.DT)

    def place(self, world: World) -> World:
        world = world.put("west", (-self.offset, 0.0)).put("east", (self.offset, 0.0))
        world = scatter(world, "robots")
        # Each is bound for the farther zone: +1 is east, -1 west.
        bound = torch.where(world.position("robots")[..., 0] < 0, 1.0, -1.0)
        return world.remember(bound=bound, trips=torch.zeros_like(bound))

    def observe(self, world: World) -> dict[str, Tensor]:
        bound = world.extras["bound"][..., None]
        if self.inputs == "local":
            senses = rover.local_senses(
                world, "robots", ("west", "east", "robots"), ("west", "east")
            )
            return {"robots": torch.cat([bound, senses], -1)}
        heading, mates = world.heading("robots"), nearest(world, "robots", "robots", 2)
        lit = world.signal.gather(1, mates.index.clamp_min(0).flatten(1)).view_as(mates.index)
        onward = torch.cat([bound, torch.zeros_like(bound)], -1)
        parts = [in_frame(self._to_zone(world), heading), in_frame(onward, heading)]
        parts += [mates.reading.flatten(2), lit * (mates.index >= 0)]
        return {"robots": torch.cat([bound, *parts], -1)}

    def rules(self, before: World, after: World) -> Outcome:
        arrived = length(self._to_zone(after)) < ZONE
        bound, trips = after.extras["bound"], after.extras["trips"] + arrived
        world = after.remember(bound=torch.where(arrived, -bound, bound), trips=trips)
        pace = trips.mean(1) * (self.leg / (rover.SPEED * rover.DT * self.horizon))
        metrics = {"success": pace >= PACE, "trips": trips.mean(1), "pace": pace}
        return Outcome(world, {"robots": arrived.float()}, metrics=metrics)

    def potential(self, world: World, team: str) -> Tensor:
        """The legs travelled, in whole and in part."""
        return world.extras["trips"] - (length(self._to_zone(world)) - ZONE) / self.leg

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._keep_right), "direct": Scripted(self._direct)}

    def _keep_right(self, world: World) -> Tensor:
        """Follow the right-hand lane, and turn into the zone at its end."""
        way = self._to_zone(world)
        lane = -0.15 * world.extras["bound"] * (way[..., 0].abs() > ZONE + 0.1)
        aim = torch.stack([way[..., 0].clamp(-0.12, 0.12), way[..., 1] + lane], -1)
        return self._drive(world, aim)

    def _direct(self, world: World) -> Tensor:
        """Drive straight at the zone, and into whoever comes the other way."""
        return self._drive(world, self._to_zone(world))

    def _drive(self, world: World, aim: Tensor) -> Tensor:
        """The LED is lit on the way east."""
        wheels = rover.head_for(torch.atan2(aim[..., 1], aim[..., 0]) - world.heading("robots"))
        return torch.cat([wheels, world.extras["bound"][..., None]], -1)

    def _to_zone(self, world: World) -> Tensor:
        x, y = world.position("robots").unbind(-1)
        return torch.stack([self.offset * world.extras["bound"] - x, -y], -1)
