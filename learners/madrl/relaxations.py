"""Actions as vectors that a critic takes, and can be differentiated by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from swarm.env import TeamSpec
from swarm.learners.madrl.distributions import choices_first, draw_choices, real_commands
from swarm.learners.madrl.exploration import greedy
from swarm.noise import Noise
from swarm.policy import random_choices


class Relaxation(Protocol):
    def explore(self, outputs: Tensor, legal: Tensor, amount: float, rng: Noise) -> Tensor:
        """An action for the Env; `amount` runs from 1, nearly random, to 0."""

    def vector(self, action: Tensor) -> Tensor: ...

    def best(self, outputs: Tensor, legal: Tensor) -> Tensor:
        """The greedy action's vector."""

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Tensor:
        """A vector through which gradients reach the outputs."""


@dataclass(frozen=True)
class Deterministic:
    """The tanh of the outputs, explored with clipped Gaussian noise."""

    spec: TeamSpec

    def explore(self, outputs: Tensor, legal: Tensor, amount: float, rng: Noise) -> Tensor:
        return (outputs.tanh() + amount * rng.normal("command", *outputs.shape[1:])).clamp(-1, 1)

    def vector(self, action: Tensor) -> Tensor:
        return action * self._real

    def best(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return self.vector(outputs.tanh())

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Tensor:
        return self.best(outputs, legal)

    @cached_property
    def _real(self) -> Tensor:
        return real_commands(self.spec).float()


@dataclass(frozen=True)
class GumbelSoftmax:
    """One-hot choices, with the gradient of a noisy softmax (Jang et al., 2017)."""

    spec: TeamSpec

    def explore(self, outputs: Tensor, legal: Tensor, amount: float, rng: Noise) -> Tensor:
        at_random = rng.uniform("explore", outputs.shape[1]) < amount
        return random_choices(legal, rng).where(at_random, draw_choices(outputs, legal, rng))

    def vector(self, action: Tensor) -> Tensor:
        return one_hot(action, max(self.spec.choices)).float()

    def best(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return self.vector(greedy(outputs, legal))

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Tensor:
        uniform = torch.rand(outputs.shape, generator=generator).clamp_min_(1e-10)
        noisy = outputs - uniform.log_().neg_().log_()
        soft = choices_first(noisy, legal).softmax(0).movedim(0, -1)
        return self.best(noisy.detach(), legal) + (soft - soft.detach())
