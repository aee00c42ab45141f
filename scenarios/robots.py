"""The table of tasks for rigid-body robots."""

from swarm.scenario import Scenario
from swarm.scenarios.aggregation import Aggregation
from swarm.scenarios.combat import Combat
from swarm.scenarios.foraging import Foraging
from swarm.scenarios.path_formation import PathFormation
from swarm.scenarios.predator_prey import PredatorPrey
from swarm.scenarios.transport import Transport
from swarm.scenarios.trap import Trap

SCENARIOS: dict[str, type[Scenario]] = {
    "predator_prey": PredatorPrey,
    "aggregation": Aggregation,
    "foraging": Foraging,
    "transport": Transport,
    "path_formation": PathFormation,
    "combat": Combat,
    "trap": Trap,
}
