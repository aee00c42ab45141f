"""`state_dict` and `load_state_dict` from a list of attribute names."""

from typing import Any, ClassVar

import torch

from swarm.agents.files import assemble
from swarm.agents.normaliser import Normaliser
from swarm.agents.policy import NeuralPolicy


class Stateful:
    """Saves the attributes named in `saved`, whose names thus belong to the checkpoint format.

    Each is a generator, a policy, a normaliser, a part with a `state_dict` of its own, or nested
    dicts and lists of tensors and plain values.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        return {name: _state(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


def _state(value: Any) -> Any:
    match value:
        case torch.Generator():
            return value.get_state()
        case NeuralPolicy():
            return {"weights": value.weights, "moments": value.normaliser.moments}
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
            return Normaliser(state)
    if not hasattr(value, "load_state_dict"):
        return state
    value.load_state_dict(state)
    return value
