"""Robots push a load that is too heavy for one of them to a goal."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from swarm.backend.kernel import TINY, Array, device, launch
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.physics.geometry import direction, length
from swarm.scenarios.helpers import pushing, rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.scenarios.helpers.sighting import frame_of, sight, turned
from swarm.sensors.camera import camera
from swarm.sensors.neighbours import nearest
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

GOAL = Body("goal", 0.15, fixed=True, solid=False, colour="green")
OBSTACLE = Body("obstacle", 0.08, fixed=True)
SHAPES = {
    "box": Body("load", corners=((0.15, 0.15), (-0.15, 0.15), (-0.15, -0.15), (0.15, -0.15))),
    "triangle": Body("load", corners=((0.22, 0.0), (-0.11, 0.19), (-0.11, -0.19))),
    "disc": Body("load", 0.17),
}
BEHIND = 0.2  # how far from the load's centre a pushing robot stands


@dataclass(frozen=True)
class Transport(ShapedScenario):
    """Robots push a load to a goal; it stays put unless several push together."""

    horizon: int = 150
    robots: int = option(4, "number of robots that push", ge=1, le=1000)
    scouts: int = option(0, "robots that cannot push; only they see the goal", ge=0, le=1000)
    shape: Literal["box", "triangle", "disc"] = option("box", "the load's shape")
    mass: float = option(0.45, "the load's, in kg; one robot moves up to 0.33", ge=0.01, le=1000)
    obstacles: int = option(0, "number of round obstacles", ge=0, le=1000)
    arena: float = option(2.0, "side of the square, in metres", ge=1.5, le=1000)
    inputs: Literal["positions", "local"] = option("positions", "local: rays, ground and camera")

    size_option = "robots"
    time_cost = 0.01

    def stage(self) -> Stage:
        sensors = (rover.RAYS, rover.CAMERA) if self.inputs == "local" else ()
        pusher = rover.body("pusher", "robots", sensors=sensors)
        # Scouts hover: they pass over every body, so they can neither push nor be in the way.
        scout = rover.body("scout", "robots", 2 * rover.SPEED, colour="sky", sensors=sensors)
        load = replace(SHAPES[self.shape], mass=self.mass, ground_friction=0.3, colour="orange")
        robots = (pusher,) * self.robots + (replace(scout, solid=False),) * self.scouts
        bodies = (*robots, load, GOAL, *(OBSTACLE,) * self.obstacles)
        return Stage(bodies, (self.arena, self.arena), rover.DT)

    def place(self, world: World) -> World:
        way, turn = (math.tau * world.noise.uniform("route", 2, 1)).unbind(1)
        world = world.put("load", -0.15 * self.arena * direction(way), turn)
        world = world.put("goal", 0.3 * self.arena * direction(way))
        if self.obstacles:
            size = (0.6 * self.arena,) * 2
            world = scatter(world, "obstacle", size=size, away_from=("goal", 0.4))
        return scatter(world, "robots")

    def observe(self, world: World) -> dict[str, Tensor]:
        more = ("obstacle",) * bool(self.obstacles) + ("scout",) * bool(self.scouts)
        if self.inputs == "local":
            goal = camera(world, "robots", rover.CAMERA, ("goal",))[..., 0]
            parts = [goal, rover.local_senses(world, "robots", ("load", "pusher", *more), ())]
        else:
            parts = [world.pose.new_empty(*world.heading("robots").shape, 11)]
            launch(_observe, len(world.pose), world.pose, world.active, self.robots, parts[0])
            parts += [nearest(world, "robots", kind).reading[:, :, 0] for kind in more]
        if self.scouts:
            parts[0][:, : self.robots, : rover.CAMERA.sectors if self.inputs == "local" else 5] = 0
            parts += [direction(world.heading("robots"))]  # a compass, for messages to refer to
        return {"robots": torch.cat(parts, -1) if len(parts) > 1 else parts[0]}

    def rules(self, before: World, after: World) -> Outcome:
        distance = length(after.position("goal") - after.position("load"))
        arrived = distance < GOAL.radius
        reward = (5.0 * arrived).expand_as(after.heading("robots"))
        metrics = {"success": arrived[:, 0], "distance": distance[:, 0]}
        return Outcome(after, {"robots": reward}, arrived[:, 0], metrics)

    def potential(self, world: World, team: str) -> Tensor:
        """The load near the goal, each pusher behind the load, and each scout on the goal."""
        metres = world.pose.new_empty(world.heading(team).shape)
        launch(_way_to_go, len(metres), world.pose, self.robots, metres)
        return metres.mul_(-2 / self.arena)

    def behaviour(self, world: World, team: str) -> Tensor:
        return torch.cat([super().behaviour(world, team), world.position("load")[:, 0]], -1)

    def policies(self, team: str) -> dict[str, Policy]:
        if self.scouts:
            return {"scripted": Scripted(pushing.follow_scouts)}
        return {"scripted": Scripted(pushing.from_behind), "occlusion": Scripted(pushing.occlusion)}


@device
def _observe(w: int, poses: Array, actives: Array, pushers: int, seen: Array) -> None:
    """The goal, the way that the load must go, the load, and the nearest pusher."""
    pose, active, load = poses[w], actives[w], seen.shape[1]
    _, east, north = _route(pose, load)
    for i in range(load):
        frame, out = frame_of(pose, i), seen[w, i]
        sight(pose, active, i, frame, load + 1, load + 2, 1, out)
        out[3], out[4] = turned(frame, east, north)
        sight(pose, active, i, frame, load, load + 1, 1, out[5:])
        sight(pose, active, i, frame, 0, pushers, 1, out[8:])


@device
def _way_to_go(w: int, poses: Array, pushers: int, metres: Array) -> None:
    pose, load = poses[w], metres.shape[1]
    distance, east, north = _route(pose, load)
    for i in range(load):
        back = BEHIND if i < pushers else -distance
        dx, dy = pose[load, 0] - back * east - pose[i, 0], pose[load, 1] - back * north - pose[i, 1]
        metres[w, i] = 5 * distance + 2 * math.sqrt(dx * dx + dy * dy)


@device
def _route(pose: Array, load: int) -> tuple[float, float, float]:
    """The distance and direction from the load to the goal, which stands next to it in `pose`."""
    dx, dy = pose[load + 1, 0] - pose[load, 0], pose[load + 1, 1] - pose[load, 1]
    distance = math.sqrt(dx * dx + dy * dy) + TINY
    return distance, dx / distance, dy / distance
