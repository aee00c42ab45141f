import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from swarm import Scripted, UsageError
from swarm.viz.recording import destination, record
from swarm.viz.screen import PAUSE, Screen

SIZE = (321, 241)


def gif_seconds(path):
    with Image.open(path) as film:
        return sum(frame.info["duration"] for frame in ImageSequence.Iterator(film)) / 1000


@pytest.mark.parametrize(
    ("episodes", "duration", "speed", "seconds"),
    [(1, 60, 1, 2 + PAUSE), (2, 60, 4, 1 + 2 * PAUSE), (1, 0.5, 1, 0.5)],
)
def test_a_gif_lasts_as_long_as_its_episodes(screen, tmp_path, episodes, duration, speed, seconds):
    record(screen, tmp_path / "a.gif", episodes, duration, speed, SIZE)
    assert gif_seconds(tmp_path / "a.gif") == pytest.approx(seconds, abs=0.11)


def test_a_gif_holds_the_frames_that_were_drawn(screen, tmp_path):
    path = destination(tmp_path / "new folder" / "-100%d's.GIF")
    record(screen, path, 1, 60, 1, SIZE)
    with Image.open(path) as film:
        frames = [np.asarray(f.convert("RGB"), float) for f in ImageSequence.Iterator(film)]
        assert film.info["loop"] == 0
    assert np.abs(frames[-1] - screen.draw((320, 240)).pixels).mean() < 1
    assert (frames[1] != frames[2]).any()  # both lie within one control step
    assert list(path.parent.iterdir()) == [path]


def test_an_mp4_plays_at_real_time(screen, tmp_path):
    record(screen, tmp_path / "a.mp4", 1, 60, 1, SIZE)
    about, *frames = imageio_ffmpeg.read_frames(tmp_path / "a.mp4")
    assert about["size"] == (320, 240) and about["duration"] == pytest.approx(2 + PAUSE, abs=0.1)
    last = np.frombuffer(frames[-1], np.uint8).astype(float)
    assert np.abs(last - screen.draw((320, 240)).pixels.flat).mean() < 4


def test_a_recording_that_fails_leaves_the_old_file(yard, tmp_path):
    (tmp_path / "a.gif").write_text("old")
    with pytest.raises(ZeroDivisionError):
        record(Screen([yard(Scripted(lambda _: 1 / 0))], 0, ()), tmp_path / "a.gif", 1, 9, 1, SIZE)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_bad_destination_is_named(screen, tmp_path):
    with pytest.raises(UsageError, match=r"\.gif or \.mp4"):
        destination("film.avi")
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot record to"):
        record(screen, tmp_path / "file" / "a.gif", 1, 1, 1, SIZE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_disk_that_fills_under_ffmpeg_leaves_the_old_film(screen, tmp_path, monkeypatch, name):
    limited = tmp_path / "ffmpeg"
    real = imageio_ffmpeg.get_ffmpeg_exe()
    limited.write_text(f'#!/bin/sh\ntrap "" XFSZ\nulimit -f 2\nexec "{real}" "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setattr(imageio_ffmpeg, "get_ffmpeg_exe", lambda: limited)
    (tmp_path / name).write_text("old")
    with pytest.raises(UsageError, match=r"ffmpeg failed: .*too large"):
        record(screen, tmp_path / name, 1, 60, 1, SIZE)
    assert (tmp_path / name).read_text() == "old"
