"""The on-policy loop: collect, estimate advantages with a critic, and update from them once."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import View
from swarm.core.noise import generator
from swarm.core.options import option
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.actor import Actor, StochasticRecipe, standardised
from swarm.learners.madrl.parts.critics import Critic, situation
from swarm.learners.madrl.parts.descent import ValueRecipe, descend, tracked
from swarm.learners.madrl.parts.experience import Lesson, Windows, deal, living
from swarm.learners.madrl.parts.scales import Scales
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class OnPolicyRecipe(StochasticRecipe, ValueRecipe):
    """The actor learns from each minibatch by `actor_loss`, and from the whole by `actor_step`."""

    activation: Literal["relu", "tanh"] = "tanh"
    worlds: int = 256
    window: int = 16
    rate: float = 6e-3
    max_norm: float = 1.0
    critic: tuple[int, ...] = option((64, 64), "widths of the critic's layers", ge=1, le=4096)
    epochs: int = option(2, "passes over each collection", ge=1, le=1000)
    minibatches: int = option(8, "updates in a pass, at most one for each world", ge=1, le=10_000)

    central_critic: ClassVar[bool] = False  # whether it sees the global state

    @property
    def properties(self) -> Properties:
        kind = replace(super().properties, method="actor-critic")
        kind = replace(kind, values="gae") if kind.values == "td-lambda" else kind
        central = self.central_critic and kind.teamwork == "independent"
        return replace(kind, teamwork="central-critic") if central else kind

    def actor_loss(self, actor: Actor, weights: Tensor, lesson: Lesson) -> Tensor:
        """For each action: here the plain policy gradient's."""
        likelihood, entropy = actor.judge(weights, lesson)
        return -(likelihood * lesson.notes["advantage"] + self.entropy * entropy)

    def actor_step(self, actor: Actor, weights: Tensor, lesson: Lesson) -> Tensor:
        return weights

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return OnPolicy(self.for_team(arena.spec), arena, policy)


@dataclass(frozen=True)
class ClippedRecipe(OnPolicyRecipe):
    """PPO's objective (Schulman et al., 2017)."""

    clip: float = option(0.2, "how far the likelihood of an action may move", gt=0, le=10)

    @property
    def properties(self) -> Properties:
        return replace(super().properties, entropy=(*super().properties.entropy, "kl"))

    def actor_loss(self, actor: Actor, weights: Tensor, lesson: Lesson) -> Tensor:
        (likelihood, entropy), advantage = actor.judge(weights, lesson), lesson.notes["advantage"]
        ratio = (likelihood - lesson.notes["likelihood"]).clamp_max(10).exp()
        # The smaller of the plain and the clipped gain is the plain one, up to a ceiling.
        ceiling = advantage.add(advantage.abs(), alpha=self.clip)
        return -(ratio * advantage).clamp_max(ceiling).add(entropy, alpha=self.entropy)


class OnPolicy(Stateful):
    """Its `weights` are the actor's, then the critic's."""

    saved = ("policy", "weights", "adam", "scales", "returns", "generator")

    def __init__(self, recipe: OnPolicyRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.actor = recipe, policy, recipe.actor(policy)
        self.generator, spec = generator(arena.seed, "updates"), arena.spec
        state_size = spec.state_size * recipe.central_critic
        features = spec.observation_size + state_size + policy.network.memory_size
        self.critic = Critic.beside(policy.network, features, recipe.critic)
        parts = [self.actor.initial(policy), self.critic.network.initial(self.generator, 0.1)]
        self.sizes, self.weights = [len(part) for part in parts], torch.cat(parts)
        self.adam = Adam(self.weights, recipe.rate)
        self.scales, self.returns = Scales(recipe, arena, state_size), Normaliser.blank(1)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, (actor, critic) = self.recipe, self.weights.split_with_sizes(self.sizes)
        self.adam.rate = recipe.rate_at(arena.steps)
        outputs: list[Tensor] = []
        sampler = replace(self.actor.sampler(self.policy, actor), outputs=outputs)
        trajectory = arena.collect(
            sampler, recipe.window, recipe.worlds, state=recipe.central_critic
        )
        windows = Windows.of(trajectory, self.policy, recipe.central_critic)
        lesson, entropy = self.lesson(self.scales(windows, self.policy), torch.stack(outputs))
        self.weights = torch.cat([recipe.actor_step(self.actor, actor, lesson), critic])
        minibatches = deal(lesson, min(recipe.minibatches, recipe.worlds))
        for _ in range(recipe.epochs):
            for index in torch.randperm(len(minibatches), generator=self.generator).tolist():
                weights = tracked(self.weights)
                loss = self.loss(weights, minibatches[index])
                self.weights = descend(self.adam, weights, loss, recipe.max_norm)
        # Only now, so that the epochs judged the actions on the inputs that gave them.
        self.policy = self.scales.see(windows.steps, self.policy)
        self.policy = self.policy.with_weights(self.weights[: self.policy.network.size])
        return {"loss": loss.item(), "entropy": entropy.item()}

    def lesson(self, batch: Windows, outputs: Tensor) -> tuple[Lesson, Tensor]:
        """With standardised targets and advantages; and the mean entropy of the actor's outputs."""
        view, reached, actor = batch.steps.view, batch.steps.reached, self.actor
        memories = later = None
        if batch.memory is not None:
            memories, _, later = batch.ahead(actor.network, self.policy.weights)
        here, there = situation(view, memories), situation(reached, later)
        reward, discount, cut = batch.links(self.recipe.gamma, view.alive.shape[-1])
        # A step reaches the next one's situation, except at a time limit and at the window's end.
        values, apart = self.value(here, view), batch.steps.truncated.clone()
        following, apart[-1] = values.roll(-1, 0), True
        following[apart] = self.value(there[apart], reached[apart])
        returns = self.recipe.estimate(reward, discount, following, cut)
        advantage = returns - values
        self.returns = self.returns.including(moments(returns[..., None], view.alive))
        mean, scale = self.returns.mean_and_scale
        lesson = Lesson.of(batch, (returns - mean) * scale, situation=here)
        view = replace(view, state=view.state[..., :0])  # it is in the situation now
        lesson = replace(lesson, view=view, action=actor.distribution.point(lesson.action))
        spread = self.weights[actor.network.size : self.sizes[0]]
        outputs = living(outputs, view.alive)
        likelihood, entropy = actor.distribution.judge(spread, outputs, view.legal, lesson.action)
        notes = {"likelihood": likelihood, "advantage": standardised(advantage, lesson.weight)}
        return replace(lesson, notes=lesson.notes | notes), lesson.mean(entropy)

    def loss(self, weights: Tensor, lesson: Lesson) -> Tensor:
        actor, critic = weights.split_with_sizes(self.sizes)
        error = self.critic(critic, lesson.notes["situation"], lesson.view) - lesson.target
        actor_loss = self.recipe.actor_loss(self.actor, actor, lesson)
        return lesson.mean(actor_loss.addcmul(error, error, value=0.5))

    def value(self, features: Tensor, view: View) -> Tensor:
        """In the task's own units."""
        mean, scale = self.returns.mean_and_scale
        return self.critic(self.weights[self.sizes[0] :], features, view) / scale + mean
