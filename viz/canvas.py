"""A picture to paint on, many shapes a call. Coordinates are pixels, with y downwards."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import matplotlib
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from swarm.backend.kernel import launch
from swarm.viz.palette import DARK, Theme
from swarm.viz.raster import Floats, Pixels, paint_capsule, paint_mask, paint_polygon

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Floats:
        return np.array([self.left + self.right, self.top + self.bottom]) / 2

    @property
    def corners(self) -> Floats:
        return np.array(self, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]

    def inset(self, margin: float) -> "Box":
        return Box(self.left + margin, self.top + margin, self.right - margin, self.bottom - margin)

    def holds(self, point: ArrayLike) -> bool:
        x, y = np.asarray(point)
        return bool(self.left <= x < self.right and self.top <= y < self.bottom)

    def within(self, other: "Box") -> "Box":
        """The whole pixels that both boxes cover."""
        left, top = round(max(self.left, other.left)), round(max(self.top, other.top))
        right, bottom = round(min(self.right, other.right)), round(min(self.bottom, other.bottom))
        return Box(left, top, max(left, right), max(top, bottom))


@dataclass(frozen=True)
class Canvas:
    """Points are `[..., 2]` and colours `[..., 3]`; sizes and alphas broadcast against them."""

    pixels: Pixels
    box: Box  # nothing is painted outside it
    theme: Theme = DARK
    pen: float = 1  # thickens lines and small type, in a picture that will be printed small

    @classmethod
    def blank(cls, width: int, height: int, theme: Theme = DARK) -> Self:
        canvas = cls(np.empty((height, width, 3), np.uint8), Box(0, 0, width, height), theme)
        canvas.fill(theme.background)
        return canvas

    def clipped(self, box: Box) -> "Canvas":
        return replace(self, box=box.within(self.box))

    def fill(self, colour: Floats) -> None:
        area = self._area()
        area[:] = np.tile(colour.astype(np.uint8), (area.shape[1], 1))  # whole rows copy fastest

    def discs(self, at: ArrayLike, radius: ArrayLike, colour: Floats, alpha: ArrayLike = 1) -> None:
        self._capsules(at, at, radius, -1, colour, alpha)

    def rings(
        self, at: ArrayLike, radius: ArrayLike, width: ArrayLike, colour: Floats,
        alpha: ArrayLike = 1,
    ) -> None:  # fmt: skip
        self._capsules(at, at, radius, np.subtract(radius, width), colour, alpha)

    def lines(
        self, start: ArrayLike, end: ArrayLike, width: ArrayLike, colour: Floats,
        alpha: ArrayLike = 1,
    ) -> None:  # fmt: skip
        self._capsules(start, end, np.divide(width, 2), np.divide(width, -2), colour, alpha)

    def outlines(self, corners: Floats, width: float, colour: Floats, alpha: float = 1) -> None:
        self.lines(corners, np.roll(corners, -1, -2), width, colour[..., None, :], alpha)

    def polygons(self, corners: Floats, colour: Floats, alpha: ArrayLike = 1) -> None:
        """Convex ones, `[..., corner, 2]`, wound either way."""
        paints = _paints(corners.shape[:-2], colour, alpha)
        corners = corners.reshape(-1, *corners.shape[-2:])
        normals = (np.roll(corners, -1, 1) - corners)[..., ::-1] * (1, -1)
        outwards = np.sign((normals * (corners - corners.mean(1, keepdims=True))).sum((1, 2)))
        lengths = np.linalg.norm(normals, axis=-1, keepdims=True)
        normals = normals * outwards[:, None, None] / lengths.clip(1e-9)
        offsets = np.where(lengths > 1e-9, -(normals * corners).sum(-1, keepdims=True), -1)
        edges = _table(corners.shape[:2], normals[..., 0], normals[..., 1], offsets[..., 0])
        bounds = np.concatenate([corners.min(1), corners.max(1)], -1)
        edges = edges.reshape(*corners.shape[:2], 3)
        launch(paint_polygon, len(edges), self.pixels, self._clip(), bounds, edges, paints)

    def stencil(self, mask: Pixels, at: ArrayLike, colour: Floats, alpha: float = 1) -> None:
        """Paint through `mask [row, column]`, whose top left corner is `at`."""
        x, y = (round(value) for value in np.asarray(at, float))
        box = Box(x, y, x + mask.shape[1], y + mask.shape[0]).within(self.box)
        left, top, right, bottom = map(int, box)
        if box.width and box.height:
            part, paints = (
                mask[top - y : bottom - y, left - x : right - x],
                _paints((), colour, alpha),
            )
            launch(paint_mask, len(part), self.pixels, top, left, part.copy(), paints)

    def text(
        self, words: str, at: ArrayLike, size: float, colour: Floats, *,
        align: float = 0, bold: bool = False, room: float = np.inf,
    ) -> float:  # fmt: skip
        """Write a line centred on y, with `align` of its width left of x. Returns the width."""
        mask = _lettering(words, max(round(size), 1), bold, round(min(room, 1e4)))
        height, width = mask.shape
        self.stencil(mask, np.subtract(at, (align * width, height / 2)), colour)
        return float(width)

    def picture(self, pixels: Pixels) -> None:
        """Another picture, as large as fits, in the middle."""
        area, image = self._area(), Image.fromarray(pixels).convert("RGB")
        scale = min(area.shape[0] / image.height, area.shape[1] / image.width)
        width, height = int(scale * image.width), int(scale * image.height)
        if width and height:
            top, left = (area.shape[0] - height) // 2, (area.shape[1] - width) // 2
            resized = image.resize((width, height), Image.Resampling.BILINEAR)
            area[top : top + height, left : left + width] = np.asarray(resized)

    def _area(self) -> Pixels:
        left, top, right, bottom = map(int, self.box)
        return self.pixels[top:bottom, left:right]

    def _clip(self) -> Floats:
        return np.array(self.box, float)

    def _capsules(
        self, start: ArrayLike, end: ArrayLike, outer: ArrayLike, inner: ArrayLike,
        colour: Floats, alpha: ArrayLike,
    ) -> None:  # fmt: skip
        start, end = np.asarray(start), np.asarray(end)
        columns = (start[..., 0], start[..., 1], end[..., 0], end[..., 1], outer, inner)
        shape = np.broadcast(*columns).shape
        shapes, paints = _table(shape, *columns), _paints(shape, colour, alpha)
        launch(paint_capsule, len(shapes), self.pixels, self._clip(), shapes, paints)


def text_width(words: str, size: float, bold: bool = False) -> float:
    return float(_lettering(words, max(round(size), 1), bold, 10_000).shape[1])


def _paints(shape: tuple[int, ...], colour: Floats, alpha: ArrayLike) -> Floats:
    return _table(shape, colour[..., 0], colour[..., 1], colour[..., 2], alpha)


def _table(shape: tuple[int, ...], *columns: ArrayLike) -> Floats:
    """`[row, column]` in the one layout that the kernels are compiled for."""
    table = np.empty((*shape, len(columns)))
    for index, column in enumerate(columns):
        table[..., index] = column
    return table.reshape(-1, len(columns))


@functools.lru_cache(1024)
def _lettering(words: str, size: int, bold: bool, room: int) -> Pixels:
    font, words = _font(size, bold), " ".join(words.splitlines())[:200]
    while len(words) > 1 and font.getlength(words) > room + 1:
        words = words.removesuffix("…")[:-1] + "…"
    image = Image.new("L", (int(font.getlength(words)) + 1, 2 * size))
    ImageDraw.Draw(image).text((0, size), words, 255, font, anchor="lm")
    return np.asarray(
        image.point(lambda v: 255 * (v / 255) ** 0.8)
    )  # light type on dark looks thin


@functools.lru_cache(32)
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    file = FONTS / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
