"""Microphones."""

from dataclasses import dataclass

from torch import Tensor

from swarm.backend.kernel import (
    FAR,
    HALF,
    ONE,
    TINY,
    ZERO,
    Array,
    Record,
    device,
    f32,
    not_inlined,
    u32,
)
from swarm.backend.structs import part
from swarm.backend.vectors import (
    LANES,
    REGISTER_LANES,
    Mask,
    Vector,
    at_least,
    lane_numbers,
    load,
    load_first,
    sqrt,
    store,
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

X, Y, OWN_SLOT, LEVEL, EAST, NORTH = range(6)  # the rows of `Scene.lanes`
Sums = tuple[Vector, Vector, Vector]  # the level, and its vector sum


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
        _listen(scene, robots, speakers, cos, sin, float(min(self.reach, FAR)), readings)


def microphones(world: World, observers: str, ears: Microphones) -> Tensor:
    """`[world, observer, microphone]`: `Microphones` for a batch."""
    return sense(world, observers, ears)


@device
def _listen(
    scene: Scene,
    robots: Array,
    speakers: int,
    cos: Array,
    sin: Array,
    reach: float,
    readings: Array,
) -> None:
    """A cardioid is linear, so the total level at a robot and its vector sum serve every ear."""
    table, lanes, at_once = scene.lanes, zeros(LANES), width(zeros(REGISTER_LANES))
    for first in range(0, len(robots), at_once):
        listeners = part(robots, first, min(first + at_once, len(robots)))
        if scene.grid[0].largest < 0:
            _hear_all(scene, listeners, speakers, reach)
        else:
            for lane in range(len(listeners)):
                _hear_by_grid(scene, listeners[lane], reach, lane)
        for lane in range(len(listeners)):
            robot, reading = listeners[lane], readings[u32(first + lane)]
            ahead, left = in_frame(robot, table[EAST, lane], table[NORTH, lane])
            for ear in range(0, len(cos) if robot.active else 0, width(lanes)):
                count = len(cos) - ear
                along = ahead * load_first(lanes, cos, ear, count)
                along += left * load_first(lanes, sin, ear, count)
                heard = at_least(HALF * (table[LEVEL, lane] + along), ZERO)
                store_first(heard / (ONE + heard), reading, ear, count)


@device
def _hear_all(scene: Scene, listeners: Array, speakers: int, reach: float) -> None:
    """For a few speakers. The lanes are listeners."""
    table, lanes = scene.lanes, zeros(REGISTER_LANES)
    for lane in range(len(listeners)):
        robot = listeners[lane]
        table[X, lane], table[Y, lane] = robot.x, robot.y
        table[OWN_SLOT, lane] = scene.keys[u32(robot.index)]
    x, y = load(lanes, table, (X, 0)), load(lanes, table, (Y, 0))
    own_slot, sums = load(lanes, table, (OWN_SLOT, 0)), (lanes, lanes, lanes)
    for slot in range(speakers):
        dx, dy = scene.circles[0, slot] - x, scene.circles[1, slot] - y
        sums = _add_sound(sums, dx, dy, scene.values[slot], reach, own_slot != f32(slot))
    store(sums[0], table, (LEVEL, 0))
    store(sums[1], table, (EAST, 0))
    store(sums[2], table, (NORTH, 0))


@not_inlined
def _hear_by_grid(scene: Scene, robot: Record, reach: float, lane: int) -> None:
    """For many speakers. The lanes are those near one listener."""
    box, lanes = cover(scene, robot.x, robot.y, reach), zeros(LANES)
    own_slot, sums = f32(scene.keys[robot.index]), (lanes, lanes, lanes)
    for row in range(box[2] - 1, box[3] + 1 if robot.active else 0):
        start, stop = slots_of(scene, box, row)
        for first in range(start, stop, width(lanes)):
            dx = load(lanes, scene.circles, (0, first)) - robot.x
            dy = load(lanes, scene.circles, (1, first)) - robot.y
            slot, signal = lane_numbers(lanes) + f32(first), load(lanes, scene.values, first)
            sums = _add_sound(sums, dx, dy, signal, reach, (slot < f32(stop)) & (slot != own_slot))
    scene.lanes[LEVEL, lane] = total(sums[0])
    scene.lanes[EAST, lane], scene.lanes[NORTH, lane] = total(sums[1]), total(sums[2])


@device
def _add_sound(
    sums: Sums, dx: Vector, dy: Vector, signal: Vector, reach: float, counts: Mask
) -> Sums:
    """That of a speaker at (dx, dy) from the listener, in the lanes where it `counts`."""
    distance = sqrt(dx * dx + dy * dy + TINY)
    level = signal * at_least(ONE - distance * (ONE / reach), ZERO)
    share = level / distance
    return (
        sums[0] + where(counts, level, ZERO),
        sums[1] + where(counts, share * dx, ZERO),
        sums[2] + where(counts, share * dy, ZERO),
    )
