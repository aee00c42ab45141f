"""Categorical DQN (Bellemare, Dabney and Munos, 2017).

For each action, the network gives the probabilities p of `atoms` returns z from -v_max to v_max.

    target = the distribution of r + gamma z at the best next action, projected onto the atoms
    loss = KL(target || p(s, a))

`loops/q_learning.py` has the update. It departs from the paper in double Q-learning and n-step
targets.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.agents.networks.heads import Head
from swarm.core.options import option
from swarm.learners import losses
from swarm.learners.loops.distributional import largest_return
from swarm.learners.loops.q_learning import QBatch, QLearningRecipe, Returns


@dataclass(frozen=True)
class C51(QLearningRecipe):
    """Q-learning of the whole distribution of returns, as probabilities of 51 fixed values."""

    returns: Returns = "n-step"
    atoms: int = option(51, "returns that have a probability", ge=2, le=256)
    v_max: float = option(0.0, "the largest of them; 0 is 1 / (1 - gamma)", ge=0)

    head = "categorical"
    unused = ("returns", "td_lambda", "heads", "prior")

    def value_head(self, seed: int) -> Head:
        return Head("categorical", self.atoms, self.dueling, largest_return(self.v_max, self.gamma))

    def td_target(
        self, reward: Tensor, discount: Tensor, next_value: Tensor, truncated: Tensor
    ) -> Tensor:
        v_max = largest_return(self.v_max, self.gamma)
        return losses.categorical_target(
            reward, discount, next_value, truncated, self.n_step, v_max
        )

    def td_loss(self, q: Tensor, batch: QBatch) -> Tensor:
        return losses.categorical_td_loss(q, batch.target)
