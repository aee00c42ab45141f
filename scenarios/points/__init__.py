"""The table of tasks for point agents that never collide, after Hüttenrauch et al. (2019)."""

from swarm.scenarios.points.pursuit_evasion import PursuitEvasion
from swarm.scenarios.points.rendezvous import Rendezvous
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {
    "rendezvous": Rendezvous,
    "pursuit_evasion": PursuitEvasion,
}
