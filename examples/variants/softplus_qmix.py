from dataclasses import dataclass

from torch import nn
from torch.nn.functional import softplus

from swarm.learners import QMIX


class SoftplusMixer(nn.Module):
    """Q_tot = softplus(sum_i |w_i(s)| q_i) + b(s), which rises with each agent's q_i."""

    def __init__(self, agents, state_size):
        super().__init__()
        self.w = nn.Linear(state_size, agents)
        self.b = nn.Linear(state_size, 1)

    def forward(self, q, state):  # q is [batch, agent], and state is [batch, feature]
        weighted_sum = (self.w(state).abs() * q).sum(-1)
        return softplus(weighted_sum) + self.b(state).squeeze(-1)


@dataclass(frozen=True)
class SoftplusQMIX(QMIX):
    """QMIX with a mixer of one unit."""

    def mixer(self, spec):
        return SoftplusMixer(spec.agents, spec.state_size)
