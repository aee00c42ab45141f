"""Independent PPO (Schulman et al., 2017; de Witt et al., 2020).

Each agent i has the PPO loss for its own rewards, with a critic that sees only what it does:

    ratio = pi(a_i | o_i) / pi_old(a_i | o_i)
    loss = -min(ratio A_i, clip(ratio, 1 - clip, 1 + clip) A_i)
           + (V(o_i) - G_i)^2 / 2 - entropy_coef x entropy

`loops/on_policy.py` has the update, the return G and the advantage A. It departs from the papers
in not clipping the value loss. The critic has no GRU: it reads a recurrent actor's state.
"""

from dataclasses import dataclass

from torch import Tensor

from swarm.learners import losses
from swarm.learners.loops.on_policy import ClipOptions, OnPolicyBatch, OnPolicyRecipe


@dataclass(frozen=True)
class IPPO(ClipOptions, OnPolicyRecipe):
    """Independent PPO: each agent's critic sees only what the agent does."""

    aliases = ("ppo",)

    def policy_loss(self, log_prob: Tensor, batch: OnPolicyBatch) -> Tensor:
        return losses.ppo_clip_loss(log_prob, batch.old_log_prob, batch.advantage, self.clip)
