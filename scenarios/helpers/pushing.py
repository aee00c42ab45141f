"""Hand-written ways to push a load."""

import math

from swarm.backend.kernel import Array, Record
from swarm.physics.shapes import facing, ray_length
from swarm.rules.geometry import bearing, distance, head_for, length
from swarm.rules.one_world import OneWorld, span_of
from swarm.scenarios.helpers import rover
from swarm.simulation.bodies import Stage
from swarm.translation.constants import beforehand

DETOUR_COST = 0.05  # a radian off the route is as bad as grazing an obstacle by so many metres
DETOURS = 19  # tried, from a quarter turn to the right to one to the left


def from_behind(world: OneWorld, robots: Array, commands: Array, beacon: str = "goal") -> None:
    """Drive round to a side of the load that faces away from `beacon`, and push."""
    load, (face, first_corner) = world.body("load"), _faces(world.stage)
    way_for_load = _way_for_load(world, load, world.nearest(load, beacon))
    for pusher, command in zip(world.bodies("pusher"), commands, strict=False):
        turn = load.heading - pusher.heading
        way, inward, cone = way_for_load + turn, bearing(pusher, load), 0.9
        sense = math.copysign(1.0, math.sin(way - inward))
        if face:  # a push acts along the normal of the face
            corner = turn + first_corner
            inward = corner + face * (float(math.floor((inward - corner) / face)) + 0.5)
            cone = face / 2.0 + 0.4
        is_behind = math.cos(way - inward) >= math.cos(cone)
        _push_or_circle(world, pusher, 0.0 if is_behind else sense, command)


def follow_scouts(world: OneWorld, robots: Array, commands: Array) -> None:
    """Scouts hover over the goal, and pushers push the load towards the nearest scout."""
    from_behind(world, robots, commands, "scout")
    goal = world.body("goal")
    for scout in world.bodies("scout"):
        if distance(scout, goal) > 0.06:
            command = commands[scout.index]
            command[0], command[1] = head_for(bearing(scout, goal), 2 * rover.TURN_PER_STEP)


def occlusion(world: OneWorld, robots: Array, commands: Array) -> None:
    """Chen et al. (2015): push where the load hides all of the goal; elsewhere circle it."""
    for pusher, command in zip(robots, commands, strict=True):
        sees_goal = _sees_goal(world, pusher, -1.0) or _sees_goal(world, pusher, 1.0)
        _push_or_circle(world, pusher, -1.0 if sees_goal else 0.0, command)


def _way_for_load(world: OneWorld, load: Record, beacon: Record) -> float:
    """In the load's frame: towards the beacon, as far as the three nearest obstacles allow."""
    way = bearing(load, beacon)
    if not _has_obstacles(world.stage):
        return way
    costs, last_gap = world.zeros(DETOURS), -1.0
    for _ in range(3):
        nearest, gap = load, math.inf
        for obstacle in world.bodies("obstacle"):
            if last_gap < distance(load, obstacle) < gap:
                nearest, gap = obstacle, distance(load, obstacle)
        for index in range(DETOURS if gap < math.inf else 0):
            off = bearing(load, nearest) - way - _detour(index)
            ahead = gap * math.cos(off)
            beyond = ahead - min(max(ahead, 0.0), distance(load, beacon))
            passing = length(beyond, gap * math.sin(off))
            costs[index] += max(load.radius + nearest.radius - passing, 0.0)
        last_gap = gap
    best = 0
    for index in range(DETOURS):
        costs[index] += DETOUR_COST * abs(_detour(index))
        best = index if costs[index] < costs[best] else best
    return way + _detour(best)


def _detour(index: int) -> float:
    return math.pi * (float(index) / (DETOURS - 1.0) - 0.5)


def _push_or_circle(world: OneWorld, pusher: Record, sense: float, command: Array) -> None:
    """Drive at the load where `sense` is 0, or round it: 1 is anticlockwise, -1 clockwise."""
    load = world.body("load")
    gap, orbit = distance(pusher, load), load.radius + 1.2 * rover.RADIUS
    course = bearing(pusher, load) - sense * math.asin(orbit / max(gap, orbit))
    if _has_obstacles(world.stage):
        obstacle = world.nearest(pusher, "obstacle")
        course = rover.swerve(pusher, course, gap, obstacle, obstacle.radius + rover.RADIUS)
    command[0], command[1] = head_for(course, rover.TURN_PER_STEP)


def _sees_goal(world: OneWorld, pusher: Record, side: float) -> bool:
    """Whether a pusher sees the goal's left (1) or right (-1) edge past the load."""
    load, goal = world.body("load"), world.body("goal")
    aside = side * goal.radius / max(distance(load, goal), 1e-9)
    dx = goal.x - aside * (goal.y - load.y) - pusher.x
    dy = goal.y + aside * (goal.x - load.x) - pusher.y
    way = length(dx, dy)
    facing(load)  # for `ray_length`
    return ray_length(load, world.arrays.scene.edges, pusher.x, pusher.y, dx / way, dy / way) >= way


@beforehand
def _faces(stage: Stage) -> tuple[float, float]:
    """The angle that each of the load's faces spans, or 0, and the way in from its first corner."""
    corners = stage.bodies[span_of(stage, "load")[0]].corners
    if not corners:
        return 0.0, 0.0
    return math.tau / len(corners), math.atan2(-corners[0][1], -corners[0][0])


@beforehand
def _has_obstacles(stage: Stage) -> bool:
    return stage.bodies[-1].kind == "obstacle"
