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

from swarm.backend.kernel import Array, device, f32, launch

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
    out[world] = _mix(np.uint64(seeds[world])) >> np.uint64(1)
