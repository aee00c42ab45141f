"""The kernel of a round of DDPG: the targets of the drawn sequences, and their updates."""

from typing import NamedTuple

from swarm.agents.kernels.operations import best_choice, fill_with_zeros, softmax
from swarm.agents.kernels.tiles import tanh
from swarm.backend.kernel import ONE, TWO, ZERO, Array, Record, device, f32, not_inlined, record
from swarm.backend.structs import part
from swarm.backend.vectors import LANES, copy, load_first, store_first, width, zeros
from swarm.learners.kernels.updates.dense import load_weights, store_gradient
from swarm.learners.kernels.updates.net import Net, inputs_at, outputs_at, write_tags
from swarm.learners.kernels.updates.optimiser import Optimiser, adam_step
from swarm.learners.kernels.updates.passes import backward, forward, observe
from swarm.learners.kernels.updates.replay import Round
from swarm.learners.kernels.updates.steps import (
    Steps,
    Views,
    blocks_in,
    cell_of,
    lambda_returns,
    living_share,
    read_observation,
    read_state,
    standardise_views,
    take_block,
)

METRICS = record(floats="loss actor_loss td_error mean_q")


class DDPGJob(NamedTuple):
    steps: Steps
    round: Round
    actor: Net
    critic: Net
    sees_teammates: int
    commands: Array  # [agent] how many it has
    action_l2: Array  # one number
    gumbel: Array  # [slot, agent, choice] the noise on discrete actions
    actor_adam: Optimiser
    critic_adam: Optimiser
    actions: Array  # [team, agent, action] as the critic takes them
    probs: Array  # [team, agent, choice] the softmax of the noisy logits
    target: Array  # [slot, agent] the next value at first
    metrics: Array  # METRICS for each update


@device
def run_round(job: DDPGJob) -> None:
    """As `OffPolicy._learn`."""
    steps, options, batch_size = job.steps, job.round.options[0], job.round.batch_size
    standardise_views(steps, steps.seen, 0, len(steps.cells))
    standardise_views(steps, steps.reached, 0, len(steps.cells))
    _next_values(job)
    lambda_returns(steps, job.target, options.gamma, options.td_lambda, options.scale, False)

    weight = ONE / f32(batch_size * steps.length * job.target.shape[1])
    weight /= living_share(steps, False)
    load_weights(job.critic.dense, job.critic_adam.weights, 0)
    for update in range(len(job.metrics)):
        sequences = part(job.round.sequences, update * batch_size, (update + 1) * batch_size)
        _critic_gradient(job, sequences, weight, job.metrics[update])
        adam_step(job.critic_adam, update)
        load_weights(job.critic.dense, job.critic_adam.weights, 0)
        load_weights(job.actor.dense, job.actor_adam.weights, 0)
        _actor_gradient(job, sequences, weight, job.metrics[update])
        adam_step(job.actor_adam, update)


@device
def _next_values(job: DDPGJob) -> None:
    """Q_target(s', mu_target(s'))"""
    steps, actor, critic = job.steps, job.actor, job.critic
    load_weights(actor.dense, job.actor_adam.target, 0)
    load_weights(critic.dense, job.critic_adam.target, 0)
    for block in range(blocks_in(steps, job.round.sequences)):
        teams = take_block(steps, job.round.sequences, block)
        observe(actor, steps, steps.reached, 0, teams)
        forward(actor, steps, steps.reached, teams)
        _choose_actions(job, steps.reached, teams, is_noisy=False)
        _write_critic_inputs(job, steps.reached, teams)
        forward(critic, steps, steps.reached, teams)
        for team in range(teams):
            for agent in range(len(critic.tags)):
                q = critic.dense.values[0, outputs_at(critic, team, agent)]
                job.target[steps.block[0, team], agent] = q


@device
def _critic_gradient(job: DDPGJob, sequences: Array, living_weight: float, metrics: Record) -> None:
    """Of (Q(s, a) - y)^2."""
    steps, critic = job.steps, job.critic
    for block in range(blocks_in(steps, sequences)):
        teams = take_block(steps, sequences, block)
        _recall_actions(job, teams)
        _write_critic_inputs(job, steps.seen, teams)
        forward(critic, steps, steps.seen, teams)
        for team in range(teams):
            slot, cell = steps.block[0, team], cell_of(steps, 0, team)
            for agent in range(len(critic.tags)):
                at = outputs_at(critic, team, agent)
                weight = living_weight if steps.seen.alive[cell, agent] else ZERO
                q = critic.dense.values[0, at]
                error = q - job.target[slot, agent]
                critic.dense.by_values[at] = weight * TWO * error
                metrics.loss += weight * error * error
                metrics.td_error += weight * abs(error)
                metrics.mean_q += weight * q
        backward(critic, steps, teams, learns=True)
    store_gradient(critic.dense, job.critic_adam.gradient, 0)


