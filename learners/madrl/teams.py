"""The learners made for teams: each is a shared loop, its parts and its defaults."""

from dataclasses import dataclass, replace
from typing import Literal

import torch

from swarm.agents.networks.team import TeamNetwork
from swarm.core.env import TeamSpec
from swarm.core.options import option
from swarm.learners.madrl.off_policy import OffPolicyRecipe
from swarm.learners.madrl.on_policy import ClippedRecipe
from swarm.learners.madrl.parts.fits import Fit, Lenient
from swarm.learners.madrl.parts.mixers import Mixer, Monotonic, Sum
from swarm.learners.madrl.q_learning import QRecipe
from swarm.learners.properties import Properties

Control = Literal["decentralized", "networked", "centralized"]


@dataclass(frozen=True)
class IDQN(QRecipe):
    """Independent deep Q-learning: each agent treats the others as part of the world."""

    aliases = ("dqn",)


@dataclass(frozen=True)
class DRQN(QRecipe):
    """Independent Q-learning with a recurrent network, for what one observation does not show."""

    memory: Literal["none", "gru"] = "gru"
    hidden: tuple[int, ...] = (64, 32)  # a GRU costs as much as six plain layers

    fixed = ("memory",)


@dataclass(frozen=True)
class VDN(QRecipe):
    """Value decomposition: the team's value is the sum of its agents' values."""

    fixed = ("head",)

    @property
    def properties(self) -> Properties:
        return replace(super().properties, teamwork="decomposition")

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Sum()


@dataclass(frozen=True)
class QMIX(VDN):
    """The team's value is a monotonic mix of its agents' values, weighted by the global state."""

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Monotonic(spec)


@dataclass(frozen=True)
class LenientDQN(QRecipe):
    """Independent Q-learning that at first forgives bad outcomes, as a teammate's mistakes."""

    moderation: float = option(5.0, "leniency is 1 - exp(-this x temperature)", ge=0, le=100)
    cooling: int = option(10_000, "visits that halve a temperature", ge=1)

    fixed = ("head",)

    @property
    def properties(self) -> Properties:
        return replace(super().properties, teamwork="lenient")

    def fit(self, network: TeamNetwork, generator: torch.Generator) -> Fit:
        return Lenient(network.spec, generator, self.moderation, self.cooling, self.explore)


@dataclass(frozen=True)
class DIAL(QRecipe):
    """Recurrent Q-learners whose bits are trained by the gradients of those who hear them."""

    control: Control = "networked"
    channel: Literal["vectors", "bits"] = "bits"
    memory: Literal["none", "gru"] = "gru"
    hidden: tuple[int, ...] = (64, 32)
    batch: int = 32

    fixed = ("control", "channel")


@dataclass(frozen=True)
class IPPO(ClippedRecipe):
    """Independent PPO: each agent's critic sees only what the agent does."""

    aliases = ("ppo",)


@dataclass(frozen=True)
class MAPPO(ClippedRecipe):
    """PPO with a critic that also sees the global state."""

    central_critic = True


@dataclass(frozen=True)
class CommNet(MAPPO):
    """Agents average their radio neighbours' hidden vectors, twice a step; trained by PPO."""

    hidden: tuple[int, ...] = (48,)
    control: Control = "networked"
    rounds: int = 2

    fixed = ("control", "channel")


@dataclass(frozen=True)
class IDDPG(OffPolicyRecipe):
    """Independent DDPG: each agent's critic sees only its own observation and action."""

    aliases = ("ddpg",)


@dataclass(frozen=True)
class MADDPG(OffPolicyRecipe):
    """DDPG with a critic for each agent that sees everyone's observations and actions."""

    central_critic = True
