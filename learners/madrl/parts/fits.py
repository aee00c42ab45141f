"""How a Q-learner's head is fitted to its targets. Values are `[time, window, unit, count]`."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from swarm.agents.networks.heads import Head
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec
from swarm.learners.madrl.parts.bonuses import SimHash
from swarm.learners.madrl.parts.descent import ValueRecipe, squared_error
from swarm.learners.madrl.parts.experience import Lesson, Windows
from swarm.learners.madrl.parts.returns import n_step, project
from swarm.learners.stateful import Stateful

HASH_BITS = 6
HUBER = 0.05  # errors below this are squared; at the paper's 1, quantiles shrink to the mean


class Fit(Stateful):
    """Squared errors from the recipe's returns; the others change one step of this."""

    def annotate(self, windows: Windows, policy: NeuralPolicy, now: int) -> Windows:
        """Fresh experience, with what the loss will need to know when that is replayed."""
        return windows

    def target(
        self, recipe: ValueRecipe, reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor
    ) -> Tensor:
        return recipe.estimate(reward, discount, following, cut)

    def loss(self, taken: Tensor, lesson: Lesson) -> Tensor:
        """`[time, window, unit]`"""
        return squared_error(taken, lesson.target, -1)


class Quantiles(Fit):
    """Quantile regression (Dabney et al., 2018): value i of N is the quantile (i + 1/2) / N."""

    def loss(self, taken: Tensor, lesson: Lesson) -> Tensor:
        count = taken.shape[-1]
        levels = (torch.arange(count)[:, None] + 0.5) / count
        taken, target = torch.broadcast_tensors(taken[..., None], lesson.target[..., None, :])
        share = levels.where(target > taken, 1 - levels)
        errors = huber_loss(taken, target, reduction="none", delta=HUBER)
        return (errors * share).mean((-1, -2)) / HUBER


@dataclass
class Histogram(Fit):
    """C51 (Bellemare et al., 2017): the divergence of the atoms' chances from a target's."""

    head: Head

    def target(
        self, recipe: ValueRecipe, reward: Tensor, discount: Tensor, following: Tensor, cut: Tensor
    ) -> Tensor:
        total, weight, logits = n_step(reward, discount, following, cut, recipe.lookahead)
        return project(logits.softmax(-1), total + weight * self.head.atoms(), self.head.span)

    def loss(self, taken: Tensor, lesson: Lesson) -> Tensor:
        target = lesson.target
        return (target * (target.clamp_min(1e-12).log() - taken.log_softmax(-1))).sum(-1)


@dataclass(eq=False)
class Lenient(Fit):
    """Forgives disappointments, which may be a teammate's fault (Palmer et al., 2018).

    A step is stored with its leniency, 1 - exp(-moderation x temperature), and a negative error
    loses that share of its weight. Each agent has a temperature for each action in each cell of a
    hash of its observation. It halves every `cooling` visits, under a ceiling that halves every
    `patience` steps.
    """

    spec: TeamSpec
    generator: torch.Generator
    moderation: float
    cooling: int
    patience: int

    saved = ("visits",)

    def __post_init__(self) -> None:
        self.hash = SimHash(self.spec.observation_size, HASH_BITS, self.generator)
        shape = (self.spec.agents, 2**HASH_BITS, max(self.spec.choices))
        self.visits = torch.zeros(shape, dtype=torch.int64)

    def annotate(self, windows: Windows, policy: NeuralPolicy, now: int) -> Windows:
        view = windows.steps.view
        cell = self.hash(policy.normaliser(view.observation))
        entry = (torch.arange(self.spec.agents), cell, windows.steps.action)
        temperature = 0.5 ** (self.visits[entry] / self.cooling).clamp_min(now / self.patience)
        self.visits = self.visits.index_put(entry, view.alive.long(), accumulate=True)
        return windows.noting(leniency=1 - (-self.moderation * temperature).exp())

    def loss(self, taken: Tensor, lesson: Lesson) -> Tensor:
        error = lesson.target - taken
        return (error * error * (1 - lesson.notes["leniency"][..., None] * (error < 0))).mean(-1)
