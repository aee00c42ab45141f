"""The mean embedding of a set in one CPU kernel, and its gradient in another.

They keep nothing for each member: the backward pass embeds the members again.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.agents.kernels.members import embed_members, embed_set
from swarm.agents.kernels.tiles import LINEAR, product
from swarm.agents.networks.embeddings import MeanEmbedding
from swarm.backend import vectors
from swarm.backend.accelerate import plain_gradients
from swarm.backend.kernel import ONE, ZERO, Array, device, f32, launch
from swarm.backend.structs import matrix
from swarm.backend.vectors import REGISTER_LANES, load_first, store_first, where, width, zeros


def mean_embedding(embedding: MeanEmbedding, weights: Tensor, x: Tensor) -> Any:
    """`MeanEmbedding.__call__`, for float32 on a CPU, where `x` needs no gradient."""
    is_plain = type(weights) is type(x) is Tensor and weights.dtype is x.dtype is torch.float32
    if not (is_plain and x.is_cpu and vectors.SUPPORTED and x.numel()) or x.requires_grad:
        return NotImplemented
    slots, columns = embedding.shape
    fits = x.shape[-1] == slots * columns and weights.shape[-1] == embedding.layers.size
    if not fits or weights.shape[:-1] != x.shape[: weights.dim() - 1]:  # they check no bounds
        return NotImplemented
    return _Embed.apply(weights, x, embedding)  # type: ignore[no-untyped-call]


class _Embed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, embedding: MeanEmbedding) -> Tensor:
        ctx.embedding = embedding
        ctx.save_for_backward(weights, x)
        out = x.new_empty(*x.shape[:-1], embedding.width)
        arrays = _arrays(embedding, weights, x, out)
        launch(_forward, len(arrays[0]), *arrays)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        weights, x = ctx.saved_tensors
        if torch.is_grad_enabled():  # this gradient is to be differentiated in turn
            return *plain_gradients(ctx.embedding, [weights, x], [by_out]), None
        arrays, by_weights = _arrays(ctx.embedding, weights, x, by_out), x.new_zeros(weights.shape)
        launch(_backward, len(arrays[0]), *arrays, by_weights.numpy().reshape(arrays[0].shape))
        return by_weights, None, None


def _arrays(embedding: MeanEmbedding, weights: Tensor, x: Tensor, out: Tensor) -> list[Array]:
    """The weights, inputs and outputs of each group, and scratch for one set."""
    slots, columns = embedding.shape
    layers = weights.detach().clone(memory_format=torch.contiguous_format).numpy()
    layers = layers.reshape(-1, columns, embedding.width)  # the bias is one more row
    rows = [np.ascontiguousarray(each.detach().numpy()) for each in (x, out)]
    rows = [each.reshape(len(layers), -1, each.shape[-1]) for each in rows]
    return [layers, *rows, x.new_empty(slots * (embedding.width + columns)).numpy()]


@device
def _forward(g: int, layers: Array, x: Array, out: Array, scratch: Array) -> None:
    for row in range(x.shape[1]):
        embed_set(x[g, row], layers[g], scratch, out[g, row])


@device
def _backward(
    g: int, layers: Array, x: Array, by_out: Array, scratch: Array, by_layers: Array
) -> None:
    lanes, columns, units = zeros(REGISTER_LANES), layers.shape[1], layers.shape[2]
    slots = x.shape[2] // columns
    for row in range(x.shape[1]):
        count = embed_members(x[g, row], layers[g], scratch)
        embedded = matrix(scratch, 0, count, units)  # it becomes the gradient before the ReLU
        for column in range(0, units, width(lanes)):
            left = units - column
            share = load_first(lanes, by_out, (g, row, column), left) * (ONE / f32(max(count, 1)))
            for member in range(count):
                is_on = load_first(lanes, embedded, (member, column), left) > ZERO
                store_first(where(is_on, share, ZERO), embedded, (member, column), left)
        members = matrix(scratch, slots * units, count, columns)
        product(by_layers[g], members.T, embedded, by_layers[g], LINEAR)
