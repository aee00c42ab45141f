"""Hand-written ways to push a load."""

import math

import torch
from torch import Tensor

from swarm.physics.geometry import unit
from swarm.scenarios.helpers import rover
from swarm.sensors.neighbours import nearest
from swarm.sensors.rays import visible
from swarm.simulation.bodies import Body
from swarm.simulation.world import World

DETOUR_COST = 0.05  # a radian off the route is as bad as grazing an obstacle by so many metres


def from_behind(world: World, beacon: str = "goal") -> Tensor:
    """Drive round to a side of the load that faces away from `beacon`, and push."""
    load, turn = _sight(world, "pusher", "load"), world.heading("load") - world.heading("pusher")
    way, inward, cone = _way_for_load(world, beacon) + turn, rover.bearing(load), 0.9
    sense = (way - inward).sin().sign()
    if corners := _body(world, "load").corners:  # a push acts along the normal of the face
        face = math.tau / len(corners)
        corner = turn + math.atan2(-corners[0][1], -corners[0][0])
        inward, cone = corner + face * (((inward - corner) / face).floor() + 0.5), face / 2 + 0.4
    return _push_or_circle(world, load, sense * ((way - inward).cos() < math.cos(cone)))


def follow_scouts(world: World) -> Tensor:
    """Scouts hover over the goal, and pushers push the load towards the nearest scout."""
    goal = _sight(world, "scout", "goal")
    hover = rover.head_for(rover.bearing(goal), 2 * rover.TURN_PER_STEP) * (goal[..., :1] > 0.06)
    return torch.cat([from_behind(world, "scout"), hover], 1)


def occlusion(world: World) -> Tensor:
    """Chen et al. (2015): push where the load hides all of the goal; elsewhere circle it."""
    load = _sight(world, "pusher", "load")
    hidden = ~(_sees_goal(world, -1) | _sees_goal(world, 1))
    return _push_or_circle(world, load, -1.0 * ~hidden)


def _way_for_load(world: World, beacon: str) -> Tensor:
    """`[world, 1]` in the load's frame: towards the beacon, as far as the obstacles allow."""
    route = _sight(world, "load", beacon)
    way = rover.bearing(route)
    if not _has_obstacles(world):
        return way
    detours = torch.linspace(-math.pi / 2, math.pi / 2, 19, device=way.device)
    near = nearest(world, "load", "obstacle", 3).reading
    gap, off = near[..., :1], (rover.bearing(near) - way[..., None])[..., None] - detours
    ahead = gap * off.cos()
    passing = (ahead - ahead.clamp_min(0).minimum(route[..., :1, None])).hypot(gap * off.sin())
    clearance = _body(world, "load").reach + _body(world, "obstacle").reach
    graze = ((clearance - passing).clamp_min(0) * (gap > 0)).sum(-2)
    return way + detours[(graze + DETOUR_COST * detours.abs()).argmin(-1)]


def _push_or_circle(world: World, load: Tensor, sense: Tensor) -> Tensor:
    """Drive at the load where `sense` is 0, or round it: 1 is anticlockwise, -1 clockwise."""
    orbit = _body(world, "load").reach + 1.2 * rover.RADIUS
    course = rover.bearing(load) - sense * (orbit / load[..., 0].clamp_min(orbit)).asin()
    if _has_obstacles(world):
        clearance = _body(world, "obstacle").reach + rover.RADIUS
        course = rover.swerve(course, load[..., 0], _sight(world, "pusher", "obstacle"), clearance)
    return rover.head_for(course)


def _sees_goal(world: World, side: int) -> Tensor:
    """Whether each pusher sees the goal's left (1) or right (-1) edge past the load."""
    goal = world.position("goal")
    x, y = (side * _body(world, "goal").reach * unit(goal - world.position("load"))).unbind(-1)
    edge = world.put("goal", goal + torch.stack([-y, x], -1))
    return visible(edge, "pusher", "goal", occluders="load")[..., 0]


def _has_obstacles(world: World) -> bool:
    return world.stage.bodies[-1].kind == "obstacle"


def _sight(world: World, observers: str, kind: str) -> Tensor:
    return nearest(world, observers, kind).reading[:, :, 0]


def _body(world: World, kind: str) -> Body:
    return world.stage.bodies[world.stage.span(kind).start]
