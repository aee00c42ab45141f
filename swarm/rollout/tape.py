"""Where a compiled rollout records its steps, and how they are read as Transitions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.core.env import TeamSpec, View
from swarm.rollout.steps import Transition

TERMINATED, TRUNCATED, RUNNING = range(3)


class Views(NamedTuple):
    """In a flat tensor, each recorded team's `[row, world, agent, ...]` follows the one before."""

    observation: Array  # flat
    alive: Array  # flat
    neighbours: Array  # flat
    state: Array  # [row, world, feature], with no features if it is not wanted
    seed: Array  # [row, world]
    step: Array


class Tape(NamedTuple):
    rows: Array  # [step] the row that records it, or -1
    views: Views
    reached: Views  # with no rows, neither are actions, rewards and ends recorded
    actions: Array  # flat; choices too are floats
    rewards: Array  # flat
    outputs: Array  # [row, world, agent x output] of the own team's network; or empty
    flags: Array  # [(TERMINATED, TRUNCATED, RUNNING), row, world]


@dataclass(frozen=True)
class Recording:
    """What to keep of a rollout."""

    steps: Sequence[bool]  # the rollout takes a step for each, and keeps those that are true
    teams: Sequence[str] = ()
    state_size: int = 0
    outcomes: bool = True  # without them, only the views are kept
    outputs: int = 0  # of the own team's network, for a world


def blank_tape(
    recording: Recording, specs: Mapping[str, TeamSpec], actors: Array, worlds: int, restarts: bool
) -> Tape:
    """It also writes each team's place on the tape into its row of `actors`."""
    agents = features = actions = links = 0
    for actor, (team, spec) in zip(actors, specs.items(), strict=True):
        actor["recorded"], actor["agents_before"] = team in recording.teams, agents
        actor["features_before"], actor["actions_before"] = features, actions
        actor["links_before"] = links
        if team in recording.teams:
            agents += spec.agents
            links += spec.agents * int(actor["links"])
            features += spec.agents * spec.observation_size
            actions += spec.agents * (1 if actor["discrete"] else max(spec.commands))
    # Where episodes do not restart, the kernel leaves out those that have ended.
    new = torch.empty if restarts else torch.zeros

    def views(rows: int) -> Views:
        return Views(
            observation=new(rows * worlds * features),
            alive=new(rows * worlds * agents, dtype=torch.bool),
            neighbours=new(rows * worlds * links, dtype=torch.int64),
            state=new(rows, worlds, recording.state_size),
            seed=new(rows, worlds, dtype=torch.int64),
            step=new(rows, worlds, dtype=torch.int64),
        )

    rows = sum(recording.steps)
    outcomes = rows if recording.outcomes else 0
    return Tape(
        rows=torch.tensor(np.where(recording.steps, np.cumsum(recording.steps) - 1, -1)),
        views=views(rows),
        reached=views(outcomes),
        actions=new(outcomes * worlds * actions),
        rewards=new(outcomes * worlds * agents),
        outputs=new(rows if recording.outputs else 0, worlds, recording.outputs),
        flags=new(3, rows, worlds, dtype=torch.bool),
    )


def view_on(views: Views, spec: TeamSpec, actor: Any) -> View:
    """One team's, `[time, world]`. `actor` is its row of the table."""
    seats = (*views.seed.shape, spec.agents)
    return View(
        observation=_of_team(
            views.observation, (*seats, spec.observation_size), actor["features_before"]
        ),
        state=views.state,
        alive=_of_team(views.alive, seats, actor["agents_before"]),
        legal=spec.legal.expand(*seats, -1),
        neighbours=_of_team(views.neighbours, (*seats, int(actor["links"])), actor["links_before"]),
        seed=views.seed,
        step=views.step,
    )


def transition_on(tape: Tape, spec: TeamSpec, actor: Any) -> Transition:
    seats = (*tape.views.seed.shape, spec.agents)
    if actor["discrete"]:
        action = _of_team(tape.actions, seats, actor["actions_before"]).long()
    else:
        action = _of_team(tape.actions, (*seats, max(spec.commands)), actor["actions_before"])
    return Transition(
        view=view_on(tape.views, spec, actor),
        action=action,
        reward=_of_team(tape.rewards, seats, actor["agents_before"]),
        terminated=tape.flags[TERMINATED],
        truncated=tape.flags[TRUNCATED],
        reached=view_on(tape.reached, spec, actor),
    )


def _of_team(flat: Tensor, shape: tuple[int, ...], before: int) -> Tensor:
    """The teams before it have so many numbers for each row and world."""
    start = shape[0] * shape[1] * int(before)
    return flat[start : start + math.prod(shape)].view(shape)
