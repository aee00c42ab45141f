"""Trying a user's module on a few rows, so that a mistake is named before any training."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from swarm.core.errors import UsageError
from swarm.core.layout import Layout
from swarm.core.noise import Noise

ROWS = 7  # unlike any usual width, so that a wrong axis shows


@dataclass(frozen=True)
class Trial:
    """What running a module has shown of it."""

    memory_size: int
    units: int  # the outputs of all its layers, for one row
    last_parameters: frozenset[str]  # those of the last layer that ran and has any


def example_inputs(layout: Layout, memory_size: int) -> Tensor:
    """`[row, input + memory]` on the CPU. Swarm's own hash draws them, so torch cannot matter."""
    seeds = torch.arange(ROWS, device="cpu")
    x = Noise(seeds, torch.zeros_like(seeds)).normal("example", layout.size + memory_size)
    return torch.cat([layout.without_junk(x[:, : layout.size]), x[:, layout.size :]], -1)


def refuse_layers(module: nn.Module) -> None:
    """Those that would act otherwise in an update than in play."""
    for name, layer in module.named_modules():
        place = f"{type(module).__name__}.{name} ({type(layer).__name__})"
        if isinstance(layer, _BatchNorm) or getattr(layer, "track_running_stats", False):
            raise UsageError(
                f"{place} uses batch norm, which cannot work here: an agent's action must not "
                "depend on the other rows of its batch. Use nn.LayerNorm"
            )
        if _dropout_rate(layer):
            raise UsageError(
                f"{place} uses dropout, which cannot work here: an update must see the outputs "
                "that chose the actions, and runs must repeat. Remove it, or set its rate to 0"
            )


@torch.no_grad()
def try_module(module: nn.Module, layout: Layout, outputs: int) -> Trial:
    """Raises a UsageError unless the module is a function from each row to its outputs."""
    name, memory_size = type(module).__name__, getattr(module, "memory_size", 0)
    if not (isinstance(memory_size, Integral) and int(memory_size) >= 0):
        raise UsageError(f"{name}.memory_size must be a whole number, not {memory_size!r}")
    rows = _Rows(module.train(), layout.size, outputs, int(memory_size))
    x, ran = example_inputs(layout, rows.memory_size), list[tuple[nn.Module, Any]]()
    hooks = [
        layer.register_forward_hook(lambda layer, _, result: ran.append((layer, result)))
        for layer in module.modules()
    ]
    first = rows(x)
    for hook in hooks:
        hook.remove()

    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise UsageError(f"{name} has no parameters to train; a list of layers needs nn.ModuleList")
    if not first.isfinite().all():
        raise UsageError(f"{name}.forward gives NaN or infinity; note that a set may be empty")
    if not rows(x).equal(first):
        raise UsageError(
            f"{name}.forward gives other outputs each time, as dropout does. It may neither draw "
            "random numbers nor keep a state; for a state, give it a `memory_size`"
        )
    if not rows(x[:2]).allclose(first[:2], 1e-3, 1e-4):
        raise UsageError(
            f"{name}.forward mixes the rows of its input, as batch norm does. Each row is one "
            "agent's step, and its outputs may depend on that row alone"
        )
    units = sum(result.numel() for _, result in ran if isinstance(result, Tensor)) // ROWS
    return Trial(rows.memory_size, units, _last_parameters(module, [layer for layer, _ in ran]))


@dataclass(frozen=True)
class _Rows:
    """Calls a module, and checks the shapes of what it returns."""

    module: nn.Module
    inputs: int
    outputs: int
    memory_size: int

    def __call__(self, rows: Tensor) -> Tensor:
        x, memory = (part.clone() for part in rows.split([self.inputs, self.memory_size], -1))
        arguments, widths = (x,), {"outputs": self.outputs}
        if self.memory_size:
            arguments, widths = (x, memory), widths | {"a memory": self.memory_size}  # type: ignore[assignment]
        given = " and ".join(str(list(each.shape)) for each in arguments)
        call = f"{type(self.module).__name__}.forward, given {given},"
        try:
            result = self.module(*arguments)
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            raise UsageError(f"{call} fails: {error}") from error

        results = result if self.memory_size and isinstance(result, tuple | list) else [result]
        wanted = [[len(rows), width] for width in widths.values()]
        if [_shape(each) for each in results] != wanted:
            must = " and ".join(f"{what} {at}" for what, at in zip(widths, wanted, strict=True))
            found = " and ".join(str(_shape(each)) for each in results)
            raise UsageError(f"{call} must return {must}, not {found}")
        if not x.equal(rows[:, : self.inputs]):
            raise UsageError(f"{call} writes into its input; make a new tensor instead")
        return torch.cat([*results], -1)


def _shape(value: object) -> list[int] | str:
    if not isinstance(value, Tensor):
        return "None" if value is None else f"a {type(value).__name__}"
    return list(value.shape) if value.dtype == torch.float32 else f"a tensor of {value.dtype}"


def _dropout_rate(layer: nn.Module) -> float:
    if isinstance(layer, _DropoutNd):
        return layer.p
    return layer.dropout if isinstance(layer, nn.MultiheadAttention | nn.RNNBase) else 0.0


def _last_parameters(module: nn.Module, ran: list[nn.Module]) -> frozenset[str]:
    """A module's hook runs after those of its layers, so it counts only if they have none."""
    owners = [layer for layer in ran if [*layer.parameters(recurse=False)]] or [module]
    innermost = [layer for layer in owners if not [*layer.children()]] or owners
    own = set(innermost[-1].parameters())
    return frozenset(name for name, parameter in module.named_parameters() if parameter in own)
