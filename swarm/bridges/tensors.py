"""What every outside Env does with the tensors that it takes and gives."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from swarm.core.env import TeamSpec, teammates
from swarm.core.errors import UsageError


def checked_actions(
    actions: Mapping[str, Tensor], teams: Mapping[str, TeamSpec], worlds: int
) -> dict[str, Tensor]:
    """By team, `[world, agent, width]`: commands in [-1, 1], or a choice as the only column."""
    if actions.keys() != teams.keys():
        raise UsageError(f"step needs actions for {list(teams)}, not {list(actions)}")
    checked = {}
    for team, spec in teams.items():
        action, size = torch.as_tensor(actions[team]).detach().cpu(), max(spec.commands)
        shape = (worlds, spec.agents, size) if size else (worlds, spec.agents)
        if action.shape != shape or action.is_floating_point() != bool(size):
            raise UsageError(
                f"{team} takes {'float commands' if size else 'integer choices'} of shape "
                f"{shape}, not {action.dtype} {tuple(action.shape)}"
            )
        checked[team] = action.nan_to_num().clamp(-1, 1) if size else action[..., None]
    return checked


def heard(alive: Tensor, radio: bool) -> Tensor:
    """`View.neighbours`. Places are unknown, so with a radio everyone hears everyone."""
    return teammates(alive) if radio else torch.empty(*alive.shape, 0, dtype=torch.int64)


def check_finite(values: Tensor, source: str, what: str) -> None:
    if not math.isfinite(values.sum()) and not values.isfinite().all():  # the sum is quicker
        raise UsageError(f"{source} gave {what} that holds NaN or infinity")
