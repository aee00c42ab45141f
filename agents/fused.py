"""A perceptron in one CPU kernel, and its gradient in another.

Rows go through all the layers a block at a time, while they are in the cache. A row's result does
not depend on the others, to the last bit.
"""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from swarm.agents import tiles
from swarm.agents.tiles import LINEAR, product
from swarm.kernel import Array, device, launch

BLOCK = 8 * tiles.ROWS
WIDEST = 256  # past this a layer outgrows the cache, and a BLAS is as fast
_ONES = np.ones((1, BLOCK), np.float32)


class Shape(Protocol):
    @property
    def widths(self) -> tuple[int, ...]: ...

    @property
    def activation(self) -> str: ...

    @property
    def size(self) -> int: ...

    def plainly(self, weights: Tensor, x: Tensor) -> Tensor:
        """The same function in torch's own operations, which have second derivatives."""


def applies(mlp: Shape, weights: Tensor, x: Tensor) -> bool:
    """Whether the kernels can take these. A tracer, as in an export, cannot see into them."""
    plain = all(type(t) is Tensor and t.is_cpu and t.dtype is torch.float32 for t in (weights, x))
    if not (plain and tiles.SUPPORTED) or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return False
    fits = x.shape[-1] == mlp.widths[0] and weights.shape[-1] == mlp.size  # they check no bounds
    return fits and x.numel() > 0 and max(mlp.widths[1:]) <= WIDEST


def perceptron(mlp: Shape, weights: Tensor, x: Tensor) -> Tensor:
    """`[*groups, *rows, out]` from `weights [*groups, size]` and `x [*groups, *rows, in]`."""
    if torch.is_grad_enabled() and (weights.requires_grad or x.requires_grad):
        return _Differentiable.apply(weights, x, mlp)  # type: ignore[no-untyped-call]
    return _run(mlp, weights, x, keep=False)[0]


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, mlp: Shape) -> Tensor:
        out, ctx.hidden = _run(mlp, weights, x, keep=True)
        ctx.mlp = mlp
        ctx.save_for_backward(weights, x)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, wanted = ctx.saved_tensors, ctx.needs_input_grad[:2]
        if torch.is_grad_enabled():
            out, tracked = ctx.mlp.plainly(*inputs), [t for t in inputs if t.requires_grad]
            found = iter(torch.autograd.grad(out, tracked, by_out, create_graph=True))
            return *(next(found) if want else None for want in wanted), None
        weights, x, by_rows = _arrays(*inputs, by_out)
        by_weights = np.zeros((len(weights) * wanted[0], weights.shape[1]), np.float32)
        by_x = np.empty((len(x) * wanted[1], *x.shape[1:]), np.float32)
        scratch = _empty(weights.shape[1]), _empty(BLOCK, ctx.hidden.shape[-1])
        arrays = weights, x, ctx.hidden, by_rows, by_weights, by_x
        launch(_backward, len(x), *_description(ctx.mlp), *arrays, scratch=scratch)
        pairs = zip((by_weights, by_x), inputs, strict=True)
        return *(
            torch.from_numpy(by.reshape(of.shape)) if len(by) else None for by, of in pairs
        ), None


def _run(mlp: Shape, weights: Tensor, x: Tensor, keep: bool) -> tuple[Tensor, Array]:
    """The outputs, and with `keep` the hidden layers side by side."""
    out = x.new_empty(*x.shape[:-1], mlp.widths[-1])
    stack, rows, outputs = _arrays(weights, x, out)
    hidden = _empty(*(rows.shape[:2] if keep else (1, BLOCK)), sum(mlp.widths[1:-1]))
    launch(_forward, len(stack), *_description(mlp), stack, rows, hidden, outputs)
    return out, hidden


def _description(mlp: Shape) -> tuple[Array, int]:
    return np.array(mlp.widths), tiles.RELU if mlp.activation == "relu" else tiles.TANH


def _arrays(*tensors: Tensor) -> list[Array]:
    """The weights as `[group, size]`, and the rest as `[group, row, feature]`."""
    weights, *rest = (np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors)
    weights = weights.reshape(-1, weights.shape[-1])
    return [weights, *(array.reshape(len(weights), -1, array.shape[-1]) for array in rest)]


def _empty(*shape: int) -> Array:
    """torch aligns it to the cache's lines, and numpy would not."""
    return torch.empty(shape, device="cpu").numpy()


@device
def _forward(
    g: int, widths: Array, kind: int, weights: Array, x: Array, hidden: Array, out: Array
) -> None:
    for first in range(0, x.shape[1], BLOCK):
        inputs, at, column = x[g, first : first + BLOCK, :], 0, 0
        place = first if hidden.shape[1] == x.shape[1] else 0
        layers = hidden[g % len(hidden), place : place + len(inputs)]
        for layer in range(1, len(widths)):
            size = (widths[layer - 1] + 1) * widths[layer]  # the bias is one more row
            matrix = weights[g, at : at + size].reshape(-1, widths[layer])
            last = layer == len(widths) - 1
            outputs = layers[:, column : column + widths[layer]]
            outputs = out[g, first : first + BLOCK, :] if last else outputs
            product(outputs, inputs, matrix, matrix[-1], None, LINEAR if last else kind)
            inputs, at, column = outputs, at + size, column + widths[layer]


@device
def _backward(
    g: int,
    widths: Array,
    kind: int,
    weights: Array,
    x: Array,
    hidden: Array,
    by_out: Array,
    by_weights: Array,
    by_x: Array,
    scratch: tuple[Array, Array],
) -> None:
    """`by_weights` and `by_x` are empty where they are not wanted."""
    transposes, by_hidden = scratch
    _transpose(widths, weights[g], transposes)
    for first in range(0, x.shape[1], BLOCK):
        rows = slice(first, first + BLOCK)
        by_outputs, at, end = by_out[g, rows, :], weights.shape[1], hidden.shape[2]
        for layer in range(len(widths) - 1, 0, -1):
            fan_in, fan_out = widths[layer - 1], widths[layer]
            size = (fan_in + 1) * fan_out
            at -= size
            inputs = hidden[g, rows, end - fan_in : end] if layer > 1 else x[g, rows, :]
            if len(by_weights):
                by_matrix = by_weights[g, at : at + size].reshape(-1, fan_out)
                product(by_matrix[:-1], inputs.T, by_outputs, by_matrix, None, LINEAR)
                ones = _ONES[:, : len(inputs)]
                product(by_matrix[-1:], ones, by_outputs, by_matrix[-1], None, LINEAR)
            transpose = transposes[at : at + fan_in * fan_out].reshape(-1, fan_in)
            if layer > 1:
                by_inputs = by_hidden[: len(inputs), end - fan_in : end]
                product(by_inputs, by_outputs, transpose, None, inputs, kind)
                by_outputs, end = by_inputs, end - fan_in
            elif len(by_x):
                product(by_x[g, rows], by_outputs, transpose, None, None, LINEAR)


@device
def _transpose(widths: Array, weights: Array, transposes: Array) -> None:
    at = 0
    for layer in range(1, len(widths)):
        fan_in, fan_out = widths[layer - 1], widths[layer]
        for i in range(fan_in):
            for o in range(fan_out):
                transposes[at + o * fan_in + i] = weights[at + i * fan_out + o]
        at += (fan_in + 1) * fan_out
