"""Sources side by side on one seed, and the frame that shows them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from swarm.core.errors import UsageError, choose
from swarm.core.noise import episode_seeds
from swarm.simulation.simulation import Simulation
from swarm.viz.camera import Camera, Lens
from swarm.viz.canvas import Box, Canvas, text_width
from swarm.viz.glyphs import Group, draw_glyphs
from swarm.viz.overlays import OVERLAYS, draw_selection
from swarm.viz.palette import THEMES
from swarm.viz.panel import draw_panel, split
from swarm.viz.playback import OutsidePlayback, Playback
from swarm.viz.sandbox import Sandbox
from swarm.viz.scene import grid_step
from swarm.viz.source import Source
from swarm.viz.states import draw_state_counts, draw_states

MOST_TILES = 36
PAUSE = 1.2  # seconds for which an episode's last frame stays


class Tile(NamedTuple):
    playback: Playback
    arena: Box
    panel: Box


class Screen:
    def __init__(
        self, sources: Sequence[Source], seed: int, overlays: Iterable[str], theme: str = "dark"
    ) -> None:
        self.theme = THEMES[choose(theme, THEMES, "theme")]
        self.overlays = {choose(name, OVERLAYS, "overlay") for name in overlays}
        self.playbacks = [_playback(source) for source in sources]
        self.sandboxes = [each for each in self.playbacks if isinstance(each, Sandbox)]
        self.camera, self.seed = Camera(), seed
        self.start(0)
        self.aspects = [_aspect(playback) for playback in self.playbacks]

    @property
    def over(self) -> bool:
        """Every episode has ended, and its last frame has been up for long enough."""
        return self._waited >= PAUSE

    def start(self, episode: int) -> None:
        self.episode, self._waited = episode, 0.0
        for playback in self.playbacks:
            playback.reset(episode_seeds(1, self.seed, "watch", episode))

    def advance(self, seconds: float, speed: float = 1) -> None:
        if all(playback.finished for playback in self.playbacks):
            self._waited += seconds
        for playback in self.playbacks:
            playback.advance(speed * seconds)

    def natural_size(self, side: int) -> tuple[int, int]:
        """A frame that suits the tiles, where a single square arena would be `side` across."""
        count, aspect = len(self.playbacks), min(max(*self.aspects, 0.6), 2.5)
        width, height = side * aspect**0.5, side / aspect**0.5
        if count == 1:
            return 2 * round(width / 2 + 0.26 * side), 2 * round(height / 2 + 0.06 * side)
        columns = count if count * aspect <= 3 else math.ceil(math.sqrt(count / aspect))
        rows, shrink = math.ceil(count / columns), max(1 - 0.08 * count, 0.55)
        width, height = (
            columns * (shrink * width + 0.04 * side),
            rows * shrink * (height + 0.26 * side),
        )
        return 2 * round(width / 2), 2 * round(height / 2 + 0.03 * side)

    def layout(self, frame: Box) -> tuple[list[Tile], float]:
        """The tiles, in the grid that makes their arenas largest, and the size of their type."""
        counts = range(1, len(self.playbacks) + 1)
        grids = [self._grid(frame, columns) for columns in counts]
        return max(grids, key=lambda grid: round(self._room(grid[0][0])))

    def lens(self, sandbox: Sandbox, arena: Box) -> Lens:
        return self.camera.lens(arena, sandbox.scene.extent(sandbox.now()))

    def draw(self, size: tuple[int, int], status: str = "") -> Canvas:
        canvas = Canvas.blank(*size, self.theme)
        tiles, em = self.layout(canvas.box)
        for playback, arena, panel in tiles:
            self.draw_arena(canvas.clipped(arena), playback, em)
            if isinstance(playback, Sandbox):
                draw_state_counts(canvas.clipped(arena), playback, em)
            draw_panel(canvas, arena, panel, playback, em)
        left, right = tiles[0].arena.left, max(tile.panel.right for tile in tiles)
        y = max(tile.panel.bottom for tile in tiles) + 1.3 * em
        right -= canvas.text(status, (right, y), 0.85 * em, canvas.theme.muted, align=1)
        self._draw_legend(canvas, left, right, y, em)
        return canvas

    def draw_arena(self, canvas: Canvas, playback: Playback, em: float) -> None:
        """One tile's world alone, as large as fits."""
        if isinstance(playback, Sandbox):
            self._draw_world(canvas, playback, em)
        elif isinstance(playback, OutsidePlayback):
            canvas.picture(playback.frame())

    def kinds(self) -> list[Group]:
        """What a legend lists: each kind of body in each of its colours, the agents first."""
        groups = [group for sandbox in self.sandboxes for group in sandbox.scene.groups]
        groups.sort(key=lambda group: (not group.body.team, group.members[0]))
        return list({(g.body.kind, g.body.colour): g for g in groups}.values())

    def _grid(self, frame: Box, columns: int) -> tuple[list[Tile], float]:
        rows = math.ceil(len(self.playbacks) / columns)
        em = min(
            max(math.sqrt(frame.width * frame.height / (rows * columns)) ** 0.75 / 9.5, 10), 30
        )
        width, height = (frame.width - em) / columns, (frame.height - 2.6 * em) / rows
        training = any(playback.source.newer for playback in self.playbacks)
        tiles = []
        for index, playback in enumerate(self.playbacks):
            left, top = em / 2 + index % columns * width, em / 2 + index // columns * height
            box = Box(left, top, left + width, top + height).inset(em / 2)
            tiles.append(Tile(playback, *split(box, em, self.aspects[index], training)))
        return tiles, em

    def _room(self, tile: Tile) -> float:
        return min(tile.arena.width, self.aspects[0] * tile.arena.height)

    def _draw_world(self, canvas: Canvas, sandbox: Sandbox, em: float) -> None:
        now, lens = sandbox.now(), self.lens(sandbox, canvas.box)
        sandbox.scene.draw_ground(canvas, lens, now)
        ground = canvas.clipped(sandbox.scene.floor(lens))
        for name, overlay in OVERLAYS.items():
            if name in self.overlays:
                overlay.draw(ground, lens, sandbox, now)
        _draw_scale(ground, lens, em)
        sandbox.scene.draw_bodies(canvas, lens, now)
        draw_states(canvas, lens, sandbox, now)
        draw_selection(canvas, lens, sandbox, now)

    def _draw_legend(self, canvas: Canvas, x: float, right: float, y: float, em: float) -> None:
        for group in self.kinds():
            name = group.body.kind.replace("_", " ")
            if x + 2.4 * em + text_width(name, 0.85 * em) > right:
                break
            at = np.array([[x + 0.6 * em, y]])
            draw_glyphs(canvas, group, at, np.zeros(1), 0.6 * em, [False])
            x += 2.7 * em + canvas.text(name, (x + 1.6 * em, y), 0.85 * em, canvas.theme.muted)


def _playback(source: Source) -> Playback:
    env = source.match.env
    if not isinstance(env, Simulation):
        return OutsidePlayback(source)
    if not all(env.stage.size):
        raise UsageError(f"{source.task} has nothing to draw; score it with `swarm eval`")
    return Sandbox(source, env)


def _aspect(playback: Playback) -> float:
    if isinstance(playback, Sandbox):
        return playback.env.stage.size[0] / playback.env.stage.size[1]
    assert isinstance(playback, OutsidePlayback)
    return float(playback.frame().shape[1] / playback.frame().shape[0])


def _draw_scale(canvas: Canvas, lens: Lens, em: float) -> None:
    """A bar as long as the grid's squares."""
    step, x, y = grid_step(lens), canvas.box.left + 0.7 * em, canvas.box.bottom - 0.8 * em
    end = x + step * lens.scale
    canvas.lines((x, y), (end, y), 1.5 * canvas.pen, canvas.theme.muted, 0.7)
    words = f"{step:g} m" if step >= 1 else f"{100 * step:g} cm"
    canvas.text(words, (end + 0.4 * em, y), 0.72 * em, canvas.theme.muted)
