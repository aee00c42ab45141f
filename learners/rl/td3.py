"""Twin delayed DDPG (Fujimoto, van Hoof and Meger, 2018).

    y = r + gamma min_k Q_k_target(s', mu_target(s') + clipped noise)

Both critics are fitted to y, and the actor follows the first at every second update. These are
three options of `loops/off_policy.py`. It departs from the paper in TD(lambda) targets and in
Ornstein-Uhlenbeck exploration.
"""

from dataclasses import dataclass

from swarm.learners.loops.off_policy import OffPolicyRecipe


@dataclass(frozen=True)
class TD3(OffPolicyRecipe):
    """DDPG made wary of its critic's errors: twin critics, smoothed targets, a delayed actor."""

    n_critics: int = 2
    policy_delay: int = 2
    target_noise: float = 0.2
