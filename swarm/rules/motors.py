"""The parts of a program that carry out robots' commands."""

from typing import NamedTuple

from torch import Tensor

from swarm.backend.structs import matrix
from swarm.physics.actuators import actuate, grasp
from swarm.physics.batched import advance
from swarm.physics.scene import members
from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World


class Actuation(NamedTuple):
    speeds: Tensor  # [world, body, (ahead, left, turn)] in the body's own frame
    signal: Tensor
    grip: Tensor


def moving_parts(stage: Stage) -> list[Part]:
    """A control step of the batched engine."""
    return [*_gripping(stage), Part(_advance, physics=True, takes_block=True)]


def actuation(world: World) -> Actuation:
    """What the commands mean, for an engine that moves the bodies itself."""
    size = 3 * len(world.stage.bodies)
    parts = *_gripping(world.stage), Part(_aim, readings=size, physics=True)
    done = apply(world, *parts, changes=True, readings=(size,))
    return Actuation(
        done.results.readings.view(world.pose.shape), done.world.signal, done.world.grip
    )


def _gripping(stage: Stage) -> list[Part]:
    return [Part(_grasp, physics=True)] if stage.has_grippers else []


def _advance(world: OneWorld) -> None:
    advance(world.arrays)


def _grasp(world: OneWorld) -> None:
    arrays, items = world.arrays, members(world.stage, grippable=True)
    grasp(arrays.scene, arrays.physics.equipment, arrays.command, items)


def _aim(world: OneWorld) -> None:
    actuate(world.arrays)
    for body, speeds in enumerate(matrix(world.arrays.readings, 0, len(world.stage.bodies), 3)):
        aim = world.arrays.physics.movers[body]
        speeds[0], speeds[1], speeds[2] = aim.vx, aim.vy, aim.spin
