"""From the arrow keys to a robot's commands."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.simulation.bodies import Body
from swarm.simulation.scenario import Scenario
from swarm.simulation.world import World

STEERING = 0.35  # of the top wheel speed: at full speed a small robot spins too fast to aim


@dataclass(frozen=True)
class Keys:
    up: int = 0  # each -1, 0 or 1
    right: int = 0
    signal: bool = False
    grip: bool = False


def commands(body: Body, keys: Keys, heading: float) -> list[float]:
    """A robot that turns is steered like a car; any other goes where the arrows point."""
    assert body.drive
    kind = body.drive.kind
    if kind == "differential":
        turn = STEERING * keys.right
        motion = [min(max(keys.up + side * turn, -1), 1) for side in (1, -1)]
    elif kind == "flyer":
        motion = [-keys.right]
    else:
        cos, sin = math.cos(heading), math.sin(heading)
        motion = [cos * keys.right + sin * keys.up, cos * keys.up - sin * keys.right]
    switches = [keys.signal] * bool(body.signal) + [keys.grip] * body.gripper
    return motion + [1.0 if on else -1.0 for on in switches]


def best_motion(scenario: Scenario, world: World, index: int, keys: Keys) -> list[float]:
    """For a task with physics of its own: try each motion, and take the one that best follows the
    arrows. With no arrow down that is the first.
    """
    motions = torch.tensor(world.stage.bodies[index].controls.motions)
    trials = world[torch.zeros(len(motions), dtype=torch.long)]
    trials.command[:, index, : motions.shape[1]] = motions  # indexing made a copy
    moved = scenario.move(trials)
    bound_for = moved.pose[:, index, :2] + world.stage.dt * moved.velocity[:, index, :2]
    gains = bound_for @ torch.tensor([keys.right, keys.up], dtype=bound_for.dtype)
    return motions[gains.argmax()].tolist()


def overrule(action: Tensor, agent: int, body: Body, wish: list[float]) -> Tensor:
    """A team's action with one agent's replaced by `wish`, or by the nearest of its motions."""
    action, motions = action.clone(), torch.tensor(body.controls.motions)
    width = action.shape[-1] if action.is_floating_point() else motions.shape[1]
    wanted = torch.tensor((wish + [0.0] * width)[:width], dtype=torch.float32)
    if action.is_floating_point():
        action[0, agent] = wanted
    else:
        action[0, agent] = (motions - _coarse(wanted, body)).square().sum(1).argmin()
    return action


def _coarse(wish: Tensor, body: Body) -> Tensor:
    """Wheel speeds at the levels of a table of motions, such that a turn stays a turn."""
    if not (body.drive and body.drive.kind == "differential"):
        return wish
    wheels = wish[:2] / wish[:2].abs().max().clamp_min(1e-9)
    return torch.cat([wheels.trunc(), wish[2:]])
