"""The Env protocol: all that a learner knows of a task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from swarm.core.batch import Batch, Deferred
from swarm.core.layout import Layout, numbered
from swarm.simulation.world import World

T = TypeVar("T")


@dataclass(frozen=True)
class TeamSpec:
    """A team's shapes. The tuples have an entry per agent; tensors are padded to the widest."""

    name: str
    roles: tuple[str, ...]
    commands: tuple[int, ...]  # continuous commands in [-1, 1]; 0 if it takes none
    choices: tuple[int, ...]  # discrete actions; 0 if it takes none
    observation_size: int
    state_size: int
    observation_scales: tuple[float, ...] = ()  # each feature's, if some are far below 1
    layout: Layout = field(default_factory=Layout)  # of the observation; by default one vector

    def __post_init__(self) -> None:
        if self.layout.size != self.observation_size:
            one_vector = numbered([("observation", (self.observation_size,))])
            object.__setattr__(self, "layout", one_vector)

    @property
    def agents(self) -> int:
        return len(self.roles)

    @cached_property
    def role_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.roles))

    @cached_property
    def role_index(self) -> Tensor:
        """`[agent]` each agent's place in `role_names`."""
        return torch.tensor([self.role_names.index(role) for role in self.roles])

    @cached_property
    def legal(self) -> Tensor:
        """`[agent, choice]` the discrete actions that exist for each agent."""
        return torch.arange(max(self.choices)) < torch.tensor(self.choices)[:, None]


@dataclass(frozen=True)
class View(Batch):
    """What one team has before it at one step."""

    observation: Tensor  # [world, agent, feature]
    state: Tensor  # [world, feature] the whole world, for critics and mixers
    alive: Tensor  # [world, agent]
    legal: Tensor  # [world, agent, choice] at least one each, dead agents too
    neighbours: Tensor  # [world, agent, k] the teammates that it hears by radio, -1 for none
    seed: Tensor  # [world] the episode's seed
    step: Tensor  # [world] 0 at an episode's start
    world: World | None = None  # for scripted policies and the viewer; learners never get it


# In the class, these would be defaults.
View.state, View.world = Deferred("state"), Deferred("world")  # type: ignore[assignment]


def teammates(alive: Tensor) -> Tensor:
    """`View.neighbours` where every living agent hears all the others."""
    agents = torch.arange(alive.shape[1], device=alive.device)
    others = (agents[:, None] + agents[1:]) % len(agents)
    return torch.where(alive[:, others] & alive[..., None], others, -1)


@dataclass(frozen=True)
class Step(Batch):
    """The result of one control step. The dicts are by team, except `metrics`."""

    rewards: dict[str, Tensor]  # [world, agent]
    terminated: Tensor  # [world] the task ended
    truncated: Tensor  # [world] the time ran out, and the task did not end
    reached: dict[str, View]  # where the actions led
    views: dict[str, View]  # what to act on next: a new episode's start where one ended
    # [world] each; an episode's figure is the one at its last step. "TEAM.NAME" is NAME as it
    # stands for that team alone, such as the prey's success.
    metrics: dict[str, Tensor]


Step.reached = Deferred("reached")  # type: ignore[assignment]


def own_metrics(metrics: Mapping[str, T], team: str) -> dict[str, T]:
    """`Step.metrics` as they stand for one team."""
    prefix = f"{team}."
    common = {name: value for name, value in metrics.items() if "." not in name}
    return common | {k.removeprefix(prefix): v for k, v in metrics.items() if k.startswith(prefix)}


class Env(Protocol):
    """A batch of episodes of one task, stepped together."""

    @property
    def teams(self) -> Mapping[str, TeamSpec]:
        """The first is the one that trains unless another is named."""

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        """Start an episode for each seed; their number is the number of worlds.

        With `restart`, an episode that ends is followed by one seeded by `next_seeds`. Without,
        whatever its world returns from then on is finite and means nothing.
        """

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        """For each team, commands `[world, agent, command]` or integer choices `[world, agent]`."""

    def behaviour(self, team: str) -> Tensor:
        """`[world, feature]` a summary of what the team has done, for novelty search."""

    def state_dict(self) -> dict[str, Any]:
        """The episodes under way, as nested dicts of tensors."""

    def load_state_dict(self, state: dict[str, Any]) -> dict[str, View]:
        """Go on with saved episodes, or start them again where that is all that can be done."""
