"""The replay buffer, and the options of the learners that have one."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from swarm.backend.memory import check_memory
from swarm.core.batch import map_tensors
from swarm.core.options import option
from swarm.learners.madrl.parts.descent import ValueRecipe
from swarm.learners.madrl.parts.experience import Lesson, Windows, deal, tensors
from swarm.learners.properties import Properties

COPIES = 2  # the buffer itself, and one more while a checkpoint is read
PREPARED = 16  # the most updates whose targets are worked out together


@dataclass(frozen=True)
class ReplayRecipe(ValueRecipe):
    replay: int = option(100_000, "steps that the replay buffer holds", ge=1, le=10**10)
    batch: int = option(32, "windows in an update", ge=1, le=100_000)
    updates: int = option(8, "updates after each collection", ge=1, le=10_000)
    polyak: float = option(0.05, "how far targets move at each update", gt=0, le=1)
    scale_rewards: bool = option(True, "divide rewards by their running root mean square")
    explore: int = option(50_000, "steps over which exploration falls to its least", ge=1)
    fingerprints: bool = option(False, "tell values when in training each step was taken")
    priority: float = option(0.0, "windows are drawn by their error to this power", ge=0, le=2)

    @property
    def properties(self) -> Properties:
        return replace(super().properties, data="off-policy")

    def rashness(self, steps: int) -> float:
        """How much to explore beyond the least: from 1 at the start to 0."""
        return max(0.0, 1 - steps / self.explore)

    def fingerprint(self, steps: int) -> Tensor:
        """`[2 or 0]` exploration and progress, which stand for what teammates did at the time.

        Foerster et al., 2017: with them, old experience does not contradict new.
        """
        marks = [self.rashness(steps), steps / (steps + self.rate_halves)]
        return torch.tensor(marks if self.fingerprints else [])


class Replay:
    """The latest windows. One that would not fit in memory is refused.

    With a `priority` (Schaul et al., 2016), a new window has the highest there has been, and a
    drawn one notes its `importance`, which undoes half of the bias at first and later all.
    """

    def __init__(self, specimen: Windows, recipe: ReplayRecipe) -> None:
        self.recipe, self.added = recipe, 0
        self.capacity = max(1, recipe.replay // len(specimen.steps.reward))
        window = sum(tensor.nbytes for tensor in tensors(specimen))
        self.bytes, what = self.capacity * window, f"a replay of {recipe.replay:,} steps"
        check_memory(self.bytes, what, "learner.replay")
        check_memory(COPIES * self.bytes, f"resuming {what}", "learner.replay", torch.device("cpu"))
        drawn = min(PREPARED, recipe.updates) * recipe.batch * window
        check_memory(drawn, "a round of updates", "learner.batch or learner.window")
        self._store = map_tensors(  # [window, time, ...], so that a window is one run of memory
            lambda like: like.new_empty(self.capacity, len(like), *like.shape[2:]), specimen
        )
        self._priorities = torch.zeros(self.capacity if recipe.priority else 0)
        self._highest = torch.ones(())

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, windows: Windows) -> None:
        count = min(windows.steps.reward.shape[1], self.capacity)
        places = torch.arange(self.added, self.added + count) % self.capacity
        for stored, new in zip(tensors(self._store), tensors(windows), strict=True):
            stored.index_copy_(0, places, new[:, :count].transpose(0, 1))
        if self.recipe.priority:
            self._priorities[places] = self._highest
        self.added += count

    def sample(self, count: int, generator: torch.Generator, correction: float = 1.0) -> Windows:
        if not self.recipe.priority:
            return self._windows(torch.randint(len(self), (count,), generator=generator))
        below = self._priorities[: len(self)].cumsum(0, dtype=torch.float64)
        draws = torch.rand(count, generator=generator) * below[-1]
        places = torch.searchsorted(below, draws).clamp_max(len(self) - 1)
        importance = self._priorities[places] ** -correction
        importance = (importance / importance.mean())[None, :, None]
        return self._windows(places).noting(place=places[None], importance=importance)

    def lessons(
        self, prepare: Callable[[Windows], Lesson], generator: torch.Generator, now: int
    ) -> Iterator[Lesson]:
        """One for each update of a round. Several are drawn and prepared at once, for speed."""
        recipe = self.recipe
        correction = 1 - 0.5 / (1 + now / recipe.rate_halves)
        for done in range(0, recipe.updates, PREPARED):
            updates = min(PREPARED, recipe.updates - done)
            with torch.no_grad():
                lesson = prepare(self.sample(updates * recipe.batch, generator, correction))
            yield from deal(lesson, updates)

    def reprioritise(self, lesson: Lesson, losses: Tensor) -> None:
        """By the root of each window's mean of `losses [time, window, unit]`."""
        if self.recipe.priority:
            errors = (losses.detach() * (lesson.weight > 0)).mean((0, 2)).clamp_min(1e-6).sqrt()
            priorities, places = errors**self.recipe.priority, lesson.notes["place"][0]
            self._priorities.scatter_reduce_(0, places, priorities, "amax", include_self=False)
            self._highest = self._highest.maximum(priorities.max())

    def state_dict(self) -> dict[str, Any]:
        filled = [stored[: len(self)] for stored in (*tensors(self._store), self._priorities)]
        return {"added": self.added, "highest": self._highest, "tensors": filled}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added, self._highest = state["added"], state["highest"]
        everything = *tensors(self._store), self._priorities
        for stored, saved in zip(everything, state["tensors"], strict=True):
            stored[: len(self)] = saved

    def _windows(self, places: Tensor) -> Windows:
        @functools.cache
        def rows(times: int) -> Tensor:
            return (places * times + torch.arange(times)[:, None]).flatten()

        def drawn(stored: Tensor) -> Tensor:
            steps = stored.flatten(0, 1).index_select(0, rows(stored.shape[1]))
            return steps.unflatten(0, (stored.shape[1], len(places)))

        return map_tensors(drawn, self._store)
