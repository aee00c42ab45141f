"""The one place where a Design becomes a network, for actors and critics alike."""

from swarm.agents.networks.base import Network
from swarm.agents.networks.design import Design
from swarm.agents.networks.heads import PLAIN, Head
from swarm.agents.networks.module import ModuleNetwork
from swarm.agents.networks.team import TeamNetwork
from swarm.core.env import TeamSpec


def make_network(
    spec: TeamSpec, design: Design, head: Head = PLAIN, last_action: bool = False
) -> Network:
    kind = ModuleNetwork if design.network_class else TeamNetwork
    return kind(spec, design, head, last_action=last_action)
