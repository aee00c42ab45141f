"""A viewer beside a run in progress."""

import logging
import subprocess
import sys
from pathlib import Path

from swarm.io import plugins, shell
from swarm.viz.desktop import headless


def open_viewer(run: Path) -> None:
    """In a process of its own, so that nothing it does can touch the training."""
    trusted = plugins.trust_flags()
    if headless():
        command = shell.command("watch", run, *trusted, "--record", "swarm.gif")
        logging.getLogger(__name__).warning("There is no display; record instead: %s", command)
        return
    # -P keeps a folder called swarm in the working directory from being taken for the package.
    viewer = [sys.executable, "-P", "-m", "swarm.experiments.cli", "watch", str(run.absolute())]
    subprocess.Popen([*viewer, *trusted], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
