"""XOR-aggregation: the objective is the sum, over the steps, of the robots on the fuller disc."""

from dataclasses import dataclass
from typing import ClassVar

from swarm.epuck.mission import EpuckMission
from swarm.rules.one_world import OneWorld
from swarm.simulation.regions import Disc, Patch

WEST, EAST = Disc((-0.5, 0.0), 0.3), Disc((0.5, 0.0), 0.3)
A = (
    "--nstates 2 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 0 --p0x0 0.1 "
    "--s1 1 --n1 1 --n1x0 0 --c1x0 5 --p1x0 0.001"
)
B = (
    "--nstates 3 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 0 --p0x0 1 "
    "--s1 4 --att1 5 --n1 2 --n1x0 1 --c1x0 3 --p1x0 3 --w1x0 2 --n1x1 0 --c1x1 1 --p1x1 0.1 "
    "--s2 1 --n2 1 --n2x0 1 --c2x0 1 --p2x0 0.05"
)


@dataclass(frozen=True)
class Xor(EpuckMission):
    """E-pucks agree on one of two black discs, and gather on it."""

    patches = Patch(WEST, 0.0), Patch(EAST, 0.0)
    machines: ClassVar = {"scripted": B, "a": A, "b": B}

    def increment(self, world: OneWorld) -> float:
        west, east = 0, 0
        for robot in world.bodies("robots"):
            west += WEST.contains(robot)
            east += EAST.contains(robot)
        return float(max(west, east))
