"""Hand-written ways to push a load."""

import math

import torch
from torch import Tensor

from swarm.geometry import direction, length
from swarm.scenarios import rover
from swarm.sensors.neighbours import nearest
from swarm.sensors.rays import visible
from swarm.world import World


def from_behind(world: World, beacon: str = "goal") -> Tensor:
    """Drive round to the side of the load that faces away from `beacon`, and push."""
    load, size = _sight(world, "pusher", "load"), _reach(world, "load")
    to_load, route = _vector(load), _vector(_sight(world, "pusher", beacon)) - _vector(load)
    way = _angle(route)
    if world.stage.bodies[-1].kind == "obstacle":
        turn = world.heading("load") - world.heading("pusher")
        obstacle, clearance = _sight(world, "load", "obstacle"), size + _reach(world, "obstacle")
        way = rover.swerve(way - turn, length(route), obstacle, clearance + 0.03) + turn
    forward = direction(way)
    to_post = to_load - (size + 1.2 * rover.RADIUS) * forward
    approach = rover.swerve(_angle(to_post), length(to_post), load, size + rover.RADIUS)
    behind = (load[..., 1:] * forward).sum(-1) > math.cos(0.9)
    course = torch.where(behind, _angle(to_load + 0.1 * forward), approach)
    return rover.head_for(_round_obstacles(world, course, load[..., 0]))


def follow_scouts(world: World) -> Tensor:
    """Scouts hover over the goal, and pushers push the load towards the nearest scout."""
    goal = _sight(world, "scout", "goal")
    hover = rover.head_for(rover.bearing(goal), 2 * rover.TURN_PER_STEP) * (goal[..., :1] > 0.06)
    return torch.cat([from_behind(world, "scout"), hover], 1)


def occlusion(world: World) -> Tensor:
    """Chen et al. (2015): push where the load hides the goal, and circle the load elsewhere."""
    load = _sight(world, "pusher", "load")
    hidden = ~visible(world, "pusher", "goal", occluders="load")[..., 0]
    orbit = _reach(world, "load") + 1.2 * rover.RADIUS
    circling = (orbit / load[..., 0].clamp_min(orbit)).asin()
    course = rover.bearing(load) + circling * ~hidden
    return rover.head_for(_round_obstacles(world, course, load[..., 0]))


def _round_obstacles(world: World, course: Tensor, distance: Tensor) -> Tensor:
    if world.stage.bodies[-1].kind != "obstacle":
        return course
    clearance = _reach(world, "obstacle") + rover.RADIUS
    return rover.swerve(course, distance, _sight(world, "pusher", "obstacle"), clearance)


def _sight(world: World, observers: str, kind: str) -> Tensor:
    return nearest(world, observers, kind).reading[:, :, 0]


def _reach(world: World, kind: str) -> float:
    return world.stage.bodies[world.stage.span(kind).start].reach


def _vector(reading: Tensor) -> Tensor:
    return reading[..., :1] * reading[..., 1:]


def _angle(vector: Tensor) -> Tensor:
    return torch.atan2(vector[..., 1], vector[..., 0])
