"""Running an ordinary `nn.Module` on a flat vector of weights."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call


class FlatModule:
    """The module only lends its form, and runs in evaluation mode.

    Its trainable parameters are laid end to end, as every network's are here. So one optimiser,
    target copy, population or checkpoint serves for any module.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module, device = module.eval(), torch.get_default_device()
        trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
        constants = (*module.named_parameters(), *module.named_buffers())
        self._constants = {name: c.to(device) for name, c in constants if name not in trained}
        # A matrix is stored as [in, out], like the stock ones, where torch has [out, in].
        stored = {name: _transposed(p.detach()).to(device) for name, p in trained.items()}
        self.shapes = {name: tensor.shape for name, tensor in stored.items()}
        self.sizes = [tensor.numel() for tensor in stored.values()]
        self.initial_weights = torch.cat([torch.empty(0), *(t.flatten() for t in stored.values())])

    def forward(self, weights: Tensor, *inputs: Tensor) -> Any:
        if not (self.shapes or self._constants):
            return self.module(*inputs)
        parts = zip(self.shapes.items(), weights.split_with_sizes(self.sizes), strict=True)
        parameters = {name: _transposed(part.view(shape)) for (name, shape), part in parts}
        return functional_call(self.module, parameters | self._constants, inputs)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's layers draw from its global generator, so that is seeded, and then put back."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield


def _transposed(tensor: Tensor) -> Tensor:
    return tensor.T if tensor.dim() == 2 else tensor
