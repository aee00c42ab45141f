"""Draws any Stage from its data alone: floor, zones, walls, bodies and joints."""

import math
from typing import get_args

import numpy as np

from swarm.core.errors import UsageError
from swarm.sensors.floor import UNPAINTED
from swarm.simulation.bodies import Body, Stage
from swarm.viz.arena import blank_outside, draw_lights, draw_patches, draw_walls
from swarm.viz.camera import Lens
from swarm.viz.canvas import Box, Canvas, text_width
from swarm.viz.glyphs import Group, Sort, draw_group
from swarm.viz.joints import JointDrawing
from swarm.viz.palette import Theme, mix
from swarm.viz.raster import Floats
from swarm.viz.snapshot import Snapshot


class Scene:
    """Bodies that look alike are drawn in one call, so the cost in Python is that of the kinds."""

    def __init__(self, stage: Stage) -> None:
        if not all(stage.size):
            raise UsageError("this task has no space, so there is nothing to draw")
        self.stage = stage
        self.groups, self.joints = _groups(stage.bodies), JointDrawing(stage)
        self.reach = np.array([body.reach for body in stage.bodies])
        self.agents = np.array([bool(body.team) for body in stage.bodies])
        self.movable = np.array([not body.fixed for body in stage.bodies])

    def colours(self, theme: Theme) -> Floats:
        """`[body, 3]`"""
        colours = np.empty((len(self.reach), 3))
        for group in self.groups:
            colours[group.members] = theme.colour(group.body.colour)
        return colours

    def extent(self, now: Snapshot) -> Floats:
        """The width and height to show: the arena, and without walls whoever has left it."""
        if self.stage.bounded:
            lights = np.abs([light.position for light in self.stage.lights] or [(0, 0)]).max(0)
            return np.maximum(
                self.stage.size, np.minimum(2.1 * lights, np.multiply(self.stage.size, 1.3))
            )
        furthest = (np.abs(now.position) + 1.5 * self.reach[:, None])[now.active].max(initial=0)
        return np.array(self.stage.size) * max(1.0, 2 * furthest / min(self.stage.size))

    def floor(self, lens: Lens) -> Box:
        """Where the arena lies, in pixels."""
        if not self.stage.bounded:
            return lens.box
        width, height = self.stage.size
        return Box(*lens.pixels([(-width / 2, height / 2), (width / 2, -height / 2)]).flat)

    def draw(self, canvas: Canvas, lens: Lens, now: Snapshot) -> None:
        self.draw_ground(canvas, lens, now)
        self.draw_bodies(canvas, lens, now)

    def draw_ground(self, canvas: Canvas, lens: Lens, now: Snapshot) -> None:
        ground = canvas.clipped(self.floor(lens))
        ground.fill(canvas.theme.grey(UNPAINTED) if self.stage.patches else canvas.theme.floor)
        if not self.stage.patches:
            _draw_grid(ground, lens)
        draw_patches(ground, lens, self.stage)
        for group in self.groups:
            if group.sort == "zone":
                draw_group(ground, lens, group, now)
                _name_zones(ground, lens, group, now)
        blank_outside(ground, lens, self.stage)

    def draw_bodies(self, canvas: Canvas, lens: Lens, now: Snapshot) -> None:
        width = min(max(lens.box.height / 200, 1.5), 4 * canvas.pen)
        if self.stage.bounded and not self.stage.outline:
            canvas.outlines(self.floor(lens).inset(-width / 2).corners, width, canvas.theme.wall)
        draw_walls(canvas, lens, self.stage, width)
        draw_lights(canvas, lens, self.stage)
        for group in self.groups:
            if group.sort != "zone":
                draw_group(canvas, lens, group, now)
        self._draw_grips(canvas, lens, now)
        self.joints.draw(canvas, lens, now)

    def _draw_grips(self, canvas: Canvas, lens: Lens, now: Snapshot) -> None:
        """A clamp across the holder's rim, on the side of what it holds."""
        holders = np.flatnonzero((now.grip >= 0) & now.active)
        own, held = (lens.pixels(now.position[index]) for index in (holders, now.grip[holders]))
        towards = (held - own) / np.linalg.norm(held - own, axis=-1, keepdims=True).clip(1e-9)
        radius = lens.scale * self.reach[holders, None]
        start, end = own + 0.8 * radius * towards, own + 1.45 * radius * towards
        canvas.lines(start, end, 0.3 * radius[:, 0], canvas.theme.ink)
        canvas.discs(end, 0.3 * radius[:, 0], canvas.theme.ink)


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


def grid_step(lens: Lens) -> float:
    return round_step(max(min(lens.box.width, lens.box.height) / 12, 24) / lens.scale)


def _draw_grid(ground: Canvas, lens: Lens) -> None:
    step, (left, top, right, bottom) = grid_step(lens), ground.box
    origin, spacing = lens.pixels((0, 0)), step * lens.scale
    for x in np.arange(left + (origin[0] - left) % spacing, right, spacing).round():
        ground.clipped(Box(x, top, x + 1, bottom)).fill(ground.theme.grid)
    for y in np.arange(top + (origin[1] - top) % spacing, bottom, spacing).round():
        ground.clipped(Box(left, y, right, y + 1)).fill(ground.theme.grid)


def _name_zones(ground: Canvas, lens: Lens, group: Group, now: Snapshot) -> None:
    """Write a zone's kind in it, where there is room and they are few."""
    name, across = group.body.kind.replace("_", " "), 2 * group.body.reach * lens.scale
    size, theme = ground.pen * min(max(across / ground.pen / 8, 10), 16), ground.theme
    hue = mix(theme.colour(group.body.colour), theme.muted, 0.3)
    if len(group.members) <= 16 and text_width(name, size) < 0.85 * across:
        for at in lens.pixels(now.position[group.members[now.active[group.members]]]):
            ground.text(name, at, size, hue, align=0.5)


def _groups(bodies: tuple[Body, ...]) -> list[Group]:
    """In the order of painting: by sort, and then the larger first."""
    members: dict[Body, list[int]] = {}
    for index, body in enumerate(bodies):
        members.setdefault(body, []).append(index)
    # Kinds that could be confused differ by an emblem as well as by colour: the roles of a
    # team, and the loose objects.
    rivals: dict[str, list[str]] = {}
    smallest, groups = min(body.reach for body in members if body.team), []
    for body, found in members.items():
        kinds = [] if body.fixed else rivals.setdefault(body.team, [])
        if body.kind not in kinds:
            kinds.append(body.kind)
        groups.append(Group(body, np.array(found), _sort(body, smallest), kinds.index(body.kind)))
    return sorted(groups, key=lambda group: (get_args(Sort).index(group.sort), -group.body.reach))


def _sort(body: Body, smallest_agent: float) -> Sort:
    if body.team:
        return "agent"
    if not body.fixed:
        return "loose"
    if body.solid:
        return "obstacle"
    return "zone" if body.reach > smallest_agent else "marker"
