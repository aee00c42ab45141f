"""Lines of sight for a group of robots at a time, which are the lanes of a vector.

A group is a run of the scene's arranged `order`. In a crowd, those are neighbours in the grid.
"""

import math

from swarm.backend.kernel import FAR, HALF, ZERO, Array, Record, device, u32
from swarm.backend.vectors import Mask, Vector, at_least
from swarm.physics.scene import Scene, search
from swarm.physics.shapes import is_polygon, ray_to_polygon

Lines = tuple[Vector, Vector, Vector, Vector]  # x, y, and a unit direction


@device
def near_group(scene: Scene, first: int, stop: int, arranged: int, reach: float) -> int:
    """As `search`, for the shapes that may be within `reach` of those in these slots.

    Without a grid that is all of them, so the first group's list serves the later ones too.
    """
    if scene.grid[0].largest < 0:
        if first == 0:
            for slot in range(arranged):
                scene.found[slot] = scene.order[slot]
        return arranged
    left, bottom, right, top = FAR, FAR, -FAR, -FAR
    for slot in range(first, stop):
        x, y = scene.circles[0, u32(slot)], scene.circles[1, u32(slot)]
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    radius = HALF * math.sqrt((right - left) ** 2 + (top - bottom) ** 2) + reach
    return search(scene, HALF * (left + right), HALF * (bottom + top), radius)


@device
def enters(shape: Record, edges: Array, lines: Lines, length: Vector) -> Mask:
    """Whether each line enters the shape within its `length`. One from its centre does not."""
    x, y, dx, dy = lines
    if not is_polygon(shape):
        ahead = (shape.x - x) * dx + (shape.y - y) * dy
        aside = (shape.x - x) * dy - (shape.y - y) * dx
        beyond = at_least(ahead - length, ZERO)
        return (ahead > ZERO) & (aside * aside + beyond * beyond < shape.radius * shape.radius)
    return ray_to_polygon(shape, edges, x, y, dx, dy) < length
