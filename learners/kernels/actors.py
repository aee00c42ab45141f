"""The learners' ways to explore, as the Actors of compiled rollouts.

Each chooser draws the same numbers as the policy's own `act`, which defines it.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from swarm.agents.choices import pick
from swarm.agents.kernels.actors import acting_greedily, best_of, greedy_actor, network_actor
from swarm.agents.kernels.tiles import tanh
from swarm.agents.policy import NeuralPolicy
from swarm.backend.kernel import ONE, TWO, ZERO, Array, Function, device, f32
from swarm.core.env import TeamSpec
from swarm.core.noise import draw, draw_normal
from swarm.learners.common import action_transforms, distributions
from swarm.learners.common.actor import Sampler
from swarm.learners.common.exploration import Explorer, boltzmann, epsilon_greedy
from swarm.learners.common.league import Ensemble
from swarm.learners.kernels.stock import channel_noise
from swarm.rollout.actors import Actor, Seat, SlowPath, for_each_agent, key_of, random_choice
from swarm.rollout.steps import Transition

_SATURATED = f32(distributions.SATURATED)


def candidates(policy: Any, spec: TeamSpec) -> Actor:
    return replace(greedy_actor(policy.policy, spec), forgiving=True)


def ensemble(policy: Ensemble, spec: TeamSpec) -> Actor:
    stack = policy.policies[0].with_weights(torch.stack([one.weights for one in policy.policies]))
    return acting_greedily(
        network_actor(stack, spec, True, [one.normaliser for one in policy.policies])
    )


def sampler(policy: Sampler, spec: TeamSpec) -> Actor:
    distribution, kept = policy.distribution, policy.outputs
    actor = _training_actor(policy.policy, spec, sums_up=False)
    if kept is not None:
        actor = replace(actor, keep_outputs=lambda outputs, steps: kept.extend(outputs))
    if type(distribution) is distributions.Categorical:
        return _choosing(actor, _softmax_choice, 1.0)
    choosers: dict[type, Function] = {
        distributions.Gaussian: _gaussian,
        distributions.SquashedGaussian: _squashed_gaussian,
    }
    if type(distribution) not in choosers:
        raise SlowPath(f"actions are drawn from a {type(distribution).__name__} distribution")
    assert isinstance(distribution, distributions.LearnedStd)
    std = distribution.log_std(policy.log_std).exp()
    return replace(
        actor,
        chooser=choosers[type(distribution)],
        parameters=torch.cat([std.flatten(), std.new_tensor([std.numel()])]),
    )


def q_explorer(policy: Explorer, spec: TeamSpec) -> Actor:
    if getattr(policy.q_values, "__func__", None) is not NeuralPolicy.outputs:
        raise SlowPath("the Q-values come from a table, noisy weights or one head of an ensemble")
    rule, settings = getattr(policy.probs, "func", None), getattr(policy.probs, "keywords", {})
    if rule not in (epsilon_greedy, boltzmann):
        raise SlowPath("the learner explores in a way of its own")

    def keep_probs(q: Tensor, steps: Transition) -> None:
        probs = policy.probs(q, steps.view.legal).movedim(0, -1)
        policy.action_probs.extend(pick(probs, steps.action))

    actor = _training_actor(policy.q_values.__self__, spec, sums_up=True)  # type: ignore[attr-defined]
    actor = replace(actor, keep_outputs=keep_probs if policy.keeps_probs else None)
    return _choosing(
        actor, _softmax_choice if rule is boltzmann else _epsilon_greedy, *settings.values()
    )


def off_policy_explorer(policy: Any, spec: TeamSpec) -> Actor:
    transform = policy.action_transform
    choosers = {
        action_transforms.Deterministic: _noisy_tanh,
        action_transforms.TanhGaussian: _tanh_gaussian,
        action_transforms.GumbelSoftmax: _softmax_or_random_choice,
    }
    if type(transform) not in choosers:
        raise SlowPath(f"the learner explores by a {type(transform).__name__}")
    actor = replace(_training_actor(policy.policy, spec, False), chooser=choosers[type(transform)])
    if not isinstance(transform, action_transforms.Deterministic):
        return replace(actor, parameters=torch.tensor([float(policy.noise)]))
    shape, last = (spec.agents, max(spec.commands)), transform.last_noise
    return replace(
        actor,
        parameters=torch.tensor([float(transform.persistence), float(policy.noise)]),
        carried=last if last.shape[1:] == shape else last.new_empty(0, *shape),
        keep_carried=partial(setattr, transform, "last_noise"),
    )


def _training_actor(policy: NeuralPolicy, spec: TeamSpec, sums_up: bool) -> Actor:
    return network_actor(policy, spec, sums_up, channel_noise=channel_noise(policy.network))


def _choosing(actor: Actor, chooser: Function, parameter: float) -> Actor:
    return replace(actor, chooser=chooser, parameters=torch.tensor([float(parameter)]))


@device
def _sample(logits: Array, seat: Seat, temperature: float) -> int:
    """By the softmax of the legal logits, which it overwrites."""
    highest, total = logits[best_of(logits, seat.choices)], ZERO
    for choice in range(seat.choices):
        total += f32(math.exp((logits[choice] - highest) / temperature))
        logits[choice] = total
    threshold, below = draw(key_of(seat, seat.actor.choice), seat.agent) * total, 0
    for choice in range(seat.choices - 1):
        below += logits[choice] < threshold
    return below


@device
def _noise(seat: Seat, action: Array, column: int) -> float:
    return draw_normal(key_of(seat, seat.actor.command), seat.agent * len(action) + column)


@device
def _std(seat: Seat, action: Array, column: int) -> float:
    """The parameters are `[agent, command]`, and then their number."""
    first = len(seat.parameters) - 1 - int(seat.parameters[-1])
    return seat.parameters[first + seat.agent * len(action) + column]


@device
def _precise_tanh(x: float) -> float:
    """Precise enough near 1 for `unsquash` to invert it, and several times as fast as libm's."""
    return math.copysign(ONE - TWO / (f32(math.exp(TWO * abs(x))) + ONE), x)


