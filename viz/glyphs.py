"""How each sort of body looks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swarm.simulation.bodies import Body
from swarm.viz.camera import FLIP, Lens
from swarm.viz.canvas import Canvas
from swarm.viz.palette import mix
from swarm.viz.raster import Floats
from swarm.viz.snapshot import Snapshot

# In the order of painting. A marker is a zone so small that an agent on it would hide it.
Sort = Literal["zone", "obstacle", "loose", "agent", "marker"]

SMALLEST = 1.3  # pixels of radius: a body never vanishes
DETAILED = 3.5  # below this radius only the disc is drawn
# Strokes in a body's own frame, in radii.
ARROW = np.array([[(0.3, 0.36), (0.7, 0)], [(0.3, -0.36), (0.7, 0)]])
CROSS = np.array([[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]]) * 0.8
EMBLEMS = (
    np.zeros((0, 2, 2)),
    np.array([[(0, -1), (0, 1)]]),
    np.array([[(1, 0), (-0.7, 1)], [(-0.7, 1), (-0.7, -1)], [(-0.7, -1), (1, 0)]]),
    np.array([[(-0.7, -1), (-0.7, 1)], [(0.7, -1), (0.7, 1)]]),
)
LOOSE_EMBLEMS = (EMBLEMS[0], CROSS, *EMBLEMS[1:])  # on a robot, a cross means dead motors


@dataclass(frozen=True)
class Group:
    """The bodies of a stage that are alike."""

    body: Body
    members: NDArray[np.int64]
    sort: Sort
    emblem: int


def draw_group(canvas: Canvas, lens: Lens, group: Group, now: Snapshot) -> None:
    theme, hue = canvas.theme, canvas.theme.colour(group.body.colour)
    radius = max(group.body.reach * lens.scale, SMALLEST)
    shown = group.members[now.active[group.members]]
    at = lens.pixels(now.position[shown])
    if group.body.signal:
        _draw_signals(canvas, group, at, radius, now.signal[shown])
    draw_glyphs(canvas, group, at, now.heading[shown], radius, now.broken[shown])
    if group.body.signal == "led" and radius >= DETAILED:
        lamp = mix(mix(hue, theme.background, 0.55), theme.glow, now.signal[shown, None].clip(0, 1))
        canvas.discs(at, 0.24 * radius, lamp)
    gone = group.members[now.departed[group.members]]
    if len(gone):
        at = lens.pixels(now.position[gone])
        canvas.discs(at, radius, hue, 0.3)
        canvas.rings(at, radius, max(radius / 7, 1), hue)


def draw_glyphs(
    canvas: Canvas, group: Group, at: Floats, heading: Floats, radius: float, broken: ArrayLike
) -> None:
    """Bodies of one group at pixels `at [body, 2]`."""
    body, broken = group.body, np.logical_and(broken, bool(group.body.team))
    theme = canvas.theme
    hue = np.where(broken[:, None], theme.wall, theme.colour(body.colour))
    rim = min(max(radius / 10, 1), 2.5 * canvas.pen)
    inside, alpha, edge = {
        "zone": (hue, 0.16, mix(hue, theme.floor, 0.3)),
        "obstacle": (mix(hue, theme.floor, 0.6), 1, hue),
        "loose": (mix(hue, theme.floor, 0.35), 1, hue),
        "agent": (hue, 1, mix(hue, theme.ink, 0.45)),
        "marker": (hue, 0.55, hue),
    }[group.sort]
    _draw_shapes(canvas, body, at, heading, radius, inside, alpha, edge, rim)
    if radius < DETAILED:
        return
    emblems, stroke = EMBLEMS if body.team else LOOSE_EMBLEMS, max(radius / 5.5, 1.1)
    emblem = emblems[group.emblem % len(emblems)]
    if not body.team:
        _draw_strokes(canvas, 0.4 * emblem, at, heading, radius, min(stroke, 4), theme.ink)
        return
    if body.drive and body.drive.kind == "differential":
        _draw_strokes(canvas, ARROW, at, heading, radius, stroke, theme.background)
    emblem = 0.2 * emblem - (0.52 if body.signal == "led" else 0.25 if body.drive else 0, 0)
    _draw_strokes(canvas, emblem, at, heading, radius, 0.75 * stroke, theme.background)
    _draw_strokes(canvas, CROSS, at[broken], 0 * heading[broken], radius, 0.8 * stroke, theme.ink)


def posed(points: ArrayLike, at: Floats, heading: Floats, scale: float) -> Floats:
    """Pixels `[body, ..., 2]` of `points [..., 2]` that are given in each body's own frame."""
    cos, sin = np.cos(heading), np.sin(heading)
    frames = scale * np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) * FLIP
    pixels: Floats = np.reshape(points, (-1, 2)) @ frames + at[:, None]
    return pixels.reshape(len(at), *np.shape(points))


def _draw_shapes(
    canvas: Canvas, body: Body, at: Floats, heading: Floats, radius: float,
    inside: Floats, alpha: float, edge: Floats, rim: float,
) -> None:  # fmt: skip
    if radius < DETAILED:
        canvas.discs(at, radius, mix(inside, edge, 0.3), max(alpha, 0.5))
    elif body.corners:
        corners = posed(body.corners, at, heading, radius / body.reach)
        canvas.polygons(corners, inside, alpha)
        canvas.outlines(corners, rim, edge)
    else:
        canvas.discs(at, radius - rim / 2, inside, alpha)
        canvas.rings(at, radius, rim, edge)


def _draw_strokes(
    canvas: Canvas, strokes: Floats, at: Floats, heading: Floats, radius: float, width: float,
    ink: Floats,
) -> None:  # fmt: skip
    if len(strokes) and len(at):
        ends = posed(strokes, at, heading, radius)
        canvas.lines(ends[:, :, 0], ends[:, :, 1], width, ink)


def _draw_signals(canvas: Canvas, group: Group, at: Floats, radius: float, level: Floats) -> None:
    """An LED glows; a speaker sends out ripples."""
    at, level = at[level > 0.02], level[level > 0.02].clip(0, 1)
    if group.body.signal == "led":
        for spread in (1.75, 1.5, 1.25)[0 if radius >= DETAILED else 2 :]:
            canvas.discs(at, spread * radius, canvas.theme.glow, 0.13 * level)
    elif radius >= DETAILED:
        hue = canvas.theme.colour(group.body.colour)
        for spread, alpha in ((1.4, 0.5), (1.8, 0.22)):
            canvas.rings(at, spread * radius, max(radius / 12, 1), hue, alpha * level)
