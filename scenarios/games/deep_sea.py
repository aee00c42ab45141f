"""Deep sea (Osband et al., 2020), a test of exploration."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from swarm.core.noise import Noise
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.games.game import TEAM, chosen, paid, seated, table
from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Outcome, Scenario
from swarm.simulation.world import World


@dataclass(frozen=True)
class DeepSea(Scenario):
    """A diver sinks through a grid; only going right at every step, at a small cost, pays.

    Going right costs 0.01 / size, and from the last corner it pays 1, so the best return is 0.99.
    Which choice goes right differs from cell to cell, and random ones succeed once in 2 ** size.
    """

    size: int = option(10, "rows and columns of the grid", ge=2, le=100)
    layout: int = option(0, "seed of which choice goes right in each cell", ge=0, le=2**62)

    def stage(self) -> Stage:
        return table(("diver",), 2)

    def spawn(self, world: World) -> World:
        return seated(world).remember(column=torch.zeros_like(world.step))

    def observe(self, world: World) -> dict[str, Tensor]:
        return {TEAM: one_hot(self._cell(world), self.size**2).float()[:, None]}

    def state(self, world: World) -> Tensor:
        return torch.stack([world.step, world.extras["column"]], 1) / self.size

    def behaviour(self, world: World, team: str) -> Tensor:
        return world.extras["column"][:, None] / self.size

    def resolve(self, before: World, after: World) -> Outcome:
        right, column = (chosen(after) == self._rightward(before))[:, 0], before.extras["column"]
        found = right & (column == self.size - 1)
        world = after.remember(column=(column + 2 * right - 1).clamp(0, self.size - 1))
        return paid(
            world, found.float() - right * (0.01 / self.size), after.step >= self.size, found
        )

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._rightward)}

    def _cell(self, world: World) -> Tensor:
        return world.step.clamp_max(self.size - 1) * self.size + world.extras["column"]

    def _rightward(self, world: World) -> Tensor:
        cell = self._cell(world)
        return (Noise(torch.full_like(cell, self.layout), cell).uniform("way", 1) < 0.5).long()