@device
def _actor_gradient(job: DDPGJob, sequences: Array, living_weight: float, metrics: Record) -> None:
    """Of -Q(s, mu(s)). Each agent's own action is chosen anew, and its teammates' stay."""
    steps, actor, critic = job.steps, job.actor, job.critic
    for block in range(blocks_in(steps, sequences)):
        teams = take_block(steps, sequences, block)
        _recall_actions(job, teams)
        _write_critic_inputs(job, steps.seen, teams)
        observe(actor, steps, steps.seen, 0, teams)
        forward(actor, steps, steps.seen, teams)
        _choose_actions(job, steps.seen, teams, is_noisy=True)
        for team in range(teams):
            cell = cell_of(steps, 0, team)
            for agent in range(len(critic.tags)):
                at = inputs_at(critic, team, agent)
                copy(job.actions[team, agent], 0, critic.dense.values[0], at, actor.outputs)
                weight = living_weight if steps.seen.alive[cell, agent] else ZERO
                critic.dense.by_values[outputs_at(critic, team, agent)] = -weight
        forward(critic, steps, steps.seen, teams)
        backward(critic, steps, teams, learns=False)
        for team in range(teams):
            for agent in range(len(critic.tags)):
                metrics.actor_loss += _action_backward(job, team, agent)
        backward(actor, steps, teams, learns=True)
    store_gradient(actor.dense, job.actor_adam.gradient, 0)


@device
def _action_backward(job: DDPGJob, team: int, agent: int) -> float:
    """From the critic's input to the actor's outputs. Returns the agent's term of the loss."""
    actor, critic, size = job.actor, job.critic, job.actor.outputs
    at, action_at = outputs_at(actor, team, agent), inputs_at(critic, team, agent)
    outputs, by_outputs = part(actor.dense.values[0], at, at + size), actor.dense.by_values
    by_action = part(critic.dense.by_values, action_at, action_at + size)
    weight = -critic.dense.by_values[outputs_at(critic, team, agent)]
    action, probs, penalty = job.actions[team, agent], job.probs[team, agent], ZERO

    expected = ZERO
    for choice in range(len(probs)):
        expected += probs[choice] * by_action[choice]
    for i in range(size):
        if len(probs):
            by_output = probs[i] * (by_action[i] - expected)
        else:
            is_command = i < job.commands[agent]
            by_output = by_action[i] * (ONE - action[i] * action[i]) if is_command else ZERO
        by_outputs[at + i] = by_output + weight * job.action_l2[0] * TWO * outputs[i] / f32(size)
        penalty += job.action_l2[0] * outputs[i] * outputs[i] / f32(size)
    return weight * (penalty - critic.dense.values[0, outputs_at(critic, team, agent)])


@not_inlined
def _choose_actions(job: DDPGJob, views: Views, teams: int, is_noisy: bool) -> None:
    """From the actor's outputs: their tanh, the best choice, or a Gumbel-softmax sample."""
    steps, actor, size, lanes = job.steps, job.actor, job.actor.outputs, zeros(LANES)
    for team in range(teams):
        slot, cell = steps.block[0, team], cell_of(steps, 0, team)
        for agent in range(len(actor.tags)):
            at, action = outputs_at(actor, team, agent), job.actions[team, agent]
            outputs = part(actor.dense.values[0], at, at + size)
            if not len(steps.choice):
                commands = job.commands[agent]
                for i in range(0, commands, width(lanes)):
                    squashed = tanh(load_first(lanes, outputs, i, commands - i))
                    store_first(squashed, action, i, commands - i)
                continue
            for i in range(size):
                action[i] = outputs[i] + job.gumbel[slot, agent, i] if is_noisy else outputs[i]
            if is_noisy:
                softmax(action, views.legal[cell, agent], job.probs[team, agent])
            _one_hot(best_choice(action, views.legal[cell, agent]), action)


@not_inlined
def _recall_actions(job: DDPGJob, teams: int) -> None:
    """Those that were played."""
    steps = job.steps
    for team in range(teams):
        cell = cell_of(steps, 0, team)
        for agent in range(len(job.commands)):
            if len(steps.choice):
                _one_hot(steps.choice[cell, agent], job.actions[team, agent])
            for i in range(job.commands[agent]):
                job.actions[team, agent, i] = steps.command[cell, agent, i]


@not_inlined
def _write_critic_inputs(job: DDPGJob, views: Views, teams: int) -> None:
    """As the recipe's `critic_input`."""
    steps, critic, values = job.steps, job.critic, job.critic.dense.values[0]
    agents, size = len(critic.tags), job.actor.outputs
    for team in range(teams):
        slot, cell = steps.block[0, team], cell_of(steps, 0, team)
        for agent in range(agents):
            at = inputs_at(critic, team, agent)
            copy(job.actions[team, agent], 0, values, at, size)
            at = read_observation(steps, views, slot, agent, values, at + size)
            at = read_state(views, slot, values, at)
            for other in range(agent + 1, agent + agents if job.sees_teammates else 0):
                teammate = other - agents if other >= agents else other
                action_at = read_observation(steps, views, slot, teammate, values, at)
                copy(job.actions[team, teammate], 0, values, action_at, size)
                if not views.alive[cell, teammate]:
                    fill_with_zeros(values, at, action_at + size - at)
                at = action_at + size
            write_tags(critic, agent, values, at)


@device
def _one_hot(choice: int, out: Array) -> None:
    for i in range(len(out)):
        out[i] = i == choice
