"""The sensor that gives an image: a robot's surroundings, seen from above."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import HALF, ONE, ZERO, Array, Record, device, f32, not_inlined
from swarm.core.errors import UsageError
from swarm.physics.scene import Scene, arrange, members, search
from swarm.physics.shapes import clearance, facing, rotate
from swarm.rules.geometry import in_frame
from swarm.rules.one_world import OneWorld
from swarm.sensors.ground import spans
from swarm.sensors.reading import names
from swarm.simulation.bodies import require_positive


@dataclass(frozen=True)
class TopDown:
    """A square image of `pixels` a side, with the robot in its middle and facing its top.

    It shows `reach` to each side. There is a channel for each of `kinds`, and then one for the
    walls and all beyond the stage's `size`. A pixel is 1 where a body covers its centre. Within a
    pixel of the body's edge it fades to 0, so that small bodies show too. Nothing hides anything.
    """

    kinds: tuple[str, ...]
    pixels: int
    reach: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", names(self.kinds))
        require_positive(self, "a TopDown sensor", "pixels", "reach")
        if math.isinf(self.reach):
            raise UsageError("the reach of a TopDown sensor must be finite")

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.kinds) + 1, self.pixels, self.pixels

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        scene, area = world.arrays.scene, self.pixels**2
        starts, stops = spans(world.stage, self.kinds)
        pitch = float(2 * self.reach / self.pixels)
        to_corner = float(math.sqrt(2) * self.reach) + pitch
        arrange(scene, members(world.stage, self.kinds, solids=True))
        for robot, reading in zip(robots, readings, strict=True):
            if not robot.active:
                continue
            walls = reading[len(starts) * area :]
            _paint_outside(scene, robot, self.pixels, pitch, walls)
            for slot in range(search(scene, robot.x, robot.y, to_corner)):
                shape = scene.shapes[scene.found[slot]]
                if shape.index >= len(world.stage.bodies):
                    _paint(scene, robot, shape, self.pixels, pitch, walls)
                for kind in range(len(starts)):
                    if starts[kind] <= shape.index < stops[kind] and shape.index != robot.index:
                        _paint(scene, robot, shape, self.pixels, pitch, reading[kind * area :])


@not_inlined
def _paint(
    scene: Scene, robot: Record, shape: Record, pixels: int, pitch: float, channel: Array
) -> None:
    ahead, left = in_frame(robot, shape.x - robot.x, shape.y - robot.y)
    first_row, last_row = _pixels_near(ahead, shape.radius, pixels, pitch)
    first_column, last_column = _pixels_near(left, shape.radius, pixels, pitch)
    for row in range(first_row, last_row + 1):
        for column in range(first_column, last_column + 1):
            x, y = _centre_of(robot, row, column, pixels, pitch)
            gap = max(clearance(shape, scene.edges, x, y)[0], ZERO)
            at = row * pixels + column
            channel[at] = max(channel[at], ONE - gap / pitch)


@not_inlined
def _paint_outside(scene: Scene, robot: Record, pixels: int, pitch: float, channel: Array) -> None:
    grid = scene.grid[0]
    for row in range(pixels):
        for column in range(pixels):
            x, y = _centre_of(robot, row, column, pixels, pitch)
            gap = max(min(grid.half_width - abs(x), grid.half_height - abs(y)), ZERO)
            channel[row * pixels + column] = max(ONE - gap / pitch, ZERO)


@device
def _pixels_near(place: float, radius: float, pixels: int, pitch: float) -> tuple[int, int]:
    """The first and last row, or column, that a circle so far ahead, or to the left, can mark."""
    middle, spread = HALF * f32(pixels) - place / pitch, radius / pitch + ONE
    return int(max(middle - spread, ZERO)), int(min(middle + spread, f32(pixels - 1)))


@device
def _centre_of(
    robot: Record, row: int, column: int, pixels: int, pitch: float
) -> tuple[float, float]:
    """Where a pixel lies in the world."""
    middle, (cos, sin) = HALF * f32(pixels - 1), facing(robot)
    dx, dy = rotate((middle - f32(row)) * pitch, (middle - f32(column)) * pitch, cos, sin)
    return robot.x + dx, robot.y + dy
