"""The replay buffer, and the options of the learners that have one."""

from dataclasses import dataclass
from typing import Any

import psutil
import torch
from torch import Tensor

from swarm.batch import map_tensors
from swarm.errors import UsageError
from swarm.learners.madrl.descent import GradientRecipe
from swarm.learners.madrl.experience import Windows
from swarm.options import option

SAVING_COPIES = 3  # the buffer itself, and two while a checkpoint is written


@dataclass(frozen=True)
class ReplayRecipe(GradientRecipe):
    replay: int = option(100_000, "steps that the replay buffer holds", ge=1, le=10**10)
    batch: int = option(32, "windows in an update", ge=1, le=100_000)
    updates: int = option(8, "updates after each collection", ge=1, le=10_000)
    polyak: float = option(0.02, "how far targets move at each update", gt=0, le=1)
    scale_rewards: bool = option(True, "divide rewards by their running root mean square")
    explore: int = option(50_000, "steps over which exploration falls to its least", ge=1)
    fingerprints: bool = option(False, "tell values when in training each step was taken")

    def exploration(self, steps: int) -> float:
        """From 1 at the start to 0."""
        return max(0.0, 1 - steps / self.explore)

    def fingerprint(self, steps: int) -> Tensor:
        """`[2 or 0]` exploration and progress, which stand for what teammates did at the time.

        Foerster et al., 2017: with them, old experience does not contradict new.
        """
        marks = [self.exploration(steps), steps / (steps + self.rate_halves)]
        return torch.tensor(marks if self.fingerprints else [])


class Replay:
    """The latest windows, drawn uniformly. One that would not fit in memory is refused."""

    def __init__(self, specimen: Windows, steps: int) -> None:
        self.capacity, self.added = max(1, steps // len(specimen.steps.reward)), 0
        self.bytes = self.capacity * sum(tensor.nbytes for tensor in _tensors(specimen))
        free = psutil.virtual_memory().available
        if SAVING_COPIES * self.bytes > free:
            raise UsageError(
                f"a replay of {steps:,} steps needs {SAVING_COPIES * self.bytes / 1e9:,.1f} GB "
                f"with its checkpoints, and {free / 1e9:.1f} GB are free: lower learner.replay"
            )
        self._store = map_tensors(
            lambda like: like.new_empty(len(like), self.capacity, *like.shape[2:]), specimen
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, windows: Windows) -> None:
        count = min(windows.steps.reward.shape[1], self.capacity)
        places = torch.arange(self.added, self.added + count) % self.capacity
        map_tensors(
            lambda old, new: old.index_copy_(1, places, new[:, :count]), self._store, windows
        )
        self.added += count

    def sample(self, count: int, generator: torch.Generator) -> Windows:
        places = torch.randint(len(self), (count,), generator=generator)
        return map_tensors(lambda stored: stored.index_select(1, places), self._store)

    def state_dict(self) -> dict[str, Any]:
        return {"added": self.added, "tensors": _tensors(self._store[:, : len(self)])}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added = state["added"]
        for stored, saved in zip(_tensors(self._store), state["tensors"], strict=True):
            stored[:, : len(self)] = saved


def _tensors(windows: Windows) -> list[Tensor]:
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(note, windows)
    return found
