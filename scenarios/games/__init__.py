"""Small games with known answers."""

from swarm.scenarios.games.deep_sea import DeepSea
from swarm.scenarios.games.levers import Levers
from swarm.scenarios.games.matrices import Climbing, TwoStep
from swarm.scenarios.games.switch_riddle import SwitchRiddle
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {
    "two_step": TwoStep,
    "climbing": Climbing,
    "switch_riddle": SwitchRiddle,
    "levers": Levers,
    "deep_sea": DeepSea,
}
