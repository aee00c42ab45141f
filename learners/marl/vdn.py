"""Value-decomposition networks (Sunehag et al., 2018).

    Q_tot = sum_i Q_i(o_i, a_i)
    loss = (Q_tot - y)^2,   y = r + gamma Q_tot_target(o', a')

Here r is the team's reward, which is the mean of its members', and each a_i' is agent i's own best
action. `loops/q_learning.py` has the update. It departs from the paper in double Q-learning, in
TD(lambda) targets, and in having no memory and no dueling head unless options ask for them.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from swarm.core.env import TeamSpec
from swarm.learners.loops.q_learning import QLearningRecipe


class VDNMixer(nn.Module):
    uses_state = False

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """`[batch]` from `q [batch, agent]`, in which a dead agent's value is 0."""
        return q.sum(-1)


@dataclass(frozen=True)
class VDN(QLearningRecipe):
    """Value decomposition: the team's value is the sum of its agents' values."""

    teamwork = "decomposition"

    def mixer(self, spec: TeamSpec) -> nn.Module:
        return VDNMixer()
