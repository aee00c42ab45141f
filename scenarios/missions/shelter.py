"""Shelter: the objective is the sum, over the steps, of the robots on the white."""

from dataclasses import dataclass
from typing import ClassVar

from swarm.epuck.mission import STANDARD_LIGHT, EpuckMission
from swarm.rules.one_world import OneWorld
from swarm.simulation.regions import Disc, Patch, Rectangle

SHELTER = Rectangle((0.0, 0.0), (0.5, 0.3))
A = (
    "--nstates 2 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 2 --p0x0 1 "
    "--s1 3 --n1 1 --n1x0 0 --c1x0 1 --p1x0 1"
)
B = (
    "--nstates 4 --s0 2 --n0 2 --n0x0 0 --c0x0 5 --p0x0 0.01 --n0x1 2 --c0x1 2 --p0x1 1 "
    "--s1 3 --n1 2 --n1x0 2 --c1x0 2 --p1x0 0.1 --n1x1 1 --c1x1 5 --p1x1 0.01 "
    "--s2 4 --att2 3 --n2 2 --n2x0 0 --c2x0 5 --p2x0 0.05 --n2x1 2 --c2x1 2 --p2x1 0.2 "
    "--s3 1 --n3 1 --n3x0 1 --c3x0 1 --p3x0 1"
)


@dataclass(frozen=True)
class Shelter(EpuckMission):
    """E-pucks gather in a white shelter that is open only towards the light."""

    patches = (
        Patch(SHELTER, 1.0),
        Patch(Disc((-0.8, 0.0), 0.3), 0.0),
        Patch(Disc((0.8, 0.0), 0.3), 0.0),
    )
    walls = (
        Rectangle((0.0, 0.1725), (0.545, 0.045)),
        Rectangle((-0.2625, 0.0225), (0.045, 0.345)),
        Rectangle((0.2625, 0.0225), (0.045, 0.345)),
    )
    lights = (STANDARD_LIGHT,)
    machines: ClassVar = {"scripted": A, "a": A, "b": B}

    def increment(self, world: OneWorld) -> float:
        sheltered = 0
        for robot in world.bodies("robots"):
            sheltered += SHELTER.contains(robot)
        return float(sheltered)
