"""Defaults that are fitted to a task's episodes and a run's budget.

The learners' own defaults were chosen for 100 shaped steps. A scenario asks for these instead by
`fits_learners`. They are worked out once, and stored in the run's config like any other option.
They do not depend on the machine, so that a command means the same anywhere.
"""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from swarm.learners.common.options import GradientOptions, ReplayOptions
from swarm.learners.common.population import PopulationOptions
from swarm.learners.loops.on_policy import OnPolicyRecipe
from swarm.learners.recipe import Recipe

DISCOUNTED_SHARE = 1 / 3  # 1 / (1 - gamma) is this share of an episode
MOST_LENGTHENING = 4  # of a rollout
EXPLORING_SHARE = 0.2  # of the budget
GENERATIONS = 100  # that the budget should hold
# What a budget in seconds is taken to buy: agents' steps in a second, on one core.
GRADIENT_RATE, RECURRENT_RATE, EVOLUTION_RATE = 120_000, 40_000, 500_000


@dataclass(frozen=True)
class TaskSize:
    horizon: int  # control steps
    action_repeat: int
    agents: int
    is_shaped: bool
    steps: int | None  # the budget, in one of two units
    seconds: float | None

    def budget(self, rate: float) -> float:
        """In control steps."""
        return self.steps or (self.seconds or 0) * rate / self.agents


def task_defaults(recipe: Recipe, size: TaskSize, given: Container[str]) -> dict[str, Any]:
    """Those options that are not `given`, and should differ from the recipe's."""
    fitted: dict[str, Any] = {}
    if isinstance(recipe, PopulationOptions):
        fitted |= _for_evolution(recipe, size)
    # Shaping pays at once for progress. There a longer view only slowed on-policy learners down.
    is_fine_as_it_is = size.is_shaped and isinstance(recipe, OnPolicyRecipe)
    if isinstance(recipe, GradientOptions) and not is_fine_as_it_is:
        rate = RECURRENT_RATE if recipe.memory == "gru" else GRADIENT_RATE
        fitted |= _for_gradients(recipe, size.horizon / size.action_repeat, size.budget(rate))
    listed = {option["name"] for option in recipe.listed_options()}
    return {
        name: value
        for name, value in fitted.items()
        if name in listed and name not in given and value != getattr(recipe, name)
    }


def image_defaults(recipe: Recipe, given: Container[str]) -> dict[str, Any]:
    """For an outside environment's images, which a critic could not read if they were joined."""
    listed = {option["name"] for option in recipe.listed_options()}
    fitted = {} if recipe.network_class else {"encoder": "cnn"}
    fitted |= {"pooling": "mean"}
    return {name: value for name, value in fitted.items() if name in listed and name not in given}


def _for_gradients(recipe: GradientOptions, decisions: float, budget: float) -> dict[str, Any]:
    """A longer view needs longer rollouts. Fewer of them keep an update's cost as it was."""
    gamma = max(recipe.gamma, round(1 - 1 / (DISCOUNTED_SHARE * decisions), 4))
    fitted = {"gamma": gamma, "lr_half_life": max(recipe.lr_half_life, round(budget / 2))}
    if not isinstance(recipe, ReplayOptions | OnPolicyRecipe):
        return fitted

    stretch = (1 - recipe.gamma) / (1 - gamma) if gamma < 1 else 1
    factor = min(2 ** math.floor(math.log2(stretch)), MOST_LENGTHENING)
    fitted["rollout_length"] = recipe.rollout_length * factor
    fitted["worlds"] = max(recipe.worlds // factor, 1)
    if isinstance(recipe, ReplayOptions):
        exploring = round(EXPLORING_SHARE * budget)
        fitted["batch_size"] = max(recipe.batch_size // factor, 1)
        fitted["exploration_steps"] = max(recipe.exploration_steps, exploring)
    else:
        fitted["gae_lambda"] = round(1 - (1 - recipe.gae_lambda) / factor, 4)
    return fitted


def _for_evolution(recipe: PopulationOptions, size: TaskSize) -> dict[str, Any]:
    """Long episodes would leave too few generations, so each candidate plays fewer of them."""
    affordable = size.budget(EVOLUTION_RATE) / (GENERATIONS * recipe.population * size.horizon)
    return {"episodes": min(recipe.episodes, max(round(affordable), 1))}
