"""Holding a learner to the Learner protocol, so that a breach is named where it happens."""

from collections.abc import Mapping
from typing import Any

import torch

from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError

MEMBERS = ("policy", "improve", "state_dict", "load_state_dict")


def check_built(recipe: Any, learner: Any) -> None:
    if learner is None or isinstance(learner, type):
        raise _fault(recipe, "build", f"returns {_kind(learner)}, not a learner")
    for name in MEMBERS:
        if not (hasattr(type(learner), name) or hasattr(learner, name)):
            cure = "; a subclass of Stateful has one" * ("state_dict" in name)
            raise _fault(recipe, "build", f"returns a learner without `{name}`{cure}")
    check_policy(learner, "__init__")
    if not isinstance(state := learner.state_dict(), Mapping):
        raise _fault(learner, "state_dict", f"returns {_kind(state)}, not a dict")


def check_policy(learner: Any, after: str) -> None:
    policy = learner.policy
    if not isinstance(policy, NeuralPolicy):
        raise _fault(learner, after, f"leaves `policy` as {_kind(policy)}, not a NeuralPolicy")
    weights, size = policy.weights, policy.network.size
    if weights.shape != (size,) or weights.dtype != torch.float32:
        found = f"{weights.dtype} {list(weights.shape)}"
        raise _fault(learner, after, f"leaves the weights as {found}, not torch.float32 [{size}]")


def figures_of(learner: Any, report: Any) -> dict[str, float]:
    """What `improve` returned, as plain numbers."""
    if not isinstance(report, Mapping):
        raise _fault(learner, "improve", f"returns {_kind(report)}, not a dict of figures to log")
    figures = {}
    for name, value in report.items():
        try:
            figures[str(name)] = float(value.detach() if torch.is_tensor(value) else value)
        except (TypeError, ValueError, RuntimeError):
            breach = f"returns {name!r} as {_kind(value)}, not as one number"
            raise _fault(learner, "improve", breach) from None
    return figures


def _fault(owner: Any, method: str, breach: str) -> UsageError:
    code = getattr(getattr(owner, method, None), "__code__", None)
    place = f"\n  {code.co_filename}:{code.co_firstlineno}" if code else ""
    return UsageError(f"{type(owner).__name__}.{method} {breach}{place}")


def _kind(value: Any) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return "None" if value is None else f"a {type(value).__name__}"
