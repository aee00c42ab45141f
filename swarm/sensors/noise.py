"""Noise on one sensor."""

from torch import Tensor

from swarm.backend.kernel import ONE, TWO, ZERO, Array, device
from swarm.backend.vectors import (
    LANES,
    at_least,
    at_most,
    load_first,
    store_first,
    uniform_lanes,
    width,
    zeros,
)
from swarm.simulation.world import World


def noisy(world: World, reading: Tensor, deviation: float, purpose: str) -> Tensor:
    """`reading [world, ...]` plus Gaussian noise. Give each sensor a `purpose` of its own."""
    if not deviation:
        return reading
    return reading + deviation * world.noise.normal(purpose, *reading.shape[1:])


@device
def add_uniform_noise(robots: Array, readings: Array, key: int, amplitude: float) -> None:
    """In a sensor: add up to +-`amplitude` to the active robots' readings, and clip to [0, 1]."""
    lanes, size = zeros(LANES), readings.shape[1]
    for row in range(len(robots)):
        for column in range(0, size if robots[row].active else 0, width(lanes)):
            at, count = (row, column), size - column
            error = TWO * uniform_lanes(lanes, key, robots[row].index * size + column) - ONE
            noisy_reading = load_first(lanes, readings, at, count) + amplitude * error
            store_first(at_most(at_least(noisy_reading, ZERO), ONE), readings, at, count)
