"""TRPO (Schulman et al., 2015): the longest natural-gradient step that keeps the policy near."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.learners.madrl.on_policy import OnPolicyRecipe
from swarm.learners.madrl.parts.actor import Actor
from swarm.learners.madrl.parts.descent import tracked
from swarm.learners.madrl.parts.experience import Lesson, deal
from swarm.learners.properties import Properties

ITERATIONS, DAMPING, BACKTRACKS = 10, 0.1, 10
FISHER_SHARE = 4  # the curvature is measured on one in this many windows


@dataclass(frozen=True)
class TRPO(OnPolicyRecipe):
    """Policy gradient whose every step stays within a set divergence of the last policy."""

    entropy: float = 0.0
    divergence: float = option(0.02, "the most mean KL divergence in one step", gt=0, le=10)

    @property
    def properties(self) -> Properties:
        return replace(super().properties, entropy=(*super().properties.entropy, "kl"))

    def actor_loss(self, actor: Actor, weights: Tensor, lesson: Lesson) -> Tensor:
        return torch.zeros(())  # the minibatches train the critic alone

    def actor_step(self, actor: Actor, weights: Tensor, lesson: Lesson) -> Tensor:
        def gain_and_divergence(at: Tensor, lesson: Lesson) -> tuple[Tensor, Tensor]:
            likelihood, entropy = actor.judge(at, lesson)
            change = likelihood - lesson.notes["likelihood"]
            gain = change.exp() * lesson.notes["advantage"] + self.entropy * entropy
            return lesson.mean(gain), lesson.mean(change.exp() - 1 - change)

        start = tracked(weights)
        gain, _ = gain_and_divergence(start, lesson)
        (gradient,) = torch.autograd.grad(gain, start)
        _, divergence = gain_and_divergence(start, deal(lesson, FISHER_SHARE)[0])
        (slope,) = torch.autograd.grad(divergence, start, create_graph=True)

        def fisher(vector: Tensor) -> Tensor:
            return (
                torch.autograd.grad(slope, start, vector, retain_graph=True)[0] + DAMPING * vector
            )

        direction = conjugate_gradients(fisher, gradient, ITERATIONS)
        step = direction * (2 * self.divergence / (direction @ gradient + 1e-12)).sqrt()
        for halvings in range(BACKTRACKS):
            trial = weights + step / 2**halvings
            new_gain, divergence = gain_and_divergence(trial, lesson)
            if new_gain > gain and divergence <= self.divergence:
                return trial
        return weights


def conjugate_gradients(times: Callable[[Tensor], Tensor], right: Tensor, steps: int) -> Tensor:
    """Nearly the x for which `times(x)` is `right`, for a symmetric positive definite product."""
    solution, residual, direction = torch.zeros_like(right), right, right
    for _ in range(steps):
        image, size = times(direction), residual @ residual + 1e-20
        length = size / (direction @ image + 1e-20)
        solution, residual = solution + length * direction, residual - length * image
        direction = residual + (residual @ residual / size) * direction
    return solution
