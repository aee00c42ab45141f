"""From a learner's name, as a user types it, to its Recipe."""

from swarm import plugins
from swarm.errors import choose
from swarm.learners import evolution, madrl
from swarm.learners.recipe import Recipe

LEARNERS = madrl.LEARNERS | evolution.LEARNERS


def proper_name(name: str) -> str:
    return plugins.absolute(name) if plugins.is_plugin(name) else choose(name, LEARNERS, "learner")


def recipe_class(name: str) -> type[Recipe]:
    if plugins.is_plugin(name):
        return plugins.load_class(name, Recipe)
    return LEARNERS[proper_name(name)]
