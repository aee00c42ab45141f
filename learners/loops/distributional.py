"""The option `head`, which gives an independent Q-learner the loss of C51 or of QR-DQN."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from swarm.agents.networks.heads import Head
from swarm.core.options import option
from swarm.learners import losses
from swarm.learners.loops.q_learning import QBatch, QLearningRecipe


def largest_return(v_max: float, gamma: float) -> float:
    """A `v_max` of 0 stands for the return of a scaled reward of 1 at every step."""
    return v_max or 1 / max(1 - gamma, 0.01)


@dataclass(frozen=True)
class DistributionalOptions(QLearningRecipe):
    head: Literal["mean", "categorical", "quantile"] = option(
        "mean", "what is learned of the distribution of returns"
    )
    atoms: int = option(
        21, "returns or quantiles that describe it", ge=2, le=256, when="head=categorical|quantile"
    )
    v_max: float = option(
        0.0, "the largest return; 0 is 1 / (1 - gamma)", ge=0, when="head=categorical"
    )

    def value_head(self, seed: int) -> Head:
        if self.head == "categorical":
            v_max = largest_return(self.v_max, self.gamma)
            return Head("categorical", self.atoms, self.dueling, v_max)
        if self.head == "quantile":
            return Head("values", self.atoms, self.dueling)
        return super().value_head(seed)

    def td_target(
        self, reward: Tensor, discount: Tensor, next_value: Tensor, truncated: Tensor
    ) -> Tensor:
        if self.head != "categorical":
            return super().td_target(reward, discount, next_value, truncated)
        v_max = largest_return(self.v_max, self.gamma)
        return losses.categorical_target(
            reward, discount, next_value, truncated, self.n_step, v_max
        )

    def td_loss(self, q: Tensor, batch: QBatch) -> Tensor:
        if self.head == "categorical":
            return losses.categorical_td_loss(q, batch.target)
        if self.head == "quantile":
            return losses.quantile_td_loss(q, batch.target)
        return super().td_loss(q, batch)
