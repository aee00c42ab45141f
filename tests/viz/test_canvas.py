import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm.viz.canvas import Box, Canvas
from swarm.viz.charts import short

WHITE = np.full(3, 255.0)


def black(size=60):
    canvas = Canvas.blank(size, size)
    canvas.fill(0 * WHITE)
    return canvas


def ink(canvas):
    return canvas.pixels[..., 0] / 255


@pytest.mark.parametrize(
    ("paint", "area"),
    [
        (lambda c: c.discs((30.3, 29.1), 10, WHITE), math.pi * 100),
        (lambda c: c.discs((30, 30), 10, WHITE, 0.5), math.pi * 50),
        (lambda c: c.rings((30, 30), 20, 3, WHITE), math.pi * (400 - 289)),
        (lambda c: c.lines((10, 10), (40, 50), 4, WHITE), 200 + math.pi * 4),
        (lambda c: c.lines((50, 12), (10, 42), 0.5, WHITE), 25),
        (lambda c: c.polygons(np.array([(5.0, 5), (45, 15), (15, 45)]), WHITE), 750),
        (lambda c: c.polygons(np.array([(15.0, 45), (45, 15), (5, 5)]), WHITE), 750),
    ],
)
def test_the_ink_of_a_shape_is_its_area(paint, area):
    canvas = black()
    paint(canvas)
    assert ink(canvas).sum() == pytest.approx(area, rel=0.03)
    assert len(np.unique(canvas.pixels)) > 4  # its edge is antialiased


def test_a_disc_moves_by_a_quarter_of_a_pixel():
    canvas = black()
    canvas.discs((30.25, 30), 5, WHITE)
    centre = np.average(np.arange(60) + 0.5, weights=ink(canvas).sum(0))
    assert centre == pytest.approx(30.25, abs=0.05)


@given(st.lists(st.floats(-100, 100) | st.floats(width=32), min_size=6, max_size=6))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nothing_is_painted_outside_the_box(numbers):
    canvas, points = black(), np.reshape(numbers, (3, 2))
    part = canvas.clipped(Box(20, 20, 40, 40))
    part.discs(points, 30, WHITE)
    part.lines(points[0], points[1], 5, WHITE)
    part.polygons(points, WHITE)
    part.text("a long line of text", (5, 22), 20, WHITE)
    assert ink(canvas).sum() == pytest.approx(ink(canvas)[20:40, 20:40].sum())


def test_text_is_shortened_to_its_room():
    assert 30 < black().text("a very long label " * 50, (0, 30), 12, WHITE, room=50) <= 52


def test_numbers_are_short():
    values = (0, 0.254, -12.34, 480.4, 12_500, 999_999, 2e6, math.nan)
    assert [*map(short, values)] == ["0", "0.25", "-12.3", "480", "12.5k", "1M", "2M", "nan"]
