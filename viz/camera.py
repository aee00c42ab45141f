"""Between metres and pixels."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from swarm.viz.canvas import Box
from swarm.viz.raster import Floats

FLIP = np.array([1.0, -1.0])  # a world's y points up, a picture's down
MARGIN = 3  # pixels, for the outer wall
LEAST_ZOOM, MOST_ZOOM = 0.5, 200.0


@dataclass(frozen=True)
class Lens:
    """One box's view of a world."""

    box: Box
    centre: Floats  # the point of the world in the middle of the box
    scale: float  # pixels a metre

    def pixels(self, points: ArrayLike) -> Floats:
        return self.box.centre + np.subtract(points, self.centre) * (self.scale * FLIP)

    def metres(self, pixels: ArrayLike) -> Floats:
        return self.centre + np.subtract(pixels, self.box.centre) / (self.scale * FLIP)


@dataclass
class Camera:
    """The user's zoom and pan. At rest it shows the whole arena."""

    zoom: float = 1.0
    centre: Floats = field(default_factory=lambda: np.zeros(2))

    def lens(self, box: Box, extent: Floats) -> Lens:
        room = np.maximum([box.width - 2 * MARGIN, box.height - 2 * MARGIN], 1)
        return Lens(box, self.centre, self.zoom * float((room / extent).min()))

    def magnify(self, factor: float, around: Floats) -> None:
        """Zoom, keeping the point `around` of the world where it is on the screen."""
        zoom = min(max(self.zoom * factor, LEAST_ZOOM), MOST_ZOOM)
        self.centre, self.zoom = around + (self.centre - around) * self.zoom / zoom, zoom
