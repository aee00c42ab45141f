"""The selected robot's action, and the named parts of its observation, as grids of shaded cells."""

import math
from typing import NamedTuple

import numpy as np

from swarm.core.layout import IMAGE, SET
from swarm.epuck import behaviours
from swarm.epuck.mission import BEHAVIOURS
from swarm.sensors.layout import sensor_layout
from swarm.viz.canvas import Box, Canvas
from swarm.viz.charts import short
from swarm.viz.palette import mix
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox

COLUMNS = 4  # cells in a row of a vector, while their numbers fit
TITLE, LABEL, ROW = 1.3, 1.3, 1.35  # heights in em
WIDEST_NUMBER = 2.4  # em


class _Grid(NamedTuple):
    name: str
    values: Floats  # a vector, `[member, feature]` or `[channel, height, width]`

    def height(self, width: float, em: float) -> float:
        """What it would like."""
        if self.values.ndim == IMAGE:
            channels, rows, columns = self.values.shape
            return width / max(channels, 2) * rows / columns
        rows = (
            len(self.values) if self.values.ndim == SET else math.ceil(self.values.size / COLUMNS)
        )
        return rows * ROW * em


def draw_inspector(
    canvas: Canvas, box: Box, sandbox: Sandbox, em: float, floating: bool = False
) -> None:
    if sandbox.selected is None or box.width < 4 * em or (floating and sandbox.keys):
        return
    (team, agent), body = sandbox.seat(sandbox.selected), sandbox.env.stage.bodies[sandbox.selected]
    width = body.controls.size or len(body.controls.motions[0])
    command = sandbox.env.world.command[0, sandbox.selected, :width]
    action = sandbox.actions.get(team)
    chosen = "" if action is None or action.is_floating_point() else f": no. {action[0, agent]}"
    if chosen and action is not None and body.controls == BEHAVIOURS:
        chosen = f": {behaviours.NAMES[int(action[0, agent])]}"
    parts = observation_parts(sandbox)
    if (TITLE + (LABEL + 0.5) * (len(parts) + 1)) * em > box.height:  # no room for the names
        parts = [_Grid("observation", sandbox.views[team].observation[0, agent].double().numpy())]
    grids = [_Grid(f"action{chosen}", command.double().numpy()), *parts]

    text_height = (TITLE + LABEL * len(grids)) * em
    wishes = [grid.height(box.width, em) for grid in grids]
    heights = _shared_out(max(box.height - text_height, em), wishes)
    left, y, right, _ = box
    if floating:
        card = Box(left, y, right, y + text_height + sum(heights)).inset(-0.4 * em)
        canvas.polygons(card.corners, canvas.theme.background, 0.85)
    title = f"{body.kind} {agent}" + (" (you)" if sandbox.keys else "")
    canvas.text(
        title, (left, y + 0.6 * em), em, canvas.theme.colour(body.colour), bold=True, room=box.width
    )
    y += TITLE * em
    for grid, height in zip(grids, heights, strict=True):
        canvas.text(grid.name, (left, y + 0.7 * em), 0.8 * em, canvas.theme.muted, room=box.width)
        y += LABEL * em
        draw = _draw_image if grid.values.ndim == IMAGE else _draw_numbers
        if grid.values.size:
            draw(canvas, Box(left, y, right, y + height), grid.values, em)
        y += height


def observation_parts(sandbox: Sandbox) -> list[_Grid]:
    """Of the selected robot. A role's own sensors name them, where the team's layout cannot."""
    assert sandbox.selected is not None
    (team, agent), body = sandbox.seat(sandbox.selected), sandbox.env.stage.bodies[sandbox.selected]
    observation, layout = sandbox.views[team].observation[0, agent], sandbox.env.teams[team].layout
    if len(layout.slices) == 1 and hasattr(sandbox.env.scenario, "rules") and body.sensors:
        own = sensor_layout(body.sensors)
        layout = own if own.size <= layout.size else layout
    parts = []
    for name, values in layout.split(observation).items():
        if name in layout.sets:
            features, mask = layout.members(observation, name)
            name, values = f"{name}: {int(mask.sum())} of {len(mask)}", features[mask]
        parts.append(_Grid(name, values.double().numpy()))
    return parts


def _shared_out(room: float, wishes: list[float]) -> list[float]:
    """Small wishes are met, and the large ones share the rest equally."""
    heights = list(wishes)
    for done, index in enumerate(np.argsort(wishes)):
        heights[index] = min(wishes[index], room / (len(wishes) - done))
        room -= heights[index]
    return heights


def _draw_numbers(canvas: Canvas, box: Box, values: Floats, em: float) -> None:
    """A set has a row for each member. Too many for their numbers are only shaded."""
    columns = values.shape[1] if values.ndim == SET else COLUMNS
    is_written = math.ceil(values.size / columns) * 0.9 * em <= box.height
    is_written &= columns <= max(COLUMNS, box.width / (WIDEST_NUMBER * em))
    if not is_written and values.ndim != SET:
        columns = math.ceil(math.sqrt(values.size * box.width / box.height))
    origins, size = _draw_cells(canvas, box, values.ravel(), columns, gap=1)
    if is_written:
        for origin, value in zip(origins, values.ravel(), strict=True):
            canvas.text(
                short(value), origin + size * (0.88, 0.47), 0.78 * em, canvas.theme.ink, align=1
            )


def _draw_image(canvas: Canvas, box: Box, values: Floats, em: float) -> None:
    """Its channels side by side."""
    channels, rows, columns = values.shape
    pixel = min(box.height / rows, (box.width / channels - 2) / columns)
    for index, channel in enumerate(values):
        left = box.left + index * (columns * pixel + 2)
        square = Box(left, box.top, left + columns * pixel, box.top + rows * pixel)
        _draw_cells(canvas, square, 3 * channel.ravel(), columns, gap=0)


def _draw_cells(
    canvas: Canvas, box: Box, values: Floats, columns: int, gap: int
) -> tuple[Floats, Floats]:
    """Orange is positive and blue negative. Returns the cells' corners, and their size."""
    size = np.array([box.width / columns, box.height / math.ceil(len(values) / columns)])
    row, column = np.divmod(np.arange(len(values)), columns)
    origins = np.array(box[:2]) + np.c_[column, row] * size
    hues = np.where(values[:, None] > 0, canvas.theme.colour("orange"), canvas.theme.colour("blue"))
    shades = mix(canvas.theme.floor, hues, 0.6 * np.tanh(np.abs(np.nan_to_num(values)))[:, None])
    cell = Box(0, 0, *np.maximum(size - gap, np.minimum(size, 1)))
    canvas.polygons((origins[:, None] + cell.corners).round(), shades)
    return origins, size
