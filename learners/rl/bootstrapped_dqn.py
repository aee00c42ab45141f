"""Bootstrapped DQN with randomised priors (Osband et al., 2016 and 2018).

Each of the `heads` members k of an ensemble has the loss of `loops/q_learning.py`, with its own
best next action, for

    Q_k(s, a) = f_k(s, a) + prior x p_k(s, a)

where p_k is a fixed random network. An episode follows one member greedily. It departs from the
papers in that all members learn from all the data. The final policy follows their mean.
"""

from dataclasses import dataclass

from swarm.learners.loops.q_learning import Exploration, QLearningRecipe


@dataclass(frozen=True)
class BootstrappedDQN(QLearningRecipe):
    """An ensemble of Q-functions with random priors; following one an episode explores deeply."""

    exploration: Exploration = "bootstrapped"
    td_lambda: float = 0.0
    worlds: int = 64
    batch_size: int = 32
    tau: float = 0.2

    fixed = ("exploration",)
