"""The stock QMixer in kernels: its hypernetwork, its mixing network, and that one's gradient.

As tensor operations, the mixing network's few sums would take a quarter of QMIX's time.
"""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from swarm.agents.networks.layers import MLP
from swarm.backend.accelerate import plain_gradients
from swarm.backend.kernel import ONE, ZERO, Array, device, f32, launch, summing
from swarm.learners.common.mixers import FlatMixer
from swarm.learners.kernels.stock import is_edited, is_patched
from swarm.learners.marl.qmix import QMixer


def mix(mixer: FlatMixer, weights: Tensor, q: Tensor, state: Tensor) -> Any:
    """`FlatMixer.__call__`, unless the module is anything but the stock one."""
    module = mixer.module
    if type(module) is not QMixer or is_patched(QMixer) or is_edited():
        return NotImplemented
    first, last = module.hyper_in, module.hyper_out
    hypernetwork = MLP((first.in_features, first.out_features, last.out_features))
    q_total = _Mix.apply(hypernetwork(weights, state), q, module)  # type: ignore[no-untyped-call]
    return q_total + q.mean(-2, keepdim=True) if module.skip else q_total


class _Mix(torch.autograd.Function):
    """`[..., 1, count]` from `terms [..., (W1, b1, w2, b2)]` and `values [..., agent, count]`."""

    @staticmethod
    def forward(ctx: Any, terms: Tensor, values: Tensor, module: QMixer) -> Tensor:
        *leading, agents, count = values.shape
        rows, width = math.prod(leading), terms.shape[-1] // (agents + 2)
        inputs = terms.contiguous().view(rows, -1), values.contiguous().view(rows, agents, count)
        hidden, total = terms.new_empty(rows, count, width), terms.new_empty(rows, count)
        launch(_forward, rows, *inputs, hidden, total)
        ctx.save_for_backward(terms, values)
        ctx.module, ctx.rows = module, (*inputs, hidden)
        return total.view(*leading, 1, count)

    @staticmethod
    def backward(ctx: Any, by_total: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # this gradient is to be differentiated in turn
            definition = partial(_plain_mix, ctx.module)
            return *plain_gradients(definition, ctx.saved_tensors, [by_total]), None
        terms, values, hidden = ctx.rows
        by_terms, by_values = torch.zeros_like(terms), torch.empty_like(values)
        rows, leading = by_total.contiguous().view(-1, values.shape[-1]), by_total.shape[:-2]
        launch(_backward, rows.shape[0], terms, values, hidden, rows, by_terms, by_values)
        return by_terms.view(*leading, -1), by_values.view(*leading, *values.shape[1:]), None


def _plain_mix(module: QMixer, terms: Tensor, values: Tensor) -> Tensor:
    rows = terms.flatten(0, -2)
    totals = [module.mix(q.flatten(0, -2), rows) for q in values.unbind(-1)]
    return torch.stack(totals, -1).view(*values.shape[:-2], 1, -1)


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
            by_bias[k] += by_unit * _derivative(second[k], units[k])
        for agent in range(agents):
            first, by_first = terms[row, agent * width :], by_terms[row, agent * width :]
            share, by_share = values[row, agent, c] / f32(agents), ZERO
            for k in range(width):
                by_sum = by_unit * _derivative(second[k], units[k])
                by_first[k] += by_sum * share * math.copysign(ONE, ONE + first[k])
                by_share += by_sum * abs(ONE + first[k])
            by_values[row, agent, c] = by_share / f32(agents)


@device
def _derivative(second: float, unit: float) -> float:
    """Of |1 + w2| elu(x) by x, from the elu's output."""
    return abs(ONE + second) * (ONE if unit > 0 else unit + ONE)
