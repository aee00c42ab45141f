"""A viewer beside a run in progress."""

import logging
import shlex
import subprocess
import sys
from pathlib import Path

from swarm.viz.desktop import headless


def open_viewer(run: Path, scenario: str) -> None:
    """In a process of its own, so that nothing it does can touch the training."""
    if headless():
        command = shlex.join(["swarm", "watch", str(run), "--record", "swarm.gif"])
        logging.getLogger(__name__).warning("There is no display; record instead: %s", command)
        return
    # -P keeps a folder called swarm in the working directory from being taken for the package.
    viewer = [sys.executable, "-P", "-m", "swarm.experiments.cli", "watch", str(run.absolute())]
    subprocess.Popen(
        [*viewer, f"--trust={scenario}"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
