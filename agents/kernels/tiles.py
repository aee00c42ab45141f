"""A matrix product and the activations, for matrices that fit in a core's nearest cache.

At these sizes a BLAS spends as long on packing and dispatch as on arithmetic. Here a tile of sums
stays in vector registers.
"""

import math

from numpy.polynomial import Polynomial

from swarm.backend.kernel import HALF, ONE, ZERO, Array, device, f32, not_inlined
from swarm.backend.vectors import (
    LANES,
    REGISTER_LANES,
    Vector,
    at_least,
    at_most,
    load_first,
    multiply_add,
    store_first,
    where,
    width,
    zeros,
)

# Floats in a row of the widest tile whose sums leave a few registers free.
WIDE = 64 if REGISTER_LANES == 16 else 16
HALF_WIDE = WIDE // 2
ROWS = 6
LINEAR, RELU, TANH = range(3)

_NO_FLOOR, _SATURATED = f32(-math.inf), f32(9)


def _tanh_fraction() -> list[tuple[float, ...]]:
    """tanh(x) / x = 1 / (1 + x^2 / (3 + ... x^2 / 21)) to 1e-6, as two polynomials in x^2."""
    above, below = Polynomial([1]), Polynomial([21])
    for odd in range(19, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return [tuple(map(f32, each.coef / below.coef[0])) for each in (above, below)]


_ABOVE, _BELOW = _tanh_fraction()


@device
def product(out: Array, left: Array, right: Array, start: Array, activation: int) -> None:
    """out = activation(start + left @ right)

    `start` has a row for each of `out`, one for all, or none. Only `left` may have gaps within
    its rows.
    """
    # Stepped slices have one type, whatever they were cut from, so `_product` is compiled once.
    _product(out[::1, ::1], left[::1, ::1], right[::1, ::1], start[::1, ::1], activation)


@device
def times_derivative(gradients: Array, outputs: Array, activation: int) -> None:
    """Multiply by the activation's derivative where it gave these `outputs`."""
    lanes = zeros(REGISTER_LANES)
    for row in range(len(outputs)):
        for column in range(0, outputs.shape[1], width(lanes)):
            at, count = (row, column), outputs.shape[1] - column
            gradient = load_first(lanes, gradients, at, count)
            y = load_first(lanes, outputs, at, count)
            if activation == RELU:
                store_first(where(y > ZERO, gradient, ZERO), gradients, at, count)
            else:
                store_first(gradient * (ONE - y * y), gradients, at, count)


@device
def tanh(x: Vector) -> Vector:
    x = at_least(at_most(x, _SATURATED), -_SATURATED)
    ratio = x * _polynomial(x * x, _ABOVE) / _polynomial(x * x, _BELOW)
    return at_least(at_most(ratio, ONE), -ONE)


@device
def sigmoid(x: Vector) -> Vector:
    return multiply_add(tanh(HALF * x), HALF, HALF)


@device
def _polynomial(x: Vector, terms: tuple[float, ...]) -> Vector:
    value = multiply_add(multiply_add(terms[5], x, terms[4]), x, terms[3])
    return multiply_add(multiply_add(multiply_add(value, x, terms[2]), x, terms[1]), x, terms[0])


@not_inlined
def _product(out: Array, left: Array, right: Array, start: Array, activation: int) -> None:
    slim, narrow, half, wide = zeros(LANES), zeros(REGISTER_LANES), zeros(HALF_WIDE), zeros(WIDE)
    floor, column = ZERO if activation == RELU else _NO_FLOOR, 0
    while column < out.shape[1]:
        remaining = out.shape[1] - column
        is_wide = remaining > WIDE - REGISTER_LANES
        is_half = remaining > REGISTER_LANES and not is_wide
        for row in range(0, len(out), ROWS):
            if is_wide and row + 1 == len(out):
                _row(wide, out, left, right, start, floor, row, column)
            elif is_wide:
                _tile(wide, out, left, right, start, floor, row, column)
            elif is_half:
                _tile(half, out, left, right, start, floor, row, column)
            elif remaining > width(slim):
                _tile(narrow, out, left, right, start, floor, row, column)
            else:
                _tile(slim, out, left, right, start, floor, row, column)
        column += width(wide) if is_wide else width(half) if is_half else width(narrow)
    if activation == TANH:
        for row in range(len(out)):
            for column in range(0, out.shape[1], width(narrow)):
                at, count = (row, column), out.shape[1] - column
                store_first(tanh(load_first(narrow, out, at, count)), out, at, count)


@device
def _tile(
    lanes: Vector, out: Array, left: Array, right: Array, start: Array, floor: float, row: int,
    column: int,
) -> None:  # fmt: skip
    """Six rows, a vector wide. Past the matrix's end its last row is worked out again."""
    count, last = out.shape[1] - column, len(out) - 1
    a, b, c = row, min(row + 1, last), min(row + 2, last)
    d, e, f = min(row + 3, last), min(row + 4, last), min(row + 5, last)
    sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = lanes
    if len(start):
        sum_a = sum_b = sum_c = load_first(lanes, start, (min(a, len(start) - 1), column), count)
        sum_d = sum_e = sum_f = sum_a
    if len(start) > 1:
        sum_b = load_first(lanes, start, (b, column), count)
        sum_c = load_first(lanes, start, (c, column), count)
        sum_d = load_first(lanes, start, (d, column), count)
        sum_e = load_first(lanes, start, (e, column), count)
        sum_f = load_first(lanes, start, (f, column), count)
    for k in range(left.shape[1]):
        weights = load_first(lanes, right, (k, column), count)
        sum_a = multiply_add(left[a, k], weights, sum_a)
        sum_b = multiply_add(left[b, k], weights, sum_b)
        sum_c = multiply_add(left[c, k], weights, sum_c)
        sum_d = multiply_add(left[d, k], weights, sum_d)
        sum_e = multiply_add(left[e, k], weights, sum_e)
        sum_f = multiply_add(left[f, k], weights, sum_f)
    store_first(at_least(sum_a, floor), out, (a, column), count)
    store_first(at_least(sum_b, floor), out, (b, column), count)
    store_first(at_least(sum_c, floor), out, (c, column), count)
    store_first(at_least(sum_d, floor), out, (d, column), count)
    store_first(at_least(sum_e, floor), out, (e, column), count)
    store_first(at_least(sum_f, floor), out, (f, column), count)


@device
def _row(
    lanes: Vector, out: Array, left: Array, right: Array, start: Array, floor: float, row: int,
    column: int,
) -> None:  # fmt: skip
    count, sums = out.shape[1] - column, lanes
    if len(start):
        sums = load_first(lanes, start, (min(row, len(start) - 1), column), count)
    for k in range(left.shape[1]):
        sums = multiply_add(left[row, k], load_first(lanes, right, (k, column), count), sums)
    store_first(at_least(sums, floor), out, (row, column), count)
