"""Rewards that an agent is paid after its death, such as its share of the team's victory.

They count in its return, so a learner must see them, or an agent could avoid the penalty for a
defeat by dying first. But a dead agent has no observation, and so no value to bootstrap from. Its
last step is therefore credited with G_dead, the discounted sum of all that it is paid later:

    y = r + gamma G_dead

Under a mixer the team's reward includes the dead's, so this is needed only when the last one dies.

Where that sum runs past the end of a sequence, a small network estimates the rest from what the
living teammates see. On a task that pays the dead nothing, the estimate stays exactly 0.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from swarm.agents.networks.layers import MLP
from swarm.agents.normaliser import Normaliser, moments
from swarm.core.env import View
from swarm.core.noise import generator
from swarm.learners import losses
from swarm.learners.common.batches import Sequences, zero_dead
from swarm.learners.common.optimiser import Adam, with_grad
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena
from swarm.rollout.steps import Transition

HIDDEN, LR, UPDATES = 32, 1e-2, 4


class PosthumousReturns(Stateful):
    saved = ("weights", "adam", "feature_normaliser", "return_normaliser")

    def __init__(self, arena: Arena, gamma: float) -> None:
        features, self.gamma = arena.spec.observation_size + 1, gamma
        self.network = MLP((features, HIDDEN, arena.spec.agents), "tanh")
        self.weights = self.network.initial(generator(arena.seed, "deaths"), last_gain=0.0)
        self.adam = Adam(self.weights, LR)
        self.feature_normaliser = Normaliser.blank(features)
        self.return_normaliser = Normaliser.blank(1)

    def __call__(self, sequences: Sequences) -> Sequences:
        """With the `posthumous` return of each step, in the task's own units."""
        if _nobody_dies(sequences.steps):
            return sequences
        return replace(sequences, posthumous=self._after(sequences.steps))

    def learn(self, steps: Transition) -> None:
        """Fit the estimate to the returns of the dead in fresh steps."""
        if _nobody_dies(steps):
            return
        dead, features = ~steps.view.alive, _team_features(steps.view)
        returns = steps.reward + self._after(steps)
        self.feature_normaliser = self.feature_normaliser.including(moments(features, dead.any(-1)))
        self.return_normaliser = self.return_normaliser.including(moments(returns[..., None], dead))
        mean, inv_std = self.return_normaliser.mean_and_inv_std
        features, target = self.feature_normaliser(features), (returns - mean) * inv_std
        for _ in range(UPDATES):
            weights = with_grad(self.weights)
            value_loss = losses.value_loss(self.network(weights, features), target)
            loss = (value_loss * dead).sum() / dead.sum().clamp_min(1)
            self.weights = self.adam.minimise(loss, weights)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:  # a checkpoint of format 1 has none
            super().load_state_dict(state)

    def _after(self, steps: Transition) -> Tensor:
        """`[time, sequence, agent]` gamma G_dead for an agent that is dead after a step, else 0."""
        features = self.feature_normaliser(_team_features(steps.reached))
        mean, inv_std = self.return_normaliser.mean_and_inv_std
        next_value = self.network(self.weights, features) / inv_std + mean
        discount = self.gamma * (~steps.reached.alive & ~steps.terminated[..., None])
        reward, truncated = steps.reward * ~steps.view.alive, steps.truncated[..., None]
        return losses.lambda_returns(reward, discount, next_value, truncated, td_lambda=1) - reward


def _team_features(view: View) -> Tensor:
    """`[..., feature]` the mean observation of the living, and their share of the team."""
    living = view.alive.sum(-1, keepdim=True)
    observation = zero_dead(view.observation, view.alive).sum(-2) / living.clamp_min(1)
    return torch.cat([observation, living / view.alive.shape[-1]], -1)


def _nobody_dies(steps: Transition) -> bool:
    alive = steps.reached.alive
    return alive.is_cpu and bool(alive.all())  # on a GPU, the check would cost a sync
