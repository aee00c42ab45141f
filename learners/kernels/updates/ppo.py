"""`OnPolicy._learn` for IPPO, MAPPO and CommNet, in two launches."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.agents.networks.team import TeamNetwork
from swarm.backend.kernel import Array
from swarm.backend.linking import call
from swarm.backend.structs import Struct
from swarm.learners.common.batches import Sequences
from swarm.learners.kernels.stock import is_fused
from swarm.learners.kernels.updates.distributions import distribution_of
from swarm.learners.kernels.updates.net import block_shape, net_of
from swarm.learners.kernels.updates.optimiser import optimiser_of
from swarm.learners.kernels.updates.ppo_advantages import add_advantages
from swarm.learners.kernels.updates.ppo_epochs import run_epochs
from swarm.learners.kernels.updates.ppo_job import METRICS, OPTIONS, SUMMARY, PPOJob, Rollout
from swarm.learners.kernels.updates.steps import steps_of
from swarm.learners.loops.on_policy import OnPolicy


def learn(learner: OnPolicy, sequences: Sequences, outputs: Tensor) -> Any:
    if not is_fused(learner):
        return NotImplemented
    job = _job(learner, sequences, outputs)
    struct = Struct([job])
    call(add_advantages, struct)
    learner.return_normaliser = learner.return_normaliser.including(job.return_moments[:, None])
    _set_return_scale(learner, job.options)
    call(run_epochs, struct)
    learner.weights = job.adam.weights

    last = dict(zip(job.metrics.dtype.names, job.metrics[-1].tolist(), strict=True))
    loss = last["policy_loss"] + last["value_loss"] + last["entropy_loss"]
    of_rollout = dict(zip(job.summary.dtype.names, job.summary[0].tolist(), strict=True))
    return of_rollout | last | {"loss": loss, "grad_norm": learner.adam.grad_norm.item()}


def _set_return_scale(learner: OnPolicy, options: Array) -> None:
    options["return_mean"], options["return_inv_std"] = map(
        float, learner.return_normaliser.mean_and_inv_std
    )


def _job(learner: OnPolicy, sequences: Sequences, outputs: Tensor) -> PPOJob:
    recipe: Any = learner.recipe
    actor, critic, preprocessor = (
        learner.actor.network,
        learner.critic.network,
        learner.preprocessor,
    )
    assert isinstance(actor, TeamNetwork) and isinstance(critic, TeamNetwork)
    length, worlds, agents = sequences.steps.reward.shape
    block, minibatches = block_shape(actor, length, worlds), _minibatches(learner)

    sample = learner.actor.distribution.unsquash(sequences.steps.action)
    steps = steps_of(
        replace(sequences, steps=sequences.steps.but(action=sample)),
        cells=torch.arange(length * worlds).view(length, worlds).T,
        policy=learner.policy,
        state_normaliser=preprocessor.state_normaliser,
        posthumous=preprocessor.deaths(sequences).posthumous,
        block=block,
    )
    given = recipe.gamma, recipe.gae_lambda, recipe.clip, recipe.entropy_coef
    options = np.array([(*given, 0, 1)], OPTIONS)
    _set_return_scale(learner, options)
    return PPOJob(
        options=options,
        steps=steps,
        outputs=outputs.flatten(0, 1),
        rollout=Rollout(*torch.empty(len(Rollout._fields), worlds * length, agents)),
        actor=net_of(actor, block),
        critic=net_of(critic, block),
        critic_at=learner.sizes[0],
        distribution=distribution_of(actor, teams=block[1]),
        adam=optimiser_of(learner.adam, len(minibatches), learner.weights, recipe.max_grad_norm),
        worlds=torch.arange(worlds),
        minibatches=torch.cat(minibatches),
        starts=np.cumsum([0, *map(len, minibatches)]),
        return_moments=torch.zeros(3, dtype=torch.float64),
        summary=np.zeros(1, SUMMARY),
        metrics=np.zeros(len(minibatches), METRICS),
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
