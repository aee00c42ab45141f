"""A stochastic policy, as the on-policy learners train it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

from swarm.agents.networks.heads import PLAIN, Head
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.noise import Noise
from swarm.core.options import option
from swarm.core.policy import Memory
from swarm.learners.madrl.parts import distributions
from swarm.learners.madrl.parts.descent import GradientRecipe
from swarm.learners.madrl.parts.distributions import Categorical, Distribution
from swarm.learners.madrl.parts.experience import Lesson
from swarm.learners.madrl.parts.exploration import softened
from swarm.learners.properties import Properties

OF_COMMANDS = {
    "squashed": distributions.Squashed,
    "gaussian": distributions.Gaussian,
    "beta": distributions.Beta,
    "mixture": distributions.Mixture,
}


@dataclass(frozen=True)
class StochasticRecipe(GradientRecipe):
    entropy: float = option(0.01, "weight of the bonus for entropy", ge=0, le=10)
    distribution: Literal["squashed", "gaussian", "beta", "mixture"] = option(
        "squashed", "of continuous actions; discrete ones are categorical"
    )
    deviation: float = option(0.7, "of the noise on continuous actions, at first", gt=0, le=10)
    components: int = option(3, "of a mixture", ge=2, le=64)

    last_gain = 0.01

    @property
    def properties(self) -> Properties:
        kind = replace(super().properties, method="policy", stochastic=True, exploration="sampling")
        return replace(kind, entropy=("per-state",) if self.entropy else ())

    def network(self, spec: TeamSpec, seed: int) -> TeamNetwork:
        if self.actions == "discrete" and self.distribution != "squashed":
            raise UsageError(f"learner.distribution={self.distribution} needs continuous actions")
        head = Head("mixture", self.components) if self.distribution == "mixture" else PLAIN
        return TeamNetwork(spec, self.design, head=head)

    def actor(self, policy: NeuralPolicy) -> "Actor":
        self.check_start(policy)
        spec, network = policy.network.spec, softened(policy).network
        if self.actions == "discrete":
            return Actor(network, Categorical())
        return Actor(network, OF_COMMANDS[self.distribution](spec, self.deviation))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Actor:
    """Its weights are the network's, then the distribution's."""

    network: TeamNetwork
    distribution: Distribution

    def initial(self, policy: NeuralPolicy) -> Tensor:
        return torch.cat([policy.weights, self.distribution.initial()])

    def sampler(self, policy: NeuralPolicy, weights: Tensor) -> "Sampler":
        return Sampler(softened(policy), self.distribution, self._apart(weights)[1])

    def judge(self, weights: Tensor, lesson: Lesson) -> tuple[Tensor, Tensor]:
        """The log-likelihood of each action, which `lesson` holds as a point, and the entropy."""
        own, spread = self._apart(weights)
        outputs, _ = self.network.unroll(own, lesson.view, lesson.memory)
        return self.distribution.judge(spread, outputs, lesson.view.legal, lesson.action)

    def _apart(self, weights: Tensor) -> list[Tensor]:
        spread = weights.shape[0] - self.network.size
        if not spread:  # splitting nothing off would still cost autograd a copy
            return [weights, weights.new_empty(0)]
        return [*weights.split_with_sizes([self.network.size, spread])]


@dataclass(frozen=True)
class Sampler:
    policy: NeuralPolicy
    distribution: Distribution
    spread: Tensor
    outputs: list[Tensor] | None = None  # where to keep the network's at each step

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        outputs, memory = self.policy.raw(view, memory)
        if self.outputs is not None:
            self.outputs.append(outputs)
        return self.distribution.sample(self.spread, outputs, view.legal, rng), memory

    def with_weights(self, weights: Tensor) -> Self:
        return replace(self, policy=self.policy.with_weights(weights))


def standardised(advantage: Tensor, weight: Tensor) -> Tensor:
    """With mean 0 and deviation 1 under a Lesson's `weight`."""
    advantage = advantage - (advantage * weight).mean()
    return advantage / ((advantage * advantage * weight).mean().sqrt() + 1e-8)
