"""Small games with known answers."""

from swarm.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {}
