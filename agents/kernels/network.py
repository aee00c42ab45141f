"""A TeamNetwork inside a compiled rollout: its normaliser, encoder, layers, GRU, radio, head."""

import math
from typing import NamedTuple

from swarm.agents.kernels.members import embed_set
from swarm.agents.kernels.messages import hear, list_all_neighbours, recall_bits, send_bits
from swarm.agents.kernels.operations import add_and_activate
from swarm.agents.kernels.tiles import LINEAR, product, sigmoid, tanh
from swarm.backend.kernel import FAR, ONE, TWO, ZERO, Array, Record, device, f32, not_inlined, u32
from swarm.backend.structs import flat, matrix, nth, part
from swarm.backend.vectors import (
    REGISTER_LANES,
    Vector,
    at_least,
    at_most,
    copy,
    load_first,
    store_first,
    width,
    zeros,
)
from swarm.rollout.actors import Desk

VALUES, CATEGORICAL, GAUSSIAN, MIXTURE = range(4)
REGIONS = 5  # of `Desk.work`: the outputs, two for the layers in turn, and two more for a GRU
# After them, an encoder has room for one agent's observation and for `embed_set`.


class Shape(NamedTuple):
    """The actor's first integers. The layers' widths follow, each agent's copy, and the slices.

    A slice is a vector or a set of the observation: its size, and for a set the size of a slot.

    Its numbers are each member's weights, each normaliser (its clip, means and inverse standard
    deviations), the agents' tags, the head's v_max, and the noise on any bits.
    """

    layers: int  # of the perceptron, where a GRU counts as one
    activation: int
    has_gru: int
    minds: int  # rows for a world: one for each controller
    tags: int  # inputs after each agent's observation
    groups: int  # 1 if all the minds have the same weights, and else their number
    copy_size: int
    members: int  # sets of weights: candidates, or the policies of an ensemble
    member_size: int
    by_seed: int  # whether an episode's seed picks the member; else each has a run of the worlds
    normalisers: int  # 1, or one for each member
    region: int  # floats for a world in each of the REGIONS
    head: int  # its kind, if its rows are to be summed up; or -1
    head_count: int
    dueling: int
    slices: int  # 0 without an encoder
    embedding: int  # the width of each set's
    encoder_at: int  # where its weights start in a copy
    rounds: int  # in which hidden vectors are exchanged
    bits: int
    channel: int  # the purpose of the noise on soft bits, or -1 if they are hard
    heard_at: int  # times the slots, where the neighbours are listed in `Desk.work`; or 0


FIELDS = len(Shape._fields)


@device
def run_network(job: Record, arrays: Record, desk: Desk, number: int) -> None:
    actor, team, count = job.actors[number], arrays.teams[number], desk.count[0]
    integers = part(job.integers, actor.integers_at, len(job.integers))
    numbers, shape = part(job.numbers, actor.numbers_at, len(job.numbers)), _shape(integers)
    widths = part(integers, FIELDS, FIELDS + shape.layers + 1)
    copies = part(integers, FIELDS + len(widths), FIELDS + len(widths) + shape.groups)
    slices = matrix(integers, FIELDS + len(widths) + len(copies), shape.slices, 2)
    size, rows = shape.region * len(desk.slots), count * shape.minds
    agents = team.stop - team.start
    _choose_members(job, arrays, desk, shape)
    _gather(arrays, desk, team, shape, numbers, copies, slices)

    x, at = matrix(desk.work, size, rows, widths[0]), 0
    constants = part(numbers, _tags_at(team, shape) + agents * shape.tags, len(numbers))
    if shape.heard_at:
        list_all_neighbours(arrays, desk, team, actor, shape)
    if shape.bits:
        recall_bits(job, arrays, desk, team, actor, shape, x)
    for layer in range(1, len(widths)):
        is_last, units = layer == shape.layers, widths[layer]
        start = 0 if is_last and shape.head < 0 else (1 + layer % 2) * size
        out = matrix(desk.work, 3 * size if is_last and shape.bits else start, rows, units)
        if is_last and shape.rounds:
            at = _exchange(x, numbers, at, actor, shape, copies, desk)
            x = matrix(desk.work, 4 * size, rows, x.shape[1])
        if shape.has_gru and layer == shape.layers - 1:
            of_input = matrix(desk.work, 3 * size, rows, 3 * units)
            of_state = matrix(desk.work, 4 * size, rows, 3 * units)
            _move_states(job, desk, actor, shape, start, True)
            at = _affine(of_input, x, numbers, at, LINEAR, shape, copies, desk)
            at = _affine(of_state, out, numbers, at, LINEAR, shape, copies, desk)
            _gru(of_input, of_state, out)
            _move_states(job, desk, actor, shape, start, False)
        else:
            activation = LINEAR if is_last else shape.activation
            at = _affine(out, x, numbers, at, activation, shape, copies, desk)
        x = out
        if is_last and shape.bits:
            x = matrix(desk.work, start, rows, units - 2 * shape.bits)
            send_bits(job, arrays, desk, actor, shape, constants[1], out, x)
    if shape.head >= 0:
        raw = matrix(flat(x), 0, count * agents, x.size // (count * agents))
        outputs = matrix(desk.work, 0, len(raw), actor.outputs)
        for agent in range(len(raw)):
            _sum_up(raw[agent], shape, constants[0], outputs[agent])


@device
def _exchange(
    own: Array, weights: Array, at: int, actor: Record, shape: Shape, copies: Array, desk: Desk
) -> int:
    """CommNet's rounds, from `own` into the last region. Returns where the next layer starts."""
    (rows, units), size = own.shape, shape.region * len(desk.slots)
    both, out = (
        matrix(desk.work, 3 * size, rows, 2 * units),
        matrix(desk.work, 4 * size, rows, units),
    )
    for number in range(shape.rounds):
        for row in range(rows):
            copy(out[row] if number else own[row], 0, both[row], 0, units)
        hear(desk, actor, shape, both, 0, units)
        at = _affine(out, both, weights, at, LINEAR, shape, copies, desk)
        add_and_activate(flat(own), 0, flat(out), 0, out.size, shape.activation)
    return at


@device
def _shape(i: Array) -> Shape:
    return Shape(
        i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7],
        i[8], i[9], i[10], i[11], i[12], i[13], i[14], i[15], i[16], i[17],
        i[18], i[19], i[20], i[21],
    )  # fmt: skip


