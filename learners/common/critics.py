"""Critics: a value for each agent, from features that a policy may not have."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from swarm.agents.networks.design import Design
from swarm.agents.networks.team import TeamNetwork
from swarm.backend.memory import check_memory
from swarm.core.env import View
from swarm.core.policy import Memory


@dataclass(frozen=True)
class Critic:
    """A perceptron whose weights are shared among the agents as the actor's are."""

    network: TeamNetwork

    @classmethod
    def for_actor(cls, actor: TeamNetwork, features: int, hidden: tuple[int, ...]) -> Self:
        spec = replace(actor.spec, observation_size=features, commands=(1,) * actor.spec.agents)
        like = actor.design
        if like.control == "centralized":  # it can tell its agents apart, so the critic must too
            like = replace(like, sharing="team", ids=True)
        design = Design(hidden, like.activation, "continuous", sharing=like.sharing, ids=like.ids)
        network = TeamNetwork(spec, design)
        what = f"training a critic of {network.size:,} weights"
        check_memory(16 * network.size, what, "learner.critic_hidden")
        return cls(network)

    def __call__(self, weights: Tensor, features: Tensor, view: View) -> Tensor:
        """`[..., agent]` from `features [..., agent, feature]`."""
        return self.network(weights, view.but(observation=features), None)[0].squeeze(-1)


def agent_features(view: View, memory: Memory) -> Tensor:
    """`[..., agent, feature]` an agent's observation, the global state, and its memory.

    The view's state has no features unless the critic is centralized. The actor's memory brings the
    history, so that a critic needs no recurrence of its own.
    """
    parts = [view.observation, view.state[..., None, :]]
    parts += [] if memory is None else [memory.detach()]
    parts = [part.expand(*view.alive.shape, -1) for part in parts if part.shape[-1]]
    return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


def teammates(values: Tensor) -> Tensor:
    """`[..., agent, (agents - 1) x feature]` the others' `values`, starting from the next agent."""
    agents, features = values.shape[-2:]
    twice = torch.cat([values.flatten(-2)] * 2, -1)
    return twice.unfold(-1, (agents - 1) * features, features)[..., 1 : agents + 1, :]
