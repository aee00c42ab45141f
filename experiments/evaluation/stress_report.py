"""Stress tests as a table, a CSV file and a plot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from swarm.experiments.evaluation.samples import Sample
from swarm.experiments.reporting.figures import GREY, figure, legend, line_style
from swarm.experiments.reporting.tables import print_table, write_csv

TESTS = {
    "size": "robots in the team",
    "failures": "failed robots",
    "sensor_noise": "sensor noise (deviation)",
    "message_loss": "messages lost",
    "pseudo_reality": "noise model",
    "engine": "physics engine",
}
FILES = ("stress.csv", "stress.png", "stress.pdf")


@dataclass(frozen=True)
class Trial:
    test: str
    level: Any
    label: str
    outcome: Sample | str  # or why there is none


def publish(trials: Sequence[Trial], metric: str, episodes: int, folder: Path) -> None:
    write_csv(folder / FILES[0], [_row(trial, metric) for trial in trials])
    _draw(trials, metric, folder / "stress")
    print(f"\n{metric} in {episodes} episodes")
    _print(trials, metric)
    print(f"\nPlot: {folder / FILES[1]}")


def _row(trial: Trial, metric: str) -> dict[str, Any]:
    names = {"run": trial.label, "test": trial.test, "level": trial.level}
    outcome = trial.outcome
    return names | (outcome.row(metric) if isinstance(outcome, Sample) else {"note": outcome})


def _print(trials: Sequence[Trial], metric: str) -> None:
    rows: dict[tuple[str, Any], dict[str, str]] = {}
    notes: dict[tuple[str, str, str], list[str]] = {}
    for trial in trials:
        level = f"{trial.level:.2g}" if isinstance(trial.level, float) else str(trial.level)
        row = rows.setdefault((trial.test, level), {"test ": trial.test, "level ": level})
        if isinstance(trial.outcome, Sample):
            row[trial.label] = f"{trial.outcome.estimate(metric).value:.2f}"
        else:
            row[trial.label] = "-"
            notes.setdefault((trial.label, trial.test, trial.outcome), []).append(level)
    print_table(list(rows.values()), left=2)
    for (label, test, reason), levels in notes.items():
        print(f"{label}, {test} {', '.join(levels)}: {reason}")


def _draw(trials: Sequence[Trial], metric: str, path: Path) -> None:
    tests = list(dict.fromkeys(trial.test for trial in trials))
    labels = list(dict.fromkeys(trial.label for trial in trials))
    styles = [
        {"color": GREY, "linestyle": ":"} if label == "scripted" else line_style(index)
        for index, label in enumerate(labels)
    ]
    columns = 2 if len(tests) == 4 else min(len(tests), 3)
    panel = (7.2 / max(columns, 2), 2.2)
    with figure(path, math.ceil(len(tests) / columns), columns, panel, sharey=True) as grid:
        for axes, test in zip(grid.flat, tests, strict=False):
            _panel(axes, [trial for trial in trials if trial.test == test], metric, labels, styles)
        for axes in grid.flat[len(tests) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel(metric)
        if metric == "success":
            grid[0, 0].set_ylim(-0.04, 1.04)
        legend(grid[0, 0], labels, styles)


def _panel(
    axes: Axes, trials: list[Trial], metric: str, labels: list[str], styles: list[dict[str, Any]]
) -> None:
    test, levels = trials[0].test, list(dict.fromkeys(trial.level for trial in trials))
    for index, (label, style) in enumerate(zip(labels, styles, strict=True)):
        aside = 0.5 * ((index + 0.5) / len(labels) - 0.5)
        points = list(_points([trial for trial in trials if trial.label == label], metric))
        if not points:
            continue
        x, y, below, above = zip(*points, strict=True)
        if isinstance(levels[0], str):
            x, style = tuple(levels.index(one) + aside for one in x), style | {"linestyle": ""}
        axes.errorbar(x, y, (below, above), marker="o", markersize=3.5, elinewidth=0.8, **style)
    axes.set_xlabel(TESTS[test])
    if isinstance(levels[0], str):
        axes.set_xticks(range(len(levels)), levels)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif test == "size" and min(levels) > 0:
        axes.set_xscale("log")
        axes.set_xticks(levels, map(str, levels))
        axes.xaxis.set_minor_locator(NullLocator())
    elif test in ("failures", "message_loss"):
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _points(trials: Sequence[Trial], metric: str) -> Iterator[tuple[Any, float, float, float]]:
    for trial in trials:
        if isinstance(trial.outcome, Sample):
            mean = trial.outcome.estimate(metric)
            below, above = mean.value - mean.low, mean.high - mean.value
            yield trial.level, mean.value, abs(below), abs(above)
