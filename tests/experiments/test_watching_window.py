"""The real window, on a virtual X server, worked by real key and mouse events."""

import contextlib
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch
from PIL import Image, ImageGrab

from swarm.experiments import train
from swarm.experiments.runs.folder import Run
from swarm.viz.palette import colour

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
SWARM = [sys.executable, "-m", "swarm.experiments.cli"]


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


class Desktop:
    def __init__(self, name, folder):
        self.name, self.folder, self.started = name, folder, []
        self.env = os.environ | {"DISPLAY": name, "SDL_VIDEODRIVER": "x11"}

    def swarm(self, *arguments):
        self.started.append(psutil.Popen([*SWARM, *arguments], env=self.env, cwd=self.folder))
        return self.started[-1]

    def do(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def viewers(self):
        return self.do("search", "--onlyvisible", "--class", ".").split()

    def window(self):
        """The viewer's, once it has drawn, in the top left corner and with the keyboard."""
        eventually(lambda: self.find("red") is not None)
        (window,) = self.viewers()
        self.do("windowmove", window, 0, 0, "windowfocus", "--sync", window)
        return window

    def picture(self):
        return np.asarray(ImageGrab.grab(xdisplay=self.name))

    def still(self):
        """The screen, once it has stopped changing."""

        def settled():
            before = self.picture()
            time.sleep(1)
            return np.array_equal(before, self.picture())

        eventually(settled)
        return self.picture()

    def find(self, hue):
        """The middle of the pixels of a colour, most of which are a robot's."""
        rows, columns = np.nonzero((self.picture() == colour(hue)).all(-1))
        return np.median([columns, rows], axis=1).astype(int) if len(rows) else None


@pytest.fixture
def desktop(tmp_path):
    command = "Xvfb -displayfd 1 -screen 0 1200x900x24 -nolisten tcp -noreset"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        desktop = Desktop(f":{int(server.stdout.readline())}", tmp_path)
        yield desktop
        for process in desktop.started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        server.terminate()


def test_keys_drag_resize_and_close(desktop):
    viewer = desktop.swarm("watch", "predator_prey", "--policy", "random", "--size", "800x600")
    window = desktop.window()
    desktop.do("key", "space", "r")
    start = desktop.still()

    desktop.do("key", "period")
    eventually(lambda: not np.array_equal(desktop.picture(), start))
    desktop.do("key", "r")
    eventually(lambda: np.array_equal(desktop.picture(), start))

    desktop.do("mousemove", *desktop.find("green"), "sleep", 0.2, "mousedown", 1, "sleep", 0.2)
    desktop.do("mousemove", 100, 120, "sleep", 0.2, "mouseup", 1)
    eventually(lambda: np.abs(desktop.find("green") - (100, 120)).max() < 12)

    desktop.do("windowsize", window, 1000, 700)
    eventually(lambda: desktop.picture()[690, 990].any())
    desktop.do("key", "p")
    eventually((desktop.folder / "swarm-001.png").exists)
    desktop.do("key", "q")
    assert viewer.wait(60) == 0
    with Image.open(desktop.folder / "swarm-001.png") as screenshot:
        assert screenshot.size == (1000, 700)


def test_watching_neither_stops_training_nor_changes_its_weights(desktop):
    trainer = desktop.swarm(
        "train", "predator_prey", "openai-es", "--steps", "600k", "--out", "seen", "--watch"
    )
    (viewer,) = eventually(lambda: [c for c in trainer.children() if "watch" in c.cmdline()])
    desktop.started.append(viewer)
    seen = Run(desktop.folder / "seen")
    eventually((seen.path / "metrics.jsonl").exists)
    trainer.suspend()  # so that it is still under way when the window closes, on any machine
    desktop.window()
    assert seen.metrics()[-1]["steps"] < 600_000
    desktop.do("key", "q")
    eventually(lambda: not desktop.viewers())
    trainer.resume()
    assert trainer.wait(300) == 0

    out = desktop.folder / "unseen"
    unseen = Run(train("predator_prey", "openai-es", steps="600k", out=out, progress=False))
    assert torch.equal(*(run.policies()["predators"].weights for run in (seen, unseen)))
