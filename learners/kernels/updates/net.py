"""Where the layers of a TeamNetwork keep their values in a block of teams."""

import functools
import itertools
import threading
from typing import NamedTuple

import numpy as np
import torch

from swarm.agents.kernels.tiles import RELU, TANH
from swarm.agents.networks.base import Network
from swarm.agents.networks.team import TeamNetwork
from swarm.backend.kernel import Array, device
from swarm.backend.vectors import copy
from swarm.core.noise import purpose_id
from swarm.learners.kernels.stock import channel_noise
from swarm.learners.kernels.updates.dense import Dense, Layer, dense_of, padded

ROWS = 72  # in a block
FEWEST_SHARING = 12  # rows of a block that have the same weights


class Net(NamedTuple):
    """Its layers are the plain hidden ones, two for any GRU, the rounds, and the output layer."""

    dense: Dense
    activation: int
    plain_layers: int
    rounds: int
    controllers: int  # rows for a team
    hides_dead: int
    tags: Array  # [agent, feature]
    input_at: Array  # [agent] within its team's rows
    output_at: Array  # [agent]
    outputs: int  # for each agent, before those of the bits
    state_size: int  # of the GRU
    state_at: int  # the column of its new state
    bits: int
    sent_at: int  # the column of the bits that are sent, from -1 to 1
    channel: int  # the purpose of the noise on them
    channel_noise: Array  # its deviation
    last_action: int  # its size as an input
    memory: Array  # [row x feature]
    by_memory: Array


def block_shape(network: Network, length: int, sequences: int) -> tuple[int, int]:
    """The times and the teams of a block, for batches of so many sequences of this length."""
    teams = max(ROWS // network.spec.agents, FEWEST_SHARING if network.copies > 1 else 1)
    return (length, min(teams, sequences)) if network.memory_size else (1, teams)


def net_of(network: TeamNetwork, block: tuple[int, int], action_size: int = 0) -> Net:
    """With `action_size`, the backward pass gives the gradient by so many of the first inputs."""
    return _net_of(network, block, action_size, threading.get_ident())


@functools.lru_cache(8)
def _net_of(network: TeamNetwork, block: tuple[int, int], action_size: int, thread: int) -> Net:
    design, spec, (times, teams) = network.design, network.spec, block
    state_size = design.hidden[-1] if design.memory == "gru" else 0
    plain_layers = len(design.hidden) - bool(state_size)
    layers, state_at, sent_at = _lay_out(network, plain_layers, state_size)
    first_bit = spec.observation_size + network.tags.shape[1]
    first_wanted, wanted = (first_bit, 2 * network.bits) if network.bits else (0, action_size)
    layers[0] = layers[0]._replace(first_wanted=first_wanted, wanted=wanted)

    copies = [0] if network.copies == 1 else list(range(network.controllers))
    if network.copies > 1 and design.sharing == "role":
        copies = spec.role_index.tolist()
    rows, row_size = teams * network.controllers, padded(sent_at + network.bits)
    row, member = np.divmod(np.arange(spec.agents), network.group_size)
    inputs, outputs = (n // network.group_size for n in (layers[0].inputs, layers[-1].outputs))
    return Net(
        dense=dense_of(layers, copies, (times, rows, row_size)),
        activation=RELU if design.activation == "relu" else TANH,
        plain_layers=plain_layers,
        rounds=len(layers) - plain_layers - 2 * bool(state_size) - 1,
        controllers=network.controllers,
        hides_dead=int(network.hides_dead),
        tags=network.tags,
        input_at=row * row_size + member * inputs,
        output_at=row * row_size + layers[-1].output_at + member * outputs,
        outputs=network.outputs,
        state_size=state_size,
        state_at=state_at,
        bits=network.bits,
        sent_at=sent_at,
        channel=purpose_id(spec.name + "channel"),
        channel_noise=np.array([channel_noise(network) or 0], np.float32),
        last_action=network.memory_size - state_size - network.bits,
        memory=torch.empty(rows * network.memory_size),
        by_memory=torch.empty(rows * network.memory_size),
    )


def _lay_out(
    network: TeamNetwork, plain_layers: int, state_size: int
) -> tuple[list[Layer], int, int]:
    """The layers, the column of the GRU's new state, and the first column that is left free."""
    shapes, layers = network.layers.shapes, list[Layer]()
    input_at, state_at, free = 0, 0, padded(shapes[0][0])
    # A round's inputs are twice as wide as the outputs before it, since the messages follow those.
    next_inputs = [inputs for inputs, _ in itertools.islice(shapes, 1, None)] + [0]
    for number, (inputs, outputs) in enumerate(shapes):
        is_of_input = bool(state_size) and number == plain_layers
        is_of_state = bool(state_size) and number == plain_layers + 1
        layers.append(Layer(inputs, outputs, input_at, free, 0, inputs))
        input_at, free = free, free + padded(max(outputs, next_inputs[number]))
        if is_of_input or is_of_state:  # the old state comes next, and then the new one
            input_at = state_at = free
            free += padded(next_inputs[number])
    return layers, state_at, free


@device
def inputs_at(net: Net, team: int, agent: int) -> int:
    """Where an agent's inputs start in `values[time]` and in `by_values`."""
    return team * net.controllers * net.dense.columns + net.input_at[agent]


@device
def outputs_at(net: Net, team: int, agent: int) -> int:
    return team * net.controllers * net.dense.columns + net.output_at[agent]


@device
def write_tags(net: Net, agent: int, values: Array, at: int) -> int:
    """Returns where they end."""
    copy(net.tags[agent], 0, values, at, net.tags.shape[1])
    return at + net.tags.shape[1]
