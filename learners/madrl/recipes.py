"""The named learners: each is a shared loop, its parts and its defaults."""

from dataclasses import dataclass
from typing import Literal

import torch

from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena
from swarm.env import TeamSpec
from swarm.learners.madrl.mixers import Mixer, Monotonic, Sum
from swarm.learners.madrl.off_policy import OffPolicyRecipe
from swarm.learners.madrl.on_policy import OnPolicyRecipe
from swarm.learners.madrl.penalties import Lenient, Penalty
from swarm.learners.madrl.q_learning import QRecipe
from swarm.learners.recipe import Learner
from swarm.options import option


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


@dataclass(frozen=True)
class LenientDQN(QRecipe):
    """Independent Q-learning that at first forgives bad outcomes, as a teammate's mistakes."""

    moderation: float = option(5.0, "leniency is 1 - exp(-this x temperature)", ge=0, le=100)
    cooling: int = option(10_000, "visits that halve a temperature", ge=1)

    def penalty(self, spec: TeamSpec, generator: torch.Generator) -> Penalty:
        return Lenient(spec, generator, self.moderation, self.cooling, patience=self.explore)


@dataclass(frozen=True)
class DIAL(QRecipe):
    """Recurrent Q-learners whose bits are trained by the gradients of those who hear them."""

    control: Literal["decentralized", "networked", "centralized"] = "networked"
    channel: Literal["vectors", "bits"] = "bits"
    memory: Literal["none", "gru"] = "gru"
    replay: int = 20_000

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        self.insist("dial", control="networked", channel="bits")
        return super().build(arena, policy)


@dataclass(frozen=True)
class IPPO(OnPolicyRecipe):
    """Independent PPO: each agent's critic sees only what the agent does."""


@dataclass(frozen=True)
class MAPPO(OnPolicyRecipe):
    """PPO with a critic that also sees the global state."""

    central_critic = True


@dataclass(frozen=True)
class CommNet(OnPolicyRecipe):
    """Agents average their radio neighbours' hidden vectors, twice a step; trained by PPO."""

    hidden: tuple[int, ...] = (48,)
    control: Literal["decentralized", "networked", "centralized"] = "networked"
    rounds: int = 2

    central_critic = True

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        self.insist("commnet", control="networked", channel="vectors")
        return super().build(arena, policy)


@dataclass(frozen=True)
class IDDPG(OffPolicyRecipe):
    """Independent DDPG: each agent's critic sees only its own observation and action."""


@dataclass(frozen=True)
class MADDPG(OffPolicyRecipe):
    """DDPG with a critic for each agent that sees everyone's observations and actions."""

    central_critic = True
