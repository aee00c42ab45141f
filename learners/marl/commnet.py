"""CommNet (Sukhbaatar, Szlam and Fergus, 2016).

Within each step, the agents exchange their hidden vectors for several `rounds`:

    c_i = the mean of h_j over the agents j that i hears
    h_i <- activation(W [h_i, c_i] + b + h_i^0)

where h^0 is the vector before the first round. Any learner's network does this under
`control=networked`; see `TeamNetwork._step` in `agents/networks/team.py`. The messages have no
loss of their own, because the policy's gradient passes through them.

It departs from the paper in being trained with the loss of `mappo.py` and not by REINFORCE, and in
that an agent hears only its radio neighbours.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.agents.networks.design import Control
from swarm.learners import losses
from swarm.learners.common.pooling import PoolingOptions
from swarm.learners.loops.on_policy import ClipOptions, OnPolicyBatch, OnPolicyRecipe


@dataclass(frozen=True)
class CommNet(PoolingOptions, ClipOptions, OnPolicyRecipe):
    """Agents average their radio neighbours' hidden vectors, twice a step; trained by PPO."""

    hidden: tuple[int, ...] = (48,)
    control: Control = "networked"
    rounds: int = 2

    central_critic = True
    fixed = ("control", "channel")

    def policy_loss(self, log_prob: Tensor, batch: OnPolicyBatch) -> Tensor:
        return losses.ppo_clip_loss(log_prob, batch.old_log_prob, batch.advantage, self.clip)
