"""A task that needs credit assignment: many robots work side by side, and share one reward."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import distance, head_for, in_frame, length
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import Nearest
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Stage

PUCK = Body("puck", 0.07, mass=0.1, ground_friction=0.3, colour="orange")
SPACING = 0.4  # between the pucks, along their ring
DEPTH = 0.3  # from that ring to the edge of the site
LEAD = 0.3  # from the robots' ring to the pucks'


@dataclass(frozen=True)
class Clearing(ShapedScenario):
    """Robots push a ring of pucks off a round site, and are paid only for the team's progress."""

    horizon: int = 40
    robots: int = option(16, "number of robots, and of pucks", ge=1, le=1000)

    size_option = "robots"
    fits_learners = True
    metrics = ("success", "cleared")

    def stage(self) -> Stage:
        robot = rover.body("robot", "robots", sensors=(Nearest("puck"), Reading(way_out, 3)))
        site = Body("site", self._ring + DEPTH, fixed=True, solid=False, colour="yellow")
        side = 2 * (site.radius + 0.3)
        return Stage((*[robot] * self.robots, *[PUCK] * self.robots, site), (side, side), rover.DT)

    def place(self, world: OneWorld) -> None:
        world.put(world.body("site"), 0.0, 0.0)
        for index, robot in enumerate(world.bodies("robots")):
            angle = math.tau * float(index) / float(self.robots)
            inner, heading = self._ring - LEAD, math.tau * world.uniform("heading", index)
            world.put(robot, inner * math.cos(angle), inner * math.sin(angle), heading)
            angle += 0.1 / self._ring * (2.0 * world.uniform("puck", index) - 1.0)
            puck = world.bodies("puck")[index]
            world.put(puck, self._ring * math.cos(angle), self._ring * math.sin(angle))

    def sparse_rules(self, world: OneWorld) -> None:
        cleared = 0
        for puck in world.bodies("puck"):
            cleared += self._way_left(puck) == 0.0
        share = float(cleared) / float(self.robots)
        world.pay("robots", share - world.metrics["cleared"])
        world.metrics["success"], world.metrics["cleared"] = share >= 0.75, share

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """The same for all: the pucks' ways to the edge, and the robots' ways to a puck."""
        way = 0.0
        for puck in world.bodies("puck"):
            way += self._way_left(puck) / DEPTH
        for robot in self.present(world):
            way += distance(robot, world.nearest(robot, "puck")) / (2.0 * LEAD)
        for index in range(len(potentials)):
            potentials[index] = -way / float(self.robots)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Controller(team, push_out)}

    @property
    def _ring(self) -> float:
        return max(SPACING * self.robots / math.tau, 0.7)

    def _way_left(self, puck: Record) -> float:
        return max(self._ring + DEPTH - length(puck.x, puck.y), 0.0)


def way_out(world: OneWorld, robots: Array, readings: Array) -> None:
    """The distance to the site's edge, and the cosine and sine of the shortest way's bearing."""
    for robot, reading in zip(robots, readings, strict=True):
        radius = max(length(robot.x, robot.y), 1e-6)
        reading[0] = world.body("site").radius - radius
        reading[1], reading[2] = in_frame(robot, robot.x / radius, robot.y / radius)


def push_out(readings: Array, memory: Array, command: Array) -> None:
    """Aim at the nearest puck, a little to the side that turns the push outwards."""
    to_puck, outwards = math.atan2(readings[2], readings[1]), math.atan2(readings[5], readings[4])
    if readings[3] > -0.05:
        course = to_puck + math.sin(to_puck - outwards)
        command[0], command[1] = head_for(course, rover.TURN_PER_STEP)
