"""The progress bar of a run. In a notebook, its learning curve follows."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from swarm.experiments import notebook
from swarm.experiments.training.trainer import Trainer

REFRESHES_PER_SECOND = 2


class _Scoring(ProgressColumn):
    """It is read whenever the bar is drawn, so it moves while the trainer is busy."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer

    def render(self, task: Task) -> Text:
        evaluator = self.trainer.scoring
        return Text(f"scoring, at step {evaluator.match.time:,}" if evaluator else "")


def progress_bar(
    trainer: Trainer, shown: bool
) -> contextlib.AbstractContextManager[Callable[[], None]]:
    """Yields a function that brings the bar up to date."""
    return _in_notebook(trainer) if shown and notebook.is_open() else _in_terminal(trainer, shown)


@contextlib.contextmanager
def _in_terminal(trainer: Trainer, shown: bool) -> Iterator[Callable[[], None]]:
    columns = (
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        _Scoring(trainer),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    console = Console(stderr=True)
    rate = REFRESHES_PER_SECOND
    with Progress(*columns, console=console, refresh_per_second=rate, disable=not shown) as bar:
        task = bar.add_task("starting", total=1)

        def show() -> None:
            bar.update(task, completed=min(trainer.spent, 1), description=_latest(trainer))

        yield show
        show()


@contextlib.contextmanager
def _in_notebook(trainer: Trainer) -> Iterator[Callable[[], None]]:
    update, last_shown = notebook.progress_bar(), 0.0

    def show() -> None:
        nonlocal last_shown
        if time.monotonic() - last_shown > 1 / REFRESHES_PER_SECOND:
            last_shown = time.monotonic()
            update(min(trainer.spent, 1), _latest(trainer))

    yield show
    update(min(trainer.spent, 1), _latest(trainer))
    _show_curve(trainer)


def _latest(trainer: Trainer) -> str:
    row = trainer.rows[-len(trainer.sides)]
    known = (f"{name} {row[name]:.2f}" for name in ("return", "score") if name in row)
    return "  ".join([f"{trainer.steps:,} steps", *known])


def _show_curve(trainer: Trainer) -> None:
    # matplotlib is slow to import, and a run in a terminal has no use for it.
    from matplotlib.ticker import EngFormatter

    from swarm.experiments.reporting.figures import figure

    with tempfile.TemporaryDirectory() as folder:
        with figure(Path(folder, "curve"), columns=len(trainer.sides)) as (panels,):
            for axes, team in zip(panels, trainer.sides, strict=True):
                rows = [row for row in trainer.rows if row["team"] == team]
                metric = "score" if "score" in rows[-1] else "return"
                axes.plot([row["steps"] for row in rows], [row.get(metric) for row in rows])
                axes.set(title=team, xlabel="control steps", ylabel=metric)
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        notebook.show_media(Path(folder, "curve.png"))
