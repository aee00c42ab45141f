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
from swarm.core.options import configure, describe
from swarm.learners.recipe import Recipe

# The options that matter most, by how far each is searched to either side of its default.
RATES = {"rate": 10, "sigma": 4, "polyak": 4, "entropy": 10, "noise": 3}
COUNTS = ("population", "episodes", "batch", "updates", "epochs", "explore")
COUNT_FACTORS = (0.25, 0.5, 1, 2, 4)
DISCOUNTS = (0.9, 0.95, 0.97, 0.99)

_WITHIN = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}

Space = dict[str, BaseDistribution]


def usual_space(recipe: Recipe) -> Space:
    space: Space = {}
    for option in describe(type(recipe)):
        name, value, limits = option["name"], getattr(recipe, option["name"]), option["limits"]
        if name in RATES and isinstance(value, float) and value > 0:
            low = max(value / RATES[name], limits.get("ge", 0))
            high = min(value * RATES[name], limits.get("le", float("inf")))
            space[name] = FloatDistribution(low, high, log=True)
        elif name == "gamma" or (name in COUNTS and isinstance(value, int)):
            near = DISCOUNTS if name == "gamma" else (round(value * f) for f in COUNT_FACTORS)
            allowed = (x for x in {value, *near} if all(_WITHIN[k](x, limits[k]) for k in limits))
            if len(choices := sorted(allowed)) > 1:
                space[name] = CategoricalDistribution(choices)
    return space


def given_space(recipe: Recipe, ranges: Mapping[str, str]) -> Space:
    """From `LOW..HIGH` or `A,B,C`, for those of the options that this learner has."""
    space: Space = {}
    for key, text in ranges.items():
        if (name := option_name(key)) not in vars(recipe):
            continue
        if ".." not in text:
            items = text.split("|" if "|" in text else ",")
            values = (_value(recipe, name, item) for item in items if item.strip())
            if not (choices := list(dict.fromkeys(map(as_choice, values)))):
                raise UsageError(f"the search for {key} lists no value")
            space[name] = CategoricalDistribution(choices)
            continue
        low, high = (_value(recipe, name, end) for end in text.split("..", 1))
        if type(low) not in (int, float) or not low < high:
            raise UsageError(f"the range of {key} must be two rising numbers, not {text!r}")
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        space[name] = kind(low, high, log=0 < 10 * low <= high)
    return space


def check_known(ranges: Mapping[str, str], recipes: list[Recipe]) -> None:
    for key in ranges:
        choose(option_name(key), [name for one in recipes for name in vars(one)], "learner option")


def option_name(key: str) -> str:
    return plain(key).removeprefix("learner.")


def as_choice(value: Any) -> Any:
    """Optuna takes no tuples, and options read them from text."""
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def _value(recipe: Recipe, name: str, text: str) -> Any:
    return getattr(configure(type(recipe), vars(recipe) | {name: text.strip()}, "learner"), name)
