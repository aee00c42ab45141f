"""Two games for two players, each a trap for one kind of Q-learner."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from swarm.backend.kernel import Array, device, launch
from swarm.core.policy import Policy, Scripted
from swarm.scenarios.games.game import TEAM, chosen, paid, seated, table
from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Outcome, Scenario
from swarm.simulation.world import World

# [game, first player, second player]; the two-step games are the start, A and B.
CLIMBING = np.array([((11, -30, 0), (-30, 7, 0), (0, 6, 5))])
TWO_STEP = np.array([((0, 0), (0, 0)), ((7, 7), (7, 7)), ((0, 1), (1, 8))])


@dataclass(frozen=True)
class Climbing(Scenario):
    """The climbing game: the best joint action, worth 11, lies between two penalties of 30."""

    horizon: int = 1

    def stage(self) -> Stage:
        return table(("row", "column"), 3)

    def spawn(self, world: World) -> World:
        return seated(world)

    def observe(self, world: World) -> dict[str, Tensor]:
        return {TEAM: world.active[..., None].float()}

    def state(self, world: World) -> Tensor:
        return world.active[:, :1].float()

    def resolve(self, before: World, after: World) -> Outcome:
        reward = _payoff(CLIMBING, torch.zeros_like(after.step), after)
        return paid(after, reward, True, reward == 11)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(_first_choice)}


@dataclass(frozen=True)
class TwoStep(Scenario):
    """One player picks a safe game or a risky one, whose payoffs no sum of values can express."""

    horizon: int = 2

    def stage(self) -> Stage:
        return table(("picker", "partner"), 2)

    def spawn(self, world: World) -> World:
        return seated(world).remember(game=torch.zeros_like(world.step))

    def observe(self, world: World) -> dict[str, Tensor]:
        return {TEAM: self.state(world)[:, None].repeat(1, 2, 1)}

    def state(self, world: World) -> Tensor:
        return one_hot(world.extras["game"], 3).float()

    def resolve(self, before: World, after: World) -> Outcome:
        game, first = before.extras["game"], chosen(after)[:, 0]
        reward = _payoff(TWO_STEP, game, after)
        world = after.remember(game=game.where(game > 0, 1 + first))
        return paid(world, reward, game > 0, reward == 8)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(_second_choice)}


def _payoff(payoffs: Array, game: Tensor, world: World) -> Tensor:
    reward = world.pose.new_empty(len(game))
    launch(_look_up, len(game), game, chosen(world).contiguous(), payoffs, reward)
    return reward


@device
def _look_up(w: int, game: Array, choices: Array, payoffs: Array, reward: Array) -> None:
    reward[w] = payoffs[game[w], choices[w, 0], choices[w, 1]]


def _first_choice(world: World) -> Tensor:
    return torch.zeros_like(world.grip)


def _second_choice(world: World) -> Tensor:
    return torch.ones_like(world.grip)
