import numpy as np
import pytest
from PIL import Image

from swarm import UsageError
from swarm.experiments import watch
from swarm.viz.screen import Screen
from swarm.viz.stills import draw_stills, spread

SIZE = (900, 400)


def test_stills_span_the_episode_and_a_single_one_shows_its_end(screen):
    assert (spread(10, 3), spread(10, 1)) == ([0, 5, 10], [10])
    draw_stills(screen, 3, 60, SIZE)
    assert screen.playbacks[0].steps == 10
    draw_stills(screen, 3, 1, SIZE)
    assert screen.playbacks[0].time == pytest.approx(1)


def test_trails_show_in_the_later_stills_only(yard):
    plain, trailed = (draw_stills(Screen([yard()], 0, o), 2, 60, SIZE) for o in ((), ["trails"]))
    columns = np.flatnonzero((plain != trailed).any((0, 2)))
    assert len(columns) > 20 and columns.min() > SIZE[0] / 2


def test_the_light_theme_is_for_paper(yard):
    dark, light = (Screen([yard()], 0, (), theme) for theme in ("dark", "light"))
    assert draw_stills(dark, 1, 60, SIZE).mean() < 50
    assert draw_stills(light, 1, 60, SIZE)[0, 0].tolist() == [255, 255, 255]
    assert light.draw(SIZE).pixels.mean() > 200


def test_a_png_has_the_size_asked_for_and_a_film_takes_no_stills(tmp_path):
    watch("spread", record=tmp_path / "a.PNG", stills=2, size="600x300")
    assert Image.open(tmp_path / "a.PNG").size == (600, 300)
    with pytest.raises(UsageError, match=r"needs --record FILE\.png"):
        watch("spread", record=tmp_path / "a.gif", stills=2)
    with pytest.raises(UsageError, match="do not fit"):
        watch("spread", record=tmp_path / "b.png", stills=24, size="160x120")
