"""The live viewer's loop."""

import contextlib

import pygame

from swarm.viz.controls import Controls
from swarm.viz.display import Display
from swarm.viz.help import draw_help
from swarm.viz.screen import Screen

RATE, SIDE = 60, 680
LONGEST_FRAME = 0.15  # seconds; past this the world slows down, and the window stays responsive
POLL = 0.5  # seconds between two looks at a run in progress


class Window:
    """Plays episode after episode until it is closed."""

    def __init__(
        self, screen: Screen, speed: float = 1, play: bool = False,
        size: tuple[int, int] | None = None,
    ) -> None:  # fmt: skip
        sources = [playback.source for playback in screen.playbacks]
        title = f"Swarm: {sources[0].task}, " + " | ".join(each.label for each in sources)
        self.screen, self.controls = screen, Controls(screen, speed, play)
        self.display = Display(title, size or screen.natural_size(SIDE))
        self._since_poll = 0.0

    def run(self) -> None:
        with contextlib.closing(self.display):
            while self.controls.open:
                self.update(self.show())

    def show(self, rate: float = RATE) -> float:
        """Draw a frame. Returns the seconds since the last one."""
        controls = self.controls
        controls.size = self.display.size
        canvas = self.screen.draw(controls.size, self._status())
        if controls.helping:
            draw_help(canvas, self.screen.overlays, controls.play)
        return self.display.show(canvas.pixels, rate)

    def update(self, seconds: float) -> None:
        screen, controls, events = self.screen, self.controls, self.display.events()
        for event, following in zip(events, [*events[1:], None], strict=False):
            # Of a run of mouse movements only the last counts: each costs a round of sensing.
            if not (following and event.type == following.type == pygame.MOUSEMOTION):
                controls.handle(event)
        self._since_poll += seconds
        if self._since_poll >= POLL:
            self._since_poll = 0.0
            for playback in screen.playbacks:
                playback.follow()
        if not controls.paused:
            screen.advance(min(seconds, LONGEST_FRAME), controls.speed)
            if screen.over:
                controls.start(screen.episode + 1)

    def _status(self) -> str:
        controls = self.controls
        parts = (
            controls.notice,
            "paused" if controls.paused else "",
            f"{controls.speed:g}x" if controls.speed != 1 else "",
            f"episode {self.screen.episode + 1}",
            "arrows drive" if controls.play else "",
            "H for help",
        )
        return "  ·  ".join(filter(None, parts))
