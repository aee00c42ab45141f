"""A task with joints and roles: two robots carry a bar through a gap. It is after VMAS's."""

import math
from dataclasses import dataclass, replace

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.physics.shapes import wrap
from swarm.rules.geometry import distance, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers import omni, rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.joints import Joint
from swarm.simulation.regions import Rectangle

SIDE, WALL = 1.6, 0.06  # the arena's side, and the wall's thickness
HALF_BAR = 0.25
BAR = Body(
    "bar",
    corners=((HALF_BAR, 0.02), (-HALF_BAR, 0.02), (-HALF_BAR, -0.02), (HALF_BAR, -0.02)),
    mass=0.2,
    colour="orange",
)
GOAL = Body("goal", 0.08, fixed=True, solid=False)


@dataclass(frozen=True)
class JointPassage(ShapedScenario):
    """A large, slow robot and a small one carry a bar through a gap, and each to its own goal."""

    gap: float = option(0.2, "the gap's width, in metres; the bar is 0.5 long", ge=0.16, le=1.5)

    fits_learners = True
    metrics = ("success", "passed")

    def stage(self) -> Stage:
        sensors = omni.POSITION, Reading(see_partner_and_goal, 4)
        large = omni.body("large", "robots", 0.7 * rover.SPEED, radius=0.075, sensors=sensors)
        small = omni.body("small", "robots", radius=0.045, colour="sky", sensors=sensors)
        width, centre = (SIDE - self.gap) / 2, (SIDE + self.gap) / 4
        walls = tuple(Rectangle((x, 0.0), (width, WALL)) for x in (-centre, centre))
        joints = (
            Joint("pivot", "bar", "large", anchor_a=(-HALF_BAR, 0.0)),
            Joint("pivot", "bar", "small", anchor_a=(HALF_BAR, 0.0)),
        )
        goals = [replace(GOAL, colour=robot.colour) for robot in (large, small)]
        return Stage((large, small, BAR, *goals), (SIDE, SIDE), rover.DT, walls, joints=joints)

    def place(self, world: OneWorld) -> None:
        """The bar starts below the wall, and must end above it. Either may point any way."""
        x, angle = _draw_pose(world, "start")
        world.put(world.body("bar"), x, -0.42, angle)
        _put_at_ends(world, world.bodies("robots"), x, -0.42, angle)
        x, angle = _draw_pose(world, "goal")
        _put_at_ends(world, world.bodies("goal"), x, 0.42, angle)

    def sparse_rules(self, world: OneWorld) -> None:
        arrived = passed = 0
        for robot, goal in zip(world.bodies("robots"), world.bodies("goal"), strict=True):
            arrived += distance(robot, goal) < GOAL.radius
            passed += robot.y > 0.0
        world.metrics["success"], world.metrics["passed"] = arrived == 2, passed == 2
        if arrived == 2:
            world.pay("robots", 1.0)
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """Both robots' ways to their goals, by way of the gap."""
        way = 0.0
        for robot, goal in zip(world.bodies("robots"), world.bodies("goal"), strict=True):
            by_gap = length(robot.x, robot.y) + length(goal.x, goal.y)
            way += distance(robot, goal) if robot.y > 0.0 else by_gap
        potentials[0] = potentials[1] = -way

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, in_file), "abreast": Script(team, abreast)}


def see_partner_and_goal(world: OneWorld, robots: Array, readings: Array) -> None:
    for robot, reading in zip(robots, readings, strict=True):
        partner, goal = world.bodies("robots")[1 - robot.index], world.bodies("goal")[robot.index]
        reading[0], reading[1] = partner.x - robot.x, partner.y - robot.y
        reading[2], reading[3] = goal.x - robot.x, goal.y - robot.y


def in_file(world: OneWorld, robots: Array, commands: Array) -> None:
    """The small robot leads through the gap, and the large one follows. Then they turn the bar."""
    large, small = robots[0], robots[1]
    if large.y > 0.1:
        _turn_to_goals(world, commands)
    elif small.y < -0.1 and abs(small.x) > 0.05:
        omni.drive_to(small, 0.0, -0.12, commands[1])
        omni.drive_to(large, large.x, -0.6, commands[0])
    else:
        omni.drive_to(small, 0.0, SIDE / 2, commands[1])
        omni.drive_to(large, 0.0, large.y + 0.05, commands[0])


def abreast(world: OneWorld, robots: Array, commands: Array) -> None:
    """Neither leads: they carry the bar straight to its goal, and the wall stops it."""
    for robot, goal, command in zip(robots, world.bodies("goal"), commands, strict=True):
        omni.drive_to(robot, goal.x, goal.y, command)


def _turn_to_goals(world: OneWorld, commands: Array) -> None:
    """Each heads for its end of a bar that is a little nearer to the goal's place and angle."""
    bar, goals = world.body("bar"), world.bodies("goal")
    x, y = (goals[0].x + goals[1].x) / 2.0, (goals[0].y + goals[1].y) / 2.0
    turn = wrap(math.atan2(goals[1].y - y, goals[1].x - x) - bar.heading)
    angle = bar.heading + min(max(turn, -0.6), 0.6)
    dx, dy = HALF_BAR * math.cos(angle), HALF_BAR * math.sin(angle)
    omni.drive_to(world.body("large"), x - dx, y - dy, commands[0])
    omni.drive_to(world.body("small"), x + dx, y + dy, commands[1])


def _draw_pose(world: OneWorld, purpose: str) -> tuple[float, float]:
    return 0.8 * world.uniform(purpose, 0) - 0.4, math.tau * world.uniform(purpose, 1)


def _put_at_ends(world: OneWorld, pair: Record, x: float, y: float, angle: float) -> None:
    dx, dy = HALF_BAR * math.cos(angle), HALF_BAR * math.sin(angle)
    world.put(pair[0], x - dx, y - dy)
    world.put(pair[1], x + dx, y + dy)
