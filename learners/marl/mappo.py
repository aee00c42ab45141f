"""Multi-agent PPO (Yu et al., 2022).

Each agent i acts on its own observation o_i. Its critic is needed only in training, so that also
sees the global state s:

    ratio = pi(a_i | o_i) / pi_old(a_i | o_i)
    loss = -min(ratio A_i, clip(ratio, 1 - clip, 1 + clip) A_i)
           + (V(o_i, s) - G_i)^2 / 2 - entropy_coef x entropy

`loops/on_policy.py` has the update, the return G and the advantage A. It departs from the paper in
these ways:

- Each agent learns from its own reward, which the task may or may not share.
- The value loss is a plain square: it is neither clipped nor Huber's.
- Dead agents are left out of the value loss too. What they are paid counts at their last step.
- One Adam trains the actor and the critic, for fewer `epochs` and in more `minibatches`.
- Continuous actions are a Gaussian squashed by tanh, whose entropy is taken before the tanh.
- The actor has no memory unless `memory=gru`. The critic then takes the actor's GRU state as an
  input, without a gradient.
- Under `pooling=mean`, as for large teams, a mean embedding of the teammates' observations takes
  the place of s. `common/critics.py` has its equation.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.learners import losses
from swarm.learners.common.pooling import PoolingOptions
from swarm.learners.loops.on_policy import ClipOptions, OnPolicyBatch, OnPolicyRecipe


@dataclass(frozen=True)
class MAPPO(PoolingOptions, ClipOptions, OnPolicyRecipe):
    """PPO with a critic that also sees the global state."""

    central_critic = True

    def policy_loss(self, log_prob: Tensor, batch: OnPolicyBatch) -> Tensor:
        return losses.ppo_clip_loss(log_prob, batch.old_log_prob, batch.advantage, self.clip)
