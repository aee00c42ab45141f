"""Giving all the learners of a comparison one network."""

from collections.abc import Sequence
from typing import Any

from swarm.learners.recipe import Recipe

# Control and sharing are left alone: they are what some learners are about.
SHAPE = (
    *("hidden", "activation", "memory", "normalise", "ids"),
    *("encoder", "embedding", "hops", "network_class"),
)


def matched_network(recipes: Sequence[Recipe]) -> dict[str, Any]:
    """The settings that give all these learners the network of the first."""
    first = recipes[0]
    differing = [name for name in SHAPE if len({vars(recipe)[name] for recipe in recipes}) > 1]
    settings = {f"learner.{name}": vars(first)[name] for name in differing}
    for kind in (first.actions, *first.action_kinds):  # which decide the output layer
        if all(kind in recipe.action_kinds for recipe in recipes):
            return settings | {"learner.actions": kind}
    return settings
