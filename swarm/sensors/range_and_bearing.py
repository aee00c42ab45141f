"""The range-and-bearing board, by which robots hear each other's infrared packets."""

import math
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import ONE, TINY, ZERO, Array, Record, device, f32, u32
from swarm.core.errors import UsageError
from swarm.core.noise import draw
from swarm.physics.scene import Scene, arrange, members, search
from swarm.physics.shapes import ray_length
from swarm.rules.geometry import in_frame
from swarm.rules.one_world import OneWorld, span_of
from swarm.simulation.bodies import require_positive

CENTIMETRES = f32(100)  # in a metre


@dataclass(frozen=True)
class RangeAndBearing:
    """The number n of `senders` that are heard in this step, and then a vector V as (ahead, left).

    Each sender within `reach`, centre to centre, sends a packet in every step. Solid bodies and
    walls block it, and it is lost with the chance `loss`. V is the sum over the packets of the last
    `steps` steps of 1 / (1 + range) along the bearing, as it was on receipt. The range is from rim
    to rim, in centimetres.
    """

    senders: str
    reach: float
    loss: float = 0.0
    steps: int = 1

    size = 3

    def __post_init__(self) -> None:
        require_positive(self, "a RangeAndBearing sensor", "reach", "steps")
        if not 0 <= self.loss <= 1:
            raise UsageError(f"the loss of packets is a chance from 0 to 1, not {self.loss}")

    @property
    def memory_size(self) -> int:
        """n, and then each step's share of V, in a ring."""
        return 1 + 2 * self.steps

    def update(self, world: OneWorld, robots: Array, memories: Array) -> None:
        scene, key = world.arrays.scene, world.key("packets")
        senders, at = span_of(world.stage, self.senders), 1 + 2 * (world.step % self.steps)
        arrange(scene, members(world.stage, (self.senders,), solids=True, inner=True))
        for robot, memory in zip(robots, memories, strict=True):
            heard = _listen(scene, robot, senders, float(self.reach), float(self.loss), key)
            memory[0], memory[at], memory[at + 1] = heard

    def read(self, world: OneWorld, robots: Array, readings: Array, memories: Array) -> None:
        for reading, memory in zip(readings, memories, strict=True):
            reading[0], reading[1], reading[2] = summed(memory)


@device
def summed(memory: Array) -> tuple[float, float, float]:
    """n and V."""
    ahead, left = ZERO, ZERO
    for at in range(1, len(memory), 2):
        ahead, left = ahead + memory[u32(at)], left + memory[u32(at + 1)]
    return memory[0], ahead, left


@device
def _listen(
    scene: Scene, robot: Record, senders: tuple[int, int], reach: float, loss: float, key: np.uint64
) -> tuple[float, float, float]:
    """This step's n, and its share of V."""
    heard, east, north = ZERO, ZERO, ZERO
    near = search(scene, robot.x, robot.y, reach) if robot.active else 0
    for slot in range(near):
        index = scene.found[u32(slot)]
        if draw(key, robot.index * len(scene.shapes) + index) < loss:
            continue
        sender = scene.shapes[index]
        dx, dy = sender.x - robot.x, sender.y - robot.y
        gap = max(math.sqrt(dx * dx + dy * dy), TINY)
        if gap > reach or index == robot.index or not senders[0] <= index < senders[1]:
            continue
        dx, dy = dx / gap, dy / gap
        if not _is_blocked(scene, near, robot, sender, (dx, dy, gap)):
            weight = ONE / (ONE + CENTIMETRES * max(gap - robot.radius - sender.radius, ZERO))
            heard, east, north = heard + ONE, east + weight * dx, north + weight * dy
    ahead, left = in_frame(robot, east, north)
    return heard, ahead, left


@device
def _is_blocked(
    scene: Scene, near: int, robot: Record, sender: Record, way: tuple[float, float, float]
) -> bool:
    """By one of the shapes that were just found. `way` is a direction and a length."""
    dx, dy, gap = way
    for slot in range(near):
        shape = scene.shapes[scene.found[u32(slot)]]
        is_third = shape.index != robot.index and shape.index != sender.index and shape.solid
        if is_third and ray_length(shape, scene.edges, robot.x, robot.y, dx, dy) < gap:
            return True
    return False
