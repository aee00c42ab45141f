"""Counter-based randomness: each number is a hash of (episode seed, step, purpose, index).

So a world's noise does not depend on its batch, candidates on one seed share it, and there is no
generator to save. The hash is SplitMix64's finaliser (Steele, Lea and Flood, 2014).
"""

import hashlib
import math
import zlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import ONE, TWO, Array, device, f32, i64, launch

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# For counting the bits that are set.
_PAIRS, _FOURS, _BYTES, _ONES = (np.uint64(0x0101010101010101 * n) for n in (0x55, 0x33, 0x0F, 1))
# Least-squares fits for `draw_normal`, from the highest power down.
_CENTRE = tuple(map(f32, (
    3.29348302e-08, 4.84324012e-07, -4.89796543e-06, -6.19864800e-06, 3.08789303e-04,
    -1.77307022e-03, -5.90772139e-03, 3.48802707e-01, 2.12331348e+00,
)))  # fmt: skip
_TAILS = tuple(map(f32, (
    -2.57677756e-04, 1.20234021e-04, 1.87751248e-03, -5.17093205e-03, 8.12913044e-03,
    -1.07870833e-02, 1.33468872e-02, 1.41658163e+00, 4.00643442e+00,
)))  # fmt: skip


@dataclass(frozen=True)
class Noise:
    """Random numbers for a batch of worlds at one step. One purpose always gives the same."""

    seed: Tensor  # [world]
    step: Tensor  # [world]
    owner: str = ""  # keeps two teams' draws apart

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """`[world, *shape]`, strictly between 0 and 1."""
        seed, step = self.seed.contiguous().view(-1), self.step.contiguous().view(-1)
        out = torch.empty(len(seed), math.prod(shape), device=seed.device)
        launch(_fill, len(seed), seed, step, purpose_id(self.owner + purpose), out)
        return out.view((*self.seed.shape, *shape))

    def normal(self, purpose: str, *shape: int) -> Tensor:
        """`[world, *shape]`, standard normal."""
        return (2 * self.uniform(purpose, *shape) - 1).erfinv_() * math.sqrt(2)


def derive_seed(*parts: object) -> int:
    """A 63-bit seed for a named use, such as `derive_seed(seed, "weights")`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1


def generator(*parts: object) -> torch.Generator:
    """A torch generator whose seed follows from `parts`, such as a run's seed and a purpose."""
    return torch.Generator(torch.get_default_device()).manual_seed(derive_seed(*parts))


def episode_seeds(count: int, *parts: object) -> Tensor:
    """`count` seeds from the stream named by `parts`; a longer list starts with the shorter."""
    return next_seeds(torch.arange(count) ^ derive_seed(*parts))


def next_seeds(seeds: Tensor) -> Tensor:
    """The seed of the episode that follows each of these."""
    out = torch.empty_like(seeds)
    launch(_follow, len(seeds), seeds.contiguous(), out)
    return out


def purpose_id(purpose: str) -> int:
    return zlib.crc32(purpose.encode())


@device
def stream(seed: int, step: int, purpose: int) -> np.uint64:
    """In a kernel: the key of one world's numbers for one purpose at one step."""
    return _mix(_mix(np.uint64(seed)) ^ (np.uint64(step) << np.uint64(32)) ^ np.uint64(purpose))


@device
def draw(key: np.uint64, index: int) -> float:
    """In a kernel: number `index` of a stream, strictly between 0 and 1."""
    bits = _mix(key + np.uint64(index) * _GOLDEN) >> np.uint64(41)
    return (f32(bits) + f32(0.5)) * f32(2.0**-23)


@device
def draw_nearly_normal(key: np.uint64, index: int) -> float:
    """In a kernel: 48 coin tosses and a uniform number, scaled to mean 0 and variance 1.

    Its distribution function is within 0.003 of the normal one, and it needs no logarithm.
    """
    bits = _mix(key + np.uint64(index) * _GOLDEN)
    heads = bits >> np.uint64(16)
    heads -= heads >> np.uint64(1) & _PAIRS
    heads = (heads & _FOURS) + (heads >> np.uint64(2) & _FOURS)
    heads = (heads + (heads >> np.uint64(4)) & _BYTES) * _ONES >> np.uint64(56)
    rest = f32(i64(bits & np.uint64(0xFFFF))) * f32(2.0**-16)
    return (f32(i64(heads)) + rest - f32(24.5)) * f32((12 + 1 / 12) ** -0.5)


@device
def draw_normal(key: np.uint64, index: int) -> float:
    """In a kernel: what `Noise.normal` makes of that number, to 1e-6.

    erfinv(x) / x is a smooth function of w = -log(1 - x^2) (Giles, 2010). It is a polynomial in w
    here, and in the root of w in the tails.
    """
    x = TWO * draw(key, index) - ONE
    w = -f32(math.log((ONE - x) * (ONE + x)))
    if w < f32(5):
        return x * _polynomial(w - f32(2.5), _CENTRE)
    return x * _polynomial(f32(math.sqrt(w)) - f32(3), _TAILS)


@device
def next_seed(seed: int) -> int:
    return i64(_mix(np.uint64(seed)) >> np.uint64(1))


@device
def _polynomial(x: float, terms: tuple[float, ...]) -> float:
    value = f32(0)
    for term in terms:
        value = value * x + term
    return value


@device
def _mix(value: np.uint64) -> np.uint64:
    value = value + _GOLDEN
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@device
def _fill(world: int, seed: Array, step: Array, purpose: int, out: Array) -> None:
    key = stream(seed[world], step[world], purpose)
    for index in range(out.shape[1]):
        out[world, index] = draw(key, index)


@device
def _follow(world: int, seeds: Array, out: Array) -> None:
    out[world] = next_seed(seeds[world])
