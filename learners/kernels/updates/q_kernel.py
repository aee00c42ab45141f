"""The kernel of a round of Q-learning: the targets of the drawn sequences, and their updates."""

from typing import NamedTuple

from swarm.agents.kernels.operations import best_choice, fill_with_zeros
from swarm.backend.kernel import ONE, TWO, ZERO, Array, Record, device, f32, not_inlined, record
from swarm.backend.structs import part
from swarm.learners.kernels.updates.dense import load_weights, store_gradient
from swarm.learners.kernels.updates.mixer import UNMIXED, Mixer, mix, mix_backward
from swarm.learners.kernels.updates.net import Net, outputs_at
from swarm.learners.kernels.updates.optimiser import Optimiser, adam_step
from swarm.learners.kernels.updates.recurrent import look, memory_size, step, step_backward
from swarm.learners.kernels.updates.replay import Round
from swarm.learners.kernels.updates.steps import (
    Steps,
    Views,
    blocks_in,
    cell_of,
    is_alive,
    lambda_returns,
    living_share,
    standardise_views,
    take_block,
)

METRICS = record(floats="loss td_error mean_q")


class QJob(NamedTuple):
    steps: Steps
    round: Round
    network: Net
    mixer: Mixer
    mixer_at: int  # in the weights
    adam: Optimiser
    next_action: Array  # [slot, agent]
    target: Array  # [slot, agent or 1] the next value at first
    metrics: Array  # METRICS for each update


@device
def run_round(job: QJob) -> None:
    """As `QLearning._learn`."""
    steps, adam, options = job.steps, job.adam, job.round.options[0]
    as_team = job.mixer.kind != UNMIXED
    standardise_views(steps, steps.seen, 0, len(steps.cells))
    standardise_views(steps, steps.reached, 0, len(steps.cells))
    _look_ahead(job, adam.weights, is_online=True)
    _look_ahead(job, adam.target, is_online=False)
    lambda_returns(steps, job.target, options.gamma, options.td_lambda, options.scale, as_team)

    batch_size = job.round.batch_size
    weight = ONE / (f32(batch_size * steps.length * job.target.shape[1]))
    weight /= living_share(steps, as_team)
    for update in range(len(job.metrics)):
        sequences = part(job.round.sequences, update * batch_size, (update + 1) * batch_size)
        _load(job, adam.weights)
        for block in range(blocks_in(steps, sequences)):
            teams = take_block(steps, sequences, block)
            for time in range(len(steps.block)):
                step(job.network, steps, time, teams)
            for time in range(len(steps.block) - 1, -1, -1):
                _td_loss(job, time, teams, weight, job.metrics[update])
                step_backward(job.network, steps, time, teams)
        store_gradient(job.network.dense, adam.gradient, 0)
        store_gradient(job.mixer.hypernetwork, adam.gradient, job.mixer_at)
        adam_step(adam, update)


@not_inlined
def _look_ahead(job: QJob, weights: Array, is_online: bool) -> None:
    """Double Q-learning: the online network picks the next action, and the target values it."""
    steps, network = job.steps, job.network
    _load(job, weights)
    for block in range(blocks_in(steps, job.round.sequences)):
        teams = take_block(steps, job.round.sequences, block)
        for time in range(len(steps.block)):
            if memory_size(network):
                step(network, steps, time, teams)
            look(network, steps, steps.reached, time, teams)
            if is_online:
                _pick_next_actions(job, time, teams)
                continue
            _value_of(job, steps.reached, time, teams, is_next=True)
            for team in range(teams):
                for column in range(job.target.shape[1]):
                    job.target[steps.block[time, team], column] = job.mixer.mixed[team, column]


@device
def _pick_next_actions(job: QJob, time: int, teams: int) -> None:
    steps, network = job.steps, job.network
    for team in range(teams):
        slot, cell = steps.block[time, team], cell_of(steps, time, team)
        for agent in range(len(network.tags)):
            at = outputs_at(network, team, agent)
            q = part(network.dense.values[time], at, at + network.outputs)
            job.next_action[slot, agent] = best_choice(q, steps.reached.legal[cell, agent])


@not_inlined
def _value_of(job: QJob, views: Views, time: int, teams: int, is_next: bool) -> None:
    """Leave in `mixer.mixed` the value of the next actions, or of those that were taken."""
    steps, network, mixer = job.steps, job.network, job.mixer
    for team in range(teams):
        slot, cell = steps.block[time, team], cell_of(steps, time, team)
        for agent in range(len(network.tags)):
            action = job.next_action[slot, agent] if is_next else steps.choice[cell, agent]
            q = network.dense.values[time, outputs_at(network, team, agent) + action]
            mixer.q[team, agent] = q if views.alive[cell, agent] else ZERO
    mix(mixer, steps, views, time, teams)


@device
def _td_loss(job: QJob, time: int, teams: int, living_weight: float, metrics: Record) -> None:
    """The gradient of (Q - y)^2 by the network's outputs."""
    steps, network, mixer = job.steps, job.network, job.mixer
    _value_of(job, steps.seen, time, teams, is_next=False)
    for team in range(teams):
        slot, cell = steps.block[time, team], cell_of(steps, time, team)
        for column in range(job.target.shape[1]):
            counts = is_alive(steps.seen, cell, column, mixer.kind != UNMIXED)
            q, weight = mixer.mixed[team, column], living_weight if counts else ZERO
            error = q - job.target[slot, column]
            mixer.by_mixed[team, column] = weight * TWO * error
            metrics.loss += weight * error * error
            metrics.td_error += weight * abs(error)
            metrics.mean_q += weight * q

    mix_backward(mixer, teams)
    for team in range(teams):
        cell = cell_of(steps, time, team)
        for agent in range(len(network.tags)):
            at = outputs_at(network, team, agent)
            fill_with_zeros(network.dense.by_values, at, network.outputs)
            if steps.seen.alive[cell, agent]:
                network.dense.by_values[at + steps.choice[cell, agent]] = mixer.by_q[team, agent]


@device
def _load(job: QJob, weights: Array) -> None:
    load_weights(job.network.dense, weights, 0)
    load_weights(job.mixer.hypernetwork, weights, job.mixer_at)
