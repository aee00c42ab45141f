"""Evolution beside off-policy gradients: CEM-RL and ERL, for teams.

The population's episodes fill the replay of independent DDPG, whose gradients move candidates.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.core.batch import concatenate, map_tensors, stack
from swarm.learners.evolution.breeding import Ga
from swarm.learners.evolution.elite import Cem
from swarm.learners.evolution.strategy import failures_last
from swarm.learners.evolution.trials import Trials, summary
from swarm.learners.madrl.off_policy import OffPolicy, OffPolicyRecipe
from swarm.learners.properties import Properties
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena, Generation, Trajectory
from swarm.rollout.match import Transition

HYBRID = Properties(data="off-policy", values="td-lambda")


@dataclass(frozen=True)
class CemRl(Cem, OffPolicyRecipe):
    """CEM-RL: the cross-entropy method, in which half of the candidates take DDPG's steps first."""

    hidden: tuple[int, ...] = (64, 64)
    population: int = 10
    episodes: int = 8
    sigma: float = 0.03
    elite: float = 0.5
    updates: int = 24
    trainable: Literal["all"] = "all"

    family = "hybrid"

    @property
    def properties(self) -> Properties:
        return HYBRID

    def build(self, arena: Arena, policy: NeuralPolicy) -> "GuidedCem":
        return GuidedCem(self, arena, policy)


@dataclass(frozen=True)
class Erl(Ga, OffPolicyRecipe):
    """ERL: a genetic algorithm, which a DDPG actor that learns from its episodes joins."""

    hidden: tuple[int, ...] = (64, 64)
    population: int = 10
    episodes: int = 8
    sigma: float = 0.03
    elite: float = 0.2
    updates: int = 96
    trainable: Literal["all"] = "all"

    family = "hybrid"

    @property
    def properties(self) -> Properties:
        return HYBRID

    def build(self, arena: Arena, policy: NeuralPolicy) -> "GuidedGa":
        return GuidedGa(self, arena, policy)


class GuidedCem(Stateful):
    """Pourchot and Sigaud (2019). One of each mirrored pair is the critic's actor for a while."""

    saved = ("trials", "search", "ddpg")

    def __init__(self, options: CemRl, arena: Arena, policy: NeuralPolicy) -> None:
        self.trials, self.ddpg = Trials(options, policy), OffPolicy(options, arena, policy)
        self.search = options.strategy(policy.weights, arena.seed)

    @property
    def policy(self) -> NeuralPolicy:
        return self.ddpg.policy.with_weights(self.search.mean)

    def improve(self, arena: Arena) -> dict[str, float]:
        candidates, losses = self.search.ask().weights(), {}
        for candidate in candidates[::2] if len(self.ddpg.replay) else ():
            self.ddpg.actor_target = candidate.clone()
            self.ddpg.policy = self.ddpg.policy.with_weights(self.ddpg.actor_target)
            losses = self.ddpg.learn(arena.steps)
            candidate.copy_(self.ddpg.policy.weights)
        played = _play_into_replay(self.trials, self.ddpg, arena, candidates)
        self.search.refit(candidates, failures_last(played.returns.mean((1, 2))))
        return summary(played) | losses


class GuidedGa(Stateful):
    """Khadka and Tumer (2018). The DDPG actor takes the last child's place in every generation.

    It is no relative of the others, so `policy` is the champion and not the parents' average.
    """

    saved = ("trials", "search", "ddpg")

    def __init__(self, options: Erl, arena: Arena, policy: NeuralPolicy) -> None:
        self.trials, self.ddpg = Trials(options, policy), OffPolicy(options, arena, policy)
        self.search = options.strategy(policy.weights, arena.seed)

    @property
    def policy(self) -> NeuralPolicy:
        return self.ddpg.policy.with_weights(self.search.parents[0])

    def improve(self, arena: Arena) -> dict[str, float]:
        losses = self.ddpg.improve(arena)
        candidates = torch.cat([self.search.ask()[:-1], self.ddpg.policy.weights[None]])
        played = _play_into_replay(self.trials, self.ddpg, arena, candidates)
        fitness = failures_last(played.returns.mean((1, 2)))
        self.search.refit(candidates, fitness)
        return summary(played) | losses | {"actor_won": float(fitness[-1] > fitness[:-1].max())}


def _play_into_replay(
    trials: Trials, ddpg: OffPolicy, arena: Arena, candidates: Tensor
) -> Generation:
    """The episodes are laid end to end, as `collect` would have met them, and cut into windows."""
    trials.base = ddpg.policy  # the one normaliser is DDPG's
    played = trials.play(arena, candidates, _Tape)
    tape: Transition = concatenate(played.observed)
    tape = tape[tape.reward.sum(-1).isfinite()]
    if length := len(tape.reward):
        window = ddpg.recipe.window
        places = torch.arange(0, length, window) + torch.arange(window)[:, None]
        ddpg.store(arena, Trajectory(tape[places % length], None))
    return played


class _Tape:
    """An Observer whose result is every step that was played, `[step, ...]`, episode by episode."""

    def __init__(self) -> None:
        self.steps: list[Transition] = []
        self.running: list[Tensor] = []

    def see(self, transition: Transition, running: Tensor) -> None:
        self.steps.append(transition)
        self.running.append(running)

    def result(self) -> Transition:
        steps, running = stack(self.steps), torch.stack(self.running)
        steps.truncated[-1] = ~steps.terminated[-1]  # a shortened episode ends here too
        return map_tensors(lambda tensor: tensor.transpose(0, 1)[running.T], steps)
