"""Small steps of a network in a kernel, such as a GRU's gates, beside their gradients.

They work on flat arrays, at the places that their whole-number arguments give.
"""

import math

from swarm.agents.kernels.tiles import RELU, sigmoid, tanh
from swarm.backend.kernel import ONE, ZERO, Array, device, f32, i64, not_inlined
from swarm.backend.vectors import (
    REGISTER_LANES,
    at_least,
    load_first,
    multiply_add,
    store_first,
    width,
    zeros,
)

_LOWEST = f32(-math.inf)


@device
def add(source: Array, start: int, target: Array, at: int, count: int, scale: float) -> None:
    """`target[at : at + count] += scale * source[start : start + count]`"""
    lanes = zeros(REGISTER_LANES)
    for i in range(0, count, width(lanes)):
        term = load_first(lanes, source, start + i, count - i)
        total = multiply_add(scale, term, load_first(lanes, target, at + i, count - i))
        store_first(total, target, at + i, count - i)


@device
def fill_with_zeros(target: Array, at: int, count: int) -> None:
    lanes = zeros(REGISTER_LANES)
    for i in range(0, count, width(lanes)):
        store_first(lanes, target, at + i, count - i)


@device
def add_and_activate(
    source: Array, start: int, target: Array, at: int, count: int, activation: int
) -> None:
    """As `add`, and then the activation of the sums."""
    lanes = zeros(REGISTER_LANES)
    for i in range(0, count, width(lanes)):
        left = count - i
        x = load_first(lanes, target, at + i, left) + load_first(lanes, source, start + i, left)
        store_first(at_least(x, ZERO) if activation == RELU else tanh(x), target, at + i, left)


@not_inlined
def gru(values: Array, of_input: int, of_state: int, state: int, out: int, units: int) -> None:
    """As `layers.gru`. It leaves the gates and the fresh state in the place of `of_input`."""
    lanes = zeros(REGISTER_LANES)
    for i in range(0, units, width(lanes)):
        x, h, left = of_input + i, of_state + i, units - i
        reset = sigmoid(load_first(lanes, values, x, left) + load_first(lanes, values, h, left))
        x_keep = load_first(lanes, values, x + units, left)
        keep = sigmoid(x_keep + load_first(lanes, values, h + units, left))
        recalled = load_first(lanes, values, h + 2 * units, left)
        fresh = tanh(load_first(lanes, values, x + 2 * units, left) + reset * recalled)
        old = load_first(lanes, values, state + i, left)
        store_first(fresh + keep * (old - fresh), values, out + i, left)
        store_first(reset, values, x, left)
        store_first(keep, values, x + units, left)
        store_first(fresh, values, x + 2 * units, left)


@not_inlined
def gru_backward(
    values: Array, by_values: Array, of_input: int, of_state: int, state: int, out: int, units: int
) -> None:
    """The gradient by `out` becomes the part of it that passes straight to the old state."""
    lanes = zeros(REGISTER_LANES)
    for i in range(0, units, width(lanes)):
        x, h, left = of_input + i, of_state + i, units - i
        reset, keep = load_first(lanes, values, x, left), load_first(lanes, values, x + units, left)
        fresh = load_first(lanes, values, x + 2 * units, left)
        recalled = load_first(lanes, values, h + 2 * units, left)
        old = load_first(lanes, values, state + i, left)
        by_out = load_first(lanes, by_values, out + i, left)

        # Each of these three is by the sum that goes into the tanh or the sigmoid.
        by_fresh = by_out * (ONE - keep) * (ONE - fresh * fresh)
        by_keep = by_out * (old - fresh) * keep * (ONE - keep)
        by_reset = by_fresh * recalled * reset * (ONE - reset)
        for first in (x, h):
            store_first(by_reset, by_values, first, left)
            store_first(by_keep, by_values, first + units, left)
        store_first(by_fresh, by_values, x + 2 * units, left)
        store_first(by_fresh * reset, by_values, h + 2 * units, left)
        store_first(by_out * keep, by_values, out + i, left)


@not_inlined
def mean_message(neighbours: Array, values: Array, sent: int, size: int, row_size: int) -> None:
    """After each agent's message of this `size`, put the mean of its `neighbours [agent, k]`'s.

    The first agent's message starts at `sent`, and each next one a row further on.
    """
    for agent in range(len(neighbours)):
        heard, share = sent + agent * row_size + size, _share(neighbours[agent])
        fill_with_zeros(values, heard, size)
        for speaker in neighbours[agent]:
            if 0 <= speaker < len(neighbours):
                add(values, sent + i64(speaker) * row_size, values, heard, size, share)


@not_inlined
def mean_message_backward(
    neighbours: Array, by_values: Array, sent: int, size: int, row_size: int
) -> None:
    """It adds to the gradient by each message."""
    for agent in range(len(neighbours)):
        heard, share = sent + agent * row_size + size, _share(neighbours[agent])
        for speaker in neighbours[agent]:
            if 0 <= speaker < len(neighbours):
                add(by_values, heard, by_values, sent + i64(speaker) * row_size, size, share)


@device
def _share(speakers: Array) -> float:
    count = 0
    for speaker in speakers:
        count += speaker >= 0
    return ONE / f32(max(count, 1))


@device
def best_choice(values: Array, legal: Array) -> int:
    """As `choices.greedy`."""
    best, highest = 0, _LOWEST
    for choice in range(len(legal)):
        value = values[choice] if legal[choice] else _LOWEST
        best = choice if value > highest else best
        highest = at_least(highest, value)
    return best


@device
def softmax(logits: Array, legal: Array, probs: Array) -> None:
    """Over the legal choices."""
    highest, total = logits[best_choice(logits, legal)], ZERO
    for choice in range(len(legal)):
        probs[choice] = math.exp(logits[choice] - highest) if legal[choice] else ZERO
        total += probs[choice]
    for choice in range(len(legal)):
        probs[choice] /= max(total, ONE)  # it is less only if no choice is legal
