"""What the two kernels of a PPO update work on."""

from typing import NamedTuple

from swarm.backend.kernel import Array, not_inlined, record
from swarm.learners.kernels.updates.distributions import Distribution
from swarm.learners.kernels.updates.net import Net, inputs_at, write_tags
from swarm.learners.kernels.updates.optimiser import Optimiser
from swarm.learners.kernels.updates.passes import forward
from swarm.learners.kernels.updates.steps import (
    Steps,
    Views,
    read_observation,
    read_state,
)

OPTIONS = record(floats="gamma gae_lambda clip entropy_coef return_mean return_inv_std")
SUMMARY = record(floats="entropy explained_variance")
METRICS = record(floats="policy_loss value_loss entropy_loss approx_kl clip_fraction")


class Rollout(NamedTuple):
    """`[slot, agent]` what the epochs need to know of each step."""

    value: Array
    returns: Array  # the next value at first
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
    return_moments: Array  # as a Normaliser takes them
    summary: Array  # one SUMMARY of the rollout
    metrics: Array  # METRICS for each minibatch


@not_inlined
def critic_forward(job: PPOJob, views: Views, teams: int) -> None:
    """On `agent_features`."""
    critic, steps, values = job.critic, job.steps, job.critic.dense.values[0]
    for team in range(teams):
        slot = steps.block[0, team]
        for agent in range(len(critic.tags)):
            at = read_observation(steps, views, slot, agent, values, inputs_at(critic, team, agent))
            write_tags(critic, agent, values, read_state(views, slot, values, at))
    forward(critic, steps, views, teams)
