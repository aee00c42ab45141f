"""Sensors that follow straight lines until they meet a solid body or a wall."""

import math
from dataclasses import dataclass

from torch import Tensor

from swarm.backend.kernel import (
    FAR,
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    Array,
    Record,
    device,
    f32,
    i64,
    u32,
)
from swarm.backend.structs import part
from swarm.backend.vectors import (
    LANES,
    Vector,
    at_least,
    at_most,
    load_first,
    store_first,
    where,
    width,
    zeros,
)
from swarm.core.errors import UsageError
from swarm.physics.scene import Scene, arrange, members, pair_up, pair_with_outline, search
from swarm.physics.shapes import (
    facing,
    is_polygon,
    ray_length,
    ray_to_disc,
    ray_to_polygon,
    rotate,
)
from swarm.rules.one_world import OneWorld, span_of
from swarm.sensors.reading import directions, sense
from swarm.simulation.bodies import require_positive
from swarm.simulation.world import World

Fan = tuple[Array, Array, float]  # the cosines and sines of the rays, and their reach


@dataclass(frozen=True)
class Rays:
    """Range finders on the rim, pointing outwards at `angles` to the left of the heading.

    Each reads 1 - distance / reach: 1 when it touches something, and 0 for nothing.
    """

    angles: tuple[float, ...]
    reach: float  # from the rim

    def __post_init__(self) -> None:
        object.__setattr__(self, "angles", tuple(self.angles))
        require_positive(self, "a ray", "reach")

    @property
    def size(self) -> int:
        if math.isinf(self.reach):
            raise UsageError("proximity needs rays of a finite reach")
        return len(self.angles)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        cos, sin = directions(self.angles)
        solids = arrange(world.arrays.scene, members(world.stage, solids=True, inner=True))
        _feel(world.arrays, robots, solids, (cos, sin, float(self.reach)), readings)


@dataclass(frozen=True)
class LineOfSight:
    """1 if the first thing straight ahead, within `reach` of the rim, is one of `targets`.

    This is the one bit of Gauci et al. (2014), "Self-organized aggregation without computation".
    """

    targets: str
    reach: float = math.inf

    size = 1

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, (start, stop) = world.arrays.scene, span_of(world.stage, self.targets)
        arrange(scene, members(world.stage, (self.targets,), solids=True))
        for robot, reading in zip(robots, readings, strict=True):
            if robot.active:
                reading[0] = start <= _first_met(scene, robot, float(min(self.reach, FAR))) < stop


def proximity(world: World, observers: str, rays: Rays) -> Tensor:
    """`[world, observer, ray]`: `Rays` for a batch."""
    return sense(world, observers, rays)


def line_of_sight(world: World, observers: str, targets: str, reach: float = math.inf) -> Tensor:
    """`[world, observer]`, true or false: `LineOfSight` for a batch."""
    return sense(world, observers, LineOfSight(targets, reach))[..., 0] > 0


@device
def _feel(arrays: Record, robots: Array, solids: int, fan: Fan, readings: Array) -> None:
    """Pairs of solid shapes are found once, and each of the two may feel the other."""
    scene, (_, _, reach), done = arrays.scene, fan, 0
    last, sides = len(scene.shapes) - 1, scene.grid[0].sides
    for own in range(len(robots)):
        robot = robots[own]
        if not robot.active:
            continue
        facing(robot)
        if not sides:  # an outline would hide them
            _feel_bounds(scene.grid[0], robot, fan, readings[own])
        if not arrays.blank[u32(robot.index)].solid:  # then it is in no pair
            for slot in range(search(scene, robot.x, robot.y, robot.radius + reach)):
                _feel_shape(scene, robot, scene.shapes[scene.found[slot]], fan, readings[own])
            for side in part(scene.shapes, last - sides, last):
                _feel_side(scene, robot, side, fan, readings[own])
    while done < solids:
        done, pairs = pair_up(scene, done, solids, reach)
        for pair in part(scene.pairs, 0, pairs):
            for one, other in ((pair.a, pair.b), (pair.b, pair.a)):
                place = u32(i64(one) - robots[0].index)
                if place < len(robots):
                    _feel_shape(scene, robots[place], scene.shapes[other], fan, readings[place])
    done = 0 if sides else solids
    while done < solids:
        done, pairs = pair_with_outline(scene, done, solids, reach)
        for pair in part(scene.pairs, 0, pairs):
            place = u32(i64(pair.b) - robots[0].index)
            if place < len(robots):
                _feel_side(scene, robots[place], scene.shapes[pair.a], fan, readings[place])


