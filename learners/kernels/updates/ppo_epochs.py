"""The kernel of all the epochs of PPO on one rollout."""

import math

from swarm.backend.kernel import HALF, ONE, ZERO, Record, device, f32
from swarm.backend.structs import part
from swarm.backend.vectors import clear
from swarm.learners.kernels.updates.dense import load_weights, store_gradient
from swarm.learners.kernels.updates.distributions import evaluate, evaluate_backward
from swarm.learners.kernels.updates.net import outputs_at
from swarm.learners.kernels.updates.optimiser import adam_step
from swarm.learners.kernels.updates.passes import backward, forward, observe
from swarm.learners.kernels.updates.ppo_job import PPOJob, critic_forward
from swarm.learners.kernels.updates.steps import (
    blocks_in,
    take_block,
)
from swarm.learners.losses import MAX_LOG_RATIO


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

            critic_forward(job, steps.seen, teams)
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
def _value_loss(job: PPOJob, teams: int, share: float, metrics: Record) -> None:
    critic, options = job.critic, job.options[0]
    for team in range(teams):
        slot = job.steps.block[0, team]
        for agent in range(len(critic.tags)):
            at, weight = outputs_at(critic, team, agent), share * job.rollout.weight[slot, agent]
            target = (
                job.rollout.returns[slot, agent] - options.return_mean
            ) * options.return_inv_std
            error = critic.dense.values[0, at] - target
            critic.dense.by_values[at] = weight * error
            metrics.value_loss += weight * HALF * error * error
