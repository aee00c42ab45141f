"""One world as a kernel holds it, and the way in and out for the tensors of a batch."""

from typing import NamedTuple

from swarm.backend.kernel import ZERO, Array, Record, device, record, u32
from swarm.backend.linking import PARTS_BY_ADDRESS, by_address
from swarm.backend.vectors import REGISTER_LANES, store, width, zeros
from swarm.physics.batched import Physics
from swarm.physics.scene import Scene
from swarm.simulation.world import FRICTION, MASS, MOTOR
from swarm.translation.faults import FAULT_SIZE

# The phases of a scenario's program. Those of scripts follow.
START, VARY, MOVE, RULES, SENSE, NOISE, STATE = range(7)

EPISODE = record(longs="seed step spare_taken", flags="terminated")
CALL = record(longs="address at")
# The bodies from `start` to `stop`. Those of the teams before it have so many agents and features.
# The last two are codes of faults.
TEAM = record(
    longs="start stop features commands agents_before features_before not_a_number no_such_choice"
)
CONTROLS = record(indices="first_motion choices")


class Arrays(NamedTuple):
    """The first seven are a world's own, and the rest serve one world after another."""

    scene: Scene
    episode: Array  # one record
    command: Array  # [body, command]
    extras: Array  # the metrics too
    readings: Array  # [body, feature], in whole vectors
    actions: Array  # [body, command] as a policy gave them; a choice is in the first column
    memory: Array  # [body, feature] of a Controller
    state: Array  # the global state
    physics: Physics
    spare: Array  # for `world.zeros`
    request: Array  # one record, for `scatter`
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
def call_part(address: int, arrays: Arrays, at: int) -> None:
    PARTS_BY_ADDRESS[address](arrays, at)


@device
def run(arrays: Arrays, first: int, last: int) -> None:
    """The phases from `first` to `last`."""
    for index in range(arrays.phases[u32(first)], arrays.phases[u32(last + 1)]):
        arrays.episode[0].spare_taken = 0
        call_part(arrays.calls[index].address, arrays, arrays.calls[index].at)


@device
def clear_rows(rows: Array, start: int, stop: int) -> None:
    """For `readings`, whose rows are whole vectors."""
    lanes = zeros(REGISTER_LANES)
    for row in range(start, stop):
        column = 0
        while column < rows.shape[1]:
            store(lanes, rows, (row, column))
            column += width(lanes)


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
    body.active, body.signal, body.grip = tensors.active[w, i], tensors.signal[w, i], tensors.grip[w, i]


@device
def write_body(body: Record, tensors: Tensors, w: int, i: int) -> None:
    pose, velocity, gain = tensors.pose, tensors.velocity, tensors.gain
    pose[w, i, 0], pose[w, i, 1], pose[w, i, 2] = body.x, body.y, body.heading
    velocity[w, i, 0], velocity[w, i, 1], velocity[w, i, 2] = body.vx, body.vy, body.spin
    gain[w, i, MASS], gain[w, i, FRICTION] = body.mass_gain, body.friction_gain
    gain[w, i, MOTOR] = body.motor_gain
    tensors.active[w, i], tensors.signal[w, i], tensors.grip[w, i] = body.active, body.signal, body.grip
