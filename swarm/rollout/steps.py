"""What playing gives: steps, whole episodes, and the observers that see steps go by."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from swarm.core.batch import Batch
from swarm.core.env import View


@dataclass(frozen=True)
class Transition(Batch):
    """One team's step."""

    view: View
    action: Tensor
    reward: Tensor  # [world, agent]
    terminated: Tensor  # [world]
    truncated: Tensor  # [world]
    reached: View  # before any restart: the one to bootstrap from
    others: dict[str, "Transition"] = field(default_factory=dict)  # the other teams', on request


@dataclass(frozen=True)
class Episodes(Batch):
    returns: Tensor  # [episode, agent]
    steps: Tensor  # [episode]
    behaviours: Tensor  # [episode, feature]
    metrics: dict[str, Tensor]  # [episode]


class Observer(Protocol):
    def see(self, transition: Transition, running: Tensor) -> None:
        """One step of every episode. Where `running [world]` is false it has ended already."""

    def result(self) -> Any:
        """What to keep. It may have to travel from a worker, so it should be small."""


class ChunkObserver:
    """An observer that takes many steps at a time, and perhaps only some of them."""

    reads_state = True  # whether it needs the global state in the views
    reads_outcomes = True  # if not, it is given only the views

    def wants(self, time: int) -> bool:
        """Whether it is to see this step. An episode's first is 0."""
        return True

    def see_chunk(self, steps: Transition, running: Tensor) -> None:
        """`[time, world]`. Where `running` is false, the episode has ended already."""
        self.see_views(steps.view, running)

    def see_views(self, views: View, running: Tensor) -> None:
        """The same, for an observer that reads no outcomes."""
        raise NotImplementedError

    def result(self) -> Any:
        raise NotImplementedError


class StepByStep(ChunkObserver):
    def __init__(self, observer: Observer) -> None:
        self.observer = observer

    def see_chunk(self, steps: Transition, running: Tensor) -> None:
        for time in range(int(running.any(1).sum())):
            self.observer.see(steps[time], running[time])
