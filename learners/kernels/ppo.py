"""PPO's clipped loss in fewer operations. In the paper's form it slows training by a tenth."""

from torch import Tensor

from swarm.learners.losses import MAX_LOG_RATIO


def ppo_clip_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Whatever the sign of A, the clip only keeps -r A from falling below -A - clip |A|."""
    ratio = (log_prob - old_log_prob).clamp_max(MAX_LOG_RATIO).exp()
    cost = -advantage
    return (ratio * cost).clamp_min(cost - clip * advantage.abs())
