"""The passes of a TeamNetwork that may have memory: a GRU, bits in flight, its last action."""

import math

from swarm.agents.kernels.operations import (
    add,
    fill_with_zeros,
    gru,
    gru_backward,
    mean_message,
    mean_message_backward,
)
from swarm.agents.kernels.tiles import LINEAR
from swarm.backend.kernel import HALF, ONE, device, not_inlined
from swarm.backend.vectors import clear, copy
from swarm.core.noise import draw_normal, stream
from swarm.learners.kernels.updates.dense import affine, affine_backward
from swarm.learners.kernels.updates.net import Net, inputs_at, outputs_at
from swarm.learners.kernels.updates.passes import (
    body_backward,
    body_forward,
    head_backward,
    head_forward,
    observe,
)
from swarm.learners.kernels.updates.steps import Steps, Views, cell_of


@device
def memory_size(net: Net) -> int:
    return net.state_size + net.bits + net.last_action


@not_inlined
def step(net: Net, steps: Steps, time: int, teams: int) -> None:
    """One time of `Network.unroll`."""
    size = net.controllers * memory_size(net)
    for team in range(teams if size else 0):
        cell = cell_of(steps, time, team)
        if not steps.seen.step[cell]:
            fill_with_zeros(net.memory, team * size, size)
        elif not time:
            copy(steps.first_memory[cell // steps.length], 0, net.memory, team * size, size)
    look(net, steps, steps.seen, time, teams)
    _remember(net, steps, time, teams)


@not_inlined
def look(net: Net, steps: Steps, views: Views, time: int, teams: int) -> None:
    """The outputs at these views. The memory stays as it is."""
    observe(net, steps, views, time, teams)
    if net.bits:
        _recall_bits(net, steps, views, time, teams)
    body_forward(net, time, teams)
    if net.state_size:
        _gru_forward(net, time, teams * net.controllers)
    head_forward(net, steps, views, time, teams)


@not_inlined
def step_backward(net: Net, steps: Steps, time: int, teams: int) -> None:
    """From the gradient by the outputs at this time. The later times must have had their turn."""
    if time == len(steps.block) - 1:
        clear(net.by_memory)
    if net.bits:
        _send_bits_backward(net, time, teams)
    head_backward(net, steps, time, teams, learns=True)
    if net.state_size:
        _gru_backward(net, time, teams * net.controllers)
    body_backward(net, time, teams, learns=True)
    if net.bits:
        _recall_bits_backward(net, steps, time, teams)
    size = net.controllers * memory_size(net)
    for team in range(teams if size else 0):
        if not steps.seen.step[cell_of(steps, time, team)]:
            fill_with_zeros(net.by_memory, team * size, size)


@device
def _remember(net: Net, steps: Steps, time: int, teams: int) -> None:
    values, size = net.dense.values[time], memory_size(net)
    for row in range(teams * net.controllers if net.state_size else 0):
        copy(values, row * net.dense.columns + net.state_at, net.memory, row * size, net.state_size)
    for team in range(teams if net.bits else 0):
        cell = cell_of(steps, time, team)
        key = stream(steps.seen.seed[cell], steps.seen.step[cell], net.channel)
        for agent in range(net.controllers):
            kept = (team * net.controllers + agent) * size + net.state_size
            pairs = outputs_at(net, team, agent) + net.outputs
            for bit in range(net.bits):
                logit = values[pairs + 2 * bit + 1] - values[pairs + 2 * bit]
                noise = net.channel_noise[0] * draw_normal(key, agent * net.bits + bit)
                sent = math.tanh(HALF * (logit + noise))  # 2 DRU - 1
                values[inputs_at(net, team, agent) + net.sent_at + bit] = sent
                net.memory[kept + bit] = sent
            for choice in range(net.last_action):
                net.memory[kept + net.bits + choice] = choice == steps.choice[cell, agent]


@device
def _send_bits_backward(net: Net, time: int, teams: int) -> None:
    values, by_values = net.dense.values[time], net.dense.by_values
    for team in range(teams):
        for agent in range(net.controllers):
            kept = (team * net.controllers + agent) * memory_size(net) + net.state_size
            pairs = outputs_at(net, team, agent) + net.outputs
            for bit in range(net.bits):
                sent = values[inputs_at(net, team, agent) + net.sent_at + bit]
                by_logit = net.by_memory[kept + bit] * HALF * (ONE - sent * sent)
                by_values[pairs + 2 * bit], by_values[pairs + 2 * bit + 1] = -by_logit, by_logit


@device
def _recall_bits(net: Net, steps: Steps, views: Views, time: int, teams: int) -> None:
    """An agent's own bits, the mean of those that it hears, and its last action."""
    values, first, bits = net.dense.values[time], net.dense.layers[0].first_wanted, net.bits
    for team in range(teams):
        cell = cell_of(steps, time, team)
        for agent in range(net.controllers):
            kept = (team * net.controllers + agent) * memory_size(net) + net.state_size
            at = inputs_at(net, team, agent) + first
            copy(net.memory, kept, values, at, bits)
            copy(net.memory, kept + bits, values, at + 2 * bits, net.last_action)
        sent = inputs_at(net, team, 0) + first
        mean_message(views.neighbours[cell], values, sent, bits, net.dense.columns)
        for agent in range(net.controllers):
            if not views.alive[cell, agent]:
                at = inputs_at(net, team, agent) + first
                fill_with_zeros(values, at, 2 * bits + net.last_action)


@device
def _recall_bits_backward(net: Net, steps: Steps, time: int, teams: int) -> None:
    by_values, first, bits = net.dense.by_values, net.dense.layers[0].first_wanted, net.bits
    for team in range(teams):
        cell = cell_of(steps, time, team)
        for agent in range(net.controllers):
            if not steps.seen.alive[cell, agent]:
                fill_with_zeros(by_values, inputs_at(net, team, agent) + first, 2 * bits)
        sent = inputs_at(net, team, 0) + first
        mean_message_backward(steps.seen.neighbours[cell], by_values, sent, bits, net.dense.columns)
        for agent in range(net.controllers):
            kept = (team * net.controllers + agent) * memory_size(net) + net.state_size
            copy(by_values, inputs_at(net, team, agent) + first, net.by_memory, kept, bits)


@device
def _gru_forward(net: Net, time: int, rows: int) -> None:
    dense, values, units = net.dense, net.dense.values[time], net.state_size
    of_input, of_state = dense.layers[net.plain_layers], dense.layers[net.plain_layers + 1]
    for row in range(rows):
        old = row * dense.columns + of_state.input_at
        copy(net.memory, row * memory_size(net), values, old, units)
    affine(dense, net.plain_layers, time, rows, LINEAR)
    affine(dense, net.plain_layers + 1, time, rows, LINEAR)
    for at in range(0, rows * dense.columns, dense.columns):
        x, h, old = at + of_input.output_at, at + of_state.output_at, at + of_state.input_at
        gru(values, x, h, old, at + net.state_at, units)


@device
def _gru_backward(net: Net, time: int, rows: int) -> None:
    dense, by_values, units = net.dense, net.dense.by_values, net.state_size
    of_input, of_state = dense.layers[net.plain_layers], dense.layers[net.plain_layers + 1]
    for row in range(rows):
        at = row * dense.columns
        x, h, old = at + of_input.output_at, at + of_state.output_at, at + of_state.input_at
        add(net.by_memory, row * memory_size(net), by_values, at + net.state_at, units, ONE)
        gru_backward(dense.values[time], by_values, x, h, old, at + net.state_at, units)
    affine_backward(dense, net.plain_layers, time, rows, LINEAR, learns=True)
    affine_backward(dense, net.plain_layers + 1, time, rows, LINEAR, learns=True)
    for row in range(rows):
        at, kept = row * dense.columns, row * memory_size(net)
        copy(by_values, at + net.state_at, net.by_memory, kept, units)
        add(by_values, at + of_state.input_at, net.by_memory, kept, units, ONE)
