"""A table in the place of a network."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from swarm.agents.networks.layers import Layers
from swarm.agents.networks.team import TeamNetwork
from swarm.core.env import View
from swarm.core.policy import Memory

ROWS, ROOT = 16_381, 10_001  # a prime, and a number whose powers reach every row but the first


@dataclass(frozen=True)
class Table(TeamNetwork):
    """Inputs are rounded to multiples of `cell`, and a hash of them picks a row.

    Each one-hot input of fewer than ROWS features has a row of its own.
    """

    cell: float = 1.0

    @cached_property
    def layers(self) -> Layers:
        return Layers(((ROWS, self.group_size * self.outputs),))

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        return torch.zeros(self.size)

    def __call__(self, weights: Tensor, view: View, memory: Memory) -> tuple[Tensor, Memory]:
        places = self.places(view)
        if weights.dim() > 1:  # each candidate has an equal run of the worlds
            worlds = places.shape[-3]
            candidate = torch.arange(worlds) // (worlds // len(weights))
            places = places + self.size * candidate[:, None, None]
        return weights.flatten()[places], None

    def messages(self, weights: Tensor, view: View, memory: Memory) -> None:
        return None

    def places(self, view: View) -> Tensor:
        """`[..., agent, choice]` where in the weights each value is."""
        cells = (self._inputs(view).nan_to_num(0, 0, 0) / self.cell).round().long()
        row = (cells % ROWS * self._powers[: cells.shape[-1]]).sum(-1, keepdim=True) % ROWS
        width = self.layers.shapes[0][1]
        places = (row * width + torch.arange(width)).reshape(*view.alive.shape, -1)
        if self.copies == 1:
            return places
        controller = torch.arange(self.spec.agents) // self.group_size
        own = self.spec.role_index if self.design.sharing == "role" else controller
        return places + self.layers.size * own[:, None]

    @cached_property
    def _powers(self) -> Tensor:
        most = (self.spec.observation_size + self.tags.shape[1]) * self.spec.agents
        return torch.tensor([pow(ROOT, power, ROWS) for power in range(most)])
