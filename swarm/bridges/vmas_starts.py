"""Quick restarts for some of a VMAS batch's worlds.

VMAS resets one world in about the time that it takes to reset a thousand. So starts are drawn a
batch at a time in a spare environment, and each world's rows of its tensors are copied from there.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

Path = tuple[str | int, ...]

# Those whose worlds are wholly in tensors, as a test checks. The others use VMAS's `reset_at`.
COPYABLE = (
    *("balance", "ball_passage", "ball_trajectory", "buzz_wire", "discovery", "dispersion"),
    *("dropout", "flocking", "give_way", "joint_passage", "joint_passage_size", "multi_give_way"),
    *("navigation", "passage", "reverse_transport", "sampling", "transport", "wheel"),
    *("wind_flocking", "simple", "simple_spread", "simple_tag", "simple_world_comm"),
)


class SpareStarts:
    def __init__(self, construct: Callable[..., Any], worlds: int) -> None:
        # Its other size tells an axis of worlds from one that only happens to be as long.
        self.size = self._used = worlds + 1
        self.env = construct(num_envs=self.size)
        self.env.step(self.env.get_random_actions())  # some tensors are first made in a step

    def forget(self) -> None:
        """So that the next starts do not depend on how many came before."""
        self._used = self.size

    def restart(self, env: Any, worlds: Tensor, starts: Tensor) -> Tensor:
        """Give `worlds[i]` the `starts[i]`-th of the unused starts. Returns their observations."""
        count = int(starts.max()) + 1
        if self._used + count > self.size:
            self._draw()
        rows, self._used = self._used + starts, self._used + count
        for path, table, key in _tensors(env.scenario, (), set()):
            ours, theirs = table[key], self._starts.get(path)
            if theirs is not None and ours.shape == (env.num_envs, *theirs.shape[1:]):
                # A new tensor, since two names may share the old one.
                table[key] = ours.index_copy(0, worlds, theirs.index_select(0, rows).to(ours))
        return self._observations[rows]

    def _draw(self) -> None:
        self._observations, self._used = joined(self.env.reset()), 0
        self._starts = {
            path: table[key]
            for path, table, key in _tensors(self.env.scenario, (), set())
            if table[key].shape[:1] == (self.size,)
        }


def joined(observations: Any) -> Tensor:
    """`[world, feature]` from a tensor, or from a list or a dict of such."""
    if isinstance(observations, Tensor):
        return (
            observations if observations.dim() == 2 else observations.reshape(len(observations), -1)
        )
    parts = observations.values() if isinstance(observations, dict) else observations
    return torch.cat([joined(part) for part in parts], 1).float()


def _tensors(owner: Any, path: Path, seen: set[int]) -> Iterator[tuple[Path, Any, Any]]:
    """Each tensor below `owner`: its path, and the dict or list that holds it, with its key."""
    table = owner if isinstance(owner, dict | list) else vars(owner)
    seen.add(id(owner))
    for key, value in table.items() if isinstance(table, dict) else enumerate(table):
        if isinstance(value, Tensor):
            yield (*path, key), table, key
        elif id(value) not in seen and _may_hold_tensors(value):
            yield from _tensors(value, (*path, key), seen)


def _may_hold_tensors(value: Any) -> bool:
    return isinstance(value, dict | list) or (hasattr(value, "__dict__") and not callable(value))
