"""What every sensor's kernel starts from."""

import functools
from typing import NamedTuple

import numpy as np
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World


class Watchers(NamedTuple):
    """All the bodies, of which those from `start` to `stop` carry the sensor."""

    pose: Array
    active: Array
    start: int
    stop: int


def watchers(world: World, name: str, *shape: int) -> tuple[Watchers, Tensor]:
    """The bodies of a team or kind, and their readings at zero: `[world, observer, *shape]`."""
    span = world.stage.span(name)
    readings = world.pose.new_zeros(world.pose.shape[0], span.stop - span.start, *shape)
    return Watchers(world.pose, world.active, span.start, span.stop), readings


@functools.lru_cache(64)
def directions(angles: tuple[float, ...]) -> Array:
    """`[(cos, sin), angle]`"""
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


@functools.lru_cache(64)
def spans(stage: Stage, names: tuple[str, ...]) -> Array:
    """`[name, (start, stop)]` on the body axis."""
    found = map(stage.span, names)
    return np.array([(span.start, span.stop) for span in found], np.int64).reshape(-1, 2)
