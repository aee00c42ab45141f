"""Independent DDPG (Lillicrap et al., 2016).

Each agent i has an actor mu and a critic Q, which see only its own observation and action:

    critic_loss = (Q(o_i, a_i) - y_i)^2,   y_i = r_i + gamma Q_target(o_i', mu_target(o_i'))
    actor_loss = -Q(o_i, mu(o_i)) + action_l2 x the mean squared output

That is `loops/off_policy.py` as it stands. It departs from the paper in TD(lambda) targets
(`td_lambda=0` gives the above), in the penalty on the outputs, and in taking discrete actions too,
through a Gumbel-softmax.
"""

from dataclasses import dataclass

from swarm.learners.loops.off_policy import OffPolicyRecipe


@dataclass(frozen=True)
class IDDPG(OffPolicyRecipe):
    """Independent DDPG: each agent's critic sees only its own observation and action."""

    aliases = ("ddpg",)
