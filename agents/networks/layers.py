"""Layers that own no weights: each call takes them as one flat vector, or a stack of vectors."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from swarm.backend.accelerate import accelerated_by
from swarm.core.layout import masked_mean

Activation = Literal["relu", "tanh"]


@dataclass(frozen=True)
class Layers:
    """How affine layers of these (inputs, outputs) lie in a flat vector: matrix, bias, matrix..."""

    shapes: tuple[tuple[int, int], ...]

    @cached_property
    def parts(self) -> list[int]:
        return [n for inputs, outputs in self.shapes for n in (inputs * outputs, outputs)]

    @property
    def size(self) -> int:
        return sum(self.parts)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        """Normal matrices of variance 1 / fan-in, the last one scaled, and zero biases."""
        parts = []
        for fan_in, fan_out in self.shapes:
            matrix = torch.randn(fan_in * fan_out, generator=generator) / fan_in**0.5
            parts += [matrix, torch.zeros(fan_out)]
        parts[-2] *= last_gain
        return torch.cat(parts)

    def fan_in_std(self) -> Tensor:
        """`[size]` 1 / sqrt(fan-in) for each weight and bias."""
        return torch.cat([torch.full(((n + 1) * m,), n**-0.5) for n, m in self.shapes])

    def unpack(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's `matrix [..., in, out]` and `bias [..., out]` in `weights [..., size]`."""
        parts = weights.split_with_sizes(self.parts, -1)
        matrices = (
            m.unflatten(-1, shape) for m, shape in zip(parts[::2], self.shapes, strict=True)
        )
        return list(zip(matrices, parts[1::2], strict=True))


@dataclass(frozen=True)
class MLP:
    """A perceptron with a linear last layer. `widths` runs from the input to the output."""

    widths: tuple[int, ...]
    activation: Activation = "relu"

    @cached_property
    def layers(self) -> Layers:
        return Layers(tuple(itertools.pairwise(self.widths)))

    @cached_property
    def size(self) -> int:
        return self.layers.size

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        return self.layers.initial(generator, last_gain)

    @accelerated_by("swarm.agents.kernels.perceptron.perceptron")
    def __call__(self, weights: Tensor, x: Tensor) -> Tensor:
        """`weights [..., size]` and `x [..., rows, in]`, whose leading axes broadcast."""
        *hidden, last = self.layers.unpack(weights)
        for layer in hidden:
            x = activate(affine(x, *layer), self.activation)
        return affine(x, *last)


def affine(x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """`x [..., rows, in]` through `matrix [..., in, out]` and `bias [..., out]`."""
    return (x @ matrix).add_(bias if bias.dim() == 1 else bias[..., None, :])


def team_affine(x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """`x [..., world, agent, in]` through one matrix, or `[candidate, agent or 1, in, out]`.

    Each candidate has an equal run of the worlds.
    """
    if bias.dim() == 1:
        return affine(x, matrix, bias)
    runs = x.unflatten(-3, (len(matrix), -1))
    return torch.einsum("...cwai,caio->...cwao", runs, matrix).add_(bias[:, None]).flatten(-4, -3)


def team_apply(function: Callable[[Tensor, Tensor], Tensor], weights: Tensor, x: Tensor) -> Tensor:
    """As `team_affine`, for `weights [size]` or `[candidate, agent or 1, size]`.

    `function` takes `weights [..., size]` and `x [..., rows, in]`, as an MLP does.
    """
    if weights.dim() == 1:
        return function(weights, x)
    if x.dim() == 3 and weights.shape[1] == 1:  # a candidate's rows lie together already
        rows = x.reshape(*weights.shape[:2], -1, x.shape[-1])
        return function(weights, rows).view(*x.shape[:2], -1)
    runs = x.unflatten(-3, (len(weights), -1))
    axes, places = ((-4, -2), (0, 1)) if weights.shape[1] > 1 else ((-4,), (0,))
    runs = runs.movedim(axes, places)
    out = function(weights, runs.reshape(*weights.shape[:2], -1, x.shape[-1]))
    return out.view(*runs.shape[:-1], -1).movedim(places, axes).flatten(-4, -3)


def activate(x: Tensor, activation: Activation) -> Tensor:
    """It may write into `x`."""
    return x.relu_() if activation == "relu" else tanh(x)


def tanh(x: Tensor) -> Tensor:
    """By way of the sigmoid, which a CPU computes several times faster."""
    return (2 * x).sigmoid_().mul(2).sub_(1)


def gru(of_input: Tensor, of_state: Tensor, state: Tensor) -> Tensor:
    """The next state of a gated recurrent unit (Cho et al., 2014), as in `torch.nn.GRUCell`.

    `of_input` and `of_state` are affine maps of each, three times as wide as the state.
    """
    widths = [2 * state.shape[-1], state.shape[-1]]
    (gates, fresh), (more, recalled) = (
        x.split_with_sizes(widths, -1) for x in (of_input, of_state)
    )
    reset, keep = (gates + more).sigmoid_().chunk(2, -1)
    return tanh(fresh.addcmul(reset, recalled)).lerp(state, keep)


def mean_message(messages: Tensor, neighbours: Tensor) -> Tensor:
    """The mean of `messages [..., agent, feature]` over `neighbours [..., agent, k]`, or 0."""
    return masked_mean(inbox(messages, neighbours), neighbours >= 0)


def inbox(messages: Tensor, neighbours: Tensor) -> Tensor:
    """`[..., agent, k, feature]` each neighbour's message. Agent 0's stands in for nobody's."""
    features = messages.shape[-1]
    rows = messages.reshape(-1, features)
    row_numbers = torch.arange(rows.shape[0], device=messages.device)
    first = row_numbers.view(*messages.shape[:-1], 1)[..., :1, :]  # the row of each team's agent 0
    heard = rows.index_select(0, (neighbours.clamp_min(0) + first).flatten())
    return heard.view(*neighbours.shape, features)
