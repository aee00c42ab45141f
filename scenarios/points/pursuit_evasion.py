"""Pursuit-evasion (Hüttenrauch et al., 2019): unicycles hem in an evader that is twice as fast.

Every pursuer is paid the same, where d is the nearest one's distance to the evader:

    r = -min(d, sight) / sight

The episode ends when d is below 1. The evader and the scripted pursuers both steer by the
evader's Voronoi cell, which is the ground that is nearer to it than to any pursuer (Zhou et al.,
2016). A pursuer shrinks that cell fastest by heading for the middle of the edge that they share.
The evader runs parallel to that course of its nearest pursuer, and rests while it sees none.
"""

import math
from dataclasses import dataclass

from swarm.backend.kernel import TINY, Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import in_frame, length, offset
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.points.unicycles import DRAWN_RADIUS, SIDE, SPEED, Unicycles, drive_to
from swarm.sensors.sets import Neighbours
from swarm.simulation.bodies import Body, Stage

EVADER = Body("evader", DRAWN_RADIUS, solid=False, colour="red")
EVADER_SPEED, CAPTURE = 2 * SPEED, 1.0


@dataclass(frozen=True)
class PursuitEvasion(Unicycles):
    """Point agents on a torus surround an evader that is twice as fast (Hüttenrauch et al.)."""

    robots: int = 10
    torus: bool = True
    sight: float = option(20.0, "how far pursuers and the evader see each other", gt=0, le=1000)

    team = "pursuers"
    metrics = ("success", "distance")

    def stage(self) -> Stage:
        sees_evader = Neighbours("evader", 1, self.sight, torus=self.torus_side)
        return self.stage_with((sees_evader,), EVADER)

    def start(self, world: OneWorld) -> None:
        for pursuer in world.bodies(self.team):
            self.place(world, pursuer)
        self.place(world, world.body("evader"))

    def dynamics(self, world: OneWorld) -> None:
        """The evader chooses its course before the pursuers move."""
        evader, east, north = world.body("evader"), 0.0, 0.0
        nearest, gap = self._nearest_pursuer(world)
        if gap < self.sight:
            east, north, _ = self._to_shared_edge(world, nearest, self.sight)
            evader.heading = math.atan2(north, east)
        speed = EVADER_SPEED / max(length(east, north), TINY)
        self.drive_team(world)
        self.travel(evader, speed * east, speed * north)

    def rules(self, world: OneWorld) -> None:
        _, gap = self._nearest_pursuer(world)
        world.pay(self.team, -min(gap, self.sight) / self.sight)
        world.metrics["success"], world.metrics["distance"] = gap < CAPTURE, gap
        if gap < CAPTURE:
            world.end()

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, self._shrink_cell), "chase": Script(team, self._chase)}

    def _shrink_cell(self, world: OneWorld, pursuers: Array, commands: Array) -> None:
        """Those that share no edge with the evader head straight for it. All know where it is."""
        self._chase(world, pursuers, commands)
        for pursuer, command in zip(pursuers, commands, strict=True):
            east, north, shares_edge = self._to_shared_edge(world, pursuer, math.inf)
            if shares_edge:
                _dash(pursuer, east, north, command)

    def _chase(self, world: OneWorld, pursuers: Array, commands: Array) -> None:
        for pursuer, command in zip(pursuers, commands, strict=True):
            east, north = offset(pursuer, world.body("evader"), self.torus_side)
            _dash(pursuer, east, north, command)

    def _nearest_pursuer(self, world: OneWorld) -> tuple[Record, float]:
        nearest, least = world.nobody, math.inf
        for pursuer in world.bodies(self.team):
            dx, dy = offset(world.body("evader"), pursuer, self.torus_side)
            if pursuer.active and length(dx, dy) < least:
                nearest, least = pursuer, length(dx, dy)
        return nearest, least

    def _to_shared_edge(
        self, world: OneWorld, pursuer: Record, reach: float
    ) -> tuple[float, float, bool]:
        """The way from a pursuer to the middle of its edge of the cell, and whether it has one.

        With the evader at the origin and the pursuer at p, the edge is the part of the line
        p / 2 + t (-p_y, p_x) that the square and the other pursuers within `reach` leave.
        """
        evader = world.body("evader")
        px, py = offset(evader, pursuer, self.torus_side)
        x, y = 0.0, 0.0  # on a torus, the cell lies in the square around the evader
        if not self.torus:
            x, y = evader.x, evader.y
        ends = _cut((-math.inf, math.inf), px, py, 1.0, 0.0, SIDE / 2 - x)
        ends = _cut(ends, px, py, -1.0, 0.0, SIDE / 2 + x)
        ends = _cut(ends, px, py, 0.0, 1.0, SIDE / 2 - y)
        ends = _cut(ends, px, py, 0.0, -1.0, SIDE / 2 + y)
        for other in world.bodies(self.team):
            qx, qy = offset(evader, other, self.torus_side)
            if other.active and other.index != pursuer.index and length(qx, qy) < reach:
                ends = _cut(ends, px, py, qx, qy, (qx * qx + qy * qy) / 2.0)
        has_edge = -math.inf < ends[0] <= ends[1] < math.inf
        t = (ends[0] + ends[1]) / 2.0 if has_edge else 0.0
        return -px / 2.0 - t * py, -py / 2.0 + t * px, has_edge


def _cut(
    ends: tuple[float, float], px: float, py: float, nx: float, ny: float, limit: float
) -> tuple[float, float]:
    """What is left of a range of t where the point z = p / 2 + t (-p_y, p_x) has n . z <= limit."""
    (low, high), slope, room = ends, ny * px - nx * py, limit - (nx * px + ny * py) / 2.0
    if slope > 0.0:
        return low, min(high, room / slope)
    if slope < 0.0:
        return max(low, room / slope), high
    return (low, high) if room >= 0.0 else (math.inf, -math.inf)


def _dash(pursuer: Record, east: float, north: float, command: Array) -> None:
    """Along a direction at full speed, however near its end is."""
    ahead, left = in_frame(pursuer, east, north)
    scale = SIDE / max(length(ahead, left), TINY)
    drive_to(scale * ahead, scale * left, command)
