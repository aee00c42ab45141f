"""From a learner's name, as a user types it, to its Recipe."""

from swarm.core.errors import choose
from swarm.io import plugins
from swarm.learners import evolution, madrl
from swarm.learners.recipe import Recipe

LEARNERS = madrl.LEARNERS | evolution.LEARNERS
ALIASES = {alias: name for name, recipe in LEARNERS.items() for alias in recipe.aliases}
NAMES = LEARNERS | {alias: LEARNERS[name] for alias, name in ALIASES.items()}


def proper_name(name: str) -> str:
    if plugins.is_plugin(name):
        return plugins.absolute(name)
    name = choose(name, NAMES, "learner")
    return ALIASES.get(name, name)


def recipe_class(name: str) -> type[Recipe]:
    if plugins.is_plugin(name):
        return plugins.load_class(name, Recipe)
    return LEARNERS[proper_name(name)]
