"""What the tasks of Hüttenrauch, Šošić and Neumann (2019) share: point unicycles in a square.

The paper is "Deep Reinforcement Learning for Swarm Systems", JMLR 20. An agent's two commands are
its speed, forward or back, and its rate of turn. Agents pass through each other.
"""

import itertools
import math
from abc import abstractmethod
from dataclasses import dataclass, replace

from torch import Tensor

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.physics.shapes import facing, wrap
from swarm.rules.geometry import in_frame
from swarm.rules.one_world import OneWorld
from swarm.rules.scenario import Rules
from swarm.rules.team_size import TeamSizeOptions
from swarm.sensors.reading import Reading, sense
from swarm.sensors.sets import Neighbours
from swarm.simulation.bodies import Body, Controls, Sensor, Stage
from swarm.simulation.world import World

SIDE, DT = 100.0, 0.1
SPEED, TURN_RATE = 10.0, math.pi  # a second, at most
DRAWN_RADIUS = 1.5  # only the viewer uses it
MOTIONS = Controls(2, tuple(itertools.product((0.0, 1.0, -1.0), repeat=2)))


@dataclass(frozen=True)
class Unicycles(TeamSizeOptions, Rules):
    """A task for one team of them, which stands first in the stage."""

    horizon: int = 1024
    robots: int = option(20, "number of agents", ge=2, le=1000)
    reach: float = option(40.0, "how far an agent senses and hears its teammates", gt=0, le=1000)
    slots: int = option(100, "the most teammates that an agent senses", ge=1, le=1000)
    nearest_first: bool = option(True, "list them by distance, and not by their indices")
    radio_links: int = option(4, "the most teammates that an agent hears", ge=1, le=64)
    torus: bool = option(False, "join the square's opposite edges, in place of walls")

    size_option = "robots"

    @property
    @abstractmethod
    def team(self) -> str: ...

    @property
    def torus_side(self) -> float:
        """As `offset` and `Neighbours` take it."""
        return SIDE if self.torus else 0.0

    @property
    def teammates(self) -> Neighbours:
        slots = min(self.slots, self.robots - 1)
        return Neighbours(
            self.team,
            slots,
            self.reach,
            velocity=True,
            torus=self.torus_side,
            nearest_first=self.nearest_first,
        )

    def stage_with(self, sensors: tuple[Sensor, ...], *others: Body) -> Stage:
        """An agent senses its teammates, its own motion, any walls, and what `sensors` read."""
        walls = () if self.torus else (Reading(nearest_wall, 3),)
        agent = Body(
            self.team.removesuffix("s"), DRAWN_RADIUS, solid=False, colour="blue", team=self.team,
            custom_controls=MOTIONS, sensors=(self.teammates, Reading(motion, 2), *walls, *sensors),
        )  # fmt: skip
        return Stage((*[agent] * self.robots, *others), (SIDE, SIDE), DT)

    def place(self, world: OneWorld, body: Record) -> None:
        """Anywhere but in a margin of a twentieth of the side."""
        x = 0.9 * SIDE * (world.uniform("x", body.index) - 0.5)
        y = 0.9 * SIDE * (world.uniform("y", body.index) - 0.5)
        world.put(body, x, y, math.tau * (world.uniform("heading", body.index) - 0.5))

    def start(self, world: OneWorld) -> None:
        for agent in world.bodies(self.team):
            self.place(world, agent)

    def dynamics(self, world: OneWorld) -> None:
        self.drive_team(world)

    def drive_team(self, world: OneWorld) -> None:
        for agent in world.bodies(self.team):
            if agent.active:
                command, (east, north) = world.command(agent), facing(agent)
                self.travel(agent, SPEED * command[0] * east, SPEED * command[0] * north)
                agent.spin = TURN_RATE * command[1]
                agent.heading = wrap(agent.heading + DT * agent.spin)

    def travel(self, body: Record, vx: float, vy: float) -> None:
        body.vx, body.vy = vx, vy
        body.x, body.y = self._within(body.x + DT * vx), self._within(body.y + DT * vy)

    def neighbours(self, world: World, team: str) -> Tensor:
        heard = sense(world, team, Reading(self._list_heard, self.radio_links))
        return heard.long() - 1

    def _within(self, coordinate: float) -> float:
        if self.torus:
            return coordinate - SIDE * float(math.floor(coordinate / SIDE + 0.5))
        return min(max(coordinate, -SIDE / 2), SIDE / 2)

    @property
    def _radio(self) -> Neighbours:
        return replace(self.teammates, slots=self.radio_links)

    def _list_heard(self, world: OneWorld, agents: Array, readings: Array) -> None:
        """The index of each of the nearest teammates, plus 1."""
        self._radio.prepare(world)
        for agent, reading in zip(agents, readings, strict=True):
            for rank in range(self._radio.find(world, agent)):
                reading[rank] = world.arrays.scene.found[rank] + 1


def motion(world: OneWorld, agents: Array, readings: Array) -> None:
    """Its own speed and rate of turn."""
    for agent, reading in zip(agents, readings, strict=True):
        reading[0], reading[1] = in_frame(agent, agent.vx, agent.vy)[0], agent.spin


def nearest_wall(world: OneWorld, agents: Array, readings: Array) -> None:
    """The distance to it, and its bearing's cosine and sine."""
    for agent, reading in zip(agents, readings, strict=True):
        reading[0] = SIDE / 2 - max(abs(agent.x), abs(agent.y))
        if abs(agent.x) > abs(agent.y):
            reading[1], reading[2] = in_frame(agent, math.copysign(1.0, agent.x), 0.0)
        else:
            reading[1], reading[2] = in_frame(agent, 0.0, math.copysign(1.0, agent.y))


def drive_to(ahead: float, left: float, command: Array) -> None:
    """Set the commands that bring an agent to a point of its own frame, backwards if it is behind.

    The speed is what takes it level with the point, so it comes to rest there.
    """
    angle = math.atan2(left, ahead) if ahead >= 0.0 else math.atan2(-left, -ahead)
    gap = max(math.sqrt(ahead * ahead + left * left), SPEED * DT)
    command[0] = ahead / gap
    command[1] = min(max(angle / (TURN_RATE * DT), -1.0), 1.0)
