"""PES-VD: parallel evolution strategies with value decomposition (Li, Duan and Shi, 2020).

It is built from a survey's description of the paper; docs/evolution.md lists what is ours.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.agents.networks.layers import MLP
from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.core.noise import derive_seed, generator
from swarm.core.options import option
from swarm.learners.evolution.decomposition import Account, Accountant, Decomposition, new_head
from swarm.learners.evolution.openai import OpenAiEs
from swarm.learners.evolution.strategy import centred_ranks, failures_last
from swarm.learners.evolution.trials import Trials, summary
from swarm.learners.properties import Properties
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class PesVd(OpenAiEs):
    """PES-VD: OpenAI-ES for each agent, on its learned share of the team's reward."""

    sharing: Literal["team", "role", "none"] = "none"
    head_hidden: tuple[int, ...] = option((32,), "hidden widths of an agent's head", ge=1, le=4096)
    head_rate: float = option(0.005, "Adam's learning rate for the heads", gt=0, le=100)
    head_updates: int = option(32, "Adam steps that a shard takes on the heads", ge=0, le=10_000)
    residual: float = option(
        1.0, "weight, in an agent's fitness, of the return that no head explains", ge=0, le=1
    )

    @property
    def properties(self) -> Properties:
        return replace(super().properties, teamwork="decomposition")

    def build(self, arena: Arena, policy: NeuralPolicy) -> "DecomposedEvolution":
        design = policy.network.design
        if design.sharing != "none" or design.control == "centralized":
            raise UsageError(
                "pes-vd credits each agent's own weights, so it needs --sharing none "
                "and a --control other than centralized"
            )
        return DecomposedEvolution(self, policy, arena.seed)


class DecomposedEvolution(Stateful):
    """Agent i's fitness is H_i + residual x (R - sum_j H_j), where R is the team's return and H_i
    the total of its head, times the share of the returns' contrast that the heads explain. Each
    agent ranks the candidates by its own fitness, and moves its own block of the weights. The
    heads move by the mean of the workers' gradients.
    """

    saved = ("trials", "search", "head_weights", "reward_moments")

    def __init__(self, options: PesVd, policy: NeuralPolicy, seed: int) -> None:
        self.options, self.trials = options, Trials(options, policy)
        self.search = options.strategy(self.trials.start, seed)
        network, luck = policy.network, generator(seed, "heads")
        inputs = 2 * network.spec.observation_size + network.outputs
        self.head = MLP((inputs, *options.head_hidden, 1))
        self.head_weights = torch.stack([new_head(self.head, luck) for _ in network.spec.roles])
        self.reward_moments = torch.zeros(3, 1, dtype=torch.float64)

    @property
    def policy(self) -> NeuralPolicy:
        return self.trials.policy(self.search.mean)

    @property
    def heads(self) -> Decomposition:
        normaliser = self.trials.base.normaliser
        return Decomposition(self.head, self.head_weights, normaliser, self.reward_moments)

    def improve(self, arena: Arena) -> dict[str, float]:
        options, seed = self.options, derive_seed(arena.seed, "heads", self.trials.generation)
        accountant = partial(
            Accountant, self.heads, options.episodes, options.head_updates, options.head_rate, seed
        )
        played = self.trials.play(arena, self.search.ask(), accountant)
        accounts: list[Account] = played.observed

        totals = torch.cat([account.totals for account in accounts]).view_as(played.returns).mean(1)
        returns = played.returns.mean((1, 2))
        explained = 1 - _contrast(returns - totals.sum(1)) / _contrast(returns)
        # Over a long episode the heads' small errors add up, and can outweigh what they explain.
        totals = totals * (explained if explained > 0 else 0)
        unexplained = returns - totals.sum(1)
        fitness = failures_last(totals.T + options.residual * unexplained)  # [agent, candidate]
        self.search.ascend(self.search.gradient(centred_ranks(fitness)))

        gradient = torch.stack([account.gradient for account in accounts]).mean(0)
        self.head_weights = self.head_weights - gradient
        self.reward_moments = sum((one.reward_moments for one in accounts), self.reward_moments)
        return summary(played) | {"explained": explained}


def _contrast(values: Tensor) -> float:
    """The mean squared difference within mirrored pairs."""
    return float((values[0::2] - values[1::2]).square().nanmean()) + 1e-30
