"""What the games share: players with no bodies to move, who only choose."""

import torch
from torch import Tensor

from swarm.simulation.bodies import Body, Controls, Stage
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

TEAM = "players"


def table(roles: tuple[str, ...], choices: int) -> Stage:
    """A stage without space, for one player of each of `roles`."""
    controls = Controls(0, tuple((float(choice),) for choice in range(choices)))
    return Stage(tuple(Body(role, team=TEAM, custom_controls=controls) for role in roles))


def seated(world: World) -> World:
    return world.put(TEAM, torch.zeros_like(world.position(TEAM)))


def chosen(world: World) -> Tensor:
    """`[world, player]` what each has just chosen."""
    return world.command[..., 0].long()


def paid(world: World, reward: Tensor, over: Tensor | bool, success: Tensor) -> Outcome:
    """Everyone gets the same `reward [world]`."""
    rewards = {TEAM: reward.float()[:, None].expand_as(world.active)}
    return Outcome(world, rewards, torch.zeros_like(success) | over, {"success": success})
