"""What the options of every robot scenario do, for one world: see `RobotScenario.vary`."""

import functools

import numpy as np

from swarm.backend.kernel import Array, device
from swarm.backend.structs import part
from swarm.core.layout import Layout
from swarm.rules.one_world import OneWorld, span_of
from swarm.simulation.scenario import RobotScenario
from swarm.translation.constants import beforehand


def vary_bodies(world: OneWorld, scenario: RobotScenario) -> None:
    for body in part(world.arrays.scene.shapes, 0, len(world.stage.bodies)):
        first = 3 * body.index
        body.mass_gain *= 1.0 + scenario.mass_spread * _either_way(world, first)
        body.friction_gain *= 1.0 + scenario.friction_spread * _either_way(world, first + 1)
        body.motor_gain *= 1.0 + scenario.motor_spread * _either_way(world, first + 2)
    team = world.stage.teams[0]
    start, stop = span_of(world.stage, team)
    robots, draws, order = world.bodies(team), world.arrays.scene.values, world.arrays.scene.keys
    for index in range(len(robots)):
        draws[index], order[index] = world.uniform("failures", index), index
    _sort_by(draws, part(order, 0, len(robots)))
    for index, robot in enumerate(robots):
        if order[index] < round(scenario.failures * (stop - start)):
            robot.motor_gain = 0.0


def add_sensor_noise(
    world: OneWorld, team: str, first: int, features: int, std: float, layout: Layout
) -> None:
    """See `Layout.is_measured`."""
    readings, to_mask = world.arrays.readings, _steps_to_mask(layout, features)
    for robot in range(len(world.bodies(team))):
        for feature in range(features):
            index, back = robot * features + feature, to_mask[feature]
            if back < 0 or (back > 0 and readings[first + index - back] > 0.5):
                readings[first + index] += std * world.normal(f"{team} sensors", index)


@beforehand
@functools.lru_cache(32)
def _steps_to_mask(layout: Layout, features: int) -> Array:
    """For each feature, how far back the mask of its slot is; -1 for one that is in no set."""
    steps = np.full(features, -1)
    for name in layout.sets:
        slots, columns = layout.shapes[name]
        steps[layout.span(name)] = np.tile(np.arange(columns), slots)
    return steps


def _either_way(world: OneWorld, index: int) -> float:
    return 2.0 * world.uniform("gain", index) - 1.0


@device
def _sort_by(values: Array, order: Array) -> None:
    """Shell's sort, which needs no memory."""
    gap = len(order)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for place in range(gap, len(order)):
            index = order[place]
            while place >= gap and values[order[place - gap]] > values[index]:
                order[place], place = order[place - gap], place - gap
            order[place] = index
