"""Tasks on a grid."""

from swarm.scenarios.grids.lbf import LevelBasedForaging
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {"lbf": LevelBasedForaging}
