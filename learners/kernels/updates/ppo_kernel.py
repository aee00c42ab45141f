"""The kernels of a PPO update: the advantages of a rollout, and then all its epochs."""

import math
from typing import NamedTuple

from swarm.backend.kernel import HALF, ONE, ZERO, Array, Record, device, f32, not_inlined, record
from swarm.backend.structs import flat, part
from swarm.backend.vectors import clear, copy
from swarm.learners.kernels.updates.dense import load_weights, store_gradient
from swarm.learners.kernels.updates.net import Net, inputs_at, outputs_at, write_tags
from swarm.learners.kernels.updates.operations import fill_with_zeros, softmax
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
    take_block,
)
from swarm.learners.losses import MAX_LOG_RATIO

OPTIONS = record(floats="gamma gae_lambda clip entropy_coef return_mean return_std")
METRICS = record(floats="policy_loss value_loss entropy_loss approx_kl clip_fraction")


class Gaussians(NamedTuple):
    """For continuous actions."""

    log_std_at: Array  # [agent] where its log standard deviations start in the weights
    commands: Array  # [agent] how many it has
    inv_std: Array  # [agent, command]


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
    gaussians: Gaussians
    adam: Optimiser
    worlds: Array  # all of them
    minibatches: Array  # their worlds, laid end to end
    starts: Array  # of each minibatch there, and the last one's end
    scratch: Array  # [(by log_prob, by entropy), output] the gradients by an agent's outputs
    metrics: Array  # METRICS for each minibatch


@device
def estimate_returns(job: PPOJob) -> None:
    """As `OnPolicy._add_advantages`, up to the returns."""
    steps, rollout, options = job.steps, job.rollout, job.options[0]
    load_weights(job.critic.dense, job.adam.weights, job.critic_at)
    for block in range(blocks_in(steps, job.worlds)):
        teams = take_block(steps, job.worlds, block)
        _store_values(job, steps.seen, teams, rollout.value)
    _next_values(job)
    lambda_returns(steps, rollout.target, options.gamma, options.gae_lambda, ONE, False)

    _read_stds(job)
    for slot, cell in enumerate(steps.cells):
        for agent in range(rollout.value.shape[1]):
            log_prob = entropy = ZERO
            if steps.seen.alive[cell, agent]:
                log_prob, entropy = _log_prob_and_entropy(
                    job, job.outputs[cell, agent], cell, agent
                )
            rollout.old_log_prob[slot, agent], rollout.entropy[slot, agent] = log_prob, entropy


@device
def run_epochs(job: PPOJob) -> None:
    """As `OnPolicy._update`."""
    steps, adam = job.steps, job.adam
    for update in range(len(job.starts) - 1):
        worlds = part(job.minibatches, job.starts[update], job.starts[update + 1])
        share = ONE / f32(len(worlds) * steps.length * job.rollout.value.shape[1])  # of each term
        load_weights(job.actor.dense, adam.weights, 0)
        load_weights(job.critic.dense, adam.weights, job.critic_at)
        _read_stds(job)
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
    actor, rollout = job.actor, job.rollout
    clip, entropy_coef = job.options[0].clip, job.options[0].entropy_coef
    values, by_values = actor.dense.values[0], actor.dense.by_values
    for team in range(teams):
        slot, cell = job.steps.block[0, team], cell_of(job.steps, 0, team)
        for agent in range(len(actor.tags)):
            at, weight = outputs_at(actor, team, agent), share * rollout.weight[slot, agent]
            if not weight:
                fill_with_zeros(by_values, at, actor.outputs)
                continue
            outputs = part(values, at, at + actor.outputs)
            log_prob, entropy = _log_prob_and_entropy(job, outputs, cell, agent)
            log_ratio = log_prob - rollout.old_log_prob[slot, agent]
            ratio = math.exp(min(log_ratio, f32(MAX_LOG_RATIO)))
            advantage = rollout.advantage[slot, agent]
            loss, least_loss = -ratio * advantage, -advantage - clip * abs(advantage)
            is_flat = (loss < least_loss) | (log_ratio > MAX_LOG_RATIO)
            by_log_prob, by_entropy = ZERO if is_flat else weight * loss, -weight * entropy_coef
            _distribution_backward(job, agent, by_log_prob, by_entropy, at)

            metrics.policy_loss += weight * max(loss, least_loss)
            metrics.entropy_loss += by_entropy * entropy
            metrics.approx_kl += weight * (ratio - ONE - log_ratio)
            metrics.clip_fraction += weight * f32(abs(ratio - ONE) > clip)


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
def _log_prob_and_entropy(
    job: PPOJob, outputs: Array, cell: int, agent: int
) -> tuple[float, float]:
    """It leaves the gradient of each by the outputs in `job.scratch`."""
    of_log_prob, of_entropy, steps = job.scratch[0], job.scratch[1], job.steps
    log_prob = entropy = ZERO
    if len(steps.choice):
        legal, chosen, probs = steps.seen.legal[cell, agent], steps.choice[cell, agent], of_log_prob
        logsumexp = softmax(outputs, legal, probs)
        for choice in range(len(outputs)):
            entropy -= probs[choice] * (outputs[choice] - logsumexp)
        for choice in range(len(outputs)):
            of_entropy[choice] = -probs[choice] * (outputs[choice] - logsumexp + entropy)
            of_log_prob[choice] = f32(choice == chosen) - probs[choice]
        return outputs[chosen] - logsumexp, entropy

    for command in range(len(outputs)):
        inv_std = job.gaussians.inv_std[agent, command]
        noise = (steps.command[cell, agent, command] - outputs[command]) * inv_std
        if command < job.gaussians.commands[agent]:
            log_prob -= HALF * noise * noise
            entropy += job.adam.weights[job.gaussians.log_std_at[agent] + command]
        of_log_prob[command] = noise * inv_std
    return log_prob - entropy, entropy


@device
def _distribution_backward(
    job: PPOJob, agent: int, by_log_prob: float, by_entropy: float, at: int
) -> None:
    """To the agent's outputs, which start `at`, and to any log standard deviations."""
    of_log_prob, of_entropy, gaussians = job.scratch[0], job.scratch[1], job.gaussians
    for i in range(len(of_log_prob)):
        job.actor.dense.by_values[at + i] = (
            by_log_prob * of_log_prob[i] + by_entropy * of_entropy[i]
        )
    for command in range(gaussians.commands[agent]):
        noise = of_log_prob[command] / gaussians.inv_std[agent, command]
        by_log_std = by_log_prob * (noise * noise - ONE) + by_entropy
        job.adam.gradient[gaussians.log_std_at[agent] + command] += by_log_std


@not_inlined
def _read_stds(job: PPOJob) -> None:
    gaussians = job.gaussians
    for agent in range(len(gaussians.commands)):
        for command in range(gaussians.commands[agent]):
            log_std = job.adam.weights[gaussians.log_std_at[agent] + command]
            gaussians.inv_std[agent, command] = math.exp(-log_std)


@not_inlined
def _critic_forward(job: PPOJob, views: Views, teams: int) -> None:
    """On `agent_features`."""
    critic, steps, values = job.critic, job.steps, job.critic.dense.values[0]
    for team in range(teams):
        cell = cell_of(steps, 0, team)
        for agent in range(len(critic.tags)):
            at = read_observation(steps, views, cell, agent, values, inputs_at(critic, team, agent))
            write_tags(critic, agent, values, read_state(steps, views, cell, values, at))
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
            steps.block[0, teams] = slot
            teams += 1
        if teams == steps.block.shape[1] or slot + 1 == len(value):
            _store_values(job, steps.reached, teams, next_value)
            teams = 0
