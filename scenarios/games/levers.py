"""The lever game (Sukhbaatar et al., 2016)."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import one_hot

from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.games.game import TEAM, chosen, paid, seated, table
from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Outcome, Scenario
from swarm.simulation.world import World


@dataclass(frozen=True)
class Levers(Scenario):
    """Players drawn from a pool know only their own names, and should each pull another lever.

    The reward is (distinct levers - 1) / (levers - 1).
    """

    horizon: int = 1
    levers: int = option(5, "number of levers, and of players in a game", ge=2, le=100)
    pool: int = option(20, "number of names that they are drawn from", ge=2, le=1000)

    size_option = "levers"

    def __post_init__(self) -> None:
        if self.pool < self.levers:
            raise UsageError(f"scenario.pool must be at least scenario.levers, {self.levers}")

    def stage(self) -> Stage:
        return table(("player",) * self.levers, self.levers)

    def spawn(self, world: World) -> World:
        names = world.noise.uniform("names", self.pool).topk(self.levers).indices
        return seated(world).remember(names=names)

    def observe(self, world: World) -> dict[str, Tensor]:
        return {TEAM: one_hot(world.extras["names"], self.pool).float()}

    def state(self, world: World) -> Tensor:
        return self.observe(world)[TEAM].sum(1)

    def resolve(self, before: World, after: World) -> Outcome:
        distinct = one_hot(chosen(after), self.levers).any(1).sum(1)
        return paid(after, (distinct - 1) / (self.levers - 1), True, distinct == self.levers)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(_by_rank)}


def _by_rank(world: World) -> Tensor:
    return world.extras["names"].argsort(1).argsort(1)
