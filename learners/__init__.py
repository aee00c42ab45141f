"""Update rules and evolution strategies, and what a learner of one's own is built from."""

from swarm.learners.recipe import Learner, Recipe
from swarm.learners.stateful import Stateful

__all__ = ["Learner", "Recipe", "Stateful"]
