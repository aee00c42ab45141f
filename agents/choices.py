"""Picking among the legal of a few choices, in kernels: torch is slow along a short last axis.

Values and logits are `[..., choice]`, and `legal` broadcasts to them.
"""

import math
from typing import Any

import torch
from torch import Tensor

from swarm.backend.kernel import ZERO, Array, device, f32, launch
from swarm.core.noise import Noise

_LOWEST = f32(-math.inf)


def greedy(values: Tensor, legal: Tensor) -> Tensor:
    """`[...]` the first of the best choices."""
    if torch.compiler.is_exporting():  # an export cannot see into a kernel
        return values.where(legal, -torch.inf).max(-1).indices
    (rows, allowed), choice = _rows(values, legal), _blank_choices(values)
    launch(_best, rows.shape[0], rows, allowed, choice)
    return choice.view(values.shape[:-1])


def sample(logits: Tensor, legal: Tensor, rng: Noise) -> Tensor:
    """`[..., agent]` drawn by the softmax of `logits [..., agent, choice]`."""
    (rows, allowed), choice = _rows(logits, legal), _blank_choices(logits)
    luck = rng.uniform("choice", logits.shape[-2])
    launch(_sample, rows.shape[0], rows, allowed, luck.view(-1), torch.empty_like(rows), choice)
    return choice.view(luck.shape)


def judge(logits: Tensor, legal: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
    """The log-likelihood of each `choice [...]` under that softmax, and the entropy.

    Their slopes count as constants. That is exact for gradients, and for a Fisher matrix.
    """
    return _Judge.apply(logits, legal, choice)  # type: ignore[no-untyped-call]


class _Judge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, legal: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        rows, allowed = _rows(logits, legal)
        figures = rows.new_empty(2, rows.shape[0])
        slopes = rows.new_empty(2, *rows.shape)
        launch(_judge, rows.shape[0], rows, allowed, choice.reshape(-1), figures, slopes)
        ctx.slopes = slopes.view(2, *logits.shape).unbind()
        likelihood, entropy = figures.view(2, *choice.shape).unbind()
        return likelihood, entropy

    @staticmethod
    def backward(ctx: Any, by_likelihood: Tensor, by_entropy: Tensor) -> tuple[Tensor | None, ...]:
        by_logits = by_likelihood.unsqueeze(-1) * ctx.slopes[0]
        return by_logits.addcmul_(by_entropy.unsqueeze(-1), ctx.slopes[1]), None, None


def _rows(values: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
    shape = values.shape
    values = values.detach() if values.requires_grad else values
    legal = legal if legal.shape == shape else legal.expand(shape)
    return values.contiguous().view(-1, shape[-1]), legal.contiguous().view(-1, shape[-1])


def _blank_choices(values: Tensor) -> Tensor:
    return values.new_empty(values.numel() // values.shape[-1], dtype=torch.int64)


@device
def _best(row: int, values: Array, legal: Array, choice: Array) -> None:
    best, highest = -1, _LOWEST
    for index in range(values.shape[1]):
        better = legal[row, index] & ((values[row, index] > highest) | (best < 0))
        best += better * (index - best)  # a branch would be mispredicted
        highest = max(highest, values[row, index] if legal[row, index] else _LOWEST)
    choice[row] = max(best, 0)


@device
def _softmax(row: int, logits: Array, legal: Array, chances: Array) -> float:
    """Write a row's chances, and return what makes their logarithms when taken from its logits."""
    highest, total = _LOWEST, ZERO
    for index in range(logits.shape[1]):
        highest = max(highest, logits[row, index] if legal[row, index] else _LOWEST)
    for index in range(logits.shape[1]):
        chances[row, index] = math.exp(logits[row, index] - highest) if legal[row, index] else ZERO
        total += chances[row, index]
    for index in range(logits.shape[1]):
        chances[row, index] /= total
    return highest + math.log(total)


@device
def _sample(
    row: int, logits: Array, legal: Array, luck: Array, chances: Array, choice: Array
) -> None:
    _softmax(row, logits, legal, chances)
    chosen, below = 0, ZERO
    for index in range(logits.shape[1]):
        chosen = index if legal[row, index] and not below > luck[row] else chosen
        below += chances[row, index]
    choice[row] = chosen


@device
def _judge(
    row: int, logits: Array, legal: Array, choice: Array, figures: Array, slopes: Array
) -> None:
    """By a logit of chance p, the likelihood's slope is 1[chosen] - p; H's is -p (log p + H)."""
    chances, entropy = slopes[0], ZERO
    offset = _softmax(row, logits, legal, chances)
    for index in range(logits.shape[1]):
        logarithm = logits[row, index] - offset if legal[row, index] else ZERO
        slopes[1, row, index] = -chances[row, index] * logarithm
        entropy += slopes[1, row, index]
    for index in range(logits.shape[1]):
        slopes[1, row, index] -= chances[row, index] * entropy
        slopes[0, row, index] = f32(index == choice[row]) - chances[row, index]
    figures[0, row], figures[1, row] = logits[row, choice[row]] - offset, entropy
