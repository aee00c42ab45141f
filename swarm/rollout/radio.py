"""Who hears whom in a compiled rollout: `Scenario.neighbours` and `RobotScenario.neighbours`."""

from swarm.backend.kernel import Array, Record, device, i64, not_inlined
from swarm.backend.structs import part
from swarm.core.noise import draw, purpose_id, stream
from swarm.rules.geometry import square_distance
from swarm.rules.scenario import batched_override
from swarm.rules.simulation import FusedSimulation
from swarm.simulation.scenario import RobotScenario, Scenario

MOST_AGENTS = 64  # in a team; each looks at all the others, so the cost is quadratic
MOST_LINKS = 64  # a network's scratch has room for so many; a subclass could allow more


def why_not_compiled(env: FusedSimulation) -> str | None:
    """Its radio, if it has one."""
    if not env.radio:
        return None
    if batched_override(env.scenario, "neighbours"):
        return f"{type(env.scenario).__name__}.neighbours is tensor code"
    if max(spec.agents for spec in env.teams.values()) > MOST_AGENTS:
        return f"there is a radio, and a team of over {MOST_AGENTS} agents"
    if getattr(env.scenario, "radio_links", 0) > MOST_LINKS:
        return f"a robot hears over {MOST_LINKS} others"
    return None


def describe_radio(actor: Record, scenario: Scenario, team: str, agents: int) -> None:
    """In a team's row of the table of actors."""
    actor["links"] = agents - 1
    if isinstance(scenario, RobotScenario):
        actor["links"], actor["hears_nearest"] = scenario.radio_links, True
        actor["radio_range"], actor["message_loss"] = scenario.radio_range, scenario.message_loss
        actor["radio"] = purpose_id(f"{team} radio")


@not_inlined
def list_neighbours(world: Record, team: Record, actor: Record, out: Array) -> None:
    """Write `[agent, link]` into the flat `out`: a teammate's index, or -1."""
    agents, links = part(world.scene.shapes, team.start, team.stop), actor.links
    for agent in range(len(agents)):
        heard = part(out, agent * links, (agent + 1) * links)
        for link in range(links):
            heard[link] = -1
        if agents[agent].active and actor.hears_nearest:
            _list_nearest(agents, agent, actor.radio_range, heard)
        elif agents[agent].active:
            for link in range(links):
                other = agent + 1 + link
                other -= len(agents) if other >= len(agents) else 0
                heard[link] = other if agents[other].active else -1
    if actor.message_loss:
        key = stream(world.episode[0].seed, world.episode[0].step, actor.radio)
        for index in range(len(agents) * links):
            if draw(key, index) < actor.message_loss:
                out[index] = -1


@device
def _list_nearest(agents: Array, agent: int, reach: float, heard: Array) -> None:
    """By insertion, so that of two equally near teammates the first comes first."""
    own, count, limit = agents[agent], 0, reach * reach
    for other in range(len(agents)):
        square = square_distance(own, agents[other])
        is_near = square <= limit if count < len(heard) else square < limit
        if not (is_near and agents[other].active and other != agent):
            continue
        count = min(count + 1, len(heard))
        link = count - 1
        while link and square < square_distance(own, agents[i64(heard[link - 1])]):
            heard[link] = heard[link - 1]
            link -= 1
        heard[link] = other
        if count == len(heard):
            limit = square_distance(own, agents[i64(heard[count - 1])])
