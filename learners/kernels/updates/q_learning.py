"""`QLearning._learn` for IDQN, DRQN, DIAL, VDN and QMIX, by the kernel of `q_kernel.py`."""

from typing import Any

import numpy as np
import torch

from swarm.agents.networks.team import TeamNetwork
from swarm.backend.linking import call
from swarm.backend.structs import Struct
from swarm.learners.kernels.stock import is_fused
from swarm.learners.kernels.updates import q_kernel as kernel
from swarm.learners.kernels.updates.mixer import mixer_of
from swarm.learners.kernels.updates.net import block_shape, net_of
from swarm.learners.kernels.updates.optimiser import optimiser_of
from swarm.learners.kernels.updates.replay import rounds
from swarm.learners.loops.q_learning import QLearning


def learn(learner: QLearning, env_steps: int) -> Any:
    if not is_fused(learner):
        return NotImplemented
    recipe, network, agents = learner.recipe, learner.network, learner.network.spec.agents
    assert isinstance(network, TeamNetwork)
    _, teams = block = block_shape(network, recipe.rollout_length, recipe.batch_size)
    net, mixer = net_of(network, block), mixer_of(learner.mixer, teams, agents)
    for steps, this_round in rounds(learner, block):
        adam = optimiser_of(
            learner.adam, this_round.updates, learner.weights, recipe.max_grad_norm,
            learner.target_weights, recipe.tau,
        )  # fmt: skip
        job = kernel.QJob(
            steps=steps,
            round=this_round,
            network=net,
            mixer=mixer,
            mixer_at=network.size,
            adam=adam,
            next_action=torch.empty(len(steps.cells), agents, dtype=torch.int64),
            target=torch.empty(len(steps.cells), mixer.mixed.shape[1]),
            metrics=np.zeros(this_round.updates, kernel.METRICS),
        )
        call(kernel.run_round, Struct([job]))
        learner.weights, learner.target_weights = adam.weights, adam.target

    last = dict(zip(job.metrics.dtype.names, job.metrics[-1].tolist(), strict=True))
    return last | {"grad_norm": learner.adam.grad_norm.item()}
