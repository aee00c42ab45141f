"""The functions of `agents.choices` as kernels, because torch is slow along a short last axis."""

import math
from typing import Any

import torch
from torch import Tensor

from swarm.agents import choices
from swarm.backend.accelerate import plain_gradients
from swarm.backend.kernel import ZERO, Array, device, f32, launch
from swarm.core.noise import Noise

_LOWEST = f32(-math.inf)


def greedy(values: Tensor, legal: Tensor) -> Tensor:
    (rows, allowed), choice = _rows(values, legal), _blank_choices(values)
    launch(_best, rows.shape[0], rows, allowed, choice)
    return choice.view(values.shape[:-1])


def sample(logits: Tensor, legal: Tensor, rng: Noise) -> Tensor:
    (rows, allowed), choice = _rows(logits, legal), _blank_choices(logits)
    uniform = rng.uniform("choice", logits.shape[-2])
    launch(_sample, rows.shape[0], rows, allowed, uniform.view(-1), torch.empty_like(rows), choice)
    return choice.view(uniform.shape)


def log_prob_and_entropy(logits: Tensor, legal: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
    return _LogProbAndEntropy.apply(logits, legal, choice)  # type: ignore[no-untyped-call]


class _LogProbAndEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, legal: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        rows, allowed = _rows(logits, legal)
        results = rows.new_empty(2, rows.shape[0])
        derivatives = rows.new_empty(2, *rows.shape)
        inputs = rows, allowed, choice.reshape(-1)
        launch(_log_prob_and_entropy, rows.shape[0], *inputs, results, derivatives)
        ctx.save_for_backward(logits, legal, choice)
        ctx.derivatives = derivatives.view(2, *logits.shape).unbind()
        log_prob, entropy = results.view(2, *choice.shape).unbind()
        return log_prob, entropy

    @staticmethod
    def backward(ctx: Any, by_log_prob: Tensor, by_entropy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # this gradient is to be differentiated in turn
            by_outputs = by_log_prob, by_entropy
            return (*plain_gradients(choices.log_prob_and_entropy, ctx.saved_tensors, by_outputs),)
        by_logits = by_log_prob.unsqueeze(-1) * ctx.derivatives[0]
        return by_logits.addcmul_(by_entropy.unsqueeze(-1), ctx.derivatives[1]), None, None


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
def _softmax(row: int, logits: Array, legal: Array, probs: Array) -> float:
    """Write a row's probabilities, and return the logsumexp of its legal logits."""
    highest, total = _LOWEST, ZERO
    for index in range(logits.shape[1]):
        highest = max(highest, logits[row, index] if legal[row, index] else _LOWEST)
    for index in range(logits.shape[1]):
        probs[row, index] = math.exp(logits[row, index] - highest) if legal[row, index] else ZERO
        total += probs[row, index]
    for index in range(logits.shape[1]):
        probs[row, index] /= total
    return highest + math.log(total)


@device
def _sample(
    row: int, logits: Array, legal: Array, uniform: Array, probs: Array, choice: Array
) -> None:
    _softmax(row, logits, legal, probs)
    chosen, below = 0, ZERO
    for index in range(logits.shape[1]):
        chosen = index if legal[row, index] and not below > uniform[row] else chosen
        below += probs[row, index]
    choice[row] = chosen


@device
def _log_prob_and_entropy(
    row: int, logits: Array, legal: Array, choice: Array, results: Array, derivatives: Array
) -> None:
    """For a logit of probability p, d log_prob = 1[chosen] - p and dH = -p (log p + H)."""
    probs, entropy = derivatives[0], ZERO
    offset = _softmax(row, logits, legal, probs)
    for index in range(logits.shape[1]):
        log_p = logits[row, index] - offset if legal[row, index] else ZERO
        derivatives[1, row, index] = -probs[row, index] * log_p
        entropy += derivatives[1, row, index]
    for index in range(logits.shape[1]):
        derivatives[1, row, index] -= probs[row, index] * entropy
        derivatives[0, row, index] = f32(index == choice[row]) - probs[row, index]
    results[0, row], results[1, row] = logits[row, choice[row]] - offset, entropy
