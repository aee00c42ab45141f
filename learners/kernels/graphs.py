"""On a GPU, one update of a stock learner as a CUDA graph: forward, loss, backward and Adam.

The graph records the plain definition, run by a copy of the learner. All that differs from one
update to the next goes in as tensors: the batch, the weights, Adam's moments and its step size.
"""

import copy
import inspect
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from swarm.core.batch import map_tensors
from swarm.learners.common.batches import TrainBatch
from swarm.learners.common.optimiser import Adam
from swarm.learners.kernels.stock import Loop, replaced_part
from swarm.learners.loops.off_policy import OffPolicy
from swarm.learners.loops.on_policy import OnPolicy
from swarm.learners.loops.q_learning import QLearning

_GRAPHS = weakref.WeakKeyDictionary[Loop, dict[str, Callable[..., Any]]]()


def on_policy(learner: OnPolicy, batch: TrainBatch) -> Any:
    return _replayed(learner, OnPolicy._minimise, batch, "adam", ("weights",))


def q_learning(learner: QLearning, batch: TrainBatch) -> Any:
    if learner.recipe.exploration == "noisy":  # a graph cannot draw from the learner's generator
        return NotImplemented
    return _replayed(learner, QLearning._update, batch, "adam", ("weights", "target_weights"))


def critics(learner: OffPolicy, batch: TrainBatch) -> Any:
    names = "critic_weights", "critic_target"
    return _replayed(learner, OffPolicy._update_critics, batch, "critic_adam", names)


def actor(learner: OffPolicy, batch: TrainBatch) -> Any:
    if learner.recipe.actions == "discrete":  # it draws Gumbel noise
        return NotImplemented
    names = "policy", "actor_target", "critic_weights"
    return _replayed(learner, OffPolicy._update_actor, batch, "actor_adam", names)


class _GivenSteps(Adam):
    """Its step size and epsilon are tensors, since a graph would keep the first numbers."""

    constants: Any

    def next_step(self) -> Any:
        return self.constants


def _replayed(
    learner: Loop, update: Callable[..., Any], batch: TrainBatch, optimiser: str,
    names: tuple[str, ...],
) -> Any:  # fmt: skip
    """`update` steps the Adam of this name, and reads or changes the weights of these `names`."""
    if batch.weight.is_cpu or replaced_part(learner):
        return NotImplemented
    from swarm.backend.graphs import Graphed  # it imports numba's CUDA target

    graphs, adam = _GRAPHS.setdefault(learner, {}), getattr(learner, optimiser)
    if optimiser not in graphs:
        graphs[optimiser] = Graphed(_pure(learner, inspect.unwrap(update), optimiser))
    constants = tuple(adam.mean.new_full((), number) for number in adam.next_step())
    inputs = batch, _weights_of(learner, names), (adam.mean, adam.square), constants
    result, weights, (adam.mean, adam.square, adam.grad_norm) = graphs[optimiser](*inputs)
    _set_weights(learner, weights)
    return result


def _pure(learner: Loop, update: Callable[..., Any], optimiser: str) -> Callable[..., Any]:
    """The update as a function of tensors, which leaves the learner as it is."""
    twin, adam = copy.copy(learner), _GivenSteps(torch.empty(0), lr=0)
    adam.clipped_apart = getattr(learner, optimiser).clipped_apart
    setattr(twin, optimiser, adam)

    def run(
        batch: TrainBatch, weights: dict[str, Tensor], moments: tuple[Tensor, Tensor],
        constants: tuple[Tensor, Tensor],
    ) -> Any:  # fmt: skip
        _set_weights(twin, weights)
        adam.mean, adam.square = (moment.clone() for moment in moments)
        adam.constants = constants
        result = map_tensors(Tensor.detach, update(twin, batch))
        return result, _weights_of(twin, tuple(weights)), (adam.mean, adam.square, adam.grad_norm)

    return run


def _weights_of(learner: Loop, names: tuple[str, ...]) -> dict[str, Tensor]:
    return {
        name: learner.policy.weights if name == "policy" else getattr(learner, name)
        for name in names
    }


def _set_weights(learner: Loop, weights: dict[str, Tensor]) -> None:
    for name, tensor in weights.items():
        setattr(learner, name, learner.policy.with_weights(tensor) if name == "policy" else tensor)
