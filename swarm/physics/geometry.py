"""Plane geometry on tensors whose last axis is (x, y)."""

import torch
from torch import Tensor


def direction(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()], -1)


def length(vector: Tensor) -> Tensor:
    # Many times faster than norm() over an axis of two.
    x, y = vector.unbind(-1)
    return (x * x + y * y).sqrt()


def unit(vector: Tensor) -> Tensor:
    """The vector at length 1, or zero if it is zero."""
    return vector / length(vector).clamp_min(1e-9)[..., None]


def in_frame(vector: Tensor, heading: Tensor) -> Tensor:
    """A world vector as (ahead, left) of a robot with this heading."""
    (x, y), heading = vector.unbind(-1), heading.contiguous()
    cos, sin = heading.cos(), heading.sin()
    return torch.stack([cos * x + sin * y, cos * y - sin * x], -1)


def steer(wish: Tensor, turn_per_step: float) -> Tensor:
    """Wheel commands that turn a robot towards `wish`, in its own frame, and drive with the rest.

    `turn_per_step` is the angle that it turns in one control step when it spins on the spot.
    """
    ahead, left = wish.unbind(-1)
    turn = (torch.atan2(left, ahead) / turn_per_step).clamp(-1, 1)
    return torch.stack([1 - turn.abs() - turn, 1 - turn.abs() + turn], -1)
