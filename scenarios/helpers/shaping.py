"""Dense rewards that cannot be farmed."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.rules.one_world import OneWorld
from swarm.rules.scenario import RobotRules


@dataclass(frozen=True)
class ShapedScenario(RobotRules):
    """dense reward = sparse reward + potential after the step - potential before - time cost.

    Over an episode the potentials cancel but for the first and the last (Ng, Harada and Russell,
    1999, without the discount), so going round in circles earns nothing.
    """

    reward: Literal["dense", "sparse"] = option("dense", "with or without shaping")

    time_cost: ClassVar[float] = 0.0  # for each step

    @abstractmethod
    def place(self, world: OneWorld) -> None:
        """As `Rules.start`."""

    @abstractmethod
    def sparse_rules(self, world: OneWorld) -> None:
        """As `Rules.rules`, with the sparse reward."""

    @abstractmethod
    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """Write how well each agent stands."""

    @property
    def extras(self) -> Mapping[str, int | None]:
        """The last step's potentials, under the teams' names."""
        stage = self.stage()
        return {team: len(stage.bodies[stage.span(team)]) for team in stage.teams}

    def start(self, world: OneWorld) -> None:
        self.place(world)
        if self.min_robots:  # or they would count in the first potentials
            self.remove_absent(world)
        if self.reward == "dense":
            for team in world.stage.teams:
                self.potential(world, team, world.extras[team])

    def rules(self, world: OneWorld) -> None:
        self.sparse_rules(world)
        if self.reward == "dense":
            for team in world.stage.teams:
                self._shape(world, team)

    def _shape(self, world: OneWorld, team: str) -> None:
        before = world.extras[team]
        after = world.zeros(len(before))
        self.potential(world, team, after)
        for index, agent in enumerate(world.bodies(team)):
            agent.reward += after[index] - before[index] - self.time_cost
            before[index] = after[index]
