"""A value-decomposition network: a head for each agent, whose sum predicts the team's reward."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from swarm.agents.networks.layers import MLP
from swarm.agents.normaliser import Normaliser, moments
from swarm.learners.common.optimiser import Adam
from swarm.rollout.steps import Transition


@dataclass(frozen=True)
class RewardHeads:
    """An agent's head reads its observation, its action and the observation that followed."""

    head: MLP
    weights: Tensor  # [head, weight]
    normaliser: Normaliser  # of observations
    reward_moments: Tensor  # [(count, sum, sum of squares), 1]
    head_of_agent: Tensor  # [agent] a row of `weights`

    def __call__(self, step: Transition) -> Tensor:
        """`[world, agent]` each agent's term of the team's reward."""
        action, alive = step.action, step.view.alive
        if not action.is_floating_point():
            action = torch.nn.functional.one_hot(action, step.view.legal.shape[-1]).float()
        before, after = (self.normaliser(view.observation) for view in (step.view, step.reached))
        inputs = torch.cat([before, action, after], -1).where(alive[..., None], 0)
        inputs = inputs.nan_to_num_(0, 0, 0)
        terms = self.head(self.weights[self.head_of_agent], inputs.transpose(0, 1))[..., 0].T
        mean, deviation = self.scale
        return mean / len(self.head_of_agent) + deviation * terms.where(alive, 0)

    def with_weights(self, weights: Tensor) -> Self:
        return replace(self, weights=weights)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The team reward's mean and deviation: the heads learn it standardised."""
        count, total, squares = self.reward_moments[:, 0].tolist()
        mean = total / max(count, 1)
        return mean, max(squares / max(count, 1) - mean**2, 0) ** 0.5 or 1.0


def new_head(head: MLP, rng: torch.Generator) -> Tensor:
    """Weights that predict nothing yet. Random first biases spread the units' kinks about."""
    weights = head.initial(rng, last_gain=0.0)
    weights.split(head.layers.parts)[1].normal_(generator=rng)
    return weights


@dataclass(frozen=True)
class ShardResult:
    """What a worker returns for a shard."""

    totals: Tensor  # [world, agent] each head's sum over the episode
    gradient: Tensor  # [head, weight] the sum of the worker's descent steps, to be subtracted
    reward_moments: Tensor


class HeadTrainer:
    """The Observer of a shard of mirrored pairs: totals the heads, then fits a copy of them.

    The fit is to the difference in reward within a pair. That is all that the update will use,
    and it is free of the noise that the two share. Only `updates` of the steps are kept for it.
    """

    def __init__(
        self, heads: RewardHeads, episodes: int, updates: int, lr: float, seed: int
    ) -> None:
        self.heads, self.episodes, self.updates, self.lr = heads, episodes, updates, lr
        self.totals, self.reward_moments = torch.zeros(()), torch.zeros_like(heads.reward_moments)
        self.kept: list[tuple[Transition, Tensor]] = []
        self.steps, self.rng = 0, random.Random(seed)

    def see(self, transition: Transition, running: Tensor) -> None:
        reward = transition.reward.mean(1, keepdim=True)
        counted = running & reward[:, 0].isfinite()
        self.totals = self.totals + self.heads(transition).where(running[:, None], 0)
        self.reward_moments += moments(reward, counted)
        self.steps += 1
        if len(self.kept) < self.updates:
            self.kept.append((transition, counted))
        elif (slot := self.rng.randrange(self.steps)) < self.updates:  # reservoir sampling
            self.kept[slot] = transition, counted

    @torch.enable_grad()
    def result(self) -> ShardResult:
        weights, adam = self.heads.weights, Adam(self.heads.weights, self.lr)
        self.rng.shuffle(self.kept)
        for done, (step, counted) in zip(range(self.updates), itertools.cycle(self.kept)):
            adam.lr = self.lr * (1 - done / self.updates)  # or the last steps' noise would stay
            heads = self.heads.with_weights(weights.detach().requires_grad_())
            miss = (heads(step).sum(1) - step.reward.mean(1)).where(counted, 0)
            plus, minus = miss.view(-1, 2, self.episodes).unbind(1)
            loss = ((plus - minus) / self.heads.scale[1]).square().sum()
            weights = adam.step(weights, torch.autograd.grad(loss, heads.weights)[0])
        return ShardResult(self.totals, self.heads.weights - weights, self.reward_moments)
