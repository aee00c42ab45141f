"""The switch riddle (Foerster et al., 2016)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.games.game import TEAM, chosen, paid, seated, table
from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Outcome, Scenario
from swarm.simulation.world import World


@dataclass(frozen=True)
class SwitchRiddle(Scenario):
    """Prisoners visit a room one a day; one must tell when all have been, from a passed-on bit.

    Choice 1 is to tell, which pays 1 if it is true and -1 if not. After 4n - 6 days the game ends
    unpaid. The visitors are the digits of the episode's seed in base n, so the seeds below
    n ** days are every order once.
    """

    prisoners: int = option(3, "number of prisoners", ge=2, le=6)

    size_option = "prisoners"

    @property
    def days(self) -> int:
        return 4 * self.prisoners - 6

    def stage(self) -> Stage:
        return table(("prisoner",) * self.prisoners, 2)

    def spawn(self, world: World) -> World:
        return seated(world).remember(been=self._in_room(world))

    def observe(self, world: World) -> dict[str, Tensor]:
        return {TEAM: self._in_room(world)[..., None].float()}

    def state(self, world: World) -> Tensor:
        day = world.step[:, None] / self.days
        return torch.cat([self._in_room(world), world.extras["been"], day], 1)

    def legal(self, world: World, team: str) -> Tensor:
        return torch.stack([torch.ones_like(world.active), self._in_room(world)], -1)

    def neighbours(self, world: World, team: str) -> Tensor:
        """Today's visitor hears yesterday's, who may be the same."""
        reads = self._in_room(world) & (world.step > 0)[:, None]
        return self._visitor(world, world.step - 1)[:, None].where(reads, -1)[..., None]

    def resolve(self, before: World, after: World) -> Outcome:
        told = (chosen(after).bool() & self._in_room(before)).any(1)
        true = before.extras["been"].all(1)
        world = after.remember(been=before.extras["been"] | self._in_room(after))
        return paid(world, told * (2 * true - 1), told | (after.step >= self.days), told & true)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._tell_when_true)}

    def _tell_when_true(self, world: World) -> Tensor:
        """No protocol can do better, and for three prisoners one bit does as well."""
        return (self._in_room(world) & world.extras["been"].all(1, keepdim=True)).long()

    def _visitor(self, world: World, day: Tensor) -> Tensor:
        return world.seed // self.prisoners ** day.clamp(0, self.days) % self.prisoners

    def _in_room(self, world: World) -> Tensor:
        return one_hot(self._visitor(world, world.step), self.prisoners).bool()
