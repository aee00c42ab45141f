"""The table of tasks for rigid-body robots."""

from swarm.scenario import Scenario
from swarm.scenarios.predator_prey import PredatorPrey

SCENARIOS: dict[str, type[Scenario]] = {
    "predator_prey": PredatorPrey,
}
