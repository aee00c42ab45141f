"""Single frames of a world, for callers that run their own loop."""

from swarm.core.errors import UsageError, choose
from swarm.simulation.scenario import Scenario
from swarm.simulation.world import World
from swarm.viz.camera import Camera
from swarm.viz.canvas import Canvas
from swarm.viz.desktop import has_display
from swarm.viz.display import Display
from swarm.viz.raster import Pixels
from swarm.viz.scene import Scene
from swarm.viz.snapshot import Snapshot

SIDE = 640  # pixels along the arena's longer side


class Renderer:
    """Mode "rgb_array" returns frames; "human" shows them in a window, at real-time speed."""

    def __init__(self, scenario: Scenario, mode: str) -> None:
        self._mode = choose(mode, ("human", "rgb_array"), "render mode")
        self._title, self._scene = type(scenario).__name__, Scene(scenario.stage())
        size = self._scene.stage.size
        width, height = (max(2 * round(SIDE / 2 * side / max(size)), 16) for side in size)
        self._size = width, height
        self._display: Display | None = None

    def render(self, world: World) -> Pixels | None:
        """Draw the first world of the batch: `[height, width, 3]` bytes, or None for "human"."""
        if self._mode == "rgb_array":
            return self._frame(world, self._size)
        if not self._display:
            if not has_display():
                raise UsageError("there is no display; use render_mode='rgb_array'")
            self._display = Display(self._title, self._size)
        self._display.events()  # or the desktop takes the window for hung
        self._display.show(self._frame(world, self._display.size), 1 / world.stage.dt)
        return None

    def close(self) -> None:
        if self._display:
            self._display.close()
        self._display = None

    def _frame(self, world: World, size: tuple[int, int]) -> Pixels:
        canvas, now = Canvas.blank(*size), Snapshot.of(world)
        self._scene.draw(canvas, Camera().lens(canvas.box, self._scene.extent(now)), now)
        return canvas.pixels
