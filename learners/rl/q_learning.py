"""Q-learning on a table (Watkins, 1989).

    Q(s, a) += lr (r + gamma max_a' Q(s', a') - Q(s, a))

With `td_lambda` it is Watkins's Q(lambda), in which an exploring action ends the return. Many
worlds update one table, a rollout at a time. A value that several of its steps share moves once,
towards the mean of their targets. Observations are rounded to multiples of `cell`.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import torch
from torch import Tensor

from swarm.agents.choices import greedy, pick
from swarm.agents.networks.base import Network
from swarm.agents.networks.table import Table
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec
from swarm.core.noise import Noise
from swarm.core.options import option
from swarm.learners import losses
from swarm.learners.common.batches import Sequences
from swarm.learners.common.deaths import PosthumousReturns
from swarm.learners.common.exploration import Explorer, boltzmann, epsilon_greedy
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner, Recipe
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class TabularQ(Recipe):
    """A table of action values, each moved towards the reward plus the best next value."""

    hidden: tuple[int, ...] = ()
    normalise: bool = False
    cell: float = option(1.0, "observations are rounded to multiples of this", ge=1e-6)
    worlds: int = option(16, "episodes played side by side", ge=1, le=65_536)
    rollout_length: int = option(8, "steps between updates of the table", ge=1, le=4096)
    gamma: float = option(0.99, "the discount", ge=0, le=1)
    td_lambda: float = option(0.0, "0 gives one-step targets", ge=0, le=1)
    lr: float = option(0.3, "how far a value moves to its target, at the start", gt=0, le=1)
    lr_half_life: int = option(50_000, "steps until lr is half; it falls as 1/t", ge=1)
    exploration: Literal["epsilon", "boltzmann"] = option("epsilon", "how other actions are tried")
    epsilon: float = option(
        0.1, "the probability of a random action", ge=0, le=1, when="exploration=epsilon"
    )
    temperature: float = option(1.0, "in the task's rewards", ge=1e-6, when="exploration=boltzmann")

    action_kinds = ("discrete",)
    fixed = ("hidden", "normalise", "encoder", "network_class")
    unused = ("activation", "memory", "channel", "rounds", "bits")
    on_policy: ClassVar[bool] = False  # whether a' is the action that is played, or the best

    def action_probs(self, q: Tensor, legal: Tensor) -> Tensor:
        if self.exploration == "boltzmann":
            return boltzmann(q, legal, self.temperature)
        return epsilon_greedy(q, legal, self.epsilon)

    def network(self, spec: TeamSpec, seed: int) -> Network:
        return Table(spec, self.design, cell=self.cell)

    def reads_state(self, spec: TeamSpec) -> bool:
        return False

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return TabularLearner(self, arena, policy)

    @property
    def properties(self) -> Properties:
        return Properties(
            method="tabular",
            data="on-policy" if self.on_policy else "off-policy",
            stochastic=self.on_policy,
            values="td-lambda" if self.td_lambda else "td",
            exploration=self.exploration,
            teamwork="joint" if self.control in ("grouped", "centralized") else "independent",
        )


class TabularLearner(Stateful):
    saved = ("policy", "deaths")

    def __init__(self, recipe: TabularQ, arena: Arena, policy: NeuralPolicy) -> None:
        recipe.check_start(policy)
        self.recipe, self.policy = recipe, policy
        self.deaths = PosthumousReturns(arena, recipe.gamma)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, table, weights = self.recipe, self.policy.network, self.policy.weights
        assert isinstance(table, Table)
        lr = recipe.lr / (1 + arena.steps / recipe.lr_half_life)
        explorer = Explorer(table, partial(table, weights), recipe.action_probs)
        trajectory = arena.collect(explorer, recipe.rollout_length, recipe.worlds)
        sequences = self.deaths(Sequences.of(trajectory, self.policy, state=False))
        steps, next_view = sequences.steps, sequences.steps.reached
        self.deaths.learn(steps)

        next_q, _ = table(weights, next_view, None)
        if recipe.on_policy:  # the arena draws the same numbers, so this is the action it plays
            rng = Noise(next_view.seed, next_view.step, arena.match.team)
            next_action, _ = explorer.act(next_view, None, rng)
        else:
            next_action = greedy(next_q, next_view.legal)
        reward, discount, truncated = sequences.td_inputs(recipe.gamma)
        stops = truncated | (next_action != steps.action.roll(-1, 0))
        next_value = pick(next_q, next_action)
        target = losses.lambda_returns(reward, discount, next_value, stops, recipe.td_lambda)

        entry = pick(table.places(steps.view), steps.action).flatten()
        alive = steps.view.alive.flatten().float()
        td_error = (target.flatten() - weights[entry]) * alive
        visits = torch.zeros_like(weights).index_add_(0, entry, alive)[entry].clamp_min(1)
        self.policy = self.policy.with_weights(weights.index_add(0, entry, lr * td_error / visits))

        terms = {"loss": td_error.square(), "td_error": td_error.abs(), "mean_q": weights[entry]}
        count = alive.sum().clamp_min(1)
        metrics = {name: (term @ alive / count).item() for name, term in terms.items()}
        return metrics | ({"epsilon": recipe.epsilon} if recipe.exploration == "epsilon" else {})
