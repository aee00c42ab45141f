"""Lenient deep Q-learning (Palmer et al., 2018).

A return that disappoints may be a teammate's fault, so at first it is forgiven. With the TD error
delta = y - Q(o, a) of `loops/q_learning.py`:

    loss = delta^2 x (1 - leniency if delta < 0, else 1)
    leniency = 1 - exp(-moderation x temperature(o, a))

Each agent has a temperature for each action in each cell of a hash of its observation. It halves
every `cooling` visits, under a ceiling that halves every `exploration_steps` steps.

It departs from the paper in a random hash with no autoencoder, in scaling a forgiven error where
the paper drops it at random, and in temperatures that do not steer exploration.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.core.options import option
from swarm.learners.common.batches import Sequences
from swarm.learners.common.bonuses import SimHash
from swarm.learners.loops.q_learning import QBatch, QLearning, QLearningRecipe
from swarm.learners.recipe import Learner
from swarm.rollout.arena import Arena, Trajectory

HASH_BITS = 6


@dataclass(frozen=True)
class LenientDQN(QLearningRecipe):
    """Independent Q-learning that at first forgives bad outcomes, as a teammate's mistakes."""

    moderation: float = option(5.0, "leniency is 1 - exp(-this x temperature)", ge=0, le=100)
    cooling: int = option(10_000, "visits that halve a temperature", ge=1)

    teamwork = "lenient"

    def td_loss(self, q: Tensor, batch: QBatch) -> Tensor:
        assert batch.leniency is not None
        delta = batch.target - q
        forgiven = batch.leniency[..., None] * (delta < 0)
        return (delta * delta * (1 - forgiven)).mean(-1)

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return LenientQLearning(self, arena, policy)


class LenientQLearning(QLearning):
    """Stores each step with the leniency that held when it was played."""

    saved = (*QLearning.saved, "visits")
    recipe: LenientDQN

    def __init__(self, recipe: LenientDQN, arena: Arena, policy: NeuralPolicy) -> None:
        shape = (arena.spec.agents, 2**HASH_BITS, max(arena.spec.choices))
        self.visits = torch.zeros(shape, dtype=torch.int64)
        super().__init__(recipe, arena, policy)

    def _sequences(
        self, rollout: Trajectory, action_probs: list[Tensor], env_steps: int
    ) -> Sequences:
        recipe, sequences = self.recipe, super()._sequences(rollout, action_probs, env_steps)
        view = sequences.steps.view
        cell = self._hash(self.policy.normaliser(view.observation))
        entry = (torch.arange(len(self.visits)), cell, sequences.steps.action)
        halvings = (self.visits[entry] / recipe.cooling).clamp_min(
            env_steps / recipe.exploration_steps
        )
        temperature = 0.5**halvings
        self.visits = self.visits.index_put(entry, view.alive.long(), accumulate=True)
        return replace(sequences, leniency=1 - (-recipe.moderation * temperature).exp())

    @cached_property
    def _hash(self) -> SimHash:
        return SimHash(self.network.spec.observation_size, HASH_BITS, self.generator)
