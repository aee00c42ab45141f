"""What a centralized critic knows of the other teams."""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from swarm.core.env import TeamSpec, View
from swarm.core.layout import Layout, masked_mean
from swarm.learners.common.batches import zero_dead
from swarm.rollout.steps import Transition


def rival_features(
    others: Mapping[str, Transition], teams: Mapping[str, TeamSpec], pooled: bool
) -> list[tuple[Tensor, Tensor]]:
    """For each other team, all its observations and actions: at each step, and at the next.

    Their policies are not ours to ask, so the next action is the one that was played. Past a
    sequence's end or a time limit there is none, and the last is held. With `pooled`, a team's
    mean stands for its members.
    """
    features = []
    for team, steps in sorted(others.items()):
        action = _as_vector(steps, teams[team])
        next_action = torch.cat([action[1:], action[-1:]])
        next_action = action.where(steps.truncated[..., None, None], next_action)
        join = partial(_mean, teams[team].layout) if pooled else _joined
        features.append((join(steps.view, action), join(steps.reached, next_action)))
    return features


def _as_vector(steps: Transition, spec: TeamSpec) -> Tensor:
    """With space for commands and for choices, since an opponent may be replaced by another."""
    commands, choices = max(spec.commands), max(spec.choices)
    if steps.action.is_floating_point():
        return pad(steps.action, (0, choices))
    return one_hot(zero_dead(steps.action, steps.view.alive) + commands, commands + choices)


def _joined(view: View, action: Tensor) -> Tensor:
    return zero_dead(torch.cat([view.observation, action], -1), view.alive).flatten(-2)


def _mean(layout: Layout, view: View, action: Tensor) -> Tensor:
    each = torch.cat([layout.averaged(view.observation), action], -1)
    return masked_mean(zero_dead(each, view.alive), view.alive)
