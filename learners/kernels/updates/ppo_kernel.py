"""The kernels of a PPO update: the advantages of a rollout, and then all its epochs."""

import math
from typing import NamedTuple

from swarm.backend.kernel import HALF, ONE, ZERO, Array, Record, device, f32, not_inlined, record
from swarm.backend.structs import flat, part
from swarm.backend.vectors import clear, copy
from swarm.learners.kernels.updates.dense import load_weights, store_gradient
from swarm.learners.kernels.updates.distributions import Distribution, evaluate, evaluate_backward
from swarm.learners.kernels.updates.net import Net, inputs_at, outputs_at, write_tags
from swarm.learners.kernels.updates.optimiser import Optimiser, adam_step
from swarm.learners.kernels.updates.passes import backward, forward, observe
from swarm.learners.kernels.updates.steps import (
    Steps,
    Views,
    blocks_in,
    cell_of,
    is_truncated,
    lambda_returns,
    read_observation,
    read_state,
    standardise_views,
    take_block,
)
from swarm.learners.losses import MAX_LOG_RATIO

OPTIONS = record(floats="gamma gae_lambda clip entropy_coef return_mean return_std")
METRICS = record(floats="policy_loss value_loss entropy_loss approx_kl clip_fraction")


class Rollout(NamedTuple):
    """`[slot, agent]` what the epochs need to know of each step."""

    value: Array
    target: Array  # the next value at first, and then the return
    advantage: Array
    weight: Array
    old_log_prob: Array
    entropy: Array


class PPOJob(NamedTuple):
    options: Array  # one OPTIONS
    steps: Steps
    outputs: Array  # [cell, agent, output] of the actor that played
    rollout: Rollout
    actor: Net
    critic: Net
    critic_at: int  # in the weights
    distribution: Distribution
    adam: Optimiser
    worlds: Array  # all of them
    minibatches: Array  # their worlds, laid end to end
    starts: Array  # of each minibatch there, and the last one's end
    metrics: Array  # METRICS for each minibatch


@device
def estimate_returns(job: PPOJob) -> None:
    """As `OnPolicy._add_advantages`, up to the returns."""
    steps, rollout, options = job.steps, job.rollout, job.options[0]
    standardise_views(steps, steps.seen, 0, len(steps.cells))
    load_weights(job.critic.dense, job.adam.weights, job.critic_at)
    for block in range(blocks_in(steps, job.worlds)):
        teams = take_block(steps, job.worlds, block)
        _store_values(job, steps.seen, teams, rollout.value)
        _old_log_probs(job, teams)
    _next_values(job)
    lambda_returns(steps, rollout.target, options.gamma, options.gae_lambda, ONE, False)


@device
def run_epochs(job: PPOJob) -> None:
    """As `OnPolicy._update`."""
    steps, adam = job.steps, job.adam
    for update in range(len(job.starts) - 1):
        worlds = part(job.minibatches, job.starts[update], job.starts[update + 1])
        share = ONE / f32(len(worlds) * steps.length * job.rollout.value.shape[1])  # of each term
        load_weights(job.actor.dense, adam.weights, 0)
        load_weights(job.critic.dense, adam.weights, job.critic_at)
        clear(adam.gradient)
        metrics = job.metrics[update]

        for block in range(blocks_in(steps, worlds)):
            teams = take_block(steps, worlds, block)
            observe(job.actor, steps, steps.seen, 0, teams)
            forward(job.actor, steps, steps.seen, teams)
            _policy_loss(job, teams, share, metrics)
            backward(job.actor, steps, teams, learns=True)

            _critic_forward(job, steps.seen, teams)
            _value_loss(job, teams, share, metrics)
            backward(job.critic, steps, teams, learns=True)

        store_gradient(job.actor.dense, adam.gradient, 0)
        store_gradient(job.critic.dense, adam.gradient, job.critic_at)
        adam_step(adam, update)


