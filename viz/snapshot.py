"""What there is to see of one world at one instant, which may lie between two control steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swarm.simulation.world import MOTOR, World
from swarm.viz.raster import Floats


@dataclass(frozen=True)
class Snapshot:
    """Every array is `[body, ...]`."""

    position: Floats
    heading: Floats
    active: NDArray[np.bool_]
    signal: Floats
    grip: NDArray[np.int64]
    broken: NDArray[np.bool_]  # its motors are dead
    departed: NDArray[np.bool_]  # it left in the last step: caught, eaten, delivered

    @classmethod
    def of(cls, world: World) -> Self:
        """The first world of a batch."""
        pose, active = world.pose[0].double().numpy(force=True), world.active[0].numpy(force=True)
        return cls(
            position=pose[:, :2],
            heading=pose[:, 2],
            active=active,
            signal=world.signal[0].double().numpy(force=True),
            grip=world.grip[0].numpy(force=True),
            broken=world.gain[0, :, MOTOR].numpy(force=True) == 0,
            departed=np.zeros_like(active),
        )

    def towards(self, later: Self, share: float, stride: float) -> Self:
        """Part of the way to `later`. A body that went beyond `stride` was put there: it jumps."""
        if share >= 1:
            return replace(later, departed=self.active & ~later.active)
        shift = later.position - self.position
        shift[np.hypot(*shift.T) > stride] = 0
        turn = (later.heading - self.heading + np.pi) % (2 * np.pi) - np.pi
        position, heading = self.position + share * shift, self.heading + share * turn
        return replace(later, position=position, heading=heading, active=self.active)