@device
def _choose_members(job: Record, arrays: Record, desk: Desk, shape: Shape) -> None:
    """Which set of weights plays in each world."""
    worlds_each = u32(len(job.over) // shape.members)
    for place in range(desk.count[0]):
        if shape.members == 1:
            desk.members[place] = 0
        elif shape.by_seed:
            desk.members[place] = nth(arrays, desk.slots[place]).episode[0].seed % shape.members
        else:
            desk.members[place] = desk.worlds[place] // worlds_each


@device
def _move_states(
    job: Record, desk: Desk, actor: Record, shape: Shape, start: int, inwards: bool
) -> None:
    """The GRU's, between the job and `desk.work` from `start` on. Any bits follow each."""
    stride = actor.memory // shape.minds
    units = stride - shape.bits
    for place in range(desk.count[0]):
        kept = job.memory[desk.worlds[place]]
        for mind in range(shape.minds):
            at, kept_at = (
                start + (place * shape.minds + mind) * units,
                actor.memory_at + mind * stride,
            )
            if inwards:
                copy(kept, kept_at, desk.work, at, units)
            else:
                copy(desk.work, at, kept, kept_at, units)


@device
def _tags_at(team: Record, shape: Shape) -> int:
    return shape.members * shape.member_size + shape.normalisers * (1 + 2 * team.features)


@device
def _gather(
    arrays: Record, desk: Desk, team: Record, shape: Shape, numbers: Array, copies: Array,
    slices: Array,
) -> None:  # fmt: skip
    """Each agent's inputs, one after another in the second region: see `Network._inputs`."""
    features, agents, size = team.features, team.stop - team.start, shape.region * len(desk.slots)
    hides_dead = shape.has_gru or shape.minds < agents or shape.heard_at
    tags_at = _tags_at(team, shape)
    x, spare = part(desk.work, size, 2 * size), part(desk.work, REGIONS * size, len(desk.work))
    at = 0
    for place in range(desk.count[0]):
        world = nth(arrays, desk.slots[place])
        member = desk.members[place] if shape.normalisers > 1 else 0
        first = shape.members * shape.member_size + member * (1 + 2 * features)
        normaliser = part(numbers, first, first + 1 + 2 * features)
        for agent in range(agents):
            body, start = u32(team.start + agent), team.features_before + agent * features
            seen, inputs = part(world.readings, start, start + features), features
            standard = part(spare, 0, features) if shape.slices else part(x, at, at + features)
            standardise(seen, normaliser, standard)
            if shape.slices:
                own = copies[agent * shape.groups // agents] * shape.copy_size
                own += desk.members[place] * shape.member_size + shape.encoder_at
                weights, out = part(numbers, own, len(numbers)), part(x, at, len(x))
                inputs = _encode(spare, features, slices, weights, shape.embedding, out)
            copy(numbers, tags_at + agent * shape.tags, x, at + inputs, shape.tags)
            if hides_dead and not world.scene.shapes[body].active:
                for index in range(at, at + inputs + shape.tags):
                    x[index] = 0
            at += inputs + shape.tags + 2 * shape.bits


@not_inlined
def _encode(
    spare: Array, features: int, slices: Array, weights: Array, units: int, out: Array
) -> int:
    """`SliceEncoder` with mean embeddings, of the observation in `spare`. Returns its outputs."""
    scratch, read, written, at = part(spare, features, len(spare)), 0, 0, 0
    for index in range(len(slices)):
        size, columns = slices[index, 0], slices[index, 1]
        if columns:
            layer, embedding = (
                matrix(weights, at, columns, units),
                part(out, written, written + units),
            )
            embed_set(part(spare, read, read + size), layer, scratch, embedding)
            written, at = written + units, at + layer.size
        else:
            copy(spare, read, out, written, size)
            written += size
        read += size
    return written


@device
def standardise(seen: Array, normaliser: Array, out: Array) -> None:
    lanes, clip, features, column = zeros(REGISTER_LANES), normaliser[0], len(seen), 0
    while column < features:
        column = max(min(column, features - width(lanes)), 0)  # a whole vector, if it can be
        count = features - column
        mean = load_first(lanes, normaliser, 1 + column, count)
        inv_std = load_first(lanes, normaliser, 1 + features + column, count)
        standard = (load_first(lanes, seen, column, count) - mean) * inv_std
        store_first(at_least(at_most(standard, clip), -clip), out, column, count)
        column += width(lanes)


@not_inlined
def _affine(
    out: Array,
    x: Array,
    weights: Array,
    at: int,
    activation: int,
    shape: Shape,
    copies: Array,
    desk: Desk,
) -> int:
    """The layer that starts `at` in each copy's weights. Returns where the next one does."""
    fan_in, fan_out, first = x.shape[1], out.shape[1], 0
    while first < desk.count[0]:  # neighbouring worlds of one member go through it together
        member, stop = desk.members[first], first + 1
        while stop < desk.count[0] and desk.members[stop] == member:
            stop += 1
        for group in range(shape.groups):
            start = member * shape.member_size + copies[group] * shape.copy_size + at
            rows = slice(first * shape.minds + group, stop * shape.minds, shape.groups)
            layer = matrix(weights, start, fan_in, fan_out)
            bias = matrix(weights, start + fan_in * fan_out, 1, fan_out)
            product(out[rows], x[rows], layer, bias, activation)
        first = stop
    return at + (fan_in + 1) * fan_out


@device
def _gru(of_input: Array, of_state: Array, state: Array) -> None:
    """As `layers.gru`, in place."""
    lanes, units = zeros(REGISTER_LANES), state.shape[1]
    for row in range(len(state)):
        for column in range(0, units, width(lanes)):
            count = units - column
            x_r, x_z, x_n = _gates(lanes, of_input[row], column, units)
            h_r, h_z, h_n = _gates(lanes, of_state[row], column, units)
            reset, keep = sigmoid(x_r + h_r), sigmoid(x_z + h_z)
            fresh, old = tanh(x_n + reset * h_n), load_first(lanes, state, (row, column), count)
            store_first(fresh + keep * (old - fresh), state, (row, column), count)


@device
def _gates(lanes: Vector, terms: Array, column: int, units: int) -> tuple[Vector, Vector, Vector]:
    return (
        load_first(lanes, terms, column, units - column),
        load_first(lanes, terms, units + column, units - column),
        load_first(lanes, terms, 2 * units + column, units - column),
    )


@device
def _sum_up(raw: Array, shape: Shape, v_max: float, out: Array) -> None:
    """`Head.split` and `Head.summary` for one agent. `raw` is `[action, count]`, flat."""
    actions, count, heaviest = len(out), shape.head_count, 0
    last = actions * count  # where the row of values, or of a mixture's logits, starts
    for column in range(count if shape.dueling else 0):
        mean = ZERO
        for action in range(actions):
            mean += raw[action * count + column] / f32(actions)
        for action in range(actions):
            raw[action * count + column] += raw[last + column] - mean
    for column in range(count if shape.head == MIXTURE else 0):
        heaviest = column if raw[last + column] > raw[last + heaviest] else heaviest
    for action in range(actions):
        row = part(raw, action * count, (action + 1) * count)
        if shape.head >= GAUSSIAN:  # or MIXTURE
            out[action] = row[heaviest]
            continue
        total, weights, highest = ZERO, ZERO, -FAR
        for value in row:
            highest = max(highest, value)
        for column in range(count):
            if shape.head == VALUES:
                total, weights = total + row[column], weights + ONE
            else:
                weight = f32(math.exp(row[column] - highest))
                atom = v_max * (TWO * f32(column) / f32(count - 1) - ONE)
                total, weights = total + weight * atom, weights + weight
        out[action] = total / weights
