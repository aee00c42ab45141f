"""Q-learning (Watkins, 1989) and SARSA (Rummery and Niranjan, 1994) on a table."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import torch
from torch import Tensor

from swarm.agents.choices import greedy
from swarm.agents.networks.table import Table
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec
from swarm.core.noise import Noise
from swarm.core.options import option
from swarm.learners.madrl.parts import exploration
from swarm.learners.madrl.parts.experience import Windows
from swarm.learners.madrl.parts.exploration import Explorer, pick
from swarm.learners.madrl.parts.returns import lambda_returns
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner, Recipe
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class TableRecipe(Recipe):
    hidden: tuple[int, ...] = ()
    normalise: bool = False
    cell: float = option(1.0, "observations are rounded to multiples of this", ge=1e-6)
    worlds: int = option(16, "episodes played side by side", ge=1, le=65_536)
    window: int = option(8, "steps between updates of the table", ge=1, le=4096)
    gamma: float = option(0.99, "the discount", ge=0, le=1)
    trace: float = option(0.0, "lambda; 0 is one-step targets", ge=0, le=1)
    rate: float = option(0.3, "how far a value moves to its target, at the start", gt=0, le=1)
    rate_halves: int = option(50_000, "steps until the rate is half; it falls as 1/t", ge=1)
    exploration: Literal["epsilon", "boltzmann"] = option("epsilon", "how other actions are tried")
    epsilon: float = option(0.1, "the chance of a random action", ge=0, le=1)
    temperature: float = option(1.0, "boltzmann's, in the task's rewards", ge=1e-6)

    action_kinds = ("discrete",)
    fixed = ("hidden", "normalise")
    on_policy: ClassVar[bool] = False  # whether a target has the next action, or the best

    @property
    def properties(self) -> Properties:
        return Properties(
            "tabular",
            "on-policy" if self.on_policy else "off-policy",
            stochastic=self.on_policy,
            values="td-lambda" if self.trace else "td",
            exploration=self.exploration,
            teamwork="joint" if self.control == "centralized" else "independent",
        )

    def network(self, spec: TeamSpec, seed: int) -> TeamNetwork:
        return Table(spec, self.design, cell=self.cell)

    def chances(self, values: Tensor, legal: Tensor) -> Tensor:
        if self.exploration == "boltzmann":
            return exploration.boltzmann(values, legal, self.temperature)
        return exploration.epsilon_greedy(values, legal, self.epsilon)

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        self.check_start(policy)
        return Tabular(self, policy)


@dataclass(frozen=True)
class TabularQ(TableRecipe):
    """A table of action values, each moved towards the reward plus the best next value."""


@dataclass(frozen=True)
class Sarsa(TableRecipe):
    """A table of the exploring policy's own action values, which makes it keep from danger."""

    on_policy = True


class Tabular(Stateful):
    """A value that several steps of a window share moves once, towards their targets' mean."""

    saved = ("policy",)

    def __init__(self, recipe: TableRecipe, policy: NeuralPolicy) -> None:
        self.recipe, self.policy = recipe, policy

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, table, weights = self.recipe, self.policy.network, self.policy.weights
        assert isinstance(table, Table)
        explorer = Explorer(partial(table, weights), recipe.chances)
        rate = recipe.rate / (1 + arena.steps / recipe.rate_halves)
        trajectory = arena.collect(explorer, recipe.window, recipe.worlds)
        batch = Windows.of(trajectory, self.policy, state=False)
        view, action, reached = batch.steps.view, batch.steps.action, batch.steps.reached
        values, _ = table(weights, reached, None)
        if recipe.on_policy:  # the same luck as the arena's, so this is the action that is played
            luck = Noise(reached.seed, reached.step, arena.match.team)
            following, _ = explorer.act(reached, None, luck)
        else:
            following = greedy(values, reached.legal)
        reward, discount, cut = batch.links(recipe.gamma, table.spec.agents)
        cut = cut | (following != action.roll(-1, 0))  # Watkins: an exploring action ends a trace
        returns = lambda_returns(reward, discount, pick(values, following), cut, recipe.trace)
        places, alive = pick(table.places(view), action).flatten(), view.alive.flatten().float()
        errors = (returns.flatten() - weights[places]) * alive
        visits = torch.zeros_like(weights).index_add_(0, places, alive)[places].clamp_min(1)
        self.policy = self.policy.with_weights(weights.index_add(0, places, rate * errors / visits))
        return {"loss": (errors.square().sum() / alive.sum().clamp_min(1)).item()}
