"""The table of evolution strategies and their hybrids."""

from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {}
