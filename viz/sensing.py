"""The sensors that a Body declares, drawn as they read the world."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swarm.epuck.robot import Proximity
from swarm.sensors.camera import Camera
from swarm.sensors.range_and_bearing import RangeAndBearing
from swarm.sensors.rays import LineOfSight, Rays, proximity
from swarm.sensors.sets import Neighbours
from swarm.sensors.sound import Microphones, microphones
from swarm.simulation.bodies import Sensor
from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.glyphs import Group, posed
from swarm.viz.palette import mix
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox
from swarm.viz.snapshot import Snapshot

SHORTENED = 2.6  # radii: the cameras of a whole swarm, at their true reach, would hide it
ARC_PIECES = 48  # in a full circle


def draw_sensors(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    """Every robot's, or only those of the selected one."""
    for group in sandbox.scene.groups:
        shown = group.members[now.active[group.members]]
        if sandbox.selected is not None:
            shown = shown[shown == sandbox.selected]
        if group.body.team and len(shown):
            sensing = _Sensing(canvas, lens, sandbox, now, group, shown)
            for sensor in group.body.sensors:
                sensing.draw(sensor)


class _Sensing:
    """Some robots of one group, whose sensors are drawn in their own frames."""

    def __init__(
        self, canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot, group: Group,
        shown: NDArray[np.int64],
    ) -> None:  # fmt: skip
        self.canvas, self.body, self.world = canvas, group.body, sandbox.world_at(now)
        self.theme, self.pen = canvas.theme, canvas.pen
        self.at = lens.pixels(now.position[shown])
        self.heading = now.heading[shown]
        self.scale = lens.scale
        self.rows = shown - self.world.stage.span(self.body.team).start
        self.furthest = float(np.hypot(*sandbox.scene.extent(now)))

    def draw(self, sensor: Sensor) -> None:
        match sensor:
            case Rays():
                self._rays(Rays(sensor.angles, min(sensor.reach, self.furthest)))
            case LineOfSight():
                self._rays(Rays((0.0,), min(sensor.reach, self.furthest)))
            case Proximity():
                self._rays(sensor.rays)
            case RangeAndBearing() | Neighbours() if (
                len(self.at) == 1 and sensor.reach < self.furthest
            ):
                self.canvas.rings(
                    self.at, self.scale * sensor.reach, self.pen, self.theme.accent, 0.5
                )
            case Camera():
                self._camera(sensor)
            case Microphones():
                self._microphones(sensor)

    def _rays(self, rays: Rays) -> None:
        """Each ends where it meets something, and is then lit."""
        near = proximity(self.world, self.body.team, rays)[0].numpy()[self.rows]
        start, tip = (self._around(rays.angles, self.body.reach + r) for r in (0, rays.reach))
        end, hit = tip + near[..., None] * (start - tip), near > 0
        hues = np.where(hit[..., None], self.theme.glow, self.theme.accent)
        self.canvas.lines(start, end, 1.2 * self.pen, hues, np.where(hit, 0.75, 0.3))
        self.canvas.discs(
            end[hit], min(max(self.scale * self.body.reach / 7, 1), 3), self.theme.glow
        )

    def _camera(self, camera: Camera) -> None:
        """Sectors shaded in turn."""
        alone = len(self.at) == 1
        reach = min(camera.reach, self.furthest if alone else SHORTENED * self.body.reach)
        edges = np.array(camera.edges)
        pieces = int(np.ceil(ARC_PIECES * (edges[1] - edges[0]) / (2 * np.pi)))
        arcs = self._around(np.linspace(edges[:-1], edges[1:], pieces + 1).T, reach)
        centre = self.at[:, None, None]
        if camera.sectors > 1 and edges[1] - edges[0] <= np.pi:  # wider ones are not convex
            apex = np.broadcast_to(centre, (*arcs.shape[:2], 1, 2))
            self.canvas.polygons(np.concatenate([apex, arcs], 2)[:, ::2], self.theme.accent, 0.07)
        self.canvas.lines(arcs[:, :, :-1], arcs[:, :, 1:], self.pen, self.theme.accent, 0.3)
        self.canvas.lines(
            centre[:, 0], self._around(edges, reach), self.pen, self.theme.accent, 0.25
        )

    def _microphones(self, ears: Microphones) -> None:
        """A dot for each, which swells with what it hears."""
        level = microphones(self.world, self.body.team, ears)[0].numpy()[self.rows]
        radius = self.scale * self.body.reach * (0.08 + 0.2 * level)
        at = self._around(ears.angles, 1.35 * self.body.reach)
        self.canvas.discs(
            at, radius, mix(self.theme.accent, self.theme.ink, 0.5), 0.35 + 0.65 * level
        )

    def _around(self, angles: ArrayLike, distance: float) -> Floats:
        """Pixels `[robot, *angles, 2]`."""
        points = distance * np.stack([np.cos(angles), np.sin(angles)], -1)
        return posed(points, self.at, self.heading, self.scale)
