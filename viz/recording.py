"""Episodes as a GIF or an MP4, at real-time speed. No display is needed."""

import itertools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg

from swarm.core.errors import UsageError
from swarm.viz.raster import Pixels
from swarm.viz.screen import Screen

RATES = {".gif": 20, ".mp4": 30}  # a GIF's delays are whole hundredths of a second
SIDES = {".gif": 420, ".mp4": 640}


def destination(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in RATES:
        raise UsageError(f"cannot record to {str(name)!r}: the name must end in .gif or .mp4")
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
    frames = itertools.islice(frames, max(round(duration * rate), 1))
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
    options = ["-crf", "23", "-preset", "veryfast", "-movflags", "+faststart"]
    return _encode(frames, size, rate, folder / "film.mp4", "libx264", "yuv420p", options)


def _write_gif(frames: Iterator[Pixels], size: tuple[int, int], rate: int, folder: Path) -> Path:
    """One palette for the whole film, found in a pass of its own so that memory stays flat."""
    _encode(frames, size, rate, folder / "lossless.mov", "qtrle", "rgb24", [])
    for arguments in (
        "-vf palettegen=max_colors=128 palette.png",
        "-i palette.png -lavfi paletteuse=dither=none:diff_mode=rectangle film.gif",
    ):
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-i", "lossless.mov"]
        subprocess.run([*command, *arguments.split()], cwd=folder, check=True)
    return folder / "film.gif"


def _encode(
    frames: Iterator[Pixels], size: tuple[int, int], rate: int, path: Path, codec: str,
    pixel_format: str, options: list[str],
) -> Path:  # fmt: skip
    writer = imageio_ffmpeg.write_frames(
        path, size, fps=rate, codec=codec, pix_fmt_out=pixel_format, quality=None,
        macro_block_size=1, ffmpeg_log_level="error", output_params=options,
    )  # fmt: skip
    writer.send(None)
    try:
        for frame in frames:
            writer.send(frame)
    finally:
        writer.close()
    return path
