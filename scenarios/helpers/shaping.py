"""Dense rewards that cannot be farmed."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from swarm.core.options import option
from swarm.simulation.scenario import Outcome, RobotScenario
from swarm.simulation.world import World


@dataclass(frozen=True)
class ShapedScenario(RobotScenario):
    """dense reward = sparse reward + potential after the step - potential before - time cost.

    Over an episode the potentials cancel but for the first and the last (Ng, Harada and Russell,
    1999, without the discount), so going round in circles earns nothing.
    """

    reward: Literal["dense", "sparse"] = option("dense", "with or without shaping")

    time_cost: ClassVar[float] = 0.0  # for each step

    @abstractmethod
    def place(self, world: World) -> World:
        """As `Scenario.spawn`."""

    @abstractmethod
    def rules(self, before: World, after: World) -> Outcome:
        """As `Scenario.resolve`, with the sparse reward."""

    @abstractmethod
    def potential(self, world: World, team: str) -> Tensor:
        """`[world, agent]` how well each agent stands."""

    def spawn(self, world: World) -> World:
        world = self.place(world)
        return world if self.reward == "sparse" else self._with_potentials(world)

    def resolve(self, before: World, after: World) -> Outcome:
        outcome = self.rules(before, after)
        if self.reward == "sparse":
            return outcome
        world = self._with_potentials(outcome.world)
        rewards = {
            team: reward + (world.extras[team] - before.extras[team] - self.time_cost)
            for team, reward in outcome.rewards.items()
        }
        return Outcome(world, rewards, outcome.terminated, outcome.metrics)

    def _with_potentials(self, world: World) -> World:
        """They are kept in `extras` under the teams' names, to be computed once a step."""
        return world.remember(**{team: self.potential(world, team) for team in world.stage.teams})
