"""Variants of the built-in tasks, each with one option that a claim needs to vary."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from swarm import OneWorld, Stage, option
from swarm.scenarios.robots.foraging import Foraging
from swarm.scenarios.robots.trap import BACK, HALF_WIDTH, MOUTH, Trap


@dataclass(frozen=True)
class DelayedForaging(Foraging):
    """Foraging whose rewards are saved up, and paid out every `delay` steps."""

    respawn: bool = True  # so that no episode ends early, with rewards still unpaid
    delay: int = option(1, "steps between payments; it should divide the horizon", ge=1)

    @property
    def extras(self) -> Mapping[str, int | None]:
        return {**super().extras, "owed": self.robots}

    def rules(self, world: OneWorld) -> None:
        super().rules(world)
        owed = world.extras["owed"]
        for index, robot in enumerate(world.bodies("robots")):
            owed[index] += robot.reward
            robot.reward = 0.0
            if world.step % self.delay == 0:
                robot.reward, owed[index] = owed[index], 0.0


@dataclass(frozen=True)
class FineForaging(Foraging):
    """Foraging for the usual 45 s, in steps a quarter as long."""

    horizon: int = 600
    respawn: bool = True

    fits_learners = True

    def stage(self) -> Stage:
        stage = super().stage()
        return replace(stage, dt=stage.dt / 4)


@dataclass(frozen=True)
class SmallTrap(Trap):
    """The trap, with a smaller U of the same shape."""

    scale: float = option(1.0, "the U's size, as a share of the usual one", gt=0, le=1)

    def stage(self) -> Stage:
        depth, half_width = self.scale * (BACK - MOUTH), self.scale * HALF_WIDTH
        back, mouth, side = (x * self.arena / 2 for x in (BACK, BACK - depth, half_width))
        walls = pairwise([(mouth, side), (back, side), (back, -side), (mouth, -side)])
        return replace(super().stage(), walls=tuple(walls))
