"""Multi-agent SAC: the losses of `rl/sac.py`, with the centralized critics of `maddpg.py`.

Each agent is paid for its own entropy, and has a temperature of its own.
"""

from dataclasses import dataclass

from swarm.learners.common.pooling import PoolingOptions
from swarm.learners.marl.maddpg import MADDPG
from swarm.learners.rl.sac import SAC


@dataclass(frozen=True)
class MASAC(PoolingOptions, SAC):
    """SAC with critics that see everyone's observations and actions."""

    central_critic = True
    critic_input = MADDPG.critic_input
