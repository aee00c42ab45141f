"""Action distributions around a network's outputs. The mode of each is the greedy action.

Draws come from the episode's own noise: torch.distributions would use the global generator.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from swarm.agents import choices
from swarm.core.env import TeamSpec
from swarm.core.noise import Noise
from swarm.learners.madrl.parts.exploration import draw, pick

NEARLY_ONE = 1 - 1e-6
SATURATED = 5.0  # tanh is within 0.0001 of its limit here, and soon too flat to invert in float32


class Distribution(Protocol):
    """`weights` are its own, beside the network's."""

    def initial(self) -> Tensor: ...

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor: ...

    def point(self, action: Tensor) -> Tensor:
        """Where in the distribution an action was drawn."""

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each agent's log-likelihood and entropy, up to terms that no weight changes."""


class Categorical:
    def initial(self) -> Tensor:
        return torch.empty(0)

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        return choices.sample(outputs, legal, rng)

    def point(self, action: Tensor) -> Tensor:
        return action

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        return choices.judge(outputs, legal, point)


@dataclass(frozen=True)
class Spread:
    """What distributions of commands share: each role learns a deviation for each command."""

    spec: TeamSpec
    deviation: float

    def initial(self) -> Tensor:
        size = len(self.spec.role_names) * max(self.spec.commands)
        return torch.full((size,), math.log(self.deviation))

    def logs(self, weights: Tensor) -> Tensor:
        """`[agent, command]` of the deviations; 0 for padding."""
        return weights.view(len(self.spec.role_names), -1)[self.spec.role_index] * self.real

    def normal(self, weights: Tensor, mean: Tensor, rng: Noise) -> Tensor:
        return mean.addcmul(self.logs(weights).exp(), rng.normal("command", *mean.shape[-2:]))

    def judge_normal(self, weights: Tensor, mean: Tensor, point: Tensor) -> tuple[Tensor, Tensor]:
        logs = self.logs(weights)
        noise, entropy = (point - mean) * (self.real / logs.exp()), logs.sum(-1)
        return -0.5 * (noise * noise).sum(-1) - entropy, entropy

    @cached_property
    def real(self) -> Tensor:
        return real_commands(self.spec)


class Gaussian(Spread):
    """tanh(outputs) + deviation x normal noise, which the Env clips."""

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        return self.normal(weights, outputs.tanh(), rng)

    def point(self, action: Tensor) -> Tensor:
        return action

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.judge_normal(weights, outputs.tanh(), point)


class Squashed(Spread):
    """tanh(outputs + deviation x normal noise). Its entropy is taken before the tanh.

    A saturated draw stays as it is, for the Env to clip, so that `point` can give it back.
    """

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        point = self.normal(weights, outputs, rng)
        return point.where(point.abs() > SATURATED, point.tanh())

    def point(self, action: Tensor) -> Tensor:
        return action.where(action.abs() > 1, action.atanh())

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.judge_normal(weights, outputs, point)


class Mixture(Squashed):
    """One of several Squashed components, drawn by their logits.

    Its entropy is a bound: that of the choice, plus that of a component.
    """

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        rows = outputs.unflatten(-1, (max(self.spec.commands) + 1, -1))
        means, chosen = rows[..., :-1, :], draw(rows[..., -1, :].movedim(-1, 0).softmax(0), rng)
        mean = pick(means, chosen[..., None].expand(means.shape[:-1]))
        return super().sample(weights, mean, legal, rng)

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        rows = outputs.unflatten(-1, (max(self.spec.commands) + 1, -1)).movedim(-1, 0)
        shares = rows[..., -1].log_softmax(0)
        likelihoods, entropy = self.judge_normal(weights, rows[..., :-1], point)
        return (shares + likelihoods).logsumexp(0), entropy - (shares.exp() * shares).sum(0)


class Beta(Spread):
    """On [-1, 1], with its mode at tanh(outputs), and alpha + beta = 2 + 1 / deviation^2."""

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        from scipy.special import betaincinv  # slow to import

        beta, luck = self._beta(weights, outputs), rng.uniform("command", *outputs.shape[-2:])
        arrays = (x.numpy(force=True) for x in (beta.concentration1, beta.concentration0, luck))
        return 2 * outputs.new_tensor(betaincinv(*arrays)) - 1

    def point(self, action: Tensor) -> Tensor:
        return (action.clamp(-NEARLY_ONE, NEARLY_ONE) + 1) / 2

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, point: Tensor
    ) -> tuple[Tensor, Tensor]:
        beta = self._beta(weights, outputs)
        return (beta.log_prob(point) * self.real).sum(-1), (beta.entropy() * self.real).sum(-1)

    def _beta(self, weights: Tensor, outputs: Tensor) -> torch.distributions.Beta:
        mode, sharpness = (2 * outputs).sigmoid(), (-2 * self.logs(weights)).exp()
        shapes = 1 + sharpness * mode, 1 + sharpness * (1 - mode)
        return torch.distributions.Beta(*shapes, validate_args=False)


def real_commands(spec: TeamSpec) -> Tensor:
    """`[agent, command]` 1, or 0 for the padding of roles that have fewer."""
    return (torch.arange(max(spec.commands)) < torch.tensor(spec.commands)[:, None]).float()
