"""The table of the e-puck missions of Hasselmann, Ligot, Ruddick and Birattari (2021).

Each has two state machines of our own, A and B. The one that did better in ARGoS is `scripted`.
"""

from swarm.scenarios.missions.foraging import Foraging
from swarm.scenarios.missions.gate import Gate
from swarm.scenarios.missions.homing import Homing
from swarm.scenarios.missions.shelter import Shelter
from swarm.scenarios.missions.xor import Xor
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {
    "epuck_xor": Xor,
    "epuck_homing": Homing,
    "epuck_foraging": Foraging,
    "epuck_shelter": Shelter,
    "epuck_gate": Gate,
}
