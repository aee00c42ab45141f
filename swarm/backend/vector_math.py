"""Functions of `math` as polynomials, which work on all the lanes of a vector at once."""

import math

from swarm.backend.kernel import HALF, ONE, TINY, ZERO, device, f32
from swarm.backend.vectors import Vector, at_least, at_most, floats, multiply_add, where

_PI, _TAN_OF_AN_EIGHTH = f32(math.pi), f32(math.tan(math.pi / 8))
_EXP = tuple(f32(1 / math.factorial(n)) for n in range(7, -1, -1))
_ATAN = tuple(f32((-1) ** n / (2 * n + 1)) for n in range(7, -1, -1))


@device
def full_like(like: Vector, value: float) -> Vector:
    """A number in every lane."""
    return where(like > like, ZERO, value)


@device
def magnitude(x: Vector) -> Vector:
    return at_least(x, ZERO - x)


@device
def exp_of_minus(x: Vector) -> Vector:
    """exp(-x) for x >= 0, to 2e-6: the series of exp(x / 16), squared four times."""
    root = _series(at_most(floats(x), f32(80)) * f32(1 / 16), _EXP)
    square = root * root
    fourth = square * square
    eighth = fourth * fourth
    return ONE / (eighth * eighth)


@device
def atan2(y: Vector, x: Vector) -> Vector:
    """To 1e-6. The angle is folded into an eighth of a half turn, where the series is short."""
    across, up = magnitude(x), magnitude(y)
    low, high = at_most(across, up), at_least(at_least(across, up), TINY)
    is_wide = low > _TAN_OF_AN_EIGHTH * high
    tangent = where(is_wide, low - high, low) / where(is_wide, low + high, high)
    angle = tangent * _series(tangent * tangent, _ATAN) + where(is_wide, HALF * HALF * _PI, ZERO)
    angle = where(up > across, HALF * _PI - angle, angle)
    angle = where(x < ZERO, _PI - angle, angle)
    return where(y < ZERO, ZERO - angle, angle)


@device
def _series(x: Vector, terms: tuple[float, ...]) -> Vector:
    """Eight terms, from the highest power down."""
    value = multiply_add(multiply_add(terms[0], x, terms[1]), x, terms[2])
    value = multiply_add(multiply_add(multiply_add(value, x, terms[3]), x, terms[4]), x, terms[5])
    return multiply_add(multiply_add(value, x, terms[6]), x, terms[7])
