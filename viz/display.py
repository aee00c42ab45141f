"""The window on the desktop. Frames are painted without it, so recordings need no display."""

import pygame

from swarm.viz.raster import Pixels


class Display:
    """A resizable window that shows frames."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        pygame.display.init()
        desktop = pygame.display.get_desktop_sizes()[0]
        shrink = min(1, 0.92 * desktop[0] / size[0], 0.88 * desktop[1] / size[1])
        size = int(shrink * size[0]), int(shrink * size[1])
        # Not display.set_mode: outside environments call that to draw their own frames.
        self._window = pygame.Window(title, size, resizable=True)
        self._window.minimum_size = (320, 240)
        self._clock = pygame.time.Clock()

    @property
    def size(self) -> tuple[int, int]:
        return self._window.get_surface().get_size()

    def show(self, frame: Pixels, rate: float) -> float:
        """Show a frame, at most `rate` a second. Returns the seconds since the last one."""
        image = pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")
        self._window.get_surface().blit(image)
        self._window.flip()
        return self._clock.tick(rate) / 1000

    def events(self) -> list[pygame.Event]:
        return pygame.event.get()

    def close(self) -> None:
        self._window.destroy()
