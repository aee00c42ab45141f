"""Action distributions around a network's outputs. The mode of each is the greedy action.

torch.distributions would draw from the global generator, and is slow on a short last axis.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from swarm.env import TeamSpec
from swarm.noise import Noise

FORBIDDEN = -1e9  # a logit with no chance; -inf would make the entropy NaN
NEARLY_ONE = 1 - 1e-6


class Distribution(Protocol):
    """`weights` are its own, beside the network's."""

    def initial(self) -> Tensor: ...

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor: ...

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each agent's log-likelihood and entropy, up to terms that no weight changes."""


class Categorical:
    def initial(self) -> Tensor:
        return torch.empty(0)

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        return draw_choices(outputs, legal, rng)

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        logs = choices_first(outputs, legal).log_softmax(0)
        return logs.gather(0, action[None])[0], -(logs.softmax(0) * logs).sum(0)


@dataclass(frozen=True)
class Squashed:
    """tanh(outputs + deviation x normal noise). Each role learns a deviation for each command."""

    spec: TeamSpec
    deviation: float

    def initial(self) -> Tensor:
        size = len(self.spec.role_names) * max(self.spec.commands)
        return torch.full((size,), math.log(self.deviation))

    def sample(self, weights: Tensor, outputs: Tensor, legal: Tensor, rng: Noise) -> Tensor:
        noise = rng.normal("command", *outputs.shape[1:])
        return outputs.addcmul(self._logs(weights).exp(), noise).tanh()

    def judge(
        self, weights: Tensor, outputs: Tensor, legal: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        real = real_commands(self.spec)
        logs = self._logs(weights) * real
        noise = (action.clamp(-NEARLY_ONE, NEARLY_ONE).atanh() - outputs) * (real / logs.exp())
        entropy = logs.sum(-1).expand(outputs.shape[:-1])
        return -0.5 * noise.square().sum(-1) - entropy, entropy

    def _logs(self, weights: Tensor) -> Tensor:
        return weights.view(len(self.spec.role_names), -1)[self.spec.role_index]


def choices_first(logits: Tensor, legal: Tensor) -> Tensor:
    """`[choice, ...]`: a softmax over the first axis is ten times as fast as over a short last."""
    return logits.where(legal, FORBIDDEN).movedim(-1, 0).contiguous()


def draw_choices(logits: Tensor, legal: Tensor, rng: Noise) -> Tensor:
    """`[world, agent]` from the softmax over the legal choices."""
    below = choices_first(logits, legal).softmax(0).cumsum(0)
    return (below < rng.uniform("softmax", logits.shape[1]) * below[-1]).sum(0)


def real_commands(spec: TeamSpec) -> Tensor:
    """`[agent, command]` false for the padding of roles that have fewer."""
    return torch.arange(max(spec.commands)) < torch.tensor(spec.commands)[:, None]
