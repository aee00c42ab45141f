"""Rendezvous (Hüttenrauch et al., 2019): agents meet in one point, wherever they like.

Every agent is paid the same, where d_c is `reach`:

    r = -(the mean over pairs of min(d_ij, d_c) / d_c) - 0.001 x the mean squared command
"""

from dataclasses import dataclass

from swarm.backend.kernel import Array
from swarm.core.policy import Policy
from swarm.rules.geometry import length, offset
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller
from swarm.scenarios.points.unicycles import Unicycles, drive_to
from swarm.simulation.bodies import Stage

EFFORT_COST = 0.001
SETTLED = 0.1  # the scripted agents stop turning so near to their goal


@dataclass(frozen=True)
class Rendezvous(Unicycles):
    """Point agents sense each other as a set, and meet in one place (Hüttenrauch et al.)."""

    reach: float = 141.43  # the square's diagonal

    team = "agents"
    metrics = ("distance",)

    def stage(self) -> Stage:
        return self.stage_with(())

    def rules(self, world: OneWorld) -> None:
        agents = self.present(world)
        total, capped, effort = 0.0, 0.0, 0.0
        for index, agent in enumerate(agents):
            command = world.command(agent)
            effort += (command[0] ** 2 + command[1] ** 2) / 2.0
            for other in agents[:index]:
                dx, dy = offset(agent, other, self.torus_side)
                total += length(dx, dy)
                capped += min(length(dx, dy), self.reach)
        pairs = float(max(len(agents) * (len(agents) - 1) // 2, 1))
        reward = -capped / (pairs * self.reach) - EFFORT_COST * effort / float(len(agents))
        world.pay(self.team, reward)
        world.metrics["distance"] = total / pairs

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Controller(team, self._consensus)}

    def _consensus(self, readings: Array, memory: Array, command: Array) -> None:
        """The consensus protocol: head for the centroid of oneself and the teammates in range."""
        slots, columns = self.teammates.shape
        ahead, left, count = 0.0, 0.0, 1.0
        for slot in range(slots):
            seen = readings[slot * columns : (slot + 1) * columns]
            count += seen[0]
            ahead += seen[1] * seen[2]
            left += seen[1] * seen[3]
        if length(ahead, left) > SETTLED * count:
            drive_to(ahead / count, left / count, command)
