"""The forward and backward passes of a TeamNetwork without memory, through a block of teams."""

from swarm.agents.kernels.operations import (
    add,
    add_and_activate,
    fill_with_zeros,
    mean_message,
    mean_message_backward,
)
from swarm.agents.kernels.tiles import LINEAR
from swarm.backend.kernel import ONE, not_inlined
from swarm.learners.kernels.updates.dense import affine, affine_backward
from swarm.learners.kernels.updates.net import Net, inputs_at, write_tags
from swarm.learners.kernels.updates.steps import Steps, Views, cell_of, read_observation


@not_inlined
def observe(net: Net, steps: Steps, views: Views, time: int, teams: int) -> None:
    """Each agent's observation and tags: see `Network._inputs`."""
    values = net.dense.values[time]
    for team in range(teams):
        slot, cell = steps.block[time, team], cell_of(steps, time, team)
        for agent in range(len(net.tags)):
            start = inputs_at(net, team, agent)
            end = read_observation(steps, views, slot, agent, values, start)
            end = write_tags(net, agent, values, end)
            if net.hides_dead and not views.alive[cell, agent]:
                fill_with_zeros(values, start, end - start)


@not_inlined
def forward(net: Net, steps: Steps, views: Views, teams: int) -> None:
    """From the inputs that are in the block."""
    body_forward(net, 0, teams)
    head_forward(net, steps, views, 0, teams)


@not_inlined
def backward(net: Net, steps: Steps, teams: int, learns: bool) -> None:
    """From the gradient by the outputs. If it `learns`, it adds to the gradient by the weights."""
    head_backward(net, steps, 0, teams, learns)
    body_backward(net, 0, teams, learns)


@not_inlined
def body_forward(net: Net, time: int, teams: int) -> None:
    """The plain hidden layers."""
    for number in range(net.plain_layers):
        affine(net.dense, number, time, teams * net.controllers, net.activation)


@not_inlined
def body_backward(net: Net, time: int, teams: int, learns: bool) -> None:
    for number in range(net.plain_layers - 1, -1, -1):
        affine_backward(net.dense, number, time, teams * net.controllers, net.activation, learns)


@not_inlined
def head_forward(net: Net, steps: Steps, views: Views, time: int, teams: int) -> None:
    """CommNet's rounds, and the output layer."""
    dense, rows, last = net.dense, teams * net.controllers, len(net.dense.layers) - 1
    values, own = dense.values[time], dense.layers[last - net.rounds].input_at
    for number in range(last - net.rounds, last):
        layer = dense.layers[number]
        for team in range(teams):
            neighbours = views.neighbours[cell_of(steps, time, team)]
            sent = inputs_at(net, team, 0) + layer.input_at
            mean_message(neighbours, values, sent, layer.outputs, dense.columns)
        affine(dense, number, time, rows, LINEAR)
        for row in range(0, rows * dense.columns, dense.columns):
            out = row + layer.output_at
            add_and_activate(values, row + own, values, out, layer.outputs, net.activation)
    affine(dense, last, time, rows, LINEAR)


@not_inlined
def head_backward(net: Net, steps: Steps, time: int, teams: int, learns: bool) -> None:
    dense, rows, last = net.dense, teams * net.controllers, len(net.dense.layers) - 1
    by_values, own = dense.by_values, dense.layers[last - net.rounds].input_at
    affine_backward(dense, last, time, rows, LINEAR, learns)
    for number in range(last - 1, last - net.rounds - 1, -1):
        layer = dense.layers[number]
        affine_backward(dense, number, time, rows, net.activation, learns)
        for team in range(teams):
            neighbours = steps.seen.neighbours[cell_of(steps, time, team)]
            sent = inputs_at(net, team, 0) + layer.input_at
            mean_message_backward(neighbours, by_values, sent, layer.outputs, dense.columns)
    for number in range(last - net.rounds, last):  # the skip connections
        layer = dense.layers[number]
        for row in range(0, rows * dense.columns, dense.columns):
            add(by_values, row + layer.output_at, by_values, row + own, layer.outputs, ONE)
