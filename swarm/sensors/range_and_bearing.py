"""The range-and-bearing board, by which robots hear each other's infrared packets."""

from dataclasses import dataclass

from swarm.backend.kernel import ONE, TINY, ZERO, Array, device, f32, i64, not_inlined, u32
from swarm.backend.structs import part
from swarm.backend.vectors import (
    REGISTER_LANES,
    at_least,
    bits,
    load,
    sqrt,
    store,
    uniform_lanes,
    where,
    width,
    zeros,
)
from swarm.core.errors import UsageError
from swarm.physics.scene import ROOM_FOR_PAIRS, Members, Scene, arrange, list_pairs_of, members
from swarm.rules.geometry import in_frame
from swarm.rules.one_world import OneWorld, span_of
from swarm.sensors.sight_lines import enters, near_group
from swarm.simulation.bodies import Stage, require_positive
from swarm.translation.constants import beforehand

CENTIMETRES = f32(100)  # in a metre
HEARD, AHEAD, LEFT, RING = range(4)  # places in a robot's memory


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
        """n and V, and then each step's share of V, in a ring."""
        return RING + 2 * self.steps

    def update(self, world: OneWorld, robots: Array, memories: Array) -> None:
        scene, at = world.arrays.scene, RING + 2 * (world.step % self.steps)
        for memory in memories:  # the oldest share goes
            memory[HEARD] = 0.0
            memory[AHEAD] -= memory[at]
            memory[LEFT] -= memory[at + 1]
            memory[at], memory[at + 1] = 0.0, 0.0
        kinds = _taking_part(world.stage, self.senders)
        start, stop = span_of(world.stage, self.senders)
        board = start, stop, float(self.reach), float(self.loss), world.lanes_key("packets")
        _listen(scene, arrange(scene, kinds), board, robots, memories, at)

    def read(self, world: OneWorld, robots: Array, readings: Array, memories: Array) -> None:
        for reading, memory in zip(readings, memories, strict=True):
            reading[0], reading[1], reading[2] = memory[HEARD], memory[AHEAD], memory[LEFT]


@beforehand
def _taking_part(stage: Stage, senders: str) -> Members:
    return members(stage, (senders, *stage.teams), solids=True, inner=True)


Board = tuple[int, int, float, float, int]  # the senders' span, the reach, the loss, and a key
_X, _Y, _EAST, _NORTH, _RIM, _OTHER_RIM, _WEIGHT = range(7)  # rows of `Scene.lanes`
_JUST_SHORT = f32(0.999)  # a packet's way ends before its sender, which must not block it


@device
def _listen(
    scene: Scene, arranged: int, board: Board, robots: Array, memories: Array, at: int
) -> None:
    """Few packets are left after the losses, so only those are tested for what blocks them."""
    (start, stop, reach, loss, key), lanes = board, zeros(REGISTER_LANES)
    count = 0
    for first in range(0, arranged, width(lanes)):
        last = min(first + width(lanes), arranged)
        x, y = load(lanes, scene.circles, (0, first)), load(lanes, scene.circles, (1, first))
        near = part(scene.found, 0, near_group(scene, first, last, arranged, reach))
        for index in near:
            if not start <= index < stop:
                continue
            dx, dy = scene.shapes[index].x - x, scene.shapes[index].y - y
            square = dx * dx + dy * dy
            is_kept = uniform_lanes(lanes, key, i64(index) * len(scene.shapes) + first) >= loss
            arrived = bits(is_kept & (square <= reach * reach) & (square > ZERO))
            count = list_pairs_of(scene, index, first, arrived & ((1 << last - first) - 1), count)
            if count >= ROOM_FOR_PAIRS:
                _receive(scene, count, near, robots, memories, at)
                count = 0
        if last == arranged or scene.grid[0].largest >= 0:  # the next group has other shapes near
            _receive(scene, count, near, robots, memories, at)
            count = 0


@not_inlined
def _receive(
    scene: Scene, count: int, near: Array, robots: Array, memories: Array, at: int
) -> None:
    """The packets of `scene.pairs`, each from a sender `a` to a receiver `b`, as lanes."""
    lanes, table = zeros(REGISTER_LANES), scene.lanes
    for first in range(0, count, width(lanes)):
        packets = part(scene.pairs, first, min(first + width(lanes), count))
        for lane in range(len(packets)):
            sender, receiver = scene.shapes[packets[lane].a], scene.shapes[packets[lane].b]
            table[_X, lane], table[_Y, lane] = receiver.x, receiver.y
            table[_EAST, lane], table[_NORTH, lane] = sender.x - receiver.x, sender.y - receiver.y
            table[_RIM, lane], table[_OTHER_RIM, lane] = receiver.radius, sender.radius
        _weigh(scene, near)
        for lane in range(len(packets)):
            row, weight = u32(i64(packets[lane].b) - robots[0].index), table[_WEIGHT, lane]
            if row < len(robots):
                ahead, left = in_frame(robots[row], table[_EAST, lane], table[_NORTH, lane])
                memory = memories[row]
                memory[HEARD] += f32(weight > ZERO)
                memory[AHEAD] += weight * ahead
                memory[LEFT] += weight * left
                memory[u32(at)] += weight * ahead
                memory[u32(at + 1)] += weight * left


@device
def _weigh(scene: Scene, near: Array) -> None:
    """Each packet's 1 / (1 + range), over its distance; or 0 where it is blocked."""
    lanes, table = zeros(REGISTER_LANES), scene.lanes
    dx, dy = load(lanes, table, (_EAST, 0)), load(lanes, table, (_NORTH, 0))
    gap = at_least(sqrt(dx * dx + dy * dy), TINY)
    to_rim = gap - load(lanes, table, (_OTHER_RIM, 0))
    between = at_least(to_rim - load(lanes, table, (_RIM, 0)), ZERO)
    weight = ONE / (gap * (ONE + CENTIMETRES * between))
    lines = load(lanes, table, (_X, 0)), load(lanes, table, (_Y, 0)), dx / gap, dy / gap
    way = _JUST_SHORT * to_rim
    for index in near:
        if scene.shapes[index].solid:
            weight = where(enters(scene.shapes[index], scene.edges, lines, way), ZERO, weight)
    store(weight, table, (_WEIGHT, 0))
