"""Foraging: a black disc loads a robot with one item, and each that reaches the white counts 1."""

from dataclasses import dataclass
from typing import ClassVar

from swarm.epuck.mission import STANDARD_LIGHT, EpuckMission
from swarm.rules.one_world import OneWorld
from swarm.simulation.regions import Disc, Patch, Rectangle

WEST, EAST = Disc((-0.75, 0.0), 0.15), Disc((0.75, 0.0), 0.15)
NEST = Rectangle((0.0, -0.95), (2.6, 0.7))
A = (
    "--nstates 2 --s0 0 --rwm0 10 --n0 1 --n0x0 0 --c0x0 0 --p0x0 1 "
    "--s1 2 --n1 1 --n1x0 0 --c1x0 2 --p1x0 1"
)
B = (
    "--nstates 3 --s0 0 --rwm0 10 --n0 2 --n0x0 0 --c0x0 0 --p0x0 1 --n0x1 1 --c0x1 2 --p0x1 0.1 "
    "--s1 2 --n1 1 --n1x0 1 --c1x0 2 --p1x0 1 "
    "--s2 3 --n2 2 --n2x0 0 --c2x0 1 --p2x0 0.1 --n2x1 1 --c2x1 0 --p2x1 1"
)


@dataclass(frozen=True)
class Foraging(EpuckMission):
    """E-pucks carry items, which they cannot sense, from two black discs to a lit white nest."""

    patches = Patch(WEST, 0.0), Patch(EAST, 0.0), Patch(NEST, 1.0)
    lights = (STANDARD_LIGHT,)
    per_robot = ("loaded",)
    machines: ClassVar = {"scripted": B, "a": A, "b": B}

    def increment(self, world: OneWorld) -> float:
        loaded, delivered = world.extras["loaded"], 0.0
        for index, robot in enumerate(world.bodies("robots")):
            if WEST.contains(robot) or EAST.contains(robot):
                loaded[index] = 1.0
            elif NEST.contains(robot):
                delivered += loaded[index]
                loaded[index] = 0.0
        return delivered
