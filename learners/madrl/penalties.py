"""What a Q-learner makes of its errors."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.env import TeamSpec
from swarm.learners.madrl.experience import Windows
from swarm.learners.stateful import Stateful

HASH_BITS = 6


class Penalty(Protocol):
    def annotate(self, windows: Windows, policy: NeuralPolicy, now: int) -> Windows:
        """Fresh experience, with what it will need to know when that is replayed."""

    def __call__(self, error: Tensor, batch: Windows) -> Tensor:
        """The loss for each `error`, which is the target less the value."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Squared(Stateful):
    def annotate(self, windows: Windows, policy: NeuralPolicy, now: int) -> Windows:
        return windows

    def __call__(self, error: Tensor, batch: Windows) -> Tensor:
        return error.square()


@dataclass(eq=False)
class Lenient(Stateful):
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
        self.planes = torch.randn(self.spec.observation_size, HASH_BITS, generator=self.generator)
        shape = (self.spec.agents, 2**HASH_BITS, max(self.spec.choices))
        self.visits = torch.zeros(shape, dtype=torch.int64)

    def annotate(self, windows: Windows, policy: NeuralPolicy, now: int) -> Windows:
        view = windows.steps.view
        sides = policy.normaliser(view.observation) @ self.planes > 0
        cell = (sides * 2 ** torch.arange(HASH_BITS)).sum(-1)
        entry = (torch.arange(self.spec.agents), cell, windows.steps.action)
        temperature = 0.5 ** (self.visits[entry] / self.cooling).clamp(now / self.patience, 64)
        self.visits = self.visits.index_put(entry, view.alive.long(), accumulate=True)
        return windows.noting(leniency=1 - (-self.moderation * temperature).exp())

    def __call__(self, error: Tensor, batch: Windows) -> Tensor:
        return error.square() * (1 - batch.notes["leniency"] * (error < 0))
