"""QMIX's mixing network in a kernel, and its gradient in another.

As tensor operations, these few sums took a quarter of QMIX's time.
"""

import math
from typing import Any

import torch
from torch import Tensor

from swarm.backend.kernel import ONE, ZERO, Array, device, f32, launch, summing


def mix(terms: Tensor, values: Tensor) -> Tensor:
    """`[..., 1, count]` mean(|1 + w2| elu(mean over agents of |1 + W1| q + b1)) + b2.

    `terms [..., feature]` are W1, b1, w2 and b2 in a row, and `values [..., agent, count]` are q.
    """
    return _Mix.apply(terms, values)  # type: ignore[no-untyped-call]


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: Tensor, values: Tensor) -> Tensor:
        *leading, agents, count = values.shape
        rows, width = math.prod(leading), terms.shape[-1] // (agents + 2)
        inputs = terms.contiguous().view(rows, -1), values.contiguous().view(rows, agents, count)
        hidden, total = terms.new_empty(rows, count, width), terms.new_empty(rows, count)
        launch(_forward, rows, *inputs, hidden, total)
        ctx.save_for_backward(*inputs, hidden)
        return total.view(*leading, 1, count)

    @staticmethod
    def backward(ctx: Any, by_total: Tensor) -> tuple[Tensor, Tensor]:
        terms, values, hidden = ctx.saved_tensors
        by_terms, by_values = torch.zeros_like(terms), torch.empty_like(values)
        rows, leading = by_total.contiguous().view(-1, values.shape[-1]), by_total.shape[:-2]
        launch(_backward, rows.shape[0], terms, values, hidden, rows, by_terms, by_values)
        return by_terms.view(*leading, -1), by_values.view(*leading, *values.shape[1:])


@summing
def _forward(row: int, terms: Array, values: Array, hidden: Array, total: Array) -> None:
    agents, width = values.shape[1], hidden.shape[2]
    bias, second = terms[row, agents * width :], terms[row, (agents + 1) * width :]
    for c in range(values.shape[2]):
        units, weighted = hidden[row, c], ZERO
        for k in range(width):
            units[k] = bias[k]
        for agent in range(agents):
            first, share = terms[row, agent * width :], values[row, agent, c] / f32(agents)
            for k in range(width):
                units[k] += abs(ONE + first[k]) * share
        for k in range(width):
            units[k] = units[k] if units[k] > 0 else math.exp(units[k]) - ONE
        for k in range(width):
            weighted += abs(ONE + second[k]) * units[k]
        total[row, c] = weighted / f32(width) + second[width]


@summing
def _backward(
    row: int, terms: Array, values: Array, hidden: Array, by_total: Array,
    by_terms: Array, by_values: Array,
) -> None:  # fmt: skip
    agents, width = values.shape[1], hidden.shape[2]
    second, by_bias = terms[row, (agents + 1) * width :], by_terms[row, agents * width :]
    by_second = by_bias[width:]
    for c in range(values.shape[2]):
        units, by_unit = hidden[row, c], by_total[row, c] / f32(width)
        by_second[width] += by_total[row, c]
        for k in range(width):
            by_second[k] += by_unit * units[k] * math.copysign(ONE, ONE + second[k])
            by_bias[k] += by_unit * _slope(second[k], units[k])
        for agent in range(agents):
            first, by_first = terms[row, agent * width :], by_terms[row, agent * width :]
            share, by_share = values[row, agent, c] / f32(agents), ZERO
            for k in range(width):
                by_sum = by_unit * _slope(second[k], units[k])
                by_first[k] += by_sum * share * math.copysign(ONE, ONE + first[k])
                by_share += by_sum * abs(ONE + first[k])
            by_values[row, agent, c] = by_share / f32(agents)


@device
def _slope(second: float, unit: float) -> float:
    """Of |1 + w2| elu(x) by x, from the elu's output."""
    return abs(ONE + second) * (ONE if unit > 0 else unit + ONE)
