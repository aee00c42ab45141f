"""One world as a kernel holds it, and the way in and out for the tensors of a batch."""

import functools
from typing import Any, NamedTuple

from swarm.backend.kernel import ZERO, Array, Function, Record, device, record, specialised, u32
from swarm.backend.linking import PARTS_BY_ADDRESS, by_address
from swarm.backend.structs import nth, part
from swarm.backend.vectors import lowest_bit, without_lowest
from swarm.physics.scene import Scene
from swarm.physics.workspace import Physics
from swarm.simulation.world import FRICTION, MASS, MOTOR
from swarm.translation.faults import FAULT_SIZE

# The phases of a scenario's program. Those of scripts follow.
START, VARY, MOVE, RULES, SENSE, NOISE, CHOICES, STATE = range(8)

EPISODE = record(longs="seed step spare_taken", flags="terminated")
CALL = record(longs="address at")
# The bodies from `start` to `stop`. Those of the teams before it have so many agents and features.
# The last two are codes of faults.
TEAM = record(
    longs="start stop features commands agents_before features_before not_a_number no_such_choice"
)
CONTROLS = record(indices="first_motion choices")


class Arrays(NamedTuple):
    """The first eight are a world's own, and the rest serve one world after another."""

    scene: Scene
    episode: Array  # one record
    command: Array  # [body, command]
    extras: Array  # the metrics too
    readings: Array  # flat: each team's `[agent, feature]` in turn
    actions: Array  # [body, command] as a policy gave them; a choice is in the first column
    memory: Array  # [body, feature] of a Controller
    earned: Array  # [body] the rewards so far of an action that is repeated
    state: Array  # the global state
    physics: Physics
    spare: Array  # for `world.zeros`
    request: Array  # one record, for `scatter`
    which: Array  # one number: the slots for a part that takes a whole block, as for `run`
    fault: Array
    blank: Array  # the shapes before an episode
    teams: Array
    controls: Array  # for each body, its rows of `motions`
    motions: Array  # flat, with a command's width to a row
    phases: Array  # where each starts among the calls
    calls: Array
    numbers: Array  # the constants of translated functions
    integers: Array


class Tensors(NamedTuple):
    """A World, with its extras side by side."""

    seed: Array
    step: Array
    pose: Array
    velocity: Array
    active: Array
    command: Array
    signal: Array
    grip: Array
    gain: Array
    extras: Array


@by_address
def call_part(address: int, arrays: Arrays, at: int, which: int) -> None:
    PARTS_BY_ADDRESS[address](arrays, at, which)


@device
def run(arrays: Arrays, first: int, last: int, which: int) -> None:
    """The phases from `first` to `last`, for the worlds whose slots are the set bits of `which`."""
    for call in part(arrays.calls, arrays.phases[u32(first)], arrays.phases[u32(last + 1)]):
        call_part(call.address, arrays, call.at, which)


@functools.cache
def callable_part(function: Function, takes_block: bool) -> Function:
    """From a translated function. A part takes many worlds at a call, which spreads its cost."""
    return specialised(_all_at_once if takes_block else _one_by_one, _translated=function)


_translated: Any = None  # see `callable_part`


def _one_by_one(first: Arrays, at: int, which: int) -> None:
    while which:
        arrays = nth(first, lowest_bit(which))
        arrays.episode[0].spare_taken, which = 0, without_lowest(which)
        _translated(arrays, at)


def _all_at_once(first: Arrays, at: int, which: int) -> None:
    first.which[0] = which
    _translated(first, at)


@device
def hand_over_fault(arrays: Arrays, fault: Array) -> None:
    if arrays.fault[0]:
        for index in range(FAULT_SIZE):
            fault[index], arrays.fault[index] = arrays.fault[index], 0


@device
def read_body(tensors: Tensors, w: int, i: int, body: Record) -> None:
    pose, velocity, gain = tensors.pose, tensors.velocity, tensors.gain
    body.x, body.y, body.heading = pose[w, i, 0], pose[w, i, 1], pose[w, i, 2]
    body.vx, body.vy, body.spin = velocity[w, i, 0], velocity[w, i, 1], velocity[w, i, 2]
    body.mass_gain, body.friction_gain = gain[w, i, MASS], gain[w, i, FRICTION]
    body.motor_gain, body.reward = gain[w, i, MOTOR], ZERO
    body.active = tensors.active[w, i]
    body.signal = tensors.signal[w, i]
    body.grip = tensors.grip[w, i]


@device
def write_body(body: Record, tensors: Tensors, w: int, i: int) -> None:
    pose, velocity, gain = tensors.pose, tensors.velocity, tensors.gain
    pose[w, i, 0], pose[w, i, 1], pose[w, i, 2] = body.x, body.y, body.heading
    velocity[w, i, 0], velocity[w, i, 1], velocity[w, i, 2] = body.vx, body.vy, body.spin
    gain[w, i, MASS], gain[w, i, FRICTION] = body.mass_gain, body.friction_gain
    gain[w, i, MOTOR] = body.motor_gain
    tensors.active[w, i] = body.active
    tensors.signal[w, i] = body.signal
    tensors.grip[w, i] = body.grip
