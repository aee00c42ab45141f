"""Whether there is a screen to open a window on."""

import os
import sys


def headless() -> bool:
    """True where the environment names no display. This much is known without pygame."""
    return sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))


def has_display() -> bool:
    """Whether a window would be seen."""
    if headless():
        return False
    import pygame

    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")
