"""The standard learners of single-agent RL. In a team, each agent is an independent learner."""

from dataclasses import dataclass, replace
from typing import Literal

import torch

from swarm.agents.networks.heads import PLAIN, Head
from swarm.agents.networks.team import TeamNetwork
from swarm.core.env import TeamSpec
from swarm.core.options import option
from swarm.learners.madrl.off_policy import OffPolicyRecipe
from swarm.learners.madrl.on_policy import OnPolicyRecipe
from swarm.learners.madrl.parts.relaxations import GumbelSoftmax, Relaxation, Reparameterised
from swarm.learners.madrl.parts.temperature import Temperature
from swarm.learners.madrl.q_learning import Estimate, Exploration, QRecipe, Returns
from swarm.learners.properties import Properties


@dataclass(frozen=True)
class C51(QRecipe):
    """Q-learning of the whole distribution of returns, as chances of 51 fixed values."""

    head: Estimate = "categorical"
    atoms: int = 51
    returns: Returns = "n-step"

    fixed = ("head",)


@dataclass(frozen=True)
class QRDQN(QRecipe):
    """Q-learning of the whole distribution of returns, as its quantiles."""

    head: Estimate = "quantile"
    returns: Returns = "n-step"

    fixed = ("head",)


@dataclass(frozen=True)
class Rainbow(C51):
    """C51 with double Q, dueling, n-step returns, prioritized replay and noisy weights."""

    dueling: bool = True
    priority: float = 0.5
    exploration: Exploration = "noisy"


@dataclass(frozen=True)
class BootstrappedDQN(QRecipe):
    """An ensemble of Q-functions with random priors; following one an episode explores deeply."""

    exploration: Exploration = "bootstrapped"
    trace: float = 0.0
    worlds: int = 64
    batch: int = 32
    polyak: float = 0.2

    fixed = ("exploration",)


@dataclass(frozen=True)
class A2C(OnPolicyRecipe):
    """Advantage actor-critic: one policy-gradient step on each short collection."""

    worlds: int = 64
    window: int = 8
    returns: Literal["td-lambda", "n-step"] = "n-step"
    lookahead: int = 8
    rate: float = 3e-3
    epochs: int = 1
    minibatches: int = 1

    fixed = ("epochs", "minibatches")


@dataclass(frozen=True)
class TD3(OffPolicyRecipe):
    """DDPG made wary of its critic's errors: twin critics, smoothed targets, a delayed actor."""

    critics: int = 2
    delay: int = 2
    smoothing: float = 0.2


@dataclass(frozen=True)
class MATD3(TD3):
    """TD3 with critics that see everyone's observations and actions."""

    central_critic = True


@dataclass(frozen=True)
class SAC(OffPolicyRecipe):
    """Soft actor-critic: twin critics, and a stochastic actor that is paid for its entropy."""

    critics: int = 2
    noise: float = 0.0
    restraint: float = 0.0
    command_entropy: float = option(-1.0, "wanted of each continuous command", ge=-10, le=0.69)
    choice_entropy: float = option(0.3, "wanted of a choice, as a share of the most", ge=0, lt=1)

    fixed = ("noise_kind", "smoothing")
    actor_lags = False

    @property
    def properties(self) -> Properties:
        kind = replace(super().properties, stochastic=True, exploration="sampling")
        return replace(kind, entropy=("soft",))

    def network(self, spec: TeamSpec, seed: int) -> TeamNetwork:
        head = PLAIN if self.actions == "discrete" else Head("gaussian", 2)
        return TeamNetwork(spec, self.design, head=head)

    def relaxation(self, spec: TeamSpec) -> Relaxation:
        return (
            GumbelSoftmax(spec, soft=True) if self.actions == "discrete" else Reparameterised(spec)
        )

    def price_of_entropy(self, spec: TeamSpec) -> Temperature:
        if self.actions == "discrete":
            return Temperature(self.choice_entropy * torch.tensor(spec.choices).log())
        return Temperature(self.command_entropy * torch.tensor(spec.commands))


@dataclass(frozen=True)
class MASAC(SAC):
    """SAC with critics that see everyone's observations and actions."""

    central_critic = True
