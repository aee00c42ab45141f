"""Running a mixer, which is an ordinary `nn.Module`, on a flat vector of weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from swarm.agents.networks.flat import FlatModule, seeded
from swarm.backend.accelerate import accelerated_by
from swarm.core.errors import UsageError


class FlatMixer(FlatModule):
    """A mixer's `forward(q [batch, agent], state [batch, feature])` gives the team's `[batch]`.

    The learner's one optimiser, target copy and checkpoint cover its weights. It may also have

    - `uses_state = False`, which saves computing and storing the global state;
    - `uses_observations = True`, to be given the agents' observations in the state's place;
    - `initialise(generator)`, to draw its first parameters from the learner's own generator.
    """

    def __init__(self, module: nn.Module, generator: torch.Generator) -> None:
        self.uses_observations: bool = getattr(module, "uses_observations", False)
        self.uses_state: bool = getattr(module, "uses_state", not self.uses_observations)
        if initialise := getattr(module, "initialise", None):
            initialise(generator)
        super().__init__(module)

    @accelerated_by("swarm.learners.kernels.qmixer.mix")
    def __call__(self, weights: Tensor, q: Tensor, state: Tensor) -> Tensor:
        """`[..., 1, count]` from `q [..., agent, count]` and `state [..., feature]`.

        `count` is 1, except in an ensemble, whose members are each mixed apart.
        """
        *leading, agents, count = q.shape
        q_rows = q.transpose(-1, -2).reshape(-1, agents)
        state_rows = state[..., None, :].expand(*leading, count, -1).flatten(0, -2)
        q_total = self.forward(weights, q_rows, state_rows)
        if q_total.shape not in ((len(q_rows),), (len(q_rows), 1), (len(q_rows), 1, 1)):
            raise UsageError(
                f"the mixer {type(self.module).__name__} must turn q of shape {list(q_rows.shape)} "
                f"into one value for each row, [{len(q_rows)}], not {list(q_total.shape)}"
            )
        return q_total.reshape(*leading, 1, count)


def build_mixer(
    make: Callable[[], nn.Module | None], seed: int, generator: torch.Generator
) -> FlatMixer | None:
    with seeded(seed):
        module = make()
    return None if module is None else FlatMixer(module, generator)
