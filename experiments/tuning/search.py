"""The values that tuning tries for a learner's options."""

import operator
from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from swarm.core.errors import UsageError, choose, plain
from swarm.core.options import configure, split_list
from swarm.learners.aliases import ALIASES, meanings
from swarm.learners.recipe import Recipe

# The options that matter most, by how far each is searched to either side of its default.
RATES = {"lr": 10, "sigma": 4, "tau": 4, "entropy_coef": 10, "exploration_noise": 3}
COUNTS = ("population", "episodes", "batch_size", "updates", "epochs", "exploration_steps")
COUNT_FACTORS = (0.25, 0.5, 1, 2, 4)
DISCOUNTS = (0.9, 0.95, 0.97, 0.99)

_WITHIN = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}

Space = dict[str, BaseDistribution]


def usual_space(recipe: Recipe) -> Space:
    space: Space = {}
    for option in recipe.listed_options():
        value, limits = getattr(recipe, option["name"]), option["limits"]
        name = ALIASES.get(option["name"], [option["name"]])[0]  # a user's learner may say `rate`
        if name in RATES and isinstance(value, float) and value > 0:
            low = max(value / RATES[name], limits.get("ge", 0))
            high = min(value * RATES[name], limits.get("le", float("inf")))
            space[option["name"]] = FloatDistribution(low, high, log=True)
        elif name == "gamma" or (name in COUNTS and isinstance(value, int)):
            near = DISCOUNTS if name == "gamma" else (round(value * f) for f in COUNT_FACTORS)
            allowed = (x for x in {value, *near} if all(_WITHIN[k](x, limits[k]) for k in limits))
            if len(choices := sorted(allowed)) > 1:
                space[option["name"]] = CategoricalDistribution(choices)
    return space


def given_space(recipe: Recipe, ranges: Mapping[str, str]) -> Space:
    """From `LOW..HIGH` or `A,B,C`, for those of the options that this learner has."""
    space: Space = {}
    for key, text in ranges.items():
        for name in meanings(type(recipe), option_name(key)):
            space[name] = _distribution(recipe, name, text)
    return space


def _distribution(recipe: Recipe, name: str, text: str) -> BaseDistribution:
    if ".." not in text:
        items = text.split("|") if "|" in text else split_list(text, name)
        values = (_value(recipe, name, item) for item in items if item.strip())
        if not (choices := list(dict.fromkeys(map(as_choice, values)))):
            raise UsageError(f"the search for {name} lists no value")
        return CategoricalDistribution(choices)
    low, high = (_value(recipe, name, end) for end in text.split("..", 1))
    if type(low) not in (int, float) or not low < high:
        raise UsageError(f"the range of {name} must be two rising numbers, not {text!r}")
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(low, high, log=0 < 10 * low <= high)


def check_known(ranges: Mapping[str, str], recipes: list[Recipe]) -> None:
    for name in map(option_name, ranges):
        if not any(meanings(type(one), name) or name in one.ignored for one in recipes):
            choose(name, [option for one in recipes for option in vars(one)], "learner option")


def option_name(key: str) -> str:
    return plain(key).removeprefix("learner.")


def as_choice(value: Any) -> Any:
    """Optuna takes no tuples, and options read them from text."""
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def _value(recipe: Recipe, name: str, text: str) -> Any:
    return getattr(configure(type(recipe), vars(recipe) | {name: text.strip()}, "learner"), name)
