"""Targets for values, as pure functions of `[time, ...]` tensors."""

from torch import Tensor


def lambda_returns(
    reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor, trace: float
) -> Tensor:
    """G_t = r_t + discount_t ((1 - lambda) following_t + lambda G_t+1), with `trace` for lambda.

    `following` is the value of what each step reached, and `discount` is 0 where nothing follows.
    Where `cut` by a time limit, and at the last step, G_t+1 belongs to another episode or is
    unknown, so the value stands in for it. GAE (Schulman et al., 2016) is G_t less the value at t.
    """
    if not trace:
        return reward.addcmul(discount, following)
    carried = (trace * discount).masked_fill(cut, 0)
    carried[-1] = 0
    returns = reward.addcmul(discount - carried, following)
    steps = returns.unbind()
    for now, share, later in zip(
        steps[-2::-1], carried.unbind()[-2::-1], steps[::-1], strict=False
    ):
        now.addcmul_(share, later)
    return returns
