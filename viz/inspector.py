"""The selected robot's observation and action, as grids of shaded numbers."""

import math

import numpy as np

from swarm.viz.canvas import Box, Canvas
from swarm.viz.charts import short
from swarm.viz.palette import BACKGROUND, FLOOR, INK, MUTED, colour, mix
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox

COLUMNS, ROW = 4, 1.35  # cells in a row, and its height in em, while the numbers fit


def draw_inspector(
    canvas: Canvas, box: Box, sandbox: Sandbox, em: float, floating: bool = False
) -> None:
    if sandbox.selected is None or box.width < 4 * em or (floating and sandbox.keys):
        return
    (team, agent), body = sandbox.seat(sandbox.selected), sandbox.env.stage.bodies[sandbox.selected]
    observation = sandbox.views[team].observation[0, agent].double().numpy()
    command = sandbox.env.world.command[0, sandbox.selected, : len(body.controls.motions[0])]
    action = sandbox.actions.get(team)
    chosen = "" if action is None or action.is_floating_point() else f": no. {action[0, agent]}"

    action_height = math.ceil(len(command) / COLUMNS) * ROW * em
    room = box.height - 4.6 * em - action_height
    height = max(min(math.ceil(len(observation) / COLUMNS) * ROW * em, room), em)
    left, y, right, _ = box
    if floating:
        card = Box(left, y, right, y + 4.6 * em + action_height + height).inset(-0.4 * em)
        canvas.polygons(card.corners, BACKGROUND, 0.85)
    title = f"{body.kind} {agent}" + (" (you)" if sandbox.keys else "")
    canvas.text(title, (left, y + 0.6 * em), em, colour(body.colour), bold=True, room=box.width)
    y += 1.3 * em
    for name, values, tall in (
        (f"action{chosen}", command.double().numpy(), action_height),
        ("observation", observation, height),
    ):
        canvas.text(name, (left, y + 0.8 * em), 0.8 * em, MUTED)
        _draw_cells(canvas, Box(left, y + 1.6 * em, right, y + 1.6 * em + tall), values, em)
        y += 1.6 * em + tall


def _draw_cells(canvas: Canvas, box: Box, values: Floats, em: float) -> None:
    """Orange is positive and blue negative. Too many for their numbers are only shaded."""
    if not len(values):
        return
    written = math.ceil(len(values) / COLUMNS) * 0.9 * em <= box.height
    square = math.ceil(math.sqrt(len(values) * box.width / box.height))
    columns = COLUMNS if written else square
    size = np.array([box.width / columns, box.height / math.ceil(len(values) / columns)])
    row, column = np.divmod(np.arange(len(values)), columns)
    origins = np.array(box[:2]) + np.c_[column, row] * size
    hues = np.where(values[:, None] > 0, colour("orange"), colour("blue"))
    shades = mix(FLOOR, hues, 0.6 * np.tanh(np.abs(np.nan_to_num(values)))[:, None])
    canvas.polygons((origins[:, None] + Box(0, 0, *(size - 1)).corners).round(), shades)
    if written:
        for origin, value in zip(origins, values, strict=True):
            canvas.text(short(value), origin + size * (0.88, 0.47), 0.78 * em, INK, align=1)
