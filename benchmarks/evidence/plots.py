"""The findings as pictures, in the style of a comparison's report."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from claims import Evidence

from swarm.experiments.reporting import figures


@contextlib.contextmanager
def picture(path: Path, *shape: Any, **options: Any) -> Iterator[Any]:
    """As `figures.figure`, but only the PNG is kept."""
    with tempfile.TemporaryDirectory() as folder:
        with figures.figure(Path(folder, "figure"), *shape, **options) as axes:
            yield axes
        path.parent.mkdir(exist_ok=True)
        shutil.copy(Path(folder, "figure.png"), path)


def claim(evidence: Evidence, path: Path) -> None:
    """A dot for each run, and a bar at the mean that the claim's test uses."""
    places, learners = (list(dict.fromkeys(names)) for names in zip(*evidence.cells, strict=True))
    width, is_ratio = 0.8 / len(learners), evidence.unit == "ratio"
    with picture(path, panel=(6.4, 2.2)) as ((axes,),):
        for (place, learner), values in evidence.cells.items():
            index = learners.index(learner)
            x = places.index(place) - 0.4 + (index + 0.5) * width
            colour = figures.COLOURS[index]
            middle = np.exp(np.log(values).mean()) if is_ratio else values.mean()
            offsets = np.linspace(-0.25, 0.25, len(values)) * width
            axes.scatter(x + offsets, values, s=12, color=colour, alpha=0.55, linewidths=0)
            axes.hlines(middle, x - 0.4 * width, x + 0.4 * width, color=colour, linewidth=2)
        axes.set_xticks(range(len(places)), places)
        axes.set(ylabel=evidence.axis, yscale="log" if is_ratio else "linear")
        axes.grid(axis="x", visible=False)
        figures.legend(axes, learners)
