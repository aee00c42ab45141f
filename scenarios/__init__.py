"""The built-in tasks, each with its scripted baseline."""

from swarm.scenarios.catalog import make

__all__ = ["make"]
