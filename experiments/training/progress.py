"""The progress bar of a run."""

import contextlib
from collections.abc import Callable, Iterator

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

from swarm.experiments.training.trainer import Trainer


class _Scoring(ProgressColumn):
    """It is read whenever the bar is drawn, so it moves while the trainer is busy."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer

    def render(self, task: Task) -> Text:
        evaluator = self.trainer.scoring
        return Text(f"scoring, at step {evaluator.match.time:,}" if evaluator else "")


@contextlib.contextmanager
def progress_bar(trainer: Trainer, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the bar up to date."""
    columns = (
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        _Scoring(trainer),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, refresh_per_second=2, disable=not shown) as bar:
        task = bar.add_task("starting", total=1)

        def show() -> None:
            row = trainer.rows[-len(trainer.sides)]
            known = (f"{name} {row[name]:.2f}" for name in ("return", "score") if name in row)
            description = "  ".join([f"{trainer.steps:,} steps", *known])
            bar.update(task, completed=min(trainer.spent, 1), description=description)

        yield show
        show()
