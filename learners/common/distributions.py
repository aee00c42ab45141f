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
from swarm.learners.common.exploration import draw

NEARLY_ONE = 1 - 1e-6
SATURATED = 5.0  # tanh is within 0.0001 of its limit here, and soon too flat to invert in float32


class Distribution(Protocol):
    """`weights` are its own, beside the network's."""

    def initial(self) -> Tensor: ...

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor: ...

    def unsquash(self, action: Tensor) -> Tensor:
        """The sample that an action was made from, which `log_prob_and_entropy` takes."""

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each agent's log-probability and entropy, up to terms that no weight changes."""


class Categorical:
    def initial(self) -> Tensor:
        return torch.empty(0)

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        return choices.sample(outputs, legal, rng)

    def unsquash(self, action: Tensor) -> Tensor:
        return action

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        return choices.log_prob_and_entropy(outputs, legal, sample)


@dataclass(frozen=True)
class LearnedStd:
    """For distributions of commands: each role learns a standard deviation for each command."""

    spec: TeamSpec
    init_std: float

    def initial(self) -> Tensor:
        size = len(self.spec.role_names) * max(self.spec.commands)
        return torch.full((size,), math.log(self.init_std))

    def log_std(self, weights: Tensor) -> Tensor:
        """`[agent, command]` the log standard deviations, and 0 for padding."""
        return weights.view(len(self.spec.role_names), -1)[self.spec.role_index] * self.mask

    def normal(self, weights: Tensor, mean: Tensor, rng: Noise) -> Tensor:
        return mean.addcmul(self.log_std(weights).exp(), rng.normal("command", *mean.shape[-2:]))

    def normal_log_prob_and_entropy(
        self, weights: Tensor, mean: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        log_std = self.log_std(weights)
        noise, entropy = (sample - mean) * (self.mask / log_std.exp()), log_std.sum(-1)
        return -0.5 * (noise * noise).sum(-1) - entropy, entropy

    @cached_property
    def mask(self) -> Tensor:
        return command_mask(self.spec)


class Gaussian(LearnedStd):
    """tanh(outputs) + std x normal noise, which the Env clips."""

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        return self.normal(weights, outputs.tanh(), rng)

    def unsquash(self, action: Tensor) -> Tensor:
        return action

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.normal_log_prob_and_entropy(weights, outputs.tanh(), sample)


class SquashedGaussian(LearnedStd):
    """tanh(outputs + std x normal noise). Its entropy is taken before the tanh.

    A saturated draw stays as it is, for the Env to clip, so that `unsquash` can give it back.
    """

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        sample = self.normal(weights, outputs, rng)
        return sample.where(sample.abs() > SATURATED, sample.tanh())

    def unsquash(self, action: Tensor) -> Tensor:
        return action.where(action.abs() > 1, action.atanh())

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.normal_log_prob_and_entropy(weights, outputs, sample)


class GaussianMixture(SquashedGaussian):
    """One of several SquashedGaussian components, drawn by their logits.

    Its entropy is a bound: that of the choice, plus that of a component.
    """

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        rows = outputs.unflatten(-1, (max(self.spec.commands) + 1, -1))
        means, chosen = rows[..., :-1, :], draw(rows[..., -1, :].movedim(-1, 0).softmax(0), rng)
        mean = choices.pick(means, chosen[..., None].expand(means.shape[:-1]))
        return super().sample(weights, mean, legal, rng)

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        rows = outputs.unflatten(-1, (max(self.spec.commands) + 1, -1)).movedim(-1, 0)
        log_shares = rows[..., -1].log_softmax(0)
        log_probs, entropy = self.normal_log_prob_and_entropy(weights, rows[..., :-1], sample)
        log_prob = (log_shares + log_probs).logsumexp(0)
        return log_prob, entropy - (log_shares.exp() * log_shares).sum(0)


class Beta(LearnedStd):
    """On [-1, 1], with its mode at tanh(outputs), and alpha + beta = 2 + 1 / std^2."""

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        from scipy.special import betaincinv  # slow to import

        beta, uniform = self._beta(weights, outputs), rng.uniform("command", *outputs.shape[-2:])
        arrays = (x.numpy(force=True) for x in (beta.concentration1, beta.concentration0, uniform))
        return 2 * outputs.new_tensor(betaincinv(*arrays)) - 1

    def unsquash(self, action: Tensor) -> Tensor:
        return (action.clamp(-NEARLY_ONE, NEARLY_ONE) + 1) / 2

    def log_prob_and_entropy(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, sample: Tensor
    ) -> tuple[Tensor, Tensor]:
        beta = self._beta(weights, outputs)
        return (beta.log_prob(sample) * self.mask).sum(-1), (beta.entropy() * self.mask).sum(-1)

    def _beta(self, weights: Tensor, outputs: Tensor) -> torch.distributions.Beta:
        mode, sharpness = (2 * outputs).sigmoid(), (-2 * self.log_std(weights)).exp()
        shapes = 1 + sharpness * mode, 1 + sharpness * (1 - mode)
        return torch.distributions.Beta(*shapes, validate_args=False)


def command_mask(spec: TeamSpec) -> Tensor:
    """`[agent, command]` 1, or 0 for the padding of roles that have fewer."""
    return (torch.arange(max(spec.commands)) < torch.tensor(spec.commands)[:, None]).float()
