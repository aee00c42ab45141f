"""Microphones."""

from dataclasses import dataclass

from torch import Tensor

from swarm.backend.kernel import FAR, HALF, ONE, TINY, ZERO, Array, Record, device, f32
from swarm.backend.vectors import (
    LANES,
    at_least,
    lane_numbers,
    load,
    load_first,
    sqrt,
    store_first,
    total,
    where,
    width,
    zeros,
)
from swarm.physics.scene import Scene, arrange, cover, members, slots_of
from swarm.rules.geometry import in_frame
from swarm.rules.one_world import OneWorld
from swarm.sensors.reading import directions, sense
from swarm.simulation.bodies import require_positive
from swarm.simulation.world import World


@dataclass(frozen=True)
class Microphones:
    """Each hears best towards its angle, and nothing from straight behind it.

    It reads s / (1 + s), where s sums over all other speakers:
    signal * (1 - distance / reach) * (1 + cos(angle off axis)) / 2. Nothing blocks sound.
    """

    angles: tuple[float, ...]
    reach: float  # centre to centre

    def __post_init__(self) -> None:
        object.__setattr__(self, "angles", tuple(self.angles))
        require_positive(self, "a microphone", "reach")

    @property
    def size(self) -> int:
        return len(self.angles)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, (cos, sin) = world.arrays.scene, directions(self.angles)
        speakers = arrange(scene, members(world.stage, signal="speaker"))
        for index in range(len(robots)):
            scene.keys[robots[index].index] = -1
        for slot in range(speakers):
            speaker = scene.shapes[scene.order[slot]]
            scene.values[slot], scene.keys[speaker.index] = speaker.signal, slot
        for robot, reading in zip(robots, readings, strict=True):
            if robot.active:
                _listen(scene, robot, cos, sin, float(min(self.reach, FAR)), reading)


def microphones(world: World, observers: str, ears: Microphones) -> Tensor:
    """`[world, observer, microphone]`: `Microphones` for a batch."""
    return sense(world, observers, ears)


@device
def _listen(
    scene: Scene, robot: Record, cos: Array, sin: Array, reach: float, reading: Array
) -> None:
    level, east, north = _sound_at(scene, robot.x, robot.y, reach, scene.keys[robot.index])
    (ahead, left), lanes = in_frame(robot, east, north), zeros(LANES)
    for ear in range(0, len(cos), width(lanes)):
        count = len(cos) - ear
        along = ahead * load_first(lanes, cos, ear, count) + left * load_first(
            lanes, sin, ear, count
        )
        heard = at_least(HALF * (level + along), ZERO)
        store_first(heard / (ONE + heard), reading, ear, count)


@device
def _sound_at(
    scene: Scene, x: float, y: float, reach: float, own_slot: int
) -> tuple[float, float, float]:
    """The total level and its vector sum. A cardioid is linear, so these serve every ear."""
    box, fading = cover(scene, x, y, reach), ONE / reach
    levels = east = north = lanes = zeros(LANES)
    for row in range(box[2] - 1, box[3] + 1):
        start, stop = slots_of(scene, box, row)
        while start < stop:
            dx, dy = (
                load(lanes, scene.circles, (0, start)) - x,
                load(lanes, scene.circles, (1, start)) - y,
            )
            distance, slot = sqrt(dx * dx + dy * dy + TINY), lane_numbers(lanes) + f32(start)
            level = load(lanes, scene.values, start) * at_least(ONE - distance * fading, ZERO)
            share, counts = level / distance, (slot < f32(stop)) & (slot != f32(own_slot))
            levels += where(counts, level, ZERO)
            east += where(counts, share * dx, ZERO)
            north += where(counts, share * dy, ZERO)
            start += width(lanes)
    return total(levels), total(east), total(north)
