"""Noise on one sensor."""

from torch import Tensor

from swarm.simulation.world import World


def noisy(world: World, reading: Tensor, deviation: float, purpose: str) -> Tensor:
    """`reading [world, ...]` plus Gaussian noise. Give each sensor a `purpose` of its own."""
    if not deviation:
        return reading
    return reading + deviation * world.noise.normal(purpose, *reading.shape[1:])
