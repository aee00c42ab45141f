"""Homing: the objective is the number of robots on the disc at the last step."""

from dataclasses import dataclass
from typing import ClassVar

from swarm.epuck.mission import EpuckMission
from swarm.rules.one_world import OneWorld
from swarm.simulation.regions import Disc, Patch, Rectangle

HOME = Disc((0.0, -0.7), 0.3)
A = "--nstates 2 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 0 --p0x0 0.1 --s1 1"
B = (
    "--nstates 3 --s0 5 --rep0 3 --n0 1 --n0x0 0 --c0x0 5 --p0x0 0.02 "
    "--s1 0 --rwm1 5 --n1 1 --n1x0 1 --c1x0 0 --p1x0 0.2 "
    "--s2 1 --n2 1 --n2x0 1 --c2x0 1 --p2x0 0.01"
)


@dataclass(frozen=True)
class Homing(EpuckMission):
    """E-pucks cross the arena in the dark, and must end on a black disc."""

    horizon: int = 1200

    patches = (Patch(HOME, 0.0),)
    starts_in = Disc((0.0, 0.0), 1.2), Rectangle((0.0, 0.9), (2.4, 0.6))
    machines: ClassVar = {"scripted": B, "a": A, "b": B}

    def increment(self, world: OneWorld) -> float:
        at_home = 0
        if world.step == self.horizon:
            world.end()
            for robot in world.bodies("robots"):
                at_home += HOME.contains(robot)
        return float(at_home)
