"""The sensors that a Body declares, drawn as they read the world."""

from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.sandbox import Sandbox
from swarm.viz.snapshot import Snapshot


def draw_sensors(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    pass
