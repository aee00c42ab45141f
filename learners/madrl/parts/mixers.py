"""Mixers: whose value a Q-learner fits, each agent's or the team's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from swarm.agents.networks.layers import MLP
from swarm.core.env import TeamSpec, View
from swarm.learners.madrl.parts.experience import living
from swarm.learners.madrl.parts.monotonic import mix


class Mixer(Protocol):
    """From the agents' values `[..., agent, count]` to those fitted, for each agent or for one."""

    @property
    def uses_state(self) -> bool: ...

    def initial(self, generator: torch.Generator) -> Tensor: ...

    def __call__(self, weights: Tensor, values: Tensor, view: View) -> Tensor: ...


class Independent:
    """Each agent learns the value of its own rewards (Tan, 1993)."""

    uses_state = False

    def initial(self, generator: torch.Generator) -> Tensor:
        return torch.empty(0)

    def __call__(self, weights: Tensor, values: Tensor, view: View) -> Tensor:
        return values


class Sum:
    """The team's value is the sum of its living agents' (Sunehag et al., 2018)."""

    uses_state = False

    def initial(self, generator: torch.Generator) -> Tensor:
        return torch.empty(0)

    def __call__(self, weights: Tensor, values: Tensor, view: View) -> Tensor:
        return living(values, view.alive).sum(-2, keepdim=True)


@dataclass(frozen=True)
class Monotonic:
    """Q = |w2(s)| . elu(|W1(s)| q + b1(s)) + b2(s), which no agent's q lowers by rising.

    Rashid et al., 2018. One hypernetwork makes all four terms from the state, and each weight is
    offset by 1 and divided by its fan-in, so that a team of any size starts near a plain mean.
    """

    spec: TeamSpec
    width: int = 32
    hyper_width: int = 64
    uses_state = True

    def initial(self, generator: torch.Generator) -> Tensor:
        return self._hypernetwork.initial(generator, last_gain=0.3)

    def __call__(self, weights: Tensor, values: Tensor, view: View) -> Tensor:
        return mix(self._hypernetwork(weights, view.state), living(values, view.alive))

    @cached_property
    def _hypernetwork(self) -> MLP:
        terms = (self.spec.agents + 2) * self.width + 1
        return MLP((self.spec.state_size, self.hyper_width, terms))
