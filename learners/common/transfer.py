"""Carrying a critic or a mixer from one run into another, as `--init` does."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from swarm.agents.normaliser import Normaliser


@dataclass(frozen=True)
class CriticState:
    """What a learner gives as `critic_state`, and takes by `adopt_critic`."""

    signature: str  # equal for two critics that can take each other's weights
    weights: Tensor
    normalisers: list[Normaliser]  # of its inputs and its targets
    is_pooled: bool

    def tree(self) -> dict[str, Any]:
        moments = [normaliser.moments for normaliser in self.normalisers]
        form = {"signature": self.signature, "is_pooled": self.is_pooled}
        return form | {"weights": self.weights, "moments": moments}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        normalisers = [Normaliser(moments) for moments in tree["moments"]]
        return cls(tree["signature"], tree["weights"], normalisers, tree["is_pooled"])

    def fits(self, other: Self) -> bool:
        return self.signature == other.signature and self._shapes == other._shapes

    @property
    def _shapes(self) -> list[Any]:
        return [self.weights.shape, *(each.moments.shape for each in self.normalisers)]


def critic_state_of(learner: object) -> CriticState | None:
    """None for a learner that has neither a critic nor a mixer with weights."""
    state = getattr(learner, "critic_state", None)
    return state if isinstance(state, CriticState) and state.weights.numel() else None
