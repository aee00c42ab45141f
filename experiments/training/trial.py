"""`swarm check` for a learner: a few updates, and a resume in the middle of them."""

import tempfile
from pathlib import Path
from typing import Any

from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.experiments.training.plan import Plan
from swarm.experiments.training.trainer import Trainer
from swarm.io.storage import load_tree, save_tree

UPDATES = 2  # before the checkpoint, and again after it


def check_learner(plan: Plan) -> NeuralPolicy:
    """Raises a UsageError unless the learner trains, repeats itself and resumes exactly."""
    whole, again, resumed = Trainer(plan), Trainer(plan), Trainer(plan)
    learner = next(iter(whole.sides.values())).learner.latest
    name, at_first = type(learner).__name__, dict(getattr(learner, "__dict__", {}))
    _improve(whole, again)
    if not _agree(whole, again):
        raise UsageError(
            f"{name} does not repeat itself; draw random numbers from generator(arena.seed, ...)"
        )

    with tempfile.TemporaryDirectory() as folder:
        save_tree(Path(folder, "checkpoint"), "checkpoint", whole.state_dict())
        resumed.load_state_dict(load_tree(Path(folder, "checkpoint"), "checkpoint"))
    _improve(whole, resumed)
    if not _agree(whole, resumed):
        raise UsageError(f"{name} does not resume exactly; {_unsaved(learner, at_first)}")
    return whole.policies[0]


def _improve(*trainers: Trainer) -> None:
    for trainer in trainers * UPDATES:
        trainer.improve()


def _agree(one: Trainer, other: Trainer) -> bool:
    return all(
        a.weights.equal(b.weights) and a.normaliser.moments.equal(b.normaliser.moments)
        for a, b in zip(one.policies, other.policies, strict=True)
    )


def _unsaved(learner: Any, at_first: dict[str, Any]) -> str:
    saved, now = getattr(learner, "saved", None), getattr(learner, "__dict__", {})
    changed = [name for name, value in now.items() if value is not at_first.get(name)]
    if saved is not None and (missing := [name for name in changed if name not in saved]):
        return f"improve() changes {', '.join(map(repr, missing))}, which `saved` does not name"
    return (
        "its state_dict() must hold all that improve() changes, such as a generator or an optimiser"
    )
