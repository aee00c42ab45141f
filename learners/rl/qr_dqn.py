"""Quantile-regression DQN (Dabney et al., 2018).

For each action, the network gives N quantiles theta of the return.

    target_j = r + gamma theta_j(s', a'), at the best next action a'
    loss = the quantile Huber loss of each theta_i(s, a) against each target_j

`loops/q_learning.py` has the update. It departs from the paper in double Q-learning, in n-step
targets, and in fewer quantiles and a lower Huber threshold.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.agents.networks.heads import Head
from swarm.core.options import option
from swarm.learners import losses
from swarm.learners.loops.q_learning import QBatch, QLearningRecipe, Returns


@dataclass(frozen=True)
class QRDQN(QLearningRecipe):
    """Q-learning of the whole distribution of returns, as its quantiles."""

    returns: Returns = "n-step"
    atoms: int = option(21, "quantiles that describe the distribution", ge=2, le=256)

    head = "quantile"
    unused = ("returns", "td_lambda", "heads", "prior")

    def value_head(self, seed: int) -> Head:
        return Head("values", self.atoms, self.dueling)

    def td_loss(self, q: Tensor, batch: QBatch) -> Tensor:
        return losses.quantile_td_loss(q, batch.target)
