"""A neural policy outside any Env: on plain arrays, as on a robot."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from swarm.agents.network import TeamNetwork
from swarm.env import View, teammates
from swarm.errors import UsageError
from swarm.noise import Noise

if TYPE_CHECKING:
    from swarm.agents.policy import NeuralPolicy


def fits_any_size(network: TeamNetwork) -> bool:
    """Whether all agents run the same weights on like inputs, so that their number is free."""
    design, spec = network.design, network.spec
    tied = design.control == "centralized" or design.sharing == "none" or design.ids
    return not tied and len(spec.role_names) == len(set(spec.choices)) == 1


def act(
    policy: "NeuralPolicy",
    observation: Tensor,
    memory: Tensor | None = None,
    alive: Tensor | None = None,
    legal: Tensor | None = None,
    neighbours: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`Policy.act` on `[world, agent, ...]` tensors.

    Unless told otherwise all agents are alive, hear each other and may take any of their actions.
    """
    network = policy.network
    if alive is None:
        alive = torch.ones_like(observation[..., 0], dtype=torch.bool)
    if legal is None:
        legal = network.spec.legal[: 1 if fits_any_size(network) else None]
    if neighbours is None:
        neighbours = teammates(alive) if network.design.uses_radio else alive[..., None]
    clock = torch.zeros_like(observation[:, 0, 0], dtype=torch.int64)
    view = View(observation, observation[:, 0], alive, legal, neighbours, clock, clock)
    return policy.act(view, memory, Noise(clock, clock))


@torch.no_grad()
def predict(
    policy: "NeuralPolicy", observation: ArrayLike, **others: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """See `NeuralPolicy.predict`."""
    seen, spec = np.asarray(observation), policy.network.spec
    free = fits_any_size(policy.network)
    agents = seen.shape[-2] if seen.ndim > 1 else 1
    if not (
        seen.size
        and 1 <= seen.ndim <= 3
        and seen.shape[-1] == spec.observation_size
        and (free or agents == spec.agents)
    ):
        wanted = f"[{'agents' if free else spec.agents}, {spec.observation_size}]"
        raise UsageError(f"the policy takes observations of shape {wanted}, not {list(seen.shape)}")
    if agents != spec.agents:
        each = {name: getattr(spec, name)[:1] * agents for name in ("roles", "commands", "choices")}
        policy = policy.for_team(replace(spec, **each))

    missing = (None,) * (3 - seen.ndim)  # the leading axes that the caller left out
    given = {name: value for name, value in others.items() if value is not None}
    tensors = {
        name: torch.from_numpy(np.array(value, _TYPES[name])[(*missing, ...)])
        for name, value in (given | {"observation": seen}).items()
    }
    _check_shapes(policy.network, tensors)
    actions, memory = act(policy, **tensors)
    first = (0,) * len(missing)
    return actions.numpy()[first], None if memory is None else memory.numpy()[first]


_TYPES: dict[str, Any] = {
    **dict.fromkeys(("observation", "memory"), np.float32),
    **dict.fromkeys(("alive", "legal"), np.bool_),
    "neighbours": np.int64,
}


def _check_shapes(network: TeamNetwork, tensors: dict[str, Tensor]) -> None:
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
