"""What is almost surely a mistake in a scenario, although it can be trained on."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import scipy  # it imports its slow parts only when they are used
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from swarm.core.errors import UsageError
from swarm.core.noise import episode_seeds
from swarm.rules.scenario import Rules
from swarm.simulation.bodies import Stage
from swarm.simulation.regions import is_inside, sides_of
from swarm.simulation.scenario import RobotScenario, Scenario
from swarm.simulation.world import World
from swarm.viz.palette import colour

STARTS = 32  # episodes whose starts are looked at
PIXELS = 512  # along each side of the picture in which walls are traced


def doubts(scenario: Scenario) -> Iterator[str]:
    name, stage = type(scenario).__name__, scenario.stage()
    for body in dict.fromkeys((body.kind, str(body.colour)) for body in stage.bodies):
        try:
            colour(body[1])
        except UsageError as error:
            yield f"{name}.stage gives {body[0]!r} an {error}"
    if scenario.size_option not in ("", *(option.name for option in fields(scenario))):
        yield f"{name}.size_option is {scenario.size_option!r}, which is not one of its options"
    if isinstance(scenario, RobotScenario):
        start = "start" if isinstance(scenario, Rules) else "spawn"
        world = scenario.spawn(World.blank(stage, episode_seeds(STARTS, "check")))
        for team in stage.teams:
            if fault := _misplaced(
                stage, world.position(team)[world.present(team)].numpy(force=True)
            ):
                yield f"{name}.{start} starts robots of {team!r} {fault}"


def _misplaced(stage: Stage, points: NDArray[np.float32]) -> str | None:
    """`points [robot, (x, y)]` are where one team's robots start."""
    beyond = (np.abs(points) > np.divide(stage.size, 2)).any(1) & stage.bounded
    if beyond.any():
        width, height = stage.size
        return f"outside the {width:g} x {height:g} m arena, as at {_shown(points[beyond][0])}"
    if stage.outline:
        within = np.array([is_inside(stage.outline.table, x, y, at=0) for x, y in points], bool)
        if not within.all():
            return f"outside the arena's outline, as at {_shown(points[~within][0])}"
    if stage.inner_walls and len(points):
        sides = [side for wall in stage.inner_walls for side in sides_of(wall)]
        inside, outside = _sides(np.array(sides), points)
        if inside.any() and outside.any():
            return (
                f"both inside and outside its closed walls, as at {_shown(points[inside][0])} and "
                f"{_shown(points[outside][0])}; give scatter() a size and a centre on one side"
            )
    return None


def _sides(
    walls: NDArray[np.float64], points: NDArray[np.float32]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which points `walls [wall, end, (x, y)]` enclose, and which they leave a way out."""
    reach = 1.05 * max(np.abs(walls).max(), np.abs(points).max()) or 1.0
    picture = Image.new("1", (PIXELS, PIXELS), 1)
    for ends in (walls / reach + 1) * PIXELS / 2:
        ImageDraw.Draw(picture).line(ends.ravel().tolist(), fill=0, width=3)
    regions, _ = scipy.ndimage.label(np.array(picture))  # 0 on a wall, and 1 from the corner on
    column, row = ((points / reach + 1) * PIXELS / 2).astype(int).T
    return regions[row, column] > 1, regions[row, column] == 1


def _shown(point: NDArray[np.float32]) -> str:
    return f"({point[0]:.2f}, {point[1]:.2f})"
