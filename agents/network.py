"""A team's network: from observations to an output per agent, under any control and sharing."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from swarm.agents.design import Design
from swarm.agents.layers import MLP
from swarm.env import TeamSpec, View
from swarm.policy import Memory


@dataclass(frozen=True)
class TeamNetwork:
    """Its weights are `copies` equal blocks in a row: one for the team, each role or each agent."""

    spec: TeamSpec
    design: Design

    @property
    def outputs(self) -> int:
        return max(self.spec.choices if self.design.actions == "discrete" else self.spec.commands)

    @property
    def copies(self) -> int:
        if self.design.control == "centralized":
            return 1
        counts = {"team": 1, "role": len(self.spec.role_names), "none": self.spec.agents}
        return counts[self.design.sharing]

    @property
    def size(self) -> int:
        return self.copies * self.body.size

    @cached_property
    def body(self) -> MLP:
        inputs, outputs = self.spec.observation_size + self._tags.shape[1], self.outputs
        if self.design.control == "centralized":
            inputs, outputs = inputs * self.spec.agents, outputs * self.spec.agents
        return MLP((inputs, *self.design.hidden, outputs), self.design.activation)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        return torch.cat([self.body.initial(generator, last_gain) for _ in range(self.copies)])

    def __call__(self, weights: Tensor, view: View, memory: Memory) -> tuple[Tensor, Memory]:
        """`[world, agent, output]`. With `weights [candidate, size]`, each candidate has an equal
        run of the worlds.
        """
        x, lead = view.observation, weights.shape[:-1]
        shape = (*x.shape[:-1], self.outputs)
        if self._tags.shape[1]:
            x = torch.cat([x, self._tags.expand(*x.shape[:-1], -1)], -1)
        if self.design.control == "centralized":
            x = x.where(view.alive[..., None], 0).flatten(-2)
        if self.copies == 1:
            return self.body(weights, x.reshape(*lead, -1, x.shape[-1])).view(shape), None
        weights = weights.unflatten(-1, (self.copies, -1))
        if self.design.sharing == "role":
            weights = weights[..., self.spec.role_index, :]
        by_agent = x.reshape(*lead, -1, *x.shape[-2:]).transpose(-2, -3)
        return self.body(weights, by_agent).transpose(-2, -3).reshape(shape), None

    @cached_property
    def _tags(self) -> Tensor:
        """`[agent, feature]` what tells apart the agents that share weights."""
        design, agents, roles = self.design, self.spec.agents, len(self.spec.role_names)
        shared = design.control != "centralized" and design.sharing != "none"
        if shared and design.ids:
            return torch.eye(agents)
        if shared and design.sharing == "team" and roles > 1:
            return torch.eye(roles)[self.spec.role_index]
        return torch.empty(agents, 0)
