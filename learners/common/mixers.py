"""Running a mixer, which is an ordinary `nn.Module`, on a flat vector of weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from swarm.backend.accelerate import accelerated_by
from swarm.core.errors import UsageError


class FlatMixer:
    """A mixer's `forward(q [batch, agent], state [batch, feature])` gives the team's `[batch]`.

    The module only lends its form. Its parameters are laid end to end, as every network's are
    here, so the learner's one optimiser, target copy and checkpoint cover them. It runs in
    evaluation mode. It may also have

    - `uses_state = False`, which saves computing and storing the global state;
    - `initialise(generator)`, to draw its first parameters from the learner's own generator.
    """

    def __init__(self, module: nn.Module, generator: torch.Generator) -> None:
        self.module = module.eval()
        self.uses_state: bool = getattr(module, "uses_state", True)
        if initialise := getattr(module, "initialise", None):
            initialise(generator)
        device = torch.get_default_device()
        trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
        constants = (*module.named_parameters(), *module.named_buffers())
        self._constants = {name: c.to(device) for name, c in constants if name not in trained}
        # A matrix is stored as [in, out], like the agents' own, where torch has [out, in].
        stored = {name: _transposed(p.detach()).to(device) for name, p in trained.items()}
        self._shapes = {name: tensor.shape for name, tensor in stored.items()}
        self.initial_weights = torch.cat([torch.empty(0), *(t.flatten() for t in stored.values())])

    @accelerated_by("swarm.learners.kernels.qmixer.mix")
    def __call__(self, weights: Tensor, q: Tensor, state: Tensor) -> Tensor:
        """`[..., 1, count]` from `q [..., agent, count]` and `state [..., feature]`.

        `count` is 1, except in an ensemble, whose members are each mixed apart.
        """
        *leading, agents, count = q.shape
        q_rows = q.transpose(-1, -2).reshape(-1, agents)
        state_rows = state[..., None, :].expand(*leading, count, -1).flatten(0, -2)
        q_total = self._forward(weights, q_rows, state_rows)
        if q_total.shape not in ((len(q_rows),), (len(q_rows), 1), (len(q_rows), 1, 1)):
            raise UsageError(
                f"the mixer {type(self.module).__name__} must turn q of shape {list(q_rows.shape)} "
                f"into one value for each row, [{len(q_rows)}], not {list(q_total.shape)}"
            )
        return q_total.reshape(*leading, 1, count)

    def _forward(self, weights: Tensor, q: Tensor, state: Tensor) -> Tensor:
        if not (self._shapes or self._constants):
            return self.module(q, state)
        parts = weights.split_with_sizes([shape.numel() for shape in self._shapes.values()])
        parameters = {
            name: _transposed(part.view(shape))
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
        return functional_call(self.module, parameters | self._constants, (q, state))


def build_mixer(
    make: Callable[[], nn.Module | None], seed: int, generator: torch.Generator
) -> FlatMixer | None:
    """torch's layers draw from its global generator, so that is seeded, and then put back."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        module = make()
    return None if module is None else FlatMixer(module, generator)


def _transposed(tensor: Tensor) -> Tensor:
    return tensor.T if tensor.dim() == 2 else tensor
