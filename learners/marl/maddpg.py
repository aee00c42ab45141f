"""Multi-agent DDPG (Lowe et al., 2017).

Each agent i acts on its own observation. Its critic sees x, the observations of all the agents,
and all their actions:

    critic_loss = (Q_i(x, a_1 ... a_N) - y_i)^2
    y_i = r_i + gamma Q_i_target(x', a_1' ... a_N'),   a_j' = mu_j_target(o_j')
    actor_loss = -Q_i(x, a_1 ... mu_i(o_i) ... a_N) + action_l2 x the mean squared output

In the actor's loss, the other agents' actions are those from the replay buffer. A discrete action
there is a Gumbel-softmax sample, and in y it is the argmax. `loops/off_policy.py` has the update.
It departs from the paper in these ways:

- The targets are TD(lambda) returns of scaled rewards, with no off-policy correction.
  `td_lambda=0` with `scale_rewards=false` gives the y above.
- Critics share their weights as the actors do. `sharing=none` gives each agent its own.
- For an agent of another team, a' is the action that it went on to play. At a sequence's last
  step that is unknown, and its last action stands in.
- Under `pooling=mean`, as for large teams, Q_i sees a mean embedding of the teammates'
  observations and actions (`common/critics.py`), and the plain mean of another team's.
- There are no ensembles of policies.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.env import View
from swarm.core.policy import Memory
from swarm.learners.common.batches import zero_dead
from swarm.learners.common.critics import agent_features, teammates
from swarm.learners.common.pooling import PoolingOptions
from swarm.learners.loops.off_policy import OffPolicyRecipe


@dataclass(frozen=True)
class MADDPG(PoolingOptions, OffPolicyRecipe):
    """DDPG with a critic for each agent that sees everyone's observations and actions."""

    central_critic = True

    def critic_input(self, view: View, memory: Memory, action: Tensor) -> Tensor:
        """`[..., agent, feature]` from `action [..., agent, command or choice]`."""
        own_and_other_teams = agent_features(view, memory)  # those are in `view.state`
        if self.pooling == "mean":  # the critic itself averages these over the teammates
            return torch.cat([action, own_and_other_teams], -1)
        each_agent = zero_dead(torch.cat([view.observation, action], -1), view.alive)
        return torch.cat([action, own_and_other_teams, teammates(each_agent)], -1)
