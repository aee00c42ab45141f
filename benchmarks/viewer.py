"""How many frames a second the viewer shows of a large swarm, on one core, at real-time speed.

    python benchmarks/viewer.py [--robots 1000 10000] [--overlays trails sensors]

It runs the live window's own loop, so a frame includes its share of the policy, the physics and
the sensors. Time is the process's CPU time. Without a display, SDL's dummy driver takes the frames.
"""

import argparse
import math
import os
import time

import numpy as np

from swarm.backend.threads import one_thread
from swarm.experiments.watching.sources import open_source
from swarm.viz.desktop import headless
from swarm.viz.screen import Screen
from swarm.viz.window import Window

SIZE = (1280, 900)
DENSITY = 10 / 1.5**2  # robots a square metre, as in the default task
WARM_UP, SECONDS = 1.0, 5.0  # of the episode


def measure(robots: int, overlays: list[str]) -> str:
    options = {"scenario.robots": robots, "scenario.arena": math.sqrt(robots / DENSITY)}
    screen = Screen([open_source("aggregation", "scripted", options=options)], 0, overlays)
    window, playback = Window(screen, size=SIZE), screen.playbacks[0]
    play(window, WARM_UP)
    start = playback.time
    frames = play(window, WARM_UP + SECONDS)
    width, height = window.display.size
    window.display.close()
    return (
        f"{robots:>7,} {len(frames) / sum(frames):>9.1f} {1000 * np.quantile(frames, 0.95):>14.1f}"
        f" {(playback.time - start) / sum(frames):>10.2f} {width:>7}x{height}"
    )


def play(window: Window, until: float) -> list[float]:
    """The seconds that each frame took. Each moves the world on by as long as the last took."""
    frames = [0.01]
    while window.screen.playbacks[0].time < until:
        start = time.process_time()
        window.update(frames[-1])
        window.show(rate=0)
        frames.append(time.process_time() - start)
    return frames[1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robots", type=int, nargs="+", default=[10, 1000, 10_000])
    parser.add_argument("--overlays", nargs="*", default=["trails"])
    arguments = parser.parse_args()
    if headless():
        os.environ["SDL_VIDEODRIVER"] = "dummy"
    print(" robots  frames/s  95% below, ms  real time      window")
    with one_thread():
        for count in arguments.robots:
            print(measure(count, arguments.overlays), flush=True)
