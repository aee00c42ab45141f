"""Directional gate: a crossing counts 1 towards the light, and -1 away from it.

A total below 0 is raised to 0 at the last step.
"""

from dataclasses import dataclass
from typing import ClassVar

from swarm.epuck.mission import STANDARD_LIGHT, EpuckMission
from swarm.rules.one_world import OneWorld
from swarm.simulation.regions import Patch, Rectangle

HALF_WIDTH = 0.25
GATE = Rectangle((0.0, 0.0), (2 * HALF_WIDTH, 1 / 3))
APPROACH = Rectangle((0.0, 1 / 6 + 0.55), (2 * HALF_WIDTH, 1.1))
A = (
    "--nstates 2 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 0 --p0x0 1 "
    "--s1 2 --n1 1 --n1x0 0 --c1x0 1 --p1x0 0.1"
)
B = (
    "--nstates 4 --s0 3 --n0 2 --n0x0 0 --c0x0 5 --p0x0 0.02 --n0x1 1 --c0x1 2 --p0x1 1 "
    "--s1 0 --rwm1 5 --n1 2 --n1x0 1 --c1x0 0 --p1x0 1 --n1x1 1 --c1x1 2 --p1x1 1 "
    "--s2 2 --n2 1 --n2x0 2 --c2x0 1 --p2x0 0.1 "
    "--s3 5 --rep3 3 --n3 1 --n3x0 1 --c3x0 4 --p3x0 1 --w3x0 1"
)


@dataclass(frozen=True)
class Gate(EpuckMission):
    """E-pucks pass through a gate as often as they can, in one direction only."""

    horizon: int = 1200

    patches = Patch(GATE, 1.0), Patch(APPROACH, 0.0)
    walls = (
        Rectangle((-HALF_WIDTH, 1 / 12), (0.045, 0.5)),
        Rectangle((HALF_WIDTH, 1 / 12), (0.045, 0.5)),
    )
    lights = (STANDARD_LIGHT,)
    per_robot = ("north",)  # 1 for a robot that was at y > 0 after the last step
    machines: ClassVar = {"scripted": B, "a": A, "b": B}

    def start(self, world: OneWorld) -> None:
        super().start(world)
        for index, robot in enumerate(world.bodies("robots")):
            world.extras["north"][index] = robot.y > 0.0

    def increment(self, world: OneWorld) -> float:
        north, crossings = world.extras["north"], 0.0
        for index, robot in enumerate(world.bodies("robots")):
            is_north = float(robot.y > 0.0)
            if robot.active and abs(robot.x) < HALF_WIDTH:
                crossings += north[index] - is_north
            north[index] = is_north
        if world.step == self.horizon:
            world.end()
            return max(crossings, -world.metrics["objective"])
        return crossings
