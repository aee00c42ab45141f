"""Multi-agent TD3 (Ackermann et al., 2019): the three changes of `rl/td3.py`, made to MADDPG.

    y_i = r_i + gamma min_k Q_ik_target(x', a_1' ... a_N'),   a_j' = mu_j_target(o_j') + noise

Its critics see what those of `maddpg.py` do, and it has the same departures.
"""

from dataclasses import dataclass

from swarm.learners.marl.maddpg import MADDPG


@dataclass(frozen=True)
class MATD3(MADDPG):
    """TD3 with critics that see everyone's observations and actions."""

    n_critics: int = 2
    policy_delay: int = 2
    target_noise: float = 0.2
