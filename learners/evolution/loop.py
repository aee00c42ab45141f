"""The evolution loop: ask a Strategy, play its candidates, tell it their mean returns."""

from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.learners.evolution.strategy import Strategy, failures_last
from swarm.learners.evolution.trials import TrialOptions, Trials, summary
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class EvolutionRecipe(TrialOptions):
    @abstractmethod
    def strategy(self, mean: Tensor, seed: int) -> Strategy:
        """A search that starts at `mean`."""

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        trials = Trials(self, policy)
        return Evolution(trials, self.strategy(trials.start, arena.seed))


class Evolution(Stateful):
    saved = ("trials", "strategy")

    def __init__(self, trials: Trials, strategy: Strategy) -> None:
        self.trials, self.strategy = trials, strategy

    @property
    def policy(self) -> NeuralPolicy:
        return self.trials.policy(self.strategy.mean)

    def improve(self, arena: Arena) -> dict[str, float]:
        played = self.trials.play(arena, self.strategy.ask())
        self.strategy.tell(failures_last(played.returns.mean((1, 2))))
        return summary(played)
