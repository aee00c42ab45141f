"""Engines advance a World by one control step."""

from dataclasses import dataclass
from typing import Protocol

from swarm.core.errors import choose
from swarm.rules.apply import apply
from swarm.rules.motors import moving_parts
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World

ENGINES = ("batched", "pymunk")


class Engine(Protocol):
    def step(self, world: World) -> World:
        """Carry out `world.command`: new poses, velocities, signals and grips.

        The World is the whole truth. The rules or a user may have changed any of it since the
        last step, and a world whose `step` is 0 is a new episode.
        """

    def forget(self) -> None:
        """Drop whatever was kept from earlier steps: the next World is another batch."""


@dataclass(frozen=True)
class BatchedEngine:
    """Discs and convex polygons with hard contacts, friction and grips: see `batched.py`."""

    stage: Stage

    def step(self, world: World) -> World:
        return apply(world, *moving_parts(self.stage), changes=True).world

    def forget(self) -> None:
        pass


def make_engine(name: str, stage: Stage) -> Engine:
    if choose(name, ENGINES, "engine") == "pymunk":
        from swarm.physics.reference import PymunkEngine

        return PymunkEngine(stage)
    return BatchedEngine(stage)