@device
def _feel_side(scene: Scene, robot: Record, side: Record, fan: Fan, reading: Array) -> None:
    """Of a convex outline. Past the side's ends, its line lies behind another side."""
    (cos, sin, reach), lanes, outward = fan, zeros(LANES), scene.edges[side.first]
    gap = (side.x - robot.x) * outward.nx + (side.y - robot.y) * outward.ny
    ahead, left = rotate(outward.nx, outward.ny, robot.cos, -robot.sin)
    for ray in range(0, len(cos), width(lanes)):
        rays = len(cos) - ray
        closing = (
            load_first(lanes, cos, ray, rays) * ahead + load_first(lanes, sin, ray, rays) * left
        )
        nearness = _nearness(robot, gap / at_least(closing, TINY), reach)
        store_first(at_least(load_first(lanes, reading, ray, rays), nearness), reading, ray, rays)


@device
def _feel_bounds(grid: Record, robot: Record, fan: Fan, reading: Array) -> None:
    (cos, sin, reach), (east, north), lanes = fan, facing(robot), zeros(LANES)
    for ray in range(0, len(cos), width(lanes)):
        rays = len(cos) - ray
        ahead, left = load_first(lanes, cos, ray, rays), load_first(lanes, sin, ray, rays)
        dx, dy = rotate(ahead, left, east, north)
        length = _to_bounds(grid, robot.x, robot.y, dx, dy)
        store_first(_nearness(robot, length, reach), reading, ray, rays)


@device
def _feel_shape(scene: Scene, robot: Record, shape: Record, fan: Fan, reading: Array) -> None:
    """The rays are the lanes of a vector."""
    (cos, sin, reach), lanes = fan, zeros(LANES)
    x, y = rotate(shape.x - robot.x, shape.y - robot.y, robot.cos, -robot.sin)
    for ray in range(0, len(cos), width(lanes)):
        rays = len(cos) - ray
        ahead, left = load_first(lanes, cos, ray, rays), load_first(lanes, sin, ray, rays)
        if is_polygon(shape):
            dx, dy = rotate(ahead, left, robot.cos, robot.sin)
            length = ray_to_polygon(shape, scene.edges, robot.x, robot.y, dx, dy)
        else:
            length = ray_to_disc(x, y, shape.radius, ahead, left)
        nearness = _nearness(robot, length, reach)
        store_first(at_least(load_first(lanes, reading, ray, rays), nearness), reading, ray, rays)


@device
def _nearness(robot: Record, length: Vector, reach: float) -> Vector:
    """`length` is from the robot's centre."""
    return at_least(at_most((robot.radius + reach - length) * (ONE / reach), ONE), ZERO)


@device
def _first_met(scene: Scene, robot: Record, reach: float) -> int:
    """The first shape straight ahead of a robot, or -1.

    The ray is searched piece by piece. Far beyond the grid, the pieces double.
    """
    x, y, (dx, dy), grid = robot.x, robot.y, facing(robot), scene.grid[0]
    length, met, done = min(robot.radius + reach, _to_bounds(grid, x, y, dx, dy)), -1, ZERO
    across = grid.cell * f32(grid.columns + grid.rows)
    while done < length:
        piece = min(TWO * grid.cell if done <= across else done, length - done)
        middle = done + HALF * piece
        # An endless piece is searched from its start: its middle is past float32's precision.
        centre, radius = (middle, HALF * piece) if piece < 1e4 else (done, piece)
        for slot in range(search(scene, x + centre * dx, y + centre * dy, radius)):
            shape = scene.shapes[scene.found[u32(slot)]]
            distance = ray_length(shape, scene.edges, x, y, dx, dy)
            if distance < length and shape.index != robot.index:
                length, met = distance, shape.index
        if piece >= length - done:
            break
        done += piece
    return met


@device
def _to_bounds(grid: Record, x: float, y: float, dx: Vector, dy: Vector) -> Vector:
    along_x = (grid.half_width - where(dx < ZERO, -x, x)) / at_least(at_least(dx, ZERO - dx), TINY)
    along_y = (grid.half_height - where(dy < ZERO, -y, y)) / at_least(at_least(dy, ZERO - dy), TINY)
    return at_most(at_most(along_x, along_y), FAR)
