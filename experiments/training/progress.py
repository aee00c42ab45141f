"""The progress bar of a run."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from swarm.experiments.training.trainer import Trainer


@contextlib.contextmanager
def progress_bar(trainer: Trainer, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the bar up to date."""
    columns = (
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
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
