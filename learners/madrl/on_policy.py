"""The on-policy loop: PPO's clipped objective (Schulman et al., 2017) with GAE."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena
from swarm.batch import Batch, map_tensors
from swarm.env import TeamSpec, View
from swarm.errors import UsageError
from swarm.learners.adam import Adam
from swarm.learners.madrl.critics import Critic, situation
from swarm.learners.madrl.descent import GradientRecipe, descend, tracked
from swarm.learners.madrl.distributions import Categorical, Distribution, Squashed
from swarm.learners.madrl.experience import Scales, Windows, living_mean
from swarm.learners.madrl.exploration import softened
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.noise import Noise, generator
from swarm.options import option
from swarm.policy import Memory


@dataclass(frozen=True)
class OnPolicyRecipe(GradientRecipe):
    worlds: int = 256
    window: int = 16
    gamma: float = 0.95
    trace: float = 0.9
    rate: float = 3e-3
    max_norm: float = 1.0
    critic: tuple[int, ...] = option((64, 64), "widths of the critic's layers", ge=1, le=4096)
    epochs: int = option(2, "passes over each collection", ge=1, le=1000)
    minibatches: int = option(8, "updates in a pass", ge=1, le=10_000)
    clip: float = option(0.2, "how far the likelihood of an action may move", gt=0, le=10)
    entropy: float = option(0.01, "weight of the bonus for entropy", ge=0, le=10)
    deviation: float = option(0.7, "of the noise on continuous actions, at first", gt=0, le=10)

    central_critic: ClassVar[bool] = False  # whether it sees the global state
    last_gain = 0.01

    def distribution(self, spec: TeamSpec) -> Distribution:
        return Categorical() if self.actions == "discrete" else Squashed(spec, self.deviation)

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        if self.minibatches > self.worlds:
            raise UsageError("learner.minibatches must not exceed learner.worlds, which it divides")
        return OnPolicy(self.for_team(arena.spec), arena, policy)


@dataclass(frozen=True)
class Lesson(Batch):
    """What the epochs need of a collection. Every tensor is `[time, window, ...]`."""

    view: View
    memories: Memory  # at the first step
    situation: Tensor  # the critic's input
    action: Tensor
    likelihood: Tensor  # its logarithm, when the action was taken
    advantage: Tensor
    target: Tensor  # the critic's, standardised


class OnPolicy(Stateful):
    """Its `weights` are the policy's, the distribution's, then the critic's."""

    saved = ("policy", "weights", "adam", "scales", "returns", "generator")

    def __init__(self, recipe: OnPolicyRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.network = recipe, policy, softened(policy).network
        self.generator, spec = generator(arena.seed, "updates"), arena.spec
        state_size = spec.state_size * recipe.central_critic
        features = spec.observation_size + state_size + self.network.memory_size
        self.critic = Critic.beside(self.network, features, recipe.critic)
        self.distribution = recipe.distribution(spec)
        parts = [policy.weights, self.distribution.initial()]
        parts.append(self.critic.network.initial(self.generator, last_gain=0.1))
        self.sizes, self.weights = [len(part) for part in parts], torch.cat(parts)
        self.adam = Adam(self.weights, recipe.rate)
        self.scales, self.returns = Scales(state_size, scale_rewards=False), Normaliser.blank(1)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, spread = self.recipe, self.weights.split_with_sizes(self.sizes)[1]
        self.adam.rate = recipe.rate_at(arena.steps)
        sampler = _Sampler(softened(self.policy), self.distribution, spread)
        trajectory = arena.collect(sampler, recipe.window, recipe.worlds)
        windows = Windows.of(trajectory, self.policy, recipe.central_critic)
        lesson = self.lesson(self.scales(windows, self.policy))
        for _ in range(recipe.epochs):
            order = torch.randperm(recipe.worlds, generator=self.generator)
            for some in order.tensor_split(recipe.minibatches):
                weights = tracked(self.weights)
                loss, entropy = self.loss(weights, _select(lesson, some))
                self.weights = descend(self.adam, weights, loss, recipe.max_norm)
        # Only now, so that the epochs judged the actions on the inputs that gave them.
        self.policy = self.scales.see(windows.steps, self.policy)
        self.policy = self.policy.with_weights(self.weights[: self.network.size])
        return {"loss": loss.item(), "entropy": entropy.item()}

    def lesson(self, batch: Windows) -> Lesson:
        view, reached, action = batch.steps.view, batch.steps.reached, batch.steps.action
        actor, spread, _ = self.weights.split_with_sizes(self.sizes)
        outputs, memories = self.network.unroll(actor, view, batch.memory)
        likelihood, _ = self.distribution.judge(spread, outputs, view.legal, action)
        later = None if memories is None else self.network(actor, reached, memories)[1]
        here, there = situation(view, memories), situation(reached, later)
        returns = batch.returns(self.value(there, reached), self.recipe.gamma, self.recipe.trace)
        advantage = returns - self.value(here, view)
        advantage = advantage - living_mean(advantage, view.alive)
        advantage = advantage / (living_mean(advantage.square(), view.alive).sqrt() + 1e-8)
        self.returns = self.returns.including(moments(returns[..., None], view.alive))
        mean, scale = self.returns.mean_and_scale
        target = (returns - mean) * scale
        return Lesson(view, batch.memories, here, action, likelihood, advantage, target)

    def loss(self, weights: Tensor, lesson: Lesson) -> tuple[Tensor, Tensor]:
        """The loss, and the mean entropy."""
        recipe, view, advantage = self.recipe, lesson.view, lesson.advantage
        actor, spread, critic = weights.split_with_sizes(self.sizes)
        memory = None if lesson.memories is None else lesson.memories[0]
        outputs, _ = self.network.unroll(actor, view, memory)
        likelihood, entropy = self.distribution.judge(spread, outputs, view.legal, lesson.action)
        ratio = (likelihood - lesson.likelihood).clamp_max(10).exp()
        clipped = ratio.clamp(1 - recipe.clip, 1 + recipe.clip)
        gain = torch.minimum(ratio * advantage, clipped * advantage)
        error = self.critic(critic, lesson.situation, view) - lesson.target
        loss = 0.5 * error.square() - gain - recipe.entropy * entropy
        return living_mean(loss, view.alive), living_mean(entropy.detach(), view.alive)

    def value(self, features: Tensor, view: View) -> Tensor:
        """In the task's own units."""
        mean, scale = self.returns.mean_and_scale
        return self.critic(self.weights[-self.sizes[-1] :], features, view) / scale + mean


@dataclass(frozen=True)
class _Sampler:
    policy: NeuralPolicy
    distribution: Distribution
    weights: Tensor

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        outputs, memory = self.policy.outputs(view, memory)
        return self.distribution.sample(self.weights, outputs, view.legal, rng), memory


def _select(lesson: Lesson, windows: Tensor) -> Lesson:
    return map_tensors(lambda tensor: tensor.index_select(1, windows), lesson)
