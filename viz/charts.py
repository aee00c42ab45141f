"""Small charts, and numbers short enough to stand beside them."""

import math
from collections.abc import Sequence

import numpy as np

from swarm.viz.canvas import Box, Canvas
from swarm.viz.raster import Floats

MOST_POINTS = 200


def short(value: float) -> str:
    """About three digits: 0.25, 12.5, 480, 12.5k, 2M."""
    if not math.isfinite(value):
        return str(value)
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}{suffix}"
    if abs(value) >= 100 or value == round(value):
        return str(round(value))
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def draw_sparkline(canvas: Canvas, box: Box, returns: Sequence[float], horizon: int) -> None:
    """The return so far, with the time limit at the right edge and a line at zero."""
    steps = np.linspace(0, len(returns) - 1, min(len(returns), MOST_POINTS)).round()
    values = np.array([returns[int(step)] for step in steps])
    canvas.clipped(box).fill(canvas.theme.floor)
    points = _fit(box.inset(5), steps / max(horizon, steps[-1], 1), values)
    canvas.lines(points[0], (box.right - 5, points[0, 1]), 1, canvas.theme.wall, 0.6)
    _draw_line(canvas, points, canvas.theme.accent)


def draw_curve(canvas: Canvas, box: Box, curve: Sequence[tuple[float, float]], em: float) -> None:
    """Return against training steps, with its range and its length written in."""
    steps, values = np.array(curve).T
    canvas.clipped(box).fill(canvas.theme.floor)
    left, top, right, bottom = box.inset(0.6 * em)
    size = 0.75 * em
    widths = [
        canvas.text(short(value), (left, y), size, canvas.theme.muted)
        for value, y in ((values.max(), top + 0.2 * em), (values.min(), bottom - 0.2 * em))
    ]
    plot = Box(left + max(widths) + 0.5 * em, top, right, bottom)
    canvas.text(
        f"{short(steps[-1])} steps", (right, bottom - 0.2 * em), size, canvas.theme.muted, align=1
    )
    _draw_line(canvas, _fit(plot, steps / max(steps[-1], 1), values), canvas.theme.glow)


def _fit(box: Box, shares: Floats, values: Floats) -> Floats:
    values = np.nan_to_num(values, posinf=0, neginf=0)
    heights = (values - values.min()) / np.ptp(values) if np.ptp(values) else 0 * values + 0.5
    return np.c_[box.left + box.width * shares, box.bottom - box.height * heights]


def _draw_line(canvas: Canvas, points: Floats, hue: Floats) -> None:
    canvas.lines(points[:-1], points[1:], 1.6, hue)
    canvas.discs(points[-1], 2.6, canvas.theme.ink)
