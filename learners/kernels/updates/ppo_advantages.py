"""The kernel that gives a rollout its returns and advantages."""

import math

import numpy as np

from swarm.backend.kernel import ONE, ZERO, Array, device, not_inlined
from swarm.backend.structs import flat
from swarm.backend.vectors import copy
from swarm.learners.kernels.updates.dense import load_weights
from swarm.learners.kernels.updates.distributions import evaluate
from swarm.learners.kernels.updates.net import outputs_at
from swarm.learners.kernels.updates.ppo_job import PPOJob, critic_forward
from swarm.learners.kernels.updates.steps import (
    Views,
    blocks_in,
    cell_of,
    is_truncated,
    lambda_returns,
    living_share,
    standardise_views,
    take_block,
)


@device
def add_advantages(job: PPOJob) -> None:
    """As `OnPolicy._add_advantages`."""
    steps, rollout, options = job.steps, job.rollout, job.options[0]
    standardise_views(steps, steps.seen, 0, len(steps.cells))
    load_weights(job.critic.dense, job.adam.weights, job.critic_at)
    for block in range(blocks_in(steps, job.worlds)):
        teams = take_block(steps, job.worlds, block)
        _store_values(job, steps.seen, teams, rollout.value)
        _old_log_probs(job, teams)
    _next_values(job)
    lambda_returns(steps, rollout.returns, options.gamma, options.gae_lambda, ONE, False)
    _standardise_advantages(job)


@not_inlined
def _store_values(job: PPOJob, views: Views, teams: int, out: Array) -> None:
    """In the task's own units."""
    critic, options = job.critic, job.options[0]
    critic_forward(job, views, teams)
    for team in range(teams):
        for agent in range(len(critic.tags)):
            value = critic.dense.values[0, outputs_at(critic, team, agent)]
            out[job.steps.block[0, team], agent] = (
                value / options.return_inv_std + options.return_mean
            )


@device
def _next_values(job: PPOJob) -> None:
    """s' is the next step's s, except after a time limit and at the rollout's end."""
    steps, value, next_value = job.steps, job.rollout.value, job.rollout.returns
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
def _standardise_advantages(job: PPOJob) -> None:
    """It also finds the steps' weights, the moments of the returns, and the summary."""
    steps, rollout, living_weight = job.steps, job.rollout, ONE / living_share(job.steps, False)
    for slot, cell in enumerate(steps.cells):
        for agent, alive in enumerate(steps.seen.alive[cell]):
            rollout.weight[slot, agent] = living_weight if alive else ZERO
    returns, advantage = flat(rollout.returns), flat(rollout.advantage)
    weight = flat(rollout.weight)
    for i, value in enumerate(flat(rollout.value)):
        advantage[i] = returns[i] - value

    count, total, squares = _moments(returns, weight)
    job.return_moments[0], job.return_moments[1], job.return_moments[2] = count, total, squares
    _, return_variance = _mean_and_variance(returns, weight)
    mean, variance = _mean_and_variance(advantage, weight)
    job.summary[0].explained_variance = 1 - variance / return_variance
    job.summary[0].entropy = _mean_and_variance(flat(rollout.entropy), weight)[0]
    inv_std = 1 / (math.sqrt(variance) + 1e-8)
    for i in range(len(advantage)):
        advantage[i] = (advantage[i] - mean) * inv_std


@not_inlined
def _moments(values: Array, weight: Array) -> tuple[float, float, float]:
    """The count, the sum and the sum of squares over the living, in float64."""
    count = total = squares = 0.0
    for i, value in enumerate(values):
        if weight[i]:
            count, total, squares = count + 1, total + value, squares + np.float64(value) * value
    return count, total, squares


@device
def _mean_and_variance(values: Array, weight: Array) -> tuple[float, float]:
    count, total, squares = _moments(values, weight)
    mean = total / max(count, 1)
    return mean, max(squares / max(count, 1) - mean * mean, 0)
