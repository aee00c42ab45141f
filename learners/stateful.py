"""`state_dict` and `load_state_dict` from a list of attribute names."""

from dataclasses import replace
from typing import Any, ClassVar

import torch

from swarm.agents.files import assemble, numbers_of
from swarm.agents.normaliser import Normaliser
from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError


class Stateful:
    """Saves the attributes named in `saved`, whose names thus belong to the checkpoint format.

    Each is a generator, a policy, a normaliser, a part with a `state_dict` of its own, or nested
    dicts and lists of tensors and plain values.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if isinstance(cls.saved, str):
            raise UsageError(
                f"{cls.__name__}.saved must be a tuple of names, and one name needs a comma: "
                f'saved = ("{cls.saved}",)'
            )

    def state_dict(self) -> dict[str, Any]:
        if missing := [name for name in self.saved if not hasattr(self, name)]:
            raise UsageError(
                f"{type(self).__name__}.saved names {missing[0]!r}, which __init__ does not set"
            )
        return {name: _state(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


def _state(value: Any) -> Any:
    match value:
        case torch.Generator():
            return value.get_state()
        case NeuralPolicy():
            return numbers_of(value)
        case Normaliser():
            return value.moments
    return value.state_dict() if hasattr(value, "state_dict") else value


def _restored(value: Any, state: Any) -> Any:
    match value:
        case torch.Generator():
            return value.set_state(state.cpu())
        case NeuralPolicy():
            return assemble(value.network, state)
        case Normaliser():
            return replace(value, moments=state)
    if not hasattr(value, "load_state_dict"):
        return state
    value.load_state_dict(state)
    return value
