"""Range and bearing of the nearest bodies."""

import math
from typing import NamedTuple

from torch import Tensor

from swarm.kernel import Array, device, launch
from swarm.world import World


class Sighting(NamedTuple):
    reading: Tensor  # [world, observer, k, (range, cos, sin)] in its own frame; zeros for none
    index: Tensor  # [world, observer, k] among the targets, nearest first; -1 for none


def nearest(
    world: World, observers: str, targets: str, k: int = 1, reach: float = math.inf
) -> Sighting:
    """The `k` nearest active `targets` within `reach` of each observer, centre to centre."""
    own, other = world.stage.span(observers), world.stage.span(targets)
    shape = (len(world.pose), own.stop - own.start, k)
    reading, index = world.pose.new_zeros(*shape, 3), world.seed.new_full(shape, -1)
    launch(
        _nearest, shape[0], world.pose, world.active, own.start, other.start, other.stop,
        float(reach), reading, index,
    )  # fmt: skip
    return Sighting(reading, index)


@device
def _nearest(
    w: int, pose: Array, active: Array, first: int, start: int, stop: int, reach: float,
    reading: Array, index: Array,
) -> None:  # fmt: skip
    for a in range(index.shape[1]):
        i, found = first + a, 0
        if not active[w, i]:
            continue
        for j in range(start, stop):
            gap = (pose[w, j, 0] - pose[w, i, 0]) ** 2 + (pose[w, j, 1] - pose[w, i, 1]) ** 2
            if j == i or not active[w, j] or gap > reach * reach:
                continue
            slot, found = found, min(found + 1, index.shape[2])
            while slot > 0 and reading[w, a, slot - 1, 0] > gap:
                if slot < found:
                    reading[w, a, slot, 0] = reading[w, a, slot - 1, 0]
                    index[w, a, slot] = index[w, a, slot - 1]
                slot -= 1
            if slot < found:
                reading[w, a, slot, 0], index[w, a, slot] = gap, j - start
        cos, sin = math.cos(pose[w, i, 2]), math.sin(pose[w, i, 2])
        for slot in range(found):
            j, gap = start + index[w, a, slot], math.sqrt(reading[w, a, slot, 0])
            dx, dy = pose[w, j, 0] - pose[w, i, 0], pose[w, j, 1] - pose[w, i, 1]
            reading[w, a, slot, 0] = gap
            reading[w, a, slot, 1] = (cos * dx + sin * dy) / max(gap, 1e-9)
            reading[w, a, slot, 2] = (cos * dy - sin * dx) / max(gap, 1e-9)
