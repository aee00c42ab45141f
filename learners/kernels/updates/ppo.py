"""`OnPolicy._learn` for IPPO, MAPPO and CommNet, by the kernels of `ppo_kernel.py`."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.agents.networks.team import TeamNetwork
from swarm.agents.normaliser import moments
from swarm.backend.linking import call
from swarm.backend.structs import Struct
from swarm.learners.common.batches import Sequences
from swarm.learners.kernels.stock import is_fused
from swarm.learners.kernels.updates import ppo_kernel as kernel
from swarm.learners.kernels.updates.distributions import distribution_of
from swarm.learners.kernels.updates.net import block_shape, net_of
from swarm.learners.kernels.updates.optimiser import optimiser_of
from swarm.learners.kernels.updates.steps import steps_of
from swarm.learners.loops.on_policy import OnPolicy


def learn(learner: OnPolicy, sequences: Sequences, outputs: Tensor) -> Any:
    if not is_fused(learner):
        return NotImplemented
    job = _job(learner, sequences, outputs)
    struct = Struct([job])
    call(kernel.estimate_returns, struct)
    alive = sequences.steps.view.alive.transpose(0, 1).flatten(0, 1)
    metrics = _standardise(learner, job.rollout, alive)
    call(kernel.run_epochs, struct)
    learner.weights = job.adam.weights

    last = dict(zip(job.metrics.dtype.names, job.metrics[-1].tolist(), strict=True))
    loss = last["policy_loss"] + last["value_loss"] + last["entropy_loss"]
    return metrics | last | {"loss": loss, "grad_norm": learner.adam.grad_norm.item()}


def _job(learner: OnPolicy, sequences: Sequences, outputs: Tensor) -> kernel.PPOJob:
    recipe: Any = learner.recipe
    actor, critic, preprocessor = (
        learner.actor.network,
        learner.critic.network,
        learner.preprocessor,
    )
    assert isinstance(actor, TeamNetwork) and isinstance(critic, TeamNetwork)
    length, worlds, agents = sequences.steps.reward.shape
    block, minibatches = block_shape(actor, length), _minibatches(learner)

    sample = learner.actor.distribution.unsquash(sequences.steps.action)
    steps = steps_of(
        replace(sequences, steps=sequences.steps.but(action=sample)),
        cells=torch.arange(length * worlds).view(length, worlds).T,
        normalisers=(learner.policy.normaliser, preprocessor.state_normaliser),
        posthumous=preprocessor.deaths(sequences).posthumous,
        block=block,
    )
    mean, inv_std = map(float, learner.return_normaliser.mean_and_inv_std)
    options = recipe.gamma, recipe.gae_lambda, recipe.clip, recipe.entropy_coef, mean, 1 / inv_std
    return kernel.PPOJob(
        options=np.array([options], kernel.OPTIONS),
        steps=steps,
        outputs=outputs.flatten(0, 1),
        rollout=kernel.Rollout(*torch.empty(len(kernel.Rollout._fields), worlds * length, agents)),
        actor=net_of(actor, block),
        critic=net_of(critic, block),
        critic_at=learner.sizes[0],
        distribution=distribution_of(actor, teams=block[1]),
        adam=optimiser_of(learner.adam, len(minibatches), learner.weights, recipe.max_grad_norm),
        worlds=torch.arange(worlds),
        minibatches=torch.cat(minibatches),
        starts=np.cumsum([0, *map(len, minibatches)]),
        metrics=np.zeros(len(minibatches), kernel.METRICS),
    )


def _minibatches(learner: OnPolicy) -> list[Tensor]:
    """The worlds of each, by the same draws as in `OnPolicy._epochs`."""
    recipe, generator, minibatches = learner.recipe, learner.generator, []
    count = min(recipe.minibatches, recipe.worlds)
    parts = torch.arange(recipe.worlds).tensor_split(count)
    for epoch in range(recipe.epochs):
        if recipe.reshuffle and epoch:
            parts = torch.randperm(recipe.worlds, generator=generator).tensor_split(count)
        minibatches += [parts[i] for i in torch.randperm(count, generator=generator).tolist()]
    return minibatches


def _standardise(learner: OnPolicy, rollout: kernel.Rollout, alive: Tensor) -> dict[str, float]:
    """Make the weights, advantages and targets from the returns. Returns metrics for the log."""
    returns, weight = rollout.target, rollout.weight.copy_(alive)
    weight /= weight.mean().clamp_min(1e-6)

    def mean_of(values: Tensor) -> float:
        return float(values.flatten() @ weight.flatten()) / weight.numel()

    advantage = torch.sub(returns, rollout.value, out=rollout.advantage)
    advantage -= mean_of(advantage)
    variance = torch.tensor(mean_of(advantage.square()))
    advantage /= variance.sqrt() + 1e-8
    explained_variance = 1 - variance / mean_of((returns - mean_of(returns)).square())

    seen = moments(returns[..., None], alive)
    learner.return_normaliser = learner.return_normaliser.including(seen)
    mean, inv_std = learner.return_normaliser.mean_and_inv_std
    returns.sub_(mean).mul_(inv_std)
    return {"entropy": mean_of(rollout.entropy), "explained_variance": explained_variance.item()}