@device
def _policy_loss(job: PPOJob, teams: int, share: float, metrics: Record) -> None:
    """The gradient of the clipped loss and the entropy bonus, by the actor's outputs."""
    distribution, rollout, agents = job.distribution, job.rollout, len(job.actor.tags)
    clip, entropy_coef = job.options[0].clip, job.options[0].entropy_coef
    evaluate(distribution, job.actor, job.steps, job.adam.weights, teams)
    for team in range(teams):
        slot = job.steps.block[0, team]
        for agent in range(agents):
            row, weight = team * agents + agent, share * rollout.weight[slot, agent]
            log_ratio = distribution.log_prob[row] - rollout.old_log_prob[slot, agent]
            ratio = math.exp(min(log_ratio, f32(MAX_LOG_RATIO)))
            advantage = rollout.advantage[slot, agent]
            loss, least_loss = -ratio * advantage, -advantage - clip * abs(advantage)
            is_flat = (loss < least_loss) | (log_ratio > MAX_LOG_RATIO)
            distribution.by_log_prob[row] = ZERO if is_flat else weight * loss
            distribution.by_entropy[row] = -weight * entropy_coef

            metrics.policy_loss += weight * max(loss, least_loss)
            metrics.entropy_loss -= weight * entropy_coef * distribution.entropy[row]
            metrics.approx_kl += weight * (ratio - ONE - log_ratio)
            metrics.clip_fraction += weight * f32(abs(ratio - ONE) > clip)
    evaluate_backward(distribution, job.actor, job.steps, job.adam.gradient, teams)


@device
def _old_log_probs(job: PPOJob, teams: int) -> None:
    """From the outputs that the actor gave when it played."""
    steps, actor, rollout, agents = job.steps, job.actor, job.rollout, len(job.actor.tags)
    for team in range(teams):
        cell = cell_of(steps, 0, team)
        for agent in range(agents):
            at = outputs_at(actor, team, agent)
            copy(job.outputs[cell, agent], 0, actor.dense.values[0], at, actor.outputs)
    evaluate(job.distribution, actor, steps, job.adam.weights, teams)
    for team in range(teams):
        slot = steps.block[0, team]
        for agent in range(agents):
            rollout.old_log_prob[slot, agent] = job.distribution.log_prob[team * agents + agent]
            rollout.entropy[slot, agent] = job.distribution.entropy[team * agents + agent]


@device
def _value_loss(job: PPOJob, teams: int, share: float, metrics: Record) -> None:
    critic = job.critic
    for team in range(teams):
        slot = job.steps.block[0, team]
        for agent in range(len(critic.tags)):
            at, weight = outputs_at(critic, team, agent), share * job.rollout.weight[slot, agent]
            error = critic.dense.values[0, at] - job.rollout.target[slot, agent]
            critic.dense.by_values[at] = weight * error
            metrics.value_loss += weight * HALF * error * error


@not_inlined
def _critic_forward(job: PPOJob, views: Views, teams: int) -> None:
    """On `agent_features`."""
    critic, steps, values = job.critic, job.steps, job.critic.dense.values[0]
    for team in range(teams):
        slot = steps.block[0, team]
        for agent in range(len(critic.tags)):
            at = read_observation(steps, views, slot, agent, values, inputs_at(critic, team, agent))
            write_tags(critic, agent, values, read_state(views, slot, values, at))
    forward(critic, steps, views, teams)


@not_inlined
def _store_values(job: PPOJob, views: Views, teams: int, out: Array) -> None:
    """In the task's own units."""
    critic, options = job.critic, job.options[0]
    _critic_forward(job, views, teams)
    for team in range(teams):
        for agent in range(len(critic.tags)):
            value = critic.dense.values[0, outputs_at(critic, team, agent)]
            out[job.steps.block[0, team], agent] = value * options.return_std + options.return_mean


@device
def _next_values(job: PPOJob) -> None:
    """s' is the next step's s, except after a time limit and at the rollout's end."""
    steps, value, next_value = job.steps, job.rollout.value, job.rollout.target
    agents, teams = value.shape[1], 0
    copy(flat(value), agents, flat(next_value), 0, value.size - agents)
    for slot in range(len(value)):
        differs = (slot + 1) % steps.length == 0
        for agent in range(agents):
            differs = differs or is_truncated(steps, slot, agent)
        if differs:
            standardise_views(steps, steps.reached, slot, slot + 1)
            steps.block[0, teams] = slot
            teams += 1
        if teams == steps.block.shape[1] or slot + 1 == len(value):
            _store_values(job, steps.reached, teams, next_value)
            teams = 0
