"""The named learners: each is a shared loop, its parts and its defaults."""

from dataclasses import dataclass
from typing import Literal

from swarm.env import TeamSpec
from swarm.learners.madrl.mixers import Mixer, Monotonic, Sum
from swarm.learners.madrl.q_learning import QRecipe


@dataclass(frozen=True)
class IDQN(QRecipe):
    """Independent deep Q-learning: each agent treats the others as part of the world."""


@dataclass(frozen=True)
class DRQN(QRecipe):
    """Independent Q-learning with a recurrent network, for what one observation does not show."""

    memory: Literal["none", "gru"] = "gru"


@dataclass(frozen=True)
class VDN(QRecipe):
    """Value decomposition: the team's value is the sum of its agents' values."""

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Sum()


@dataclass(frozen=True)
class QMIX(QRecipe):
    """The team's value is a monotonic mix of its agents' values, weighted by the global state."""

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Monotonic(spec)
