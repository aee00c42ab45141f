"""Noise on one sensor."""

import numpy as np
from torch import Tensor

from swarm.backend.kernel import ONE, TWO, ZERO, Array, device, u32
from swarm.core.noise import draw_four
from swarm.simulation.world import World


def noisy(world: World, reading: Tensor, deviation: float, purpose: str) -> Tensor:
    """`reading [world, ...]` plus Gaussian noise. Give each sensor a `purpose` of its own."""
    if not deviation:
        return reading
    return reading + deviation * world.noise.normal(purpose, *reading.shape[1:])


@device
def add_uniform_noise(robots: Array, readings: Array, key: np.uint64, amplitude: float) -> None:
    """In a sensor: add up to +-`amplitude` to the active robots' readings, and clip to [0, 1]."""
    size = readings.shape[1]
    for row in range(len(robots)):
        if not robots[row].active:
            continue
        reading, first = readings[row], robots[row].index * size
        for start in range(0, size, 4):
            four = draw_four(key, first + start)
            for column in range(start, min(start + 4, size)):
                error = amplitude * (TWO * four[column - start] - ONE)
                reading[u32(column)] = min(max(reading[u32(column)] + error, ZERO), ONE)
