"""QMIX (Rashid et al., 2018).

A mixing network turns the values q of the agents' actions into the team's value. Its weights are
made from the global state s, and are never negative, so each agent's own best action is the team's.

    Q_tot = w2(s) . elu(q W1(s) + b1(s)) + b2(s)
    loss = (Q_tot - y)^2,   y = r + gamma Q_tot_target(s', q_target(o', a'))

Here r is the team's reward, which is the mean of its members', and each a_i' is agent i's own best
action. `loops/q_learning.py` has the update. It departs from the paper in these ways:

- One hypernetwork makes all four of W1, b1, w2 and b2.
- Each weight is |1 + output| over its fan-in, not |output|, so that a team of any size starts
  near the plain mean of its agents' values.
- The mean of q is added to Q_tot (`mixer_skip`). Where rewards are mostly negative, every elu
  saturates, and without this skip connection the agents would get no gradient.
- It uses Adam, double Q-learning, and the loop's TD(lambda) targets, scaled rewards and Polyak
  averaging. `td_lambda=0` with `scale_rewards=false` gives the y above.
- It replays short sequences, not episodes. The agents have no memory unless `memory=gru`, no index
  unless `ids=true`, and their last action is not an input.
- Under `pooling=mean`, as for large teams, it mixes by `PooledQMixer`.
"""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from swarm.core.env import TeamSpec
from swarm.core.layout import masked, masked_mean
from swarm.core.options import option
from swarm.learners.common.pooling import PoolingOptions, is_pooled
from swarm.learners.loops.q_learning import QLearningRecipe


class QMixer(nn.Module):
    def __init__(
        self,
        agents: int,
        state_size: int,
        width: int = 32,
        hyper_width: int = 64,
        skip: bool = False,
    ) -> None:
        super().__init__()
        self.agents, self.width, self.skip = agents, width, skip
        self.sizes = [agents * width, width, width, 1]  # of W1, b1, w2 and b2
        self.hyper_in = nn.Linear(state_size, hyper_width)
        self.hyper_out = nn.Linear(hyper_width, sum(self.sizes))

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """`[batch]` from `q [batch, agent]` and `state [batch, feature]`. A dead agent's q is 0."""
        q_total = self.mix(q, self.hyper_out(self.hyper_in(state).relu()))
        return q_total + q.mean(-1) if self.skip else q_total

    def mix(self, q: Tensor, hyper_outputs: Tensor) -> Tensor:
        w1, b1, w2, b2 = hyper_outputs.split(self.sizes, -1)
        w1 = (1 + w1).abs().view(-1, self.agents, self.width) / self.agents
        w2 = (1 + w2).abs() / self.width
        hidden = elu(torch.einsum("ba,baw->bw", q, w1) + b1)
        return (hidden * w2).sum(-1) + b2.squeeze(-1)

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        """Normal weights of variance 1 / fan-in, smaller in the last layer, and zero biases."""
        for layer, gain in ((self.hyper_in, 1.0), (self.hyper_out, 0.3)):
            normal = torch.randn(layer.in_features, layer.out_features, generator=generator)
            layer.weight.copy_((normal / layer.in_features**0.5 * gain).T)
            layer.bias.zero_()


class PooledQMixer(nn.Module):
    """The same mixing network, whose hypernetworks fit a team of any size.

    With e_i = relu(W o_i + b), agent i's row of W1 is made from e_i. The mean of the living agents'
    e_i takes the place of s.
    """

    uses_observations = True

    def __init__(self, observation_size: int, width: int = 32, skip: bool = False) -> None:
        super().__init__()
        self.skip = skip
        self.sizes = [width, width, 1]  # of b1, w2 and b2
        self.embed = nn.Linear(observation_size, width)
        self.hyper_agent = nn.Linear(width, width)
        self.hyper_team = nn.Linear(width, sum(self.sizes))

    def forward(self, q: Tensor, agents: Tensor) -> Tensor:
        """`agents [batch, agent x (1 + feature)]` has 1 for each living one, and what it sees."""
        observation, alive = masked(agents.unflatten(1, (q.shape[1], -1)))
        e = self.embed(observation).relu()
        b1, w2, b2 = self.hyper_team(masked_mean(e, alive)).split(self.sizes, -1)
        w1 = (1 + self.hyper_agent(e)).abs()
        w2 = (1 + w2).abs() / w2.shape[-1]
        hidden = elu(masked_mean(q[..., None] * w1, alive) + b1)
        q_total = (hidden * w2).sum(-1) + b2.squeeze(-1)
        if self.skip:
            q_total = q_total + masked_mean(q[..., None], alive).squeeze(-1)
        return q_total


@dataclass(frozen=True)
class QMIX(PoolingOptions, QLearningRecipe):
    """The team's value is a monotonic mix of its agents' values, weighted by the global state."""

    _: KW_ONLY
    mixer_skip: bool = option(
        True, "add the agents' mean value to the mix, so that their gradients cannot vanish"
    )

    teamwork = "decomposition"

    def mixer(self, spec: TeamSpec) -> nn.Module:
        if is_pooled(self, spec):
            return PooledQMixer(spec.layout.averaged_size, skip=self.mixer_skip)
        return QMixer(spec.agents, spec.state_size, skip=self.mixer_skip)
