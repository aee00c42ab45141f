"""REINFORCE (Williams, 1992): the policy gradient of whole episodes' returns, with no critic."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.core.batch import stack
from swarm.core.noise import episode_seeds
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.actor import StochasticRecipe, standardised
from swarm.learners.madrl.parts.descent import descend, tracked
from swarm.learners.madrl.parts.experience import Lesson, Windows
from swarm.learners.madrl.parts.returns import lambda_returns
from swarm.learners.madrl.parts.scales import Scales
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena, Trajectory
from swarm.rollout.match import Transition


@dataclass(frozen=True)
class Reinforce(StochasticRecipe):
    """The plain policy gradient: whole episodes, their returns, and no critic."""

    worlds: int = 32
    rate: float = 5e-3
    max_norm: float = 1.0

    @property
    def properties(self) -> Properties:
        return replace(super().properties, values="mc")

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return MonteCarlo(self.for_team(arena.spec), arena, policy)


class MonteCarlo(Stateful):
    """The baseline is the mean return from the same step on, over the episodes of the batch."""

    saved = ("policy", "weights", "adam", "scales")

    def __init__(self, recipe: Reinforce, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.actor = recipe, policy, recipe.actor(policy)
        self.weights = self.actor.initial(policy)
        self.adam, self.scales = Adam(self.weights, recipe.rate), Scales(recipe, arena, 0)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, sampler = self.recipe, self.actor.sampler(self.policy, self.weights)
        self.adam.rate = recipe.rate_at(arena.steps)
        seeds = episode_seeds(recipe.worlds, arena.seed, "episodes", arena.steps)
        (steps,) = arena.play(sampler, self.policy.weights[None], seeds, _Episodes).observed
        windows = Windows.of(Trajectory(steps, None), self.policy, state=False)
        lesson, weights = self.lesson(self.scales(windows, self.policy)), tracked(self.weights)
        likelihood, entropy = self.actor.judge(weights, lesson)
        advantage = standardised(lesson.target, lesson.weight)
        loss = -lesson.mean(likelihood * advantage + recipe.entropy * entropy)
        self.weights = descend(self.adam, weights, loss, recipe.max_norm)
        self.policy = self.scales.see(windows.steps, self.policy)
        self.policy = self.policy.with_weights(self.weights[: self.policy.network.size])
        return {"loss": loss.item(), "entropy": lesson.mean(entropy).item()}

    def lesson(self, batch: Windows) -> Lesson:
        alive = batch.steps.view.alive
        reward, discount, cut = batch.links(self.recipe.gamma, alive.shape[-1])
        returns = lambda_returns(reward, discount, torch.zeros_like(reward), cut, 1) * alive
        baseline = returns.sum(1, keepdim=True) / alive.sum(1, keepdim=True).clamp_min(1)
        lesson = Lesson.of(batch, returns - baseline)
        return replace(lesson, action=self.actor.distribution.point(lesson.action))


class _Episodes:
    """An Observer that keeps every step. After an episode's end, its agents count as dead."""

    def __init__(self) -> None:
        self.steps: list[Transition] = []

    def see(self, transition: Transition, running: Tensor) -> None:
        view = replace(transition.view, alive=transition.view.alive & running[:, None])
        self.steps.append(replace(transition, view=view))

    def result(self) -> Transition:
        return stack(self.steps)
