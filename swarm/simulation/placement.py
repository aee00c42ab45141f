"""Placing bodies at random in a batch of worlds."""

from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part
from swarm.simulation.bodies import Point
from swarm.simulation.regions import Region
from swarm.simulation.world import World


def scatter(
    world: World,
    name: str,
    *,
    size: Point | None = None,
    centre: Point = (0.0, 0.0),
    away_from: tuple[str, float] | None = None,
    inside: Region | tuple[Region, ...] | None = None,
) -> World:
    """With the inactive bodies of a team or kind placed at random, at rest and active.

    They lie in the arena, and in any rectangle of `size` around `centre`. Their centres are in
    all the regions of `inside`. They overlap nothing solid, and keep a distance, centre to centre,
    from the bodies that `away_from` names. Too many are refused at an episode's start; later, a
    body that finds no room stays inactive.
    """
    # Always the same types, so that this is compiled once.
    width, height, x, y = map(float, (*(size or world.stage.size), *centre))
    avoided, distance = away_from or (name, 0)
    part = Part(_scatter, (name, (width, height), (x, y), (avoided, float(distance)), inside))
    return apply(world, part, changes=True).world


def _scatter(
    world: OneWorld,
    name: str,
    size: Point,
    centre: Point,
    away_from: tuple[str, float],
    inside: Region | tuple[Region, ...] | None,
) -> None:
    world.scatter(name, size=size, centre=centre, away_from=away_from, inside=inside)
