"""The log-probabilities and entropies of a block's actions, and their gradients.

A row is one agent of one team. The dead get a log-probability and an entropy of 0.
"""

import math
from typing import NamedTuple

import numpy as np

from swarm.agents.choices import ILLEGAL_LOGIT
from swarm.agents.networks.team import TeamNetwork
from swarm.backend.kernel import HALF, ONE, ZERO, Array, device, f32, not_inlined
from swarm.backend.vector_math import exp_of_minus
from swarm.backend.vectors import REGISTER_LANES, at_least, load, store, where, width, zeros
from swarm.learners.kernels.updates.dense import padded
from swarm.learners.kernels.updates.net import Net, outputs_at
from swarm.learners.kernels.updates.steps import Steps, cell_of

_ILLEGAL, _NEGLIGIBLE = f32(ILLEGAL_LOGIT), f32(-60)


class Distribution(NamedTuple):
    """Categorical, or a Gaussian whose samples have been unsquashed."""

    log_prob: Array  # [row]
    entropy: Array
    by_log_prob: Array
    by_entropy: Array
    # Categorical. The vectors' lanes lie along the rows, since there are few choices.
    logits: Array  # [choice, row] less the highest
    probs: Array  # [choice, row]
    total: Array  # [row] the sum of exp(logits), and then its logarithm
    # Gaussian.
    commands: Array  # [agent] how many it has
    log_std_at: Array  # [agent] where its log standard deviations start in the weights
    inv_std: Array  # [agent, command]
    noise: Array  # [command, row] (sample - mean) / std


def distribution_of(actor: TeamNetwork, teams: int) -> Distribution:
    spec, rows = actor.spec, padded(teams * actor.spec.agents)
    return Distribution(
        log_prob=np.zeros(rows, np.float32),
        entropy=np.zeros(rows, np.float32),
        by_log_prob=np.zeros(rows, np.float32),
        by_entropy=np.zeros(rows, np.float32),
        logits=np.zeros((actor.outputs, rows), np.float32),
        probs=np.zeros((actor.outputs, rows), np.float32),
        total=np.zeros(rows, np.float32),
        commands=np.array(spec.commands),
        log_std_at=actor.size + actor.outputs * spec.role_index,
        inv_std=np.zeros((spec.agents, actor.outputs), np.float32),
        noise=np.zeros((actor.outputs, rows), np.float32),
    )


@not_inlined
def evaluate(policy: Distribution, actor: Net, steps: Steps, weights: Array, teams: int) -> None:
    """As `log_prob_and_entropy`, of the actor's outputs in the block."""
    if len(steps.choice):
        _categorical(policy, actor, steps, teams)
    else:
        _gaussian(policy, actor, steps, weights, teams)
    for team in range(teams):
        for agent, alive in enumerate(steps.seen.alive[cell_of(steps, 0, team)]):
            if not alive:
                row = team * len(actor.tags) + agent
                policy.log_prob[row] = policy.entropy[row] = ZERO


@device
def evaluate_backward(
    policy: Distribution, actor: Net, steps: Steps, gradient: Array, teams: int
) -> None:
    """To the gradient by the actor's outputs, and to that by any log standard deviations."""
    by_values, agents = actor.dense.by_values, len(actor.tags)
    for team in range(teams):
        cell = cell_of(steps, 0, team)
        for agent in range(agents):
            row, at = team * agents + agent, outputs_at(actor, team, agent)
            by_log_prob, by_entropy = policy.by_log_prob[row], policy.by_entropy[row]
            if len(steps.choice):
                # For a logit of probability p, d log_prob = 1[chosen] - p and dH = -p (log p + H).
                offset = policy.entropy[row] - policy.total[row]
                for choice in range(actor.outputs):
                    by_p = by_log_prob + by_entropy * (policy.logits[choice, row] + offset)
                    by_values[at + choice] = -policy.probs[choice, row] * by_p
                by_values[at + steps.choice[cell, agent]] += by_log_prob
                continue
            for command in range(actor.outputs):
                noise = policy.noise[command, row]
                by_values[at + command] = by_log_prob * noise * policy.inv_std[agent, command]
                if command < policy.commands[agent]:
                    by_log_std = by_log_prob * (noise * noise - ONE) + by_entropy
                    gradient[policy.log_std_at[agent] + command] += by_log_std


@device
def _categorical(policy: Distribution, actor: Net, steps: Steps, teams: int) -> None:
    values, agents = actor.dense.values[0], len(actor.tags)
    for team in range(teams):
        legal = steps.seen.legal[cell_of(steps, 0, team)]
        for agent in range(agents):
            row, at = team * agents + agent, outputs_at(actor, team, agent)
            for choice in range(actor.outputs):
                logit = values[at + choice]
                policy.logits[choice, row] = logit if legal[agent, choice] else _ILLEGAL
    for first in range(0, teams * agents, width(zeros(REGISTER_LANES))):
        _softmax(policy, first)
    for team in range(teams):
        for agent, chosen in enumerate(steps.choice[cell_of(steps, 0, team)]):
            row = team * agents + agent
            policy.total[row] = log_total = math.log(policy.total[row])
            policy.log_prob[row] = policy.logits[chosen, row] - log_total
            policy.entropy[row] += log_total


@device
def _softmax(policy: Distribution, first: int) -> None:
    """Of a vector of rows. The entropy that it leaves lacks log(total)."""
    lanes = total = weighted = zeros(REGISTER_LANES)
    highest = load(lanes, policy.logits, (0, first))
    for choice in range(1, len(policy.logits)):
        highest = at_least(load(lanes, policy.logits, (choice, first)), highest)
    for choice in range(len(policy.logits)):
        logit = load(lanes, policy.logits, (choice, first)) - highest
        power = where(logit < _NEGLIGIBLE, ZERO, exp_of_minus(ZERO - logit))
        store(logit, policy.logits, (choice, first))
        store(power, policy.probs, (choice, first))
        total, weighted = total + power, weighted + power * logit
    for choice in range(len(policy.logits)):
        store(load(lanes, policy.probs, (choice, first)) / total, policy.probs, (choice, first))
    store(total, policy.total, first)
    store(ZERO - weighted / total, policy.entropy, first)


@device
def _gaussian(policy: Distribution, actor: Net, steps: Steps, weights: Array, teams: int) -> None:
    values, agents = actor.dense.values[0], len(actor.tags)
    for agent in range(agents):
        entropy = ZERO
        for command in range(policy.commands[agent]):
            log_std = weights[policy.log_std_at[agent] + command]
            policy.inv_std[agent, command] = math.exp(-log_std)
            entropy += log_std
        for team in range(teams):
            row, at = team * agents + agent, outputs_at(actor, team, agent)
            sample, log_prob = steps.command[cell_of(steps, 0, team), agent], -entropy
            for command in range(policy.commands[agent]):
                noise = (sample[command] - values[at + command]) * policy.inv_std[agent, command]
                policy.noise[command, row] = noise
                log_prob -= HALF * noise * noise
            policy.log_prob[row], policy.entropy[row] = log_prob, entropy
