"""Policies that explore around a greedy one."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.env import View
from swarm.noise import Noise
from swarm.policy import Memory, random_choices


@dataclass(frozen=True)
class EpsilonGreedy:
    """Each agent takes a random legal action with chance `epsilon`."""

    policy: NeuralPolicy
    epsilon: float

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        values, memory = self.policy.outputs(view, memory)
        return epsilon_greedy(values, view.legal, self.epsilon, rng), memory


def epsilon_greedy(values: Tensor, legal: Tensor, epsilon: float, rng: Noise) -> Tensor:
    """`[world, agent]` from `values [world, agent, choice]`."""
    explores = rng.uniform("explore", values.shape[1]) < epsilon
    return random_choices(legal, rng).where(explores, greedy(values, legal))


def greedy(values: Tensor, legal: Tensor) -> Tensor:
    return values.where(legal, -torch.inf).max(-1).indices


def pick(values: Tensor, choice: Tensor) -> Tensor:
    """`values [..., choice]` at `choice [...]`."""
    return values.gather(-1, choice[..., None])[..., 0]


def softened(policy: NeuralPolicy) -> NeuralPolicy:
    """The policy as gradients train it: any bits that it sends are soft."""
    return replace(policy, network=replace(policy.network, speech="soft"))
