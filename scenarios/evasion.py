"""How the scripted prey flees: by the danger map of Chen and Gao's predator-prey study."""

import math

import torch
from torch import Tensor

from swarm.geometry import direction, in_frame, steer, unit
from swarm.world import World

PREDATOR_WIDTH, WALL_WIDTH = 0.25, 0.2
PREDATOR_PEAK, WALL_PEAK = 0.1 / (2 * math.pi * PREDATOR_WIDTH**2), 1 / (2 * math.pi * WALL_WIDTH)
LOOK_AHEAD = 0.3
COMPASS = direction(torch.arange(16) * (2 * math.pi / 16))


def danger(world: World, x: Tensor, y: Tensor) -> Tensor:
    """A Gaussian around each predator and along each wall, at points `[point, world]`.

    An obstacle counts as a round wall, and beyond a wall it is as dangerous as on it.
    """
    threats = _squared_distances(world, "predators", x, y)
    total = PREDATOR_PEAK * _bell(threats, PREDATOR_WIDTH).sum(0)
    width, height = world.stage.size
    gaps = torch.stack([width / 2 - x, width / 2 + x, height / 2 - y, height / 2 + y])
    last = world.stage.bodies[-1]
    if last.kind == "obstacle":
        gaps = torch.cat([gaps, _squared_distances(world, "obstacle", x, y).sqrt() - last.radius])
    return total + WALL_PEAK * _bell(gaps.clamp_min(0).square(), WALL_WIDTH).sum(0)


def flee_ahead(world: World, turn_per_step: float) -> Tensor:
    """Head for the safest of 16 points around, steering on the move."""
    safest = _danger_around(world, LOOK_AHEAD * COMPASS).min(-1).indices
    return steer(in_frame(COMPASS[safest], world.heading("prey")), turn_per_step)


def flee_downhill(world: World) -> Tensor:
    """Chen and Gao's prey: drive down the gradient if facing it, else turn on the spot."""
    east, north, west, south = _danger_around(world, 0.01 * COMPASS[::4]).unbind(-1)
    downhill = unit(torch.stack([west - east, south - north], -1))
    ahead, left = in_frame(downhill, world.heading("prey")).unbind(-1)
    turn = torch.where(left >= 0, 0.5, -0.5)
    return torch.where(ahead[..., None] >= 0.9, 1.0, torch.stack([-turn, turn], -1))


def _danger_around(world: World, offsets: Tensor) -> Tensor:
    """`[world, prey, offset]`"""
    x, y = (
        world.position("prey").permute(2, 1, 0).contiguous()[:, :, None]
        + offsets.T[:, None, :, None]
    )
    return danger(world, x.flatten(0, 1), y.flatten(0, 1)).view(x.shape).permute(2, 0, 1)


def _squared_distances(world: World, name: str, x: Tensor, y: Tensor) -> Tensor:
    """`[body, point, world]`: with the long axis last, torch vectorises."""
    body_x, body_y = world.position(name).permute(2, 1, 0).contiguous()[:, :, None]
    return (x - body_x).square_() + (y - body_y).square_()


def _bell(squared_distance: Tensor, width: float) -> Tensor:
    # The floor keeps exp() out of denormal numbers, which are slow.
    return (squared_distance * (-0.5 / width**2)).clamp_min_(-60).exp_()
