"""The colours: Okabe and Ito's colour-blind-safe hues, for a dark screen and for white paper."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from swarm.core.errors import UsageError, choose, plain
from swarm.viz.raster import Floats

HUES = {  # lightened for a dark ground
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
PRINTED_HUES = {  # as published, but for a darker sky and yellow, which would fade into white
    "blue": "#0072b2",
    "orange": "#e69f00",
    "green": "#009e73",
    "red": "#d55e00",
    "purple": "#cc79a7",
    "sky": "#3fa9e6",
    "yellow": "#b8a000",
    "grey": "#7f8b9b",
    "black": "#1c2430",
}
LUMA = np.array([0.299, 0.587, 0.114])  # what red, green and blue add to brightness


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


@dataclass(frozen=True, eq=False)
class Theme:
    background: Floats
    floor: Floats
    grid: Floats
    wall: Floats
    muted: Floats  # minor captions
    ink: Floats
    accent: Floats  # charts, sensors and radio links
    glow: Floats  # lamps, and a ray that meets something
    hues: Mapping[str, str]
    brightest: float  # a body's colour is darkened to this, to stand out from the floor
    greys: tuple[float, float, float]  # how a floor that is black, grey or white is shown

    @functools.cache  # noqa: B019, as there are only two themes
    def colour(self, name: str) -> Floats:
        """Of a body, for any name that `colour` takes."""
        shade = colour(self.hues.get(plain(name), name))
        return shade * min(1.0, self.brightest / max(float(shade @ LUMA), 1))

    def grey(self, level: float) -> Floats:
        """Of a painted floor: 0 is black, and 1 white."""
        return np.full(3, np.interp(level, (0, 0.5, 1), self.greys))


DARK = Theme(
    background=colour("#0e131a"),
    floor=colour("#18202b"),
    grid=colour("#202a38"),
    wall=colour("#5d6b7e"),
    muted=colour("#9ba8b9"),
    ink=colour("#e9eef5"),
    accent=colour("sky"),
    glow=colour("yellow"),
    hues=HUES,
    brightest=np.inf,
    greys=(0, 127.5, 255),
)
LIGHT = Theme(
    background=colour("#ffffff"),
    floor=colour("#fafbfc"),
    grid=colour("#e6e9ee"),
    wall=colour("#5d6b7e"),
    muted=colour("#4a5566"),
    ink=colour("#1c2430"),
    accent=colour("#0072b2"),
    glow=colour("#f0a800"),
    hues=PRINTED_HUES,
    brightest=175,
    greys=(70, 208, 255),  # dark robots would be lost on true black and grey
)
THEMES = {"dark": DARK, "light": LIGHT}
