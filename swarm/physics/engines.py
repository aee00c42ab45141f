"""Engines advance a World by one control step."""

from typing import Protocol

from swarm.core.errors import choose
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


def make_engine(name: str, stage: Stage) -> Engine:
    if choose(name, ENGINES, "engine") == "pymunk":
        from swarm.physics.reference import PymunkEngine

        return PymunkEngine(stage)
    from swarm.physics.batched import BatchedEngine

    return BatchedEngine(stage)
