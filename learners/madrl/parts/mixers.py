"""Mixers: whose value a Q-learner fits, each agent's or the team's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import elu

from swarm.agents.layers import MLP
from swarm.env import TeamSpec, View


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
        return values.where(view.alive[..., None], 0).sum(-2, keepdim=True)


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
        terms = self._hypernetwork(weights, view.state).split_with_sizes(self._terms, -1)
        first, first_bias, second, second_bias = (term[..., None, :] for term in terms)
        shares = values.where(view.alive[..., None], 0)[..., None] / self.spec.agents
        first = (1 + first).abs().unflatten(-1, (-1, self.width)).transpose(-2, -3)
        hidden = elu((shares * first).sum(-3) + first_bias)  # [..., count, width]
        return ((hidden * (1 + second).abs()).mean(-1, keepdim=True) + second_bias).mT

    @cached_property
    def _terms(self) -> list[int]:
        return [self.spec.agents * self.width, self.width, self.width, 1]

    @cached_property
    def _hypernetwork(self) -> MLP:
        return MLP((self.spec.state_size, self.hyper_width, sum(self._terms)))
