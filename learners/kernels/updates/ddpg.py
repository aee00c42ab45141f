"""`OffPolicy._learn` for IDDPG and MADDPG, by the kernel of `ddpg_kernel.py`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.agents.networks.team import TeamNetwork
from swarm.backend.linking import call
from swarm.backend.structs import Struct
from swarm.learners.common.action_transforms import gumbel_noise
from swarm.learners.kernels.stock import is_fused
from swarm.learners.kernels.updates import ddpg_kernel as kernel
from swarm.learners.kernels.updates.net import block_shape, net_of
from swarm.learners.kernels.updates.optimiser import optimiser_of
from swarm.learners.kernels.updates.replay import rounds
from swarm.learners.loops.off_policy import OffPolicy
from swarm.learners.marl.maddpg import MADDPG


def learn(learner: OffPolicy, env_steps: int) -> Any:
    if not is_fused(learner):
        return NotImplemented
    recipe, actor, critic = learner.recipe, learner.network, learner.critic.network
    assert isinstance(actor, TeamNetwork) and isinstance(critic, TeamNetwork)
    agents, size, is_discrete = actor.spec.agents, actor.outputs, recipe.actions == "discrete"
    _, teams = block = block_shape(actor, recipe.rollout_length, recipe.batch_size)
    for steps, this_round in rounds(learner, block):
        updates, max_norm = this_round.updates, recipe.max_grad_norm
        job = kernel.DDPGJob(
            steps=steps,
            round=this_round,
            actor=net_of(actor, block),
            critic=net_of(critic, block, action_size=size),
            sees_teammates=int(isinstance(recipe, MADDPG)),
            commands=np.array([0] * agents if is_discrete else actor.spec.commands),
            action_l2=np.array([recipe.action_l2], np.float32),
            gumbel=_gumbel(learner, updates) if is_discrete else torch.empty(0, 0, 0),
            actor_adam=optimiser_of(
                learner.actor_adam, updates, learner.policy.weights, max_norm,
                learner.actor_target, learner.actor_tau,
            ),
            critic_adam=optimiser_of(
                learner.critic_adam, updates, learner.critic_weights, max_norm,
                learner.critic_target, recipe.tau,
            ),
            actions=torch.zeros(teams, agents, size),
            probs=torch.empty(teams, agents, size * is_discrete),
            target=torch.empty(len(steps.cells), agents),
            metrics=np.zeros(updates, kernel.METRICS),
        )  # fmt: skip
        call(kernel.run_round, Struct([job]))
        learner.policy = learner.policy.with_weights(job.actor_adam.weights)
        learner.actor_target = job.actor_adam.target
        learner.critic_weights = job.critic_adam.weights[None]
        learner.critic_target = job.critic_adam.target[None]

    last = dict(zip(job.metrics.dtype.names, job.metrics[-1].tolist(), strict=True))
    return last | {
        "actor_grad_norm": learner.actor_adam.grad_norm.item(),
        "grad_norm": learner.critic_adam.grad_norm.item(),
    }


def _gumbel(learner: OffPolicy, updates: int) -> Tensor:
    """`[slot, agent, choice]`, by the same draws as in `GumbelSoftmax.rsample`."""
    recipe, network = learner.recipe, learner.network
    shape = network.outputs, recipe.rollout_length, recipe.batch_size, network.spec.agents
    noise = torch.stack([gumbel_noise(shape, learner.generator) for _ in range(updates)])
    return noise.permute(0, 3, 2, 4, 1).flatten(0, 2).contiguous()
