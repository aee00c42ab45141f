"""E-pucks gather in one cluster, with no landmark to meet at."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.backend.kernel import ZERO, Array, device, f32, launch
from swarm.core.options import option
from swarm.core.policy import Policy, Reactive
from swarm.scenarios.helpers.rover import head_for
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import clusters
from swarm.sensors.rays import line_of_sight, proximity
from swarm.sensors.sound import microphones
from swarm.simulation.bodies import Body, Drive, Microphones, Rays, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

RADIUS, MASS = 0.037, 0.152
WHEELS = Drive("differential", speed=0.128, axle=0.051, noise=0.05)
INFRARED = Rays(tuple(math.radians(a) for a in (-142, -90, -45, -18, 18, 45, 90, 142)), 0.12)
SIGHT = Rays((0.0,), math.inf)
LINK = 4 * RADIUS  # centres this close belong to one cluster
GATHERED = 0.9  # the share of the robots that success needs in one cluster


@dataclass(frozen=True)
class Aggregation(ShapedScenario):
    """E-pucks find each other by sound, or by one bit of sight, and gather."""

    horizon: int = 150
    robots: int = option(10, "number of robots", ge=2, le=100_000)
    arena: float = option(1.5, "side of the square, in metres", ge=0.3, le=1000)
    inputs: Literal["sound", "line-of-sight"] = option("sound", "what a robot senses")
    hearing: float = option(2.0, "how far a speaker carries, in metres", gt=0, le=1000)
    dt: float = option(0.2, "seconds in a control step", ge=0.01, le=0.5)

    size_option = "robots"

    @property
    def ears(self) -> Microphones:
        return Microphones((0.0, math.pi / 2, math.pi, -math.pi / 2), self.hearing)

    def stage(self) -> Stage:
        hears = self.inputs == "sound"
        robot = Body(
            "e-puck", RADIUS, mass=MASS, colour="blue", team="robots", drive=WHEELS,
            signal="speaker" if hears else None,
            sensors=(INFRARED, self.ears) if hears else (SIGHT,),
        )  # fmt: skip
        return Stage((robot,) * self.robots, (self.arena, self.arena), self.dt)

    def place(self, world: World) -> World:
        return scatter(world, "robots")

    def observe(self, world: World) -> dict[str, Tensor]:
        if self.inputs == "line-of-sight":
            return {"robots": line_of_sight(world, "robots", "robots")[..., None].float()}
        senses = proximity(world, "robots", INFRARED), microphones(world, "robots", self.ears)
        return {"robots": torch.cat(senses, -1)}

    def rules(self, before: World, after: World) -> Outcome:
        share = clusters(after, "robots", LINK)
        gathered = share >= GATHERED - 1e-6
        dispersion = _from_centroid(after)[1] / (2 * RADIUS) ** 2
        reward = (gathered * (5 / self.horizon))[:, None].expand(-1, self.robots)
        metrics = {"success": gathered, "largest_cluster": share, "dispersion": dispersion}
        return Outcome(after, {"robots": reward}, metrics=metrics)

    def potential(self, world: World, team: str) -> Tensor:
        return _from_centroid(world)[0].mul_(-15 / self.arena)

    def policies(self, team: str) -> dict[str, Policy]:
        if self.inputs == "sound":
            turn = 2 * WHEELS.speed / WHEELS.axle * self.dt
            return {"scripted": Reactive(partial(follow_sound, turn_per_step=turn))}
        return {"scripted": Reactive(gauci), "gauci": Reactive(gauci), "blinded": Reactive(blinded)}


def follow_sound(observation: Tensor, turn_per_step: float) -> Tensor:
    """Call out, and drive to where it is loudest."""
    heard = observation[..., -4:].clamp(0, 0.9999)
    ahead, left, behind, right = (heard / (1 - heard)).unbind(-1)  # undoes the saturation
    wheels = head_for(torch.atan2(left - right, ahead - behind), turn_per_step)
    return torch.cat([wheels, torch.ones_like(wheels[..., :1])], -1)


def gauci(sees_robot: Tensor) -> Tensor:
    """Gauci et al. (2014): back round a circle, and spin on the spot while a robot is in sight."""
    left = torch.where(sees_robot > 0.5, 1.0, -0.7)
    return torch.cat([left, torch.full_like(left, -1.0)], -1)


def blinded(sees_robot: Tensor) -> Tensor:
    """Gauci's controller with its sensor covered."""
    return gauci(torch.zeros_like(sees_robot))


def _from_centroid(world: World) -> tuple[Tensor, Tensor]:
    """`[world, robot]` the distances, and `[world]` the sum of their squares."""
    distances, squares = torch.empty_like(world.signal), world.pose.new_empty(len(world.pose))
    launch(_spread, len(squares), world.pose, distances, squares)
    return distances, squares


@device
def _spread(w: int, pose: Array, distances: Array, squares: Array) -> None:
    x = y = total = ZERO
    for robot in range(pose.shape[1]):
        x, y = x + pose[w, robot, 0], y + pose[w, robot, 1]
    x, y = x / f32(pose.shape[1]), y / f32(pose.shape[1])
    for robot in range(pose.shape[1]):
        dx, dy = pose[w, robot, 0] - x, pose[w, robot, 1] - y
        distances[w, robot], total = math.sqrt(dx * dx + dy * dy), total + dx * dx + dy * dy
    squares[w] = total
