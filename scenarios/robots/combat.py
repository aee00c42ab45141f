"""Two teams of flyers fight over a base (after Fan et al.)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.physics.geometry import direction, length
from swarm.scenarios.helpers.rover import bearing, swerve
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.neighbours import nearest
from swarm.simulation.bodies import Body, Drive, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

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

    def stage(self) -> Stage:
        def flyer(kind: str, colour: str) -> Body:
            return Body(kind, 0.06, solid=False, colour=colour, team=f"{kind}s", drive=WINGS)

        flyers = [flyer("defender", "blue")] * self.defenders
        flyers += [flyer("attacker", "red")] * self.attackers
        return Stage((*flyers, BASE), (self.arena, self.arena), DT)

    def place(self, world: World) -> World:
        side = self.arena
        world = world.put("base", (-0.35 * side, 0.0))
        world = scatter(world, "defenders", size=(0.2 * side, 0.5 * side), centre=(-0.3 * side, 0))
        return scatter(world, "attackers", size=(0.2 * side, 0.9 * side), centre=(0.35 * side, 0))

    def observe(self, world: World) -> dict[str, Tensor]:
        def view(team: str) -> Tensor:
            enemies = nearest(world, team, ENEMY[team], 2)
            first = enemies.index[..., 0]
            turn = world.heading(ENEMY[team]).gather(1, first.clamp_min(0)) - world.heading(team)
            others = enemies, nearest(world, team, team, 2), nearest(world, team, "base")
            readings = [seen.reading.flatten(2) for seen in others]
            return torch.cat([*readings, direction(turn) * (first >= 0)[..., None]], -1)

        return {team: view(team) for team in ENEMY}

    def rules(self, before: World, after: World) -> Outcome:
        world, points = after, {}
        shots = {team: _fire(after, team) for team in ENEMY}  # both at once: two can trade
        for team, enemy in ENEMY.items():
            credit, lost = shots[team][0], shots[enemy][1]
            world, points[team] = world.remove(team, lost), credit - lost.float()
        flying = {team: world.present(team).sum(1) for team in ENEMY}
        breached = ((_to_base(world) < BASE.radius) & world.present("attackers")).any(1)
        cleared = flying["attackers"] == 0
        victory = VICTORY * (cleared.float() - breached.float())[:, None]
        rewards = {"defenders": points["defenders"] + victory}
        rewards["attackers"] = points["attackers"] - victory
        held = ~breached & (cleared | (after.step >= self.horizon))
        metrics = {"success": held, "attackers.success": breached}
        metrics |= {f"{team}_left": count for team, count in flying.items()}
        return Outcome(world, rewards, breached | cleared, metrics)

    def potential(self, world: World, team: str) -> Tensor:
        """Attackers near the base; defenders near an attacker, and facing it."""
        if team == "attackers":
            return _to_base(world) * (-4 / self.arena)
        distance, ahead, _ = nearest(world, team, "attackers").reading[:, :, 0].unbind(-1)
        return (0.25 * (1 + ahead) + 0.5 * (1 - distance / self.arena)) * (distance > 0)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(intercept if team == "defenders" else raid)}


def intercept(world: World) -> Tensor:
    """Share out the attackers from south to north, and fly at where one's own will be."""
    ours, theirs = world.present("defenders"), world.present("attackers")
    own, enemy = world.position("defenders"), world.position("attackers")
    rank = own[..., 1].where(ours, math.inf).argsort(1).argsort(1)
    place = (rank + 0.5) * theirs.sum(1, keepdim=True) / ours.sum(1, keepdim=True).clamp_min(1)
    order = enemy[..., 1].where(theirs, math.inf).argsort(1)
    target = order.gather(1, place.long().clamp_max(order.shape[1] - 1))
    way = enemy.take_along_dim(target[..., None], 1) - own
    lead = 0.5 * (length(way) - RANGE["defenders"]).clamp_min(0)
    way = way + lead[..., None] * direction(world.heading("attackers").gather(1, target))
    return _turn(torch.atan2(way[..., 1], way[..., 0]) - world.heading("defenders"))


def raid(world: World) -> Tensor:
    """Fly at the base, and round the nearest defender."""
    base = nearest(world, "attackers", "base").reading[:, :, 0]
    threat = nearest(world, "attackers", "defenders", reach=1.0).reading[:, :, 0]
    return _turn(swerve(bearing(base), base[..., 0], threat, 0.3))


def _fire(world: World, team: str) -> tuple[Tensor, Tensor]:
    """Each flyer aims at its nearest enemy. Its share of a knock-out, and which enemies are hit."""
    seen = nearest(world, team, ENEMY[team], reach=RANGE[team])
    hit, target = (
        (seen.reading[:, :, 0, 1] > math.cos(CONE)).float(),
        seen.index[..., 0].clamp_min(0),
    )
    hits = torch.zeros_like(world.heading(ENEMY[team])).scatter_add_(1, target, hit)
    return hit / hits.gather(1, target).clamp_min(1), hits > 0


def _to_base(world: World) -> Tensor:
    return length(world.position("attackers") - world.position("base"))


def _turn(course: Tensor) -> Tensor:
    shortest = (course + math.pi) % math.tau - math.pi
    return (shortest / (WINGS.turn_rate * DT)).clamp(-1, 1)[..., None]
