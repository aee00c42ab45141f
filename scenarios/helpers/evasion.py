"""How the scripted prey flees: by the danger map of Chen and Gao's predator-prey study."""

import math

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, f32, launch
from swarm.physics.geometry import in_frame, unit
from swarm.scenarios.helpers.rover import head_for
from swarm.sensors.watchers import directions
from swarm.simulation.world import World

PREDATOR_WIDTH, WALL_WIDTH = 0.25, 0.2
PREDATOR_PEAK, WALL_PEAK = 0.1 / (2 * math.pi * PREDATOR_WIDTH**2), 1 / (2 * math.pi * WALL_WIDTH)
SECTOR = math.tau / 16
LOOK_AHEAD = 0.3 * directions(tuple(SECTOR * sector for sector in range(16)))
GRADIENT_PROBES = 0.01 * directions(tuple(math.pi / 2 * quarter for quarter in range(4)))
HERE = np.zeros((2, 1), np.float32)


def danger(world: World, origins: Tensor, offsets: Array = HERE) -> Tensor:
    """`[world, origin, offset]` at `origins [world, origin, 2]` plus `offsets [(x, y), offset]`.

    It is a Gaussian around each predator and along each wall. An obstacle counts as a round wall,
    and beyond a wall it is as dangerous as on it.
    """
    stage, last = world.stage, world.stage.bodies[-1]
    out = origins.new_empty(*origins.shape[:2], offsets.shape[1])
    launch(
        _danger, len(out), world.pose, world.active, origins.contiguous(), offsets,
        stage.span("predators").stop, stage.span("prey").stop, f32(last.radius),
        f32(stage.size[0] / 2), out,
    )  # fmt: skip
    return out


def flee_ahead(world: World, turn_per_step: float) -> Tensor:
    """Head for the safest of 16 points around, steering on the move."""
    safest = danger(world, world.position("prey"), LOOK_AHEAD).min(-1).indices
    return head_for(safest * SECTOR - world.heading("prey"), turn_per_step)


def flee_downhill(world: World) -> Tensor:
    """Chen and Gao's prey: drive down the gradient if facing it, else turn on the spot."""
    east, north, west, south = danger(world, world.position("prey"), GRADIENT_PROBES).unbind(-1)
    downhill = unit(torch.stack([west - east, south - north], -1))
    ahead, left = in_frame(downhill, world.heading("prey")).unbind(-1)
    turn = torch.where(left >= 0, 0.5, -0.5)
    return torch.where(ahead[..., None] >= 0.9, 1.0, torch.stack([-turn, turn], -1))


@device
def _danger(
    w: int, pose: Array, active: Array, origins: Array, offsets: Array, predators: int,
    first_obstacle: int, obstacle_radius: float, half_side: float, out: Array,
) -> None:  # fmt: skip
    # The loops over offsets are innermost, and call nothing, so that they vectorise.
    for o in range(origins.shape[1]):
        x, y = origins[w, o, 0], origins[w, o, 1]
        for k in range(offsets.shape[1]):
            px, py = x + offsets[0, k], y + offsets[1, k]
            sides = _wall(half_side - px) + _wall(half_side + px)
            out[w, o, k] = sides + _wall(half_side - py) + _wall(half_side + py)
        for i in range(predators):
            dx, dy, peak = x - pose[w, i, 0], y - pose[w, i, 1], f32(PREDATOR_PEAK * active[w, i])
            for k in range(offsets.shape[1]):
                px, py = dx + offsets[0, k], dy + offsets[1, k]
                out[w, o, k] += peak * _bell(px * px + py * py, PREDATOR_WIDTH)
        for i in range(first_obstacle, pose.shape[1]):
            dx, dy = x - pose[w, i, 0], y - pose[w, i, 1]
            for k in range(offsets.shape[1]):
                px, py = dx + offsets[0, k], dy + offsets[1, k]
                out[w, o, k] += _wall(f32(math.sqrt(px * px + py * py)) - obstacle_radius)


@device
def _wall(gap: float) -> float:
    inside = gap if gap > 0 else f32(0)
    return f32(WALL_PEAK) * _bell(inside * inside, WALL_WIDTH)


@device
def _bell(squared_distance: float, width: float) -> float:
    """exp(-d^2 / 2 width^2) to 1e-5, as the 32nd power of a short series for its 32nd root."""
    x = squared_distance * f32(0.5 / width**2 / 32)
    x = x if x < 2 else f32(2)  # keeps the result out of denormal numbers, which are slow
    root = f32(1) / (f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * f32(1 / 6))))
    for _ in range(5):
        root *= root
    return root
