"""From plain arrays, such as a robot has, to what a policy takes inside an Env."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from swarm.agents.networks.base import Network
from swarm.core.env import TeamSpec, View, teammates
from swarm.core.errors import UsageError

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("observation", "memory"), np.float32),
    **dict.fromkeys(("alive", "legal"), np.bool_),
    "neighbours": np.int64,
}


def fits_any_size(network: Network) -> bool:
    """Whether all agents run the same weights on like inputs, so that their number is free."""
    design, spec = network.design, network.spec
    tied = design.control in ("centralized", "grouped") or design.sharing == "none" or design.ids
    return not tied and len(spec.role_names) == len(set(spec.choices)) == 1


def as_view(
    network: Network,
    observation: Tensor,
    alive: Tensor | None = None,
    legal: Tensor | None = None,
    neighbours: Tensor | None = None,
    seed: Tensor | None = None,
    step: Tensor | None = None,
) -> View:
    """From `[world, agent, ...]` tensors.

    Unless told otherwise all agents are alive, hear each other and may take any of their actions.
    """
    if alive is None:
        alive = torch.ones_like(observation[..., 0], dtype=torch.bool)
    if legal is None:
        legal = network.spec.legal[: 1 if fits_any_size(network) else None]
    if neighbours is None:
        neighbours = teammates(alive) if network.design.uses_radio else alive[..., None]
    clock = torch.zeros_like(observation[:, 0, 0], dtype=torch.int64)
    seed, step = clock if seed is None else seed, clock if step is None else step
    return View(observation, observation[:, 0], alive, legal, neighbours, seed, step)


def team_for(network: Network, shape: tuple[int, ...]) -> TeamSpec:
    """The network's team, resized to the number of agents in an observation of this shape."""
    spec, free = network.spec, fits_any_size(network)
    agents = shape[-2] if len(shape) > 1 else 1
    if not (
        all(shape)
        and 1 <= len(shape) <= 3
        and shape[-1] == spec.observation_size
        and (free or agents == spec.agents)
    ):
        wanted = f"[{'agents' if free else spec.agents}, {spec.observation_size}]"
        raise UsageError(f"the policy takes observations of shape {wanted}, not {list(shape)}")
    if agents == spec.agents:
        return spec
    each = {name: getattr(spec, name)[:1] * agents for name in ("roles", "commands", "choices")}
    return replace(spec, **each)


def as_tensors(
    network: Network, observation: ArrayLike, **others: ArrayLike | None
) -> dict[str, Tensor]:
    """Those that are given, each as `[world, agent, ...]`."""
    missing = (None,) * (3 - np.ndim(observation))  # the leading axes that the caller left out
    given = {name: value for name, value in others.items() if value is not None}
    tensors = {
        name: torch.from_numpy(np.array(value, _TYPES[name])[(*missing, ...)])
        for name, value in (given | {"observation": observation}).items()
    }
    _check_shapes(network, tensors)
    return tensors


def _check_shapes(network: Network, tensors: dict[str, Tensor]) -> None:
    rows = tuple(tensors["observation"].shape[:2])
    blank = network.blank_memory(rows[0])
    for name, tensor in tensors.items():
        wanted = {
            "memory": None if blank is None else tuple(blank.shape),
            "alive": rows,
            "legal": (*rows, max(network.spec.choices)),
        }.get(name, (*rows, *tensor.shape[-1:]))
        if wanted is None:
            raise UsageError("this policy has no memory, so pass None")
        if tuple(tensor.shape) != wanted:
            raise UsageError(f"{name} must have shape {list(wanted)}, not {list(tensor.shape)}")
    if "neighbours" in tensors and (tensors["neighbours"] >= rows[1]).any():
        raise UsageError(f"neighbours are indices below {rows[1]}, or -1 for none")
