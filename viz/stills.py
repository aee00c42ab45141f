"""Moments of one episode as a PNG for a paper: the arenas alone, each with its time."""

import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from swarm.core.errors import UsageError
from swarm.io.storage import write_whole
from swarm.viz.canvas import Box, Canvas
from swarm.viz.legend import Legend
from swarm.viz.playback import Playback
from swarm.viz.raster import Pixels
from swarm.viz.screen import Screen

MOST_STILLS = 24  # of a team
TRAIL_STEPS = 150  # longer than in a film, as only the trails show motion here
SIDE, WIDEST, LONGEST_ROW = 800, 2400, 6  # unless a size is given: pixels, pixels, stills
SMALLEST = 40  # pixels across an arena
DPI = 300
CAPTION, GAP = 1.6, 0.6  # in em, the height of the type
SCREEN_EM = 15  # pixels: lines thicken in step with type that is larger than this


def record_stills(
    screen: Screen, path: Path, count: int, duration: float, size: tuple[int, int] | None
) -> None:
    content = io.BytesIO()
    Image.fromarray(draw_stills(screen, count, duration, size)).save(content, "PNG", dpi=(DPI, DPI))
    write_whole(path, content.getvalue())


def draw_stills(
    screen: Screen, count: int, duration: float, size: tuple[int, int] | None
) -> Pixels:
    """`count` stills of each team, over its first episode or the first `duration` seconds of it."""
    sheet = _Sheet(screen, count, size)
    canvas = replace(Canvas.blank(*sheet.size, screen.theme), pen=max(sheet.em / SCREEN_EM, 1))
    screen.start(0)
    for playback in screen.playbacks:  # only playing an episode tells how long it lasts
        playback.advance(duration)
    lengths = [playback.steps for playback in screen.playbacks]
    for sandbox in screen.sandboxes:
        sandbox.trail_steps = TRAIL_STEPS
    screen.start(0)
    for row, (playback, length) in enumerate(zip(screen.playbacks, lengths, strict=True)):
        for column, step in enumerate(spread(length, count)):
            playback.advance((step - playback.steps) * playback.dt)
            arena = sheet.arena(row * count + column)
            screen.draw_arena(canvas.clipped(arena), playback, sheet.em)
            name = _name(screen, playback) if column == 0 else ""
            _draw_caption(canvas, arena, name, playback.time, sheet.em)
    last = sheet.arena(len(lengths) * count - 1)
    left = min(sheet.arena(0).left, sheet.size[0] - sheet.legend.width - GAP * sheet.em)
    sheet.legend.draw(canvas, left, last.bottom + GAP * sheet.em / 2)
    return canvas.pixels


def spread(length: int, count: int) -> list[int]:
    """Evenly spaced steps from the first to the last. A single still shows the last."""
    return [length] if count == 1 else [round(step) for step in np.linspace(0, length, count)]


class _Sheet:
    """Equal arenas in a grid, each under its caption, and the legend beneath them all."""

    def __init__(self, screen: Screen, count: int, size: tuple[int, int] | None) -> None:
        teams = len(screen.playbacks)
        self._total, self._aspect = teams * count, max(screen.aspects)
        is_table = teams > 1 and count > 1  # a row for each team
        if size:
            self.em = self._type_size(size[0] * size[1])
            self.legend = Legend(screen, size[0] - 2 * GAP * self.em, self.em)
            self.size = size
            choices = [count] if is_table else range(self._total, 0, -1)
            self._columns = max(choices, key=self._arena_width)
        else:
            rows = teams if is_table else math.ceil(self._total / LONGEST_ROW)
            self._columns = math.ceil(self._total / rows)
            width = min(SIDE * self._aspect**0.5, WIDEST / self._columns)
            self.em = self._type_size(self._total * width**2 / self._aspect)
            across = self._columns * (width + GAP * self.em) + GAP * self.em
            self.legend = Legend(screen, across - 2 * GAP * self.em, self.em)
            down = rows * (width / self._aspect + (CAPTION + GAP) * self.em) + self.legend.height
            self.size = math.ceil(across), math.ceil(down)
        self._width = self._arena_width(self._columns)
        if self._width < SMALLEST:
            raise UsageError(
                f"{self._total} stills do not fit in {self.size[0]}x{self.size[1]} pixels; "
                "give a larger --size, or fewer --stills"
            )

        # What the size leaves over goes to the margins.
        rows = math.ceil(self._total / self._columns)
        across = self._columns * (self._width + GAP * self.em)
        down = rows * (self._width / self._aspect + (CAPTION + GAP) * self.em) + self.legend.height
        self._left, self._top = (self.size[0] - across) / 2, (self.size[1] - down) / 2

    def arena(self, index: int) -> Box:
        (row, column), em = divmod(index, self._columns), self.em
        height = self._width / self._aspect
        left = self._left + column * (self._width + GAP * em) + GAP * em / 2
        top = self._top + row * (height + (CAPTION + GAP) * em) + CAPTION * em
        return Box(left, top, left + self._width, top + height)

    def _arena_width(self, columns: int) -> float:
        rows, (width, height) = math.ceil(self._total / columns), self.size
        across = (width - GAP * self.em) / columns - GAP * self.em
        down = (height - self.legend.height) / rows - (CAPTION + GAP) * self.em
        return min(across, down * self._aspect)

    def _type_size(self, area: float) -> float:
        """Large enough to read when the whole picture is printed across a column or a page."""
        return max(min(math.sqrt(area) / 30, math.sqrt(area / self._total) / 16), 10)


def _name(screen: Screen, playback: Playback) -> str:
    """What tells this team from the others. One alone is named by the paper's own caption."""
    sources, own = [each.source for each in screen.playbacks], playback.source
    if len({source.task for source in sources}) > 1:
        return f"{own.label}, {own.task}"
    return own.label if len(sources) > 1 else ""


def _draw_caption(canvas: Canvas, arena: Box, name: str, time: float, em: float) -> None:
    y, ink = arena.top - 0.45 * CAPTION * em, canvas.theme.ink
    width = canvas.text(f"t = {round(time, 2):g} s", (arena.right, y), em, ink, align=1)
    canvas.text(name, (arena.left, y), em, ink, bold=True, room=arena.width - width - em / 2)
