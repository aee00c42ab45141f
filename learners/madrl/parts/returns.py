"""Targets for values, as pure functions of `[time, ...]` tensors.

`following` is the value of what each step reached, and `discount` is 0 where nothing follows.
Where a step is `cut` by a time limit, and at the last, the next belongs to another episode or is
unknown, so a return stops there and `following` stands in for the rest.
"""

import torch
from torch import Tensor


def lambda_returns(
    reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor, trace: float
) -> Tensor:
    """G_t = r_t + discount_t ((1 - lambda) following_t + lambda G_t+1), with `trace` for lambda.

    GAE (Schulman et al., 2016) is G_t less the value at t.
    """
    if not trace:
        return reward.addcmul(discount, following)
    carried = _carried(trace * discount, cut)
    return _accumulate(reward.addcmul(discount - carried, following), carried)


def retrace(
    reward: Tensor,
    discount: Tensor,
    following: Tensor,
    cut: Tensor,
    trace: float,
    next_taken: Tensor,
    next_ratio: Tensor,
) -> Tensor:
    """G_t = r_t + discount_t (following_t + c (G_t+1 - next_taken_t)) (Munos et al., 2016).

    `next_taken` is the value of the action at t + 1, and c = lambda min(1, next_ratio): that
    action's chance under the target policy, over its chance when it was played.
    """
    carried = _carried(trace * discount * next_ratio.clamp_max(1), cut)
    return _accumulate(reward + discount * following - carried * next_taken, carried)


def n_step(
    reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor, steps: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The discounted sum of up to `steps` rewards, then the discount and `following` after them.

    They stay apart, since `following` may be a distribution.
    """
    goes_on = _carried(discount, cut) > 0
    total, weight, after = reward, discount, following
    for _ in range(min(steps, len(reward)) - 1):
        total = reward.addcmul(discount * goes_on, total.roll(-1, 0))
        weight = discount * weight.roll(-1, 0).where(goes_on, 1)
        after = after.roll(-1, 0).where(goes_on, following)
    return total, weight, after


def project(chances: Tensor, returns: Tensor, span: float) -> Tensor:
    """The `chances [..., atom]` of `returns`, each split between the two nearest atoms.

    The atoms are evenly spaced from -span to span (Bellemare et al., 2017).
    """
    last = chances.shape[-1] - 1
    place = ((returns + span) * (last / (2 * span))).clamp(0, last)
    below = place.floor().clamp_max(last - 1)
    upper, index = chances * (place - below), below.long().clamp(0, last - 1)  # NaN stays in range
    projected = torch.zeros_like(chances).scatter_add_(-1, index, chances - upper)
    return projected.scatter_add_(-1, index + 1, upper)


def _carried(share: Tensor, cut: Tensor) -> Tensor:
    carried = share.masked_fill(cut, 0)
    carried[-1] = 0
    return carried


def _accumulate(terms: Tensor, carried: Tensor) -> Tensor:
    """G_t = terms_t + carried_t G_t+1, written into `terms`."""
    steps, shares = terms.unbind(), carried.unbind()
    for time in reversed(range(len(steps) - 1)):
        steps[time].addcmul_(shares[time], steps[time + 1])
    return terms
