"""Episodes as a GIF or an MP4, at real-time speed. No display is needed."""

import contextlib
import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import imageio_ffmpeg

from swarm.core.errors import UsageError
from swarm.viz.raster import Pixels
from swarm.viz.screen import Screen

RATES = {".gif": 20, ".mp4": 30}  # a GIF's delays are whole hundredths of a second
SIDES = {".gif": 420, ".mp4": 640}


def destination(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in (*RATES, ".png"):
        raise UsageError(f"cannot record to {str(name)!r}: the name must end in .png, .gif or .mp4")
    if path.is_dir():
        raise UsageError(f"cannot record to {path}: it is a folder")
    return path


def record(
    screen: Screen, path: Path, episodes: int, duration: float, speed: float,
    size: tuple[int, int] | None,
) -> None:  # fmt: skip
    """Write `episodes` episodes, or their first `duration` seconds of film."""
    kind = path.suffix.lower()
    (width, height), rate = size or screen.natural_size(SIDES[kind]), RATES[kind]
    size = width - width % 2, height - height % 2  # as video codecs need
    frames = _frames(screen, size, rate, episodes, speed)
    # With the frame at `duration` itself, so that an episode which just fits is seen to end.
    frames = itertools.islice(frames, round(duration * rate) + 1)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside its destination, so that a rename finishes it and an interruption harms nothing.
        with tempfile.TemporaryDirectory(dir=path.parent.absolute(), prefix=".recording") as folder:
            write = _write_gif if kind == ".gif" else _write_mp4
            write(frames, size, rate, Path(folder)).replace(path)
    except OSError as error:
        raise UsageError(f"cannot record to {path}: {error.strerror or error}") from None


def _frames(
    screen: Screen, size: tuple[int, int], rate: int, episodes: int, speed: float
) -> Iterator[Pixels]:
    for episode in range(episodes):
        screen.start(episode)
        while not screen.over:
            yield screen.draw(size, "" if speed == 1 else f"speed {speed:g}x").pixels
            screen.advance(1 / rate, speed)


def _write_mp4(frames: Iterator[Pixels], size: tuple[int, int], rate: int, folder: Path) -> Path:
    codec = "-c:v libx264 -pix_fmt yuv420p -crf 23 -preset veryfast -movflags +faststart"
    _ffmpeg(f"{_raw_input(size, rate)} {codec} film.mp4", folder, frames)
    return folder / "film.mp4"


def _write_gif(frames: Iterator[Pixels], size: tuple[int, int], rate: int, folder: Path) -> Path:
    """One palette for the whole film, found in a pass of its own so that memory stays flat."""
    _ffmpeg(f"{_raw_input(size, rate)} -c:v qtrle -pix_fmt rgb24 lossless.mov", folder, frames)
    _ffmpeg("-i lossless.mov -vf palettegen=max_colors=128 palette.png", folder)
    colouring = "-lavfi paletteuse=dither=none:diff_mode=rectangle"
    _ffmpeg(f"-i lossless.mov -i palette.png {colouring} film.gif", folder)
    return folder / "film.gif"


def _raw_input(size: tuple[int, int], rate: int) -> str:
    return f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {rate} -i pipe:"


def _ffmpeg(arguments: str, folder: Path, frames: Iterable[Pixels] = ()) -> None:
    """imageio-ffmpeg's own writer never looks at the exit status, so it would pass a cut film."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-xerror", *arguments.split()]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stderr=pipe) as process:
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):  # ffmpeg has stopped, and will say why
            for frame in frames:
                process.stdin.write(frame.tobytes())
        complaints = process.communicate()[1].decode(errors="replace").splitlines()
    if process.returncode:
        cause = complaints[-1].rpartition("] ")[2] if complaints else f"status {process.returncode}"
        raise OSError(f"ffmpeg failed: {cause}")
