"""Drawing from the replay buffer for a kernel, which reads the sequences where they lie."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from swarm.backend.kernel import Array, record
from swarm.learners.kernels.updates.steps import Steps, steps_of
from swarm.learners.loops.off_policy import OffPolicy
from swarm.learners.loops.q_learning import QLearning

OPTIONS = record(floats="gamma td_lambda scale")


class Round(NamedTuple):
    """The updates whose targets are computed together."""

    updates: int
    batch_size: int
    sequences: Array  # 0, 1, 2 and so on: each update takes the next `batch_size`
    options: Array  # one OPTIONS; rewards are multiplied by its `scale`


def rounds(learner: QLearning | OffPolicy, block: tuple[int, int]) -> Iterator[tuple[Steps, Round]]:
    """By the same draws as in `ReplayBuffer.train_batches`."""
    recipe, replay, preprocessor = learner.recipe, learner.replay, learner.preprocessor
    length, state_normaliser = recipe.rollout_length, preprocessor.state_normaliser
    scale = 1 / preprocessor.reward_rms().item() if recipe.scale_rewards else 1.0
    options = np.array([(recipe.gamma, recipe.td_lambda, scale)], OPTIONS)
    for updates in replay.round_sizes():
        index = replay.uniform_index(updates * recipe.batch_size, learner.generator)
        posthumous = None
        if not replay.store.steps.reached.alive.index_select(0, index).all():
            posthumous = preprocessor.deaths(replay.gather(index)).posthumous
        cells = index[:, None] * length + torch.arange(length)
        steps = steps_of(replay.store, cells, learner.policy, state_normaliser, posthumous, block)
        yield steps, Round(updates, recipe.batch_size, torch.arange(len(index)), options)
