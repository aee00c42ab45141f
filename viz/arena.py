"""The parts of a Stage that are not bodies: its outline, patches, walls and lights."""

import numpy as np
from PIL import Image, ImageDraw

from swarm.simulation.bodies import Stage
from swarm.simulation.regions import Disc, Polygon, Rectangle, sides_of
from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.palette import mix
from swarm.viz.raster import Floats


def draw_patches(ground: Canvas, lens: Lens, stage: Stage) -> None:
    for patch in stage.patches:
        region, shade = patch.region, ground.theme.grey(patch.grey)
        if isinstance(region, Disc):
            ground.discs(lens.pixels(region.centre), lens.scale * region.radius, shade)
        elif isinstance(region, Rectangle | Polygon):
            _fill(ground, lens.pixels(region.corners), shade, inside=True)


def blank_outside(ground: Canvas, lens: Lens, stage: Stage) -> None:
    if stage.outline:
        _fill(ground, lens.pixels(stage.outline.corners), ground.theme.background, inside=False)


def draw_walls(canvas: Canvas, lens: Lens, stage: Stage, width: float) -> None:
    theme = canvas.theme
    block = mix(theme.colour("orange"), theme.background, 0.45)  # unlike any grey of the floor
    hue = block if stage.patches else mix(theme.wall, theme.ink, 0.25)
    for wall in stage.inner_walls:
        if len(wall) > 2:
            canvas.polygons(lens.pixels(wall), hue)
    thin = [wall for wall in stage.inner_walls if len(wall) == 2]
    for segments in (thin, sides_of(stage.outline.corners if stage.outline else ())):
        if segments:
            ends = lens.pixels(segments)
            canvas.lines(ends[:, 0], ends[:, 1], 1.5 * width, hue)


def draw_lights(canvas: Canvas, lens: Lens, stage: Stage) -> None:
    radius = min(max(lens.box.height / 70, 3), 12 * canvas.pen)
    for light in stage.lights:
        for spread, alpha in ((2.2, 0.15), (1.6, 0.25), (1.0, 1.0)):
            canvas.discs(lens.pixels(light.position), spread * radius, canvas.theme.glow, alpha)


def _fill(canvas: Canvas, corners: Floats, shade: Floats, inside: bool) -> None:
    """`Canvas.polygons` takes only convex ones."""
    left, top, right, bottom = map(round, canvas.box)
    if right > left and bottom > top:
        mask = Image.new("L", (right - left, bottom - top), 0 if inside else 255)
        points = (corners - (left + 0.5, top + 0.5)).round().ravel().tolist()
        ImageDraw.Draw(mask).polygon(points, fill=255 if inside else 0)
        canvas.stencil(np.asarray(mask), (left, top), shade)
