"""The legend under stills: the kinds of body, and the states of any state machine."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from swarm.viz.canvas import Canvas, text_width
from swarm.viz.glyphs import Group, draw_glyphs
from swarm.viz.raster import Floats
from swarm.viz.screen import Screen
from swarm.viz.states import draw_badges, states_of

TYPE, MARK, GAP, LINE = 0.85, 1.5, 1.0, 1.5  # in em


class _Entry(NamedTuple):
    words: str
    draw_mark: Callable[[Canvas, Floats, float], None] | None  # given `at [1, 2]` and a radius


class Legend:
    """It takes as many lines as it needs."""

    def __init__(self, screen: Screen, width: float, em: float) -> None:
        self._em, self.width = em, 0.0
        self._placed: list[tuple[_Entry, float, int]] = []  # with its left edge and its line
        x, line = 0.0, 0
        for entry in _entries(screen):
            length = text_width(entry.words, TYPE * em) + MARK * em * bool(entry.draw_mark)
            if x and (x + length > width or not entry.draw_mark):  # a heading starts a line
                x, line = 0.0, line + 1
            self._placed.append((entry, x, line))
            self.width = min(max(self.width, x + length), width)
            x += length + GAP * em
        self.height = (line + 1) * LINE * em if self._placed else 0.0

    def draw(self, canvas: Canvas, left: float, top: float) -> None:
        em = self._em
        for entry, offset, line in self._placed:
            x, y = left + offset, top + (line + 0.5) * LINE * em
            if entry.draw_mark:
                entry.draw_mark(canvas, np.array([[x + 0.55 * em, y]]), 0.55 * em)
                x += MARK * em
            canvas.text(entry.words, (x, y), TYPE * em, canvas.theme.ink, room=canvas.box.right - x)


def _entries(screen: Screen) -> list[_Entry]:
    entries = [
        _Entry(group.body.kind.replace("_", " "), partial(_draw_body, group))
        for group in screen.kinds()
    ]
    machines = dict.fromkeys((each.source.label, states_of(each)[0]) for each in screen.sandboxes)
    for label, names in machines:
        if names and len(machines) > 1:
            entries.append(_Entry(f"{label}:", None))
        entries += [_Entry(name, partial(_draw_badge, state)) for state, name in enumerate(names)]
    return entries


def _draw_body(group: Group, canvas: Canvas, at: Floats, radius: float) -> None:
    draw_glyphs(canvas, group, at, np.zeros(1), radius, [False])


def _draw_badge(state: int, canvas: Canvas, at: Floats, radius: float) -> None:
    draw_badges(canvas, at, np.array([state]), radius)
