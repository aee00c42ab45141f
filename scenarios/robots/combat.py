"""Two teams of flyers fight over a base (after Fan et al.)."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import Array, Record
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.physics.shapes import facing, wrap
from swarm.rules.geometry import bearing, distance, sight
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers import rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import HeadingOf, Nearest
from swarm.simulation.bodies import Body, Drive, Stage

WINGS, DT = Drive("flyer", speed=0.25, noise=0.05, turn_rate=2.0), 0.3
BASE = Body("base", 0.25, fixed=True, solid=False, colour="yellow")
ENEMY = {"defenders": "attackers", "attackers": "defenders"}
RANGE = {"defenders": 0.45, "attackers": 0.25}
CONE = math.radians(25)  # to each side of the heading
VICTORY = 5.0


@dataclass(frozen=True)
class Combat(ShapedScenario):
    """Defenders must knock out every attacker before one reaches their base."""

    defenders: int = option(4, "number of defenders", ge=1, le=1000)
    attackers: int = option(4, "number of attackers", ge=1, le=1000)
    arena: float = option(4.0, "side of the square, in metres", ge=2, le=1000)

    size_option = "defenders"
    metrics = ("success", "attackers.success", "defenders_left", "attackers_left")

    def stage(self) -> Stage:
        def flyer(kind: str, colour: str) -> Body:
            team, enemy = f"{kind}s", ENEMY[f"{kind}s"]
            sensors = Nearest(enemy, 2), Nearest(team, 2), Nearest("base"), HeadingOf(enemy)
            return Body(
                kind, 0.06, solid=False, colour=colour, team=team, drive=WINGS, sensors=sensors
            )

        flyers = [flyer("defender", "blue")] * self.defenders
        flyers += [flyer("attacker", "red")] * self.attackers
        return Stage((*flyers, BASE), (self.arena, self.arena), DT)

    def place(self, world: OneWorld) -> None:
        side = self.arena
        world.put(world.body("base"), -0.35 * side, 0.0)
        world.scatter("defenders", size=(0.2 * side, 0.5 * side), centre=(-0.3 * side, 0.0))
        world.scatter("attackers", size=(0.2 * side, 0.9 * side), centre=(0.35 * side, 0.0))

    def sparse_rules(self, world: OneWorld) -> None:
        hits = world.zeros(self.defenders + self.attackers)
        for team in ENEMY:  # both fire before any falls, so two can trade
            _fire(world, team, hits)
        for team in ENEMY:
            flying = 0
            for flyer in world.bodies(team):
                if hits[flyer.index]:
                    flyer.active = False
                    flyer.reward -= 1.0
                flying += flyer.active
            world.metrics[f"{team}_left"] = flying
        base = world.body("base")
        is_breached = world.nearest(base, "attackers", BASE.radius).active
        is_cleared = world.metrics["attackers_left"] == 0
        victory = VICTORY * (float(is_cleared) - float(is_breached))
        world.pay("defenders", victory)
        world.pay("attackers", -victory)
        world.metrics["success"] = not is_breached and (is_cleared or world.step >= self.horizon)
        world.metrics["attackers.success"] = is_breached
        if is_breached or is_cleared:
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        """Attackers near the base; defenders near an attacker, and facing it."""
        for index, flyer in enumerate(world.bodies(team)):
            if team == "attackers":
                potentials[index] = -4 / self.arena * distance(flyer, world.body("base"))
            elif flyer.active:
                gap, ahead, _ = sight(flyer, world.nearest(flyer, "attackers"))
                if gap > 0.0:
                    potentials[index] = 0.25 * (1.0 + ahead) + 0.5 * (1.0 - gap / self.arena)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, intercept if team == "defenders" else raid)}


def intercept(world: OneWorld, defenders: Array, commands: Array) -> None:
    """Share out the attackers from south to north, and fly at where one's own will be."""
    attackers = world.bodies("attackers")
    by_rank, ours, theirs = world.zeros(len(attackers)), 0, 0
    for index, attacker in enumerate(attackers):
        if attacker.active:
            by_rank[_further_south(attacker, attackers)], theirs = index, theirs + 1
    for defender in defenders:
        ours += defender.active
    for defender, command in zip(defenders, commands, strict=True):
        if defender.active:
            rank = int((_further_south(defender, defenders) + 0.5) * theirs / ours)
            target = attackers[int(by_rank[rank])]
            lead = 0.5 * max(distance(defender, target) - RANGE["defenders"], 0.0)
            (east, north) = facing(target)
            dx, dy = target.x - defender.x + lead * east, target.y - defender.y + lead * north
            command[0] = _turn(math.atan2(dy, dx) - defender.heading)


def raid(world: OneWorld, attackers: Array, commands: Array) -> None:
    """Fly at the base, and round the nearest defender."""
    base = world.body("base")
    for attacker, command in zip(attackers, commands, strict=True):
        threat = world.nearest(attacker, "defenders", reach=1.0)
        course = rover.swerve(
            attacker, bearing(attacker, base), distance(attacker, base), threat, 0.3
        )
        command[0] = _turn(course)


def _fire(world: OneWorld, team: str, hits: Array) -> None:
    """Each flyer aims at its nearest enemy. Those that hit one share a point for it."""
    flyers = world.bodies(team)
    targets = world.zeros(len(flyers))
    for index, flyer in enumerate(flyers):
        enemy = world.nearest(flyer, ENEMY[team], RANGE[team])
        _, ahead, _ = sight(flyer, enemy)
        targets[index] = enemy.index if flyer.active and ahead > math.cos(CONE) else -1
        if targets[index] >= 0:
            hits[enemy.index] += 1.0
    for flyer, target in zip(flyers, targets, strict=True):
        if target >= 0:
            flyer.reward += 1.0 / hits[int(target)]


def _further_south(flyer: Record, team: Array) -> int:
    """How many of its active teammates are."""
    count = 0
    for other in team:
        is_level = other.y == flyer.y and other.index < flyer.index
        count += other.active and (other.y < flyer.y or is_level)
    return count


def _turn(course: float) -> float:
    return min(max(wrap(course) / (WINGS.turn_rate * DT), -1.0), 1.0)
