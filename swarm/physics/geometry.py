"""Plane geometry on tensors whose last axis is (x, y)."""

import math

import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, launch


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
    return head_for(torch.atan2(left, ahead), turn_per_step)


def head_for(course: Tensor, turn_per_step: float) -> Tensor:
    """`[..., wheel]` as `steer`, from the angle `course [...]`."""
    wheels = course.new_empty(*course.shape, 2)
    launch(
        _head_for,
        course.numel(),
        course.contiguous().view(-1),
        float(turn_per_step),
        wheels.view(-1, 2),
    )
    return wheels


@device
def _head_for(robot: int, course: Array, turn_per_step: float, wheels: Array) -> None:
    angle = course[robot] - math.tau * math.floor(course[robot] / math.tau + 0.5)
    turn = min(max(angle / turn_per_step, -1.0), 1.0)
    wheels[robot, 0], wheels[robot, 1] = 1 - abs(turn) - turn, 1 - abs(turn) + turn
