"""Batched versions of the multi-agent particle environments."""

from swarm.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {}
