"""The global state: by default, every body's pose and velocity."""

from collections.abc import Callable

from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.structs import part
from swarm.physics.shapes import facing
from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part
from swarm.simulation.world import World

FOR_EACH_BODY = 7


def all_bodies(world: OneWorld, state: Array) -> None:
    """Position, heading (cos, sin), velocity and 1 for each active body."""
    for body in part(world.arrays.scene.shapes, 0, len(world.stage.bodies)):
        if body.active:
            row = part(state, FOR_EACH_BODY * body.index, len(state))
            row[0], row[1] = body.x, body.y
            row[2], row[3] = facing(body)
            row[4], row[5], row[6] = body.vx, body.vy, 1.0


def describing(function: Callable[[OneWorld, Array], None], size: int) -> Part:
    """The part of a program that works out the global state."""
    return Part(_describe, (function,), state=size)


def body_states(world: World) -> Tensor:
    """`[world, body x 7]`"""
    size = FOR_EACH_BODY * len(world.stage.bodies)
    return apply(world, describing(all_bodies, size), state=(size,)).results.state


def _describe(world: OneWorld, function: Callable[[OneWorld, Array], None]) -> None:
    state = world.arrays.state
    for index in range(len(state)):
        state[index] = 0.0
    function(world, state)
