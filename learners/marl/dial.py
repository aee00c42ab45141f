"""Differentiable inter-agent learning (Foerster et al., 2016).

Beside its Q-values, each agent's recurrent network puts out a message m, which its neighbours take
as an input at the next step. The message passes through a discretise/regularise unit:

    DRU(m) = sigmoid(m + channel_noise x N(0, 1)) in training, and 1[m > 0] when it is scored
    loss = (Q(h_i, a_i) - y_i)^2,   y_i = r_i + gamma Q_target(h_i', argmax_a Q(h_i', a))

where h_i is all that agent i has seen and heard. Messages have no loss of their own. They travel in
the network's memory, beside the GRU's state. The team is unrolled through a sequence as one network
(`TeamNetwork.unroll`), so the gradient of a listener's TD error flows back through the DRU into the
speaker. `loops/q_learning.py` has the update.

It departs from the paper in these ways:

- It learns from a replay buffer, by double Q-learning and TD(lambda) targets of scaled rewards.
  A replayed message meets the same channel noise as when it was played.
- m is the difference of two outputs, and listeners get 2 DRU(m) - 1, with no batch normalisation.
- Gradients pass through `rollout_length` steps, and not through a whole episode.
- An agent hears the mean of its neighbours' messages, and also its own last one.
- An agent's index is an input only with `ids=true`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from swarm.agents.networks.base import Network
from swarm.agents.networks.design import Control
from swarm.core.env import TeamSpec
from swarm.core.options import option
from swarm.learners import losses
from swarm.learners.loops.distributional import DistributionalOptions
from swarm.learners.loops.q_learning import QLearningRecipe


@dataclass(frozen=True)
class DIAL(DistributionalOptions, QLearningRecipe):
    """Recurrent Q-learners whose bits are trained by the gradients of those who hear them."""

    control: Control = "networked"
    channel: Literal["vectors", "bits"] = "bits"
    memory: Literal["none", "gru"] = "gru"
    hidden: tuple[int, ...] = (64, 32)
    batch_size: int = 32
    channel_noise: float = option(2.0, "std of the noise on messages in training", ge=0, le=100)
    last_action: bool = option(False, "give each agent its last action as an input")

    fixed = ("control", "channel")  # options that a user cannot change

    def network(self, spec: TeamSpec, seed: int) -> Network:
        return replace(super().network(spec, seed), last_action=self.last_action)

    def training_network(self, network: Network) -> Network:
        """The network with the DRU in its channel. Other learners' bits get one with sigma = 2."""
        return replace(network, relax_bits=partial(losses.dru, sigma=self.channel_noise))
