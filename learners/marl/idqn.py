"""Independent deep Q-learning (Tan, 1993; Mnih et al., 2015; Tampuu et al., 2017).

Each agent i learns the value of its own rewards from its own observation:

    loss = (Q(o_i, a_i) - y_i)^2,   y_i = r_i + gamma Q_target(o_i', argmax_a Q(o_i', a))

That is `loops/q_learning.py` as it stands. It departs from DQN in double Q-learning, in TD(lambda)
targets with no off-policy correction (`td_lambda=0` gives the above), and in a target network that
follows slowly, by `tau`.
"""

from dataclasses import dataclass

from swarm.learners.loops.distributional import DistributionalOptions
from swarm.learners.loops.q_learning import QLearningRecipe


@dataclass(frozen=True)
class IDQN(DistributionalOptions, QLearningRecipe):
    """Independent deep Q-learning: each agent treats the others as part of the world."""

    aliases = ("dqn",)
