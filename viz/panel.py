"""A tile's captions and figures: beside the arena in a wide tile, around it in a tall one.

Sizes are in `em`, the height of the type, which follows the size of the tile.
"""

import math

from swarm.viz.canvas import Box, Canvas, text_width
from swarm.viz.charts import draw_curve, draw_sparkline, short
from swarm.viz.inspector import draw_inspector
from swarm.viz.playback import Playback
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox

SIDE, GAP, HEAD, FOOT, CURVE = 15.0, 1.2, 2.2, 3.2, 4.5


def split(tile: Box, em: float, aspect: float, with_curve: bool) -> tuple[Box, Box]:
    """The arena's box and the panel's, whichever way gives an arena of `aspect` more room."""
    side, foot = (SIDE + GAP) * em, (FOOT + CURVE * with_curve) * em
    beside = max(min(tile.width - side, aspect * tile.height), 0)
    around = max(min(tile.width, aspect * (tile.height - HEAD * em - foot)), 0)
    x, y = tile.centre
    if beside >= around:
        left, half = x - (beside + side) / 2, max(beside / aspect, min(tile.height, 30 * em)) / 2
        arena = Box(left, y - half, left + beside, y + half)
        return arena, Box(arena.right + GAP * em, arena.top, arena.right + side, arena.bottom)
    top, half = (
        y - (around / aspect + HEAD * em + foot) / 2,
        max(around, min(tile.width, 20 * em)) / 2,
    )
    arena = Box(x - half, top + HEAD * em, x + half, top + HEAD * em + around / aspect)
    return arena, Box(arena.left, top, arena.right, arena.bottom + foot)


def draw_panel(canvas: Canvas, arena: Box, panel: Box, playback: Playback, em: float) -> None:
    if panel.left > arena.left:
        _draw_beside(canvas.clipped(panel), playback, em)
    else:
        _draw_around(canvas.clipped(panel), arena, playback, em)


def _draw_beside(canvas: Canvas, playback: Playback, em: float) -> None:
    (left, y, right, bottom), source = canvas.box, playback.source
    canvas.text(
        source.label, (left, y + 0.8 * em), 1.5 * em, canvas.theme.ink, bold=True, room=right - left
    )
    y += 2.5 * em
    for line in filter(None, (source.task, source.note)):
        canvas.text(line, (left, y), 0.9 * em, canvas.theme.muted, room=right - left)
        y += 1.35 * em
    y += 0.9 * em
    for name, value in {"time": f"{playback.time:.1f} s", **_figures(playback)}.items():
        width = canvas.text(value, (right, y), em, _hue(canvas, name, value), align=1, bold=True)
        canvas.text(name, (left, y), em, canvas.theme.muted, room=right - left - width - em / 2)
        y += 1.6 * em
    y = _caption(canvas, "return in this episode", y + 0.6 * em, em)
    _draw_returns(canvas, Box(left, y, right, y + 3.2 * em), playback)
    y += 4.6 * em
    if source.curve:
        y = _caption(canvas, "return in training", y, em)
        draw_curve(canvas, Box(left, y, right, y + 6 * em), source.curve, em)
        y += 7.4 * em
    if isinstance(playback, Sandbox):
        draw_inspector(canvas, Box(left, y - em / 2, right, bottom), playback, em)


def _draw_around(canvas: Canvas, arena: Box, playback: Playback, em: float) -> None:
    (left, top, right, bottom), source = canvas.box, playback.source
    y, clock = top + em, text_width("000.0 s", em)
    canvas.text(f"{playback.time:.1f} s", (right, y), em, canvas.theme.muted, align=1)
    room = right - left - clock
    x = (
        left
        + canvas.text(source.label, (left, y), 1.2 * em, canvas.theme.ink, bold=True, room=room)
        + 0.7 * em
    )
    if (room := right - clock - x) > 3 * em:
        canvas.text(source.task, (x, y + 0.05 * em), 0.9 * em, canvas.theme.muted, room=room)

    x, y = left, arena.bottom + 0.5 * em
    chart = Box(right - 0.3 * (right - left), y, right, y + (FOOT - 0.6) * em)
    for name, value in _figures(playback).items():
        width = max(text_width(name, 0.8 * em), 3.6 * em)
        if x + width > chart.left:
            break
        canvas.text(name, (x, y + 0.55 * em), 0.8 * em, canvas.theme.muted)
        canvas.text(value, (x, y + 1.85 * em), 1.1 * em, _hue(canvas, name, value), bold=True)
        x += width + 0.9 * em
    _draw_returns(canvas, chart, playback)
    if source.curve and bottom - chart.bottom > 2 * em:
        draw_curve(canvas, Box(left, chart.bottom + 0.5 * em, right, bottom), source.curve, em)
    if isinstance(playback, Sandbox):
        left, top, right, bottom = arena.inset(0.8 * em)
        card = Box(left, top, min(left + 13 * em, right), bottom)
        draw_inspector(canvas, card, playback, 0.85 * em, floating=True)


def _figures(playback: Playback) -> dict[str, str]:
    figures = {"return": short(playback.returns[-1])}
    figures |= {name.replace("_", " "): short(value) for name, value in playback.metrics.items()}
    if playback.metrics.get("success") in (0, 1):
        undecided = "no" if playback.finished else "…"
        figures["success"] = "yes" if playback.metrics["success"] else undecided
    return figures


def _hue(canvas: Canvas, name: str, value: str) -> Floats:
    return canvas.theme.colour("green") if (name, value) == ("success", "yes") else canvas.theme.ink


def _caption(canvas: Canvas, words: str, y: float, em: float) -> float:
    canvas.text(words, (canvas.box.left, y), 0.8 * em, canvas.theme.muted)
    return y + 0.8 * em


def _draw_returns(canvas: Canvas, box: Box, playback: Playback) -> None:
    horizon = 0
    if isinstance(playback, Sandbox):
        horizon = math.ceil(playback.env.scenario.horizon / playback.env.repeat)
    draw_sparkline(canvas, box, playback.returns, horizon)
