"""The colours: Okabe and Ito's colour-blind-safe hues, lightened for a dark ground."""

import functools

import numpy as np
from PIL import ImageColor

from swarm.core.errors import UsageError, choose
from swarm.viz.raster import Floats

HUES = {
    "blue": "#3d8fe0",
    "orange": "#f2a922",
    "green": "#1fc99a",
    "red": "#ee6535",
    "purple": "#d985b8",
    "sky": "#8ad4fa",
    "yellow": "#f2e65c",
    "grey": "#7f8b9b",
    "black": "#dde3ea",  # the colour of ink, which on this ground is light
}


@functools.cache
def colour(name: str) -> Floats:
    """`[red, green, blue]` from 0 to 255, for one of the hues, another CSS name or `#rrggbb`."""
    if not name.startswith("#"):
        name = choose(name, [*HUES, *ImageColor.colormap], "colour")
    try:
        return np.array(ImageColor.getrgb(HUES.get(name, name))[:3], float)
    except ValueError:
        raise UsageError(f"unknown colour {name!r}; write #rrggbb, with six digits") from None


def mix(first: Floats, second: Floats, share: float | Floats) -> Floats:
    return first + share * (second - first)


BACKGROUND = colour("#0e131a")
FLOOR = colour("#18202b")
GRID = colour("#202a38")
WALL = colour("#5d6b7e")
MUTED = colour("#9ba8b9")
INK = colour("#e9eef5")
ACCENT = colour("sky")
LIGHT = colour("yellow")
