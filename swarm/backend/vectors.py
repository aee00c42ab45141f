"""A small vector type for kernels: several float32 lanes that one instruction works on.

Each function here is defined for a single lane, which is how Python and a GPU thread run it. On a
CPU, `vector_ir.py` gives it many lanes, and `+ - * /`, comparisons, `&` and `|` work on all of them
at once. A plain number stands for a vector that has it in every lane. So a loop is written once:

    lanes = zeros(LANES)
    for first in range(0, len(x), width(lanes)):
        store_first(2 * load_first(lanes, x, first, len(x) - first), x, first, len(x) - first)

An `index` is a number or a tuple. The lanes lie along the last axis, which must have no gaps.
"""

import math
from typing import Any, TypeAlias

from swarm.backend.kernel import HASH_ROUNDS, HASH_STEP, ZERO, Array, Function, device, f32, marked

Vector: TypeAlias = Any
Mask: TypeAlias = Any  # a truth value in each lane
Index: TypeAlias = int | tuple[int, ...]

LANES = 8  # the same on every CPU, so that sums are taken in one order


def zeros(lanes: int) -> Vector:
    """`lanes` must be a constant."""
    return ZERO


def width(like: Vector) -> int:
    return 1


def lane_numbers(like: Vector) -> Vector:
    """0, 1, 2 and so on."""
    return ZERO


def floats(value: Vector) -> Vector:
    """A number as a float32, and a vector as it is."""
    return f32(value)


def load(like: Vector, array: Array, index: Index) -> Vector:
    """The array must go on for a whole vector."""
    return array[index]


def store(value: Vector, array: Array, index: Index) -> None:
    array[index] = value


def load_first(like: Vector, array: Array, index: Index, count: int) -> Vector:
    """No more than `count` lanes are read, and the others are 0. `count` is at least 1."""
    return array[index]


def store_first(value: Vector, array: Array, index: Index, count: int) -> None:
    array[index] = value


def where(mask: Mask, chosen: Vector, other: Vector) -> Vector:
    return chosen if mask else other


def at_least(value: Vector, bound: Vector) -> Vector:
    """NaN stays NaN."""
    return bound if value < bound else value


def at_most(value: Vector, bound: Vector) -> Vector:
    return bound if value > bound else value


def multiply_add(first: Vector, second: Vector, third: Vector) -> Vector:
    """first x second + third, in one instruction where the CPU has it."""
    return first * second + third


def sqrt(value: Vector) -> Vector:
    return math.sqrt(value)


def uniform_lanes(like: Vector, key: int, index: int) -> Vector:
    """Number `index` of a key's random stream, from 0 to 1, and the next ones in the next lanes.

    The hash has 32 bits, so that a CPU can work out a whole vector of them at once.
    """
    mixed = (int(key) + int(index) * HASH_STEP) & 0xFFFFFFFF
    for shift, factor in HASH_ROUNDS:
        mixed = (mixed ^ mixed >> shift) * factor & 0xFFFFFFFF
    return (f32(mixed >> 9) + f32(0.5)) * f32(2.0**-23)


def total(value: Vector) -> float:
    """The sum of the lanes."""
    return value


def bits(mask: Mask) -> int:
    """A whole number whose bit i is set where lane i is true."""
    return 1 if mask else 0


def lowest_bit(number: int) -> int:
    """The place of the lowest bit that is set: the first true lane of what `bits` gave."""
    place = 0
    while not number >> place & 1:
        place += 1
    return place


DEFINITIONS: tuple[Function, ...] = (
    *(zeros, width, lane_numbers, floats, load, store, load_first, store_first, where, at_least),
    *(at_most, multiply_add, sqrt, uniform_lanes, total, bits, lowest_bit),
)

try:
    from swarm.backend import vector_ir
except ImportError:  # it needs parts of numba that are not public
    SUPPORTED, REGISTER_LANES = False, 1
    for _definition in DEFINITIONS:
        device(_definition)
else:
    SUPPORTED, REGISTER_LANES = True, 16 if vector_ir.has("avx512f") else 8
    vector_ir.widen(map(marked, DEFINITIONS))


@device
def without_lowest(number: int) -> int:
    """The same bits but the lowest."""
    return number & (number - 1)


@device
def copy(source: Array, start: int, target: Array, at: int, count: int) -> None:
    """`target[at : at + count] = source[start : start + count]`, where the two do not overlap."""
    lanes, done = zeros(REGISTER_LANES), 0
    last = count - width(lanes)  # the last vector ends with the numbers, and may repeat some
    if last >= 0:
        while done < last:
            store(load(lanes, source, start + done), target, at + done)
            done += width(lanes)
        store(load(lanes, source, start + last), target, at + last)
    elif count:
        store_first(load_first(lanes, source, start, count), target, at, count)


@device
def clear(target: Array) -> None:
    """`target[:] = 0`"""
    lanes, done = zeros(REGISTER_LANES), 0
    last = len(target) - width(lanes)
    if last >= 0:
        while done < last:
            store(lanes, target, done)
            done += width(lanes)
        store(lanes, target, last)
    elif len(target):
        store_first(lanes, target, 0, len(target))
