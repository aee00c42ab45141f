"""The table of learners that follow gradients of a value or a policy."""

from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {}
