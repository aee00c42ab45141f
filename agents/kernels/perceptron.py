"""A perceptron in one CPU kernel, and its gradient in another.

Rows go through all the layers a block at a time, while they are in the cache. A row's result does
not depend on the others, to the last bit.
"""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from swarm.agents.kernels import tiles
from swarm.agents.kernels.tiles import LINEAR, product, times_derivative
from swarm.agents.networks.layers import MLP
from swarm.backend import vectors
from swarm.backend.accelerate import plain_gradients
from swarm.backend.kernel import Array, device, launch

BLOCK = 8 * tiles.ROWS
WIDEST = 256  # past this a layer outgrows the cache, and a BLAS is as fast
_ONES = np.ones((1, BLOCK), np.float32)
_FLOAT = torch.empty(0, dtype=torch.float32, device="cpu")


def perceptron(mlp: MLP, weights: Tensor, x: Tensor) -> Any:
    """`MLP.__call__`, for float32 on a CPU."""
    if not _applies(mlp, weights, x):
        return NotImplemented
    if weights.dim() > 1 and weights.shape[:-1] != x.shape[:-2]:
        groups = np.broadcast_shapes(weights.shape[:-1], x.shape[:-2])
        weights, x = weights.expand(*groups, -1), x.expand(*groups, -1, -1)
    if torch.is_grad_enabled() and (weights.requires_grad or x.requires_grad):
        return _Differentiable.apply(weights, x, mlp)  # type: ignore[no-untyped-call]
    return _run(mlp, weights, x, keep=False)[0]


def _applies(mlp: MLP, weights: Tensor, x: Tensor) -> bool:
    plain = type(weights) is type(x) is Tensor and weights.dtype is x.dtype is torch.float32
    if not (plain and weights.is_cpu and x.is_cpu and vectors.SUPPORTED):
        return False
    fits = x.shape[-1] == mlp.widths[0] and weights.shape[-1] == mlp.size  # they check no bounds
    return fits and x.numel() > 0 and max(mlp.widths[1:]) <= WIDEST


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, mlp: MLP) -> Tensor:
        out, ctx.arrays = _run(mlp, weights, x, keep=True)
        ctx.mlp = mlp
        ctx.save_for_backward(weights, x)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, wanted = ctx.saved_tensors, ctx.needs_input_grad[:2]
        if torch.is_grad_enabled():
            return *plain_gradients(ctx.mlp, inputs, [by_out]), None
        (weights, x, _), plan = ctx.arrays, _plan(ctx.mlp, threading.get_ident())
        by_weights = by_out.new_zeros(inputs[0].shape) if wanted[0] else None
        by_x = by_out.new_empty(inputs[1].shape) if wanted[1] else None
        arrays = (
            *ctx.arrays,
            _grouped(by_out, len(x)),
            weights[:0] if by_weights is None else by_weights.numpy().reshape(weights.shape),
            x[:0] if by_x is None else by_x.numpy().reshape(x.shape),
        )
        scratch = plan.transposes, plan.block[0], _ONES
        launch(_backward, len(x), plan.widths, plan.kind, *arrays, *scratch)
        return by_weights, by_x, None


def _run(mlp: MLP, weights: Tensor, x: Tensor, keep: bool) -> tuple[Tensor, tuple[Array, ...]]:
    """The outputs; then the weights, the rows and, with `keep`, the hidden layers side by side."""
    plan, out = _plan(mlp, threading.get_ident()), x.new_empty(*x.shape[:-1], mlp.widths[-1])
    # A part of a longer vector may start in the middle of a cache line, which slows every load.
    weights = weights.clone() if weights.data_ptr() % 64 else weights
    stack = np.ascontiguousarray(weights.numpy()).reshape(-1, mlp.size)
    rows = _grouped(x, len(stack))
    hidden = _empty(*rows.shape[:2], plan.block.shape[-1]) if keep else plan.block
    arrays = stack, rows, hidden
    launch(_forward, len(stack), plan.widths, plan.kind, *arrays, _grouped(out, len(stack)))
    return out, arrays


class _Plan(NamedTuple):
    widths: Array
    kind: int  # of activation
    block: Array  # memory for the hidden layers of a block of rows
    transposes: Array  # memory for the matrices


@functools.lru_cache(64)
def _plan(mlp: MLP, thread: int) -> _Plan:
    kind = tiles.RELU if mlp.activation == "relu" else tiles.TANH
    block = _empty(1, BLOCK, sum(mlp.widths[1:-1]))
    return _Plan(np.array(mlp.widths), kind, block, _empty(mlp.size))


def _grouped(rows: Tensor, groups: int) -> Array:
    """`[group, row, feature]`"""
    return np.ascontiguousarray(rows.numpy()).reshape(groups, -1, rows.shape[-1])


def _empty(*shape: int) -> Array:
    """torch aligns it to the cache's lines, and numpy would not."""
    return _FLOAT.new_empty(shape).numpy()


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
            product(outputs, inputs, matrix, matrix[-1:], LINEAR if last else kind)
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
    transposes: Array,
    by_hidden: Array,
    ones: Array,
) -> None:
    """`by_weights` and `by_x` are empty where they are not wanted."""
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
                product(by_matrix[:-1], inputs.T, by_outputs, by_matrix[:-1], LINEAR)
                by_bias = by_matrix[-1:]
                product(by_bias, ones[:, : len(inputs)], by_outputs, by_bias, LINEAR)
            transpose = transposes[at : at + fan_in * fan_out].reshape(-1, fan_in)
            if layer > 1:
                by_inputs = by_hidden[: len(inputs), end - fan_in : end]
                product(by_inputs, by_outputs, transpose, transpose[:0], LINEAR)
                times_derivative(by_inputs, inputs, kind)
                by_outputs, end = by_inputs, end - fan_in
            elif len(by_x):
                product(by_x[g, rows], by_outputs, transpose, transpose[:0], LINEAR)


@device
def _transpose(widths: Array, weights: Array, transposes: Array) -> None:
    at = 0
    for layer in range(1, len(widths)):
        fan_in, fan_out = widths[layer - 1], widths[layer]
        for i in range(fan_in):
            for o in range(fan_out):
                transposes[at + o * fan_in + i] = weights[at + i * fan_out + o]
        at += (fan_in + 1) * fan_out