@for_each_agent
def _softmax_choice(logits: Array, seat: Seat, action: Array) -> None:
    action[0] = _sample(logits, seat, seat.parameters[-1])


@for_each_agent
def _softmax_or_random_choice(logits: Array, seat: Seat, action: Array) -> None:
    is_random = draw(key_of(seat, seat.actor.explore), seat.agent) < seat.parameters[-1]
    action[0] = random_choice(seat) if is_random else _sample(logits, seat, ONE)


@for_each_agent
def _epsilon_greedy(q: Array, seat: Seat, action: Array) -> None:
    epsilon, best = seat.parameters[-1], best_of(q, seat.choices)
    threshold, cumulative, below = draw(key_of(seat, seat.actor.choice), seat.agent), ZERO, 0
    for choice in range(seat.choices - 1):
        cumulative += epsilon / f32(seat.choices) + (ONE - epsilon if choice == best else ZERO)
        below += cumulative < threshold
    action[0] = below


@for_each_agent
def _gaussian(outputs: Array, seat: Seat, action: Array) -> None:
    for column in range(len(action)):
        noise = _std(seat, action, column) * _noise(seat, action, column)
        action[column] = tanh(outputs[column]) + noise


@for_each_agent
def _squashed_gaussian(outputs: Array, seat: Seat, action: Array) -> None:
    for column in range(len(action)):
        sample = outputs[column] + _std(seat, action, column) * _noise(seat, action, column)
        action[column] = sample if abs(sample) > _SATURATED else _precise_tanh(sample)


@for_each_agent
def _noisy_tanh(outputs: Array, seat: Seat, action: Array) -> None:
    kept, scale = seat.parameters[-2] if seat.episode.step else ZERO, seat.parameters[-1]
    for column in range(len(action)):
        at, fresh = seat.agent * len(action) + column, _noise(seat, action, column)
        seat.carried[at] = kept * seat.carried[at] + math.sqrt(ONE - kept * kept) * fresh
        noisy = tanh(outputs[column]) + scale * seat.carried[at]
        action[column] = noisy if math.isnan(noisy) else min(max(noisy, -ONE), ONE)


@for_each_agent
def _tanh_gaussian(outputs: Array, seat: Seat, action: Array) -> None:
    for column in range(len(action)):
        mean, log_std = outputs[2 * column], min(max(outputs[2 * column + 1], f32(-5)), f32(2))
        action[column] = tanh(mean + f32(math.exp(log_std)) * _noise(seat, action, column))
