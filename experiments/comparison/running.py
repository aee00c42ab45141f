"""Spreading the unfinished runs of a comparison over workers."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from swarm.core.errors import UsageError
from swarm.experiments.comparison import work
from swarm.experiments.comparison.folder import Entry
from swarm.experiments.parallel.workers import WorkerLost, Workers
from swarm.experiments.runs.folder import ERROR, is_run

SECONDS_AWAY = 300.0  # on a cluster a run comes home this often, so that a fault loses little
MOST_BARS = 12


def run_all(entries: Sequence[Entry], workers: Workers, progress: bool) -> None:
    """Afterwards each entry has a result or an error. Runs that failed before are tried again."""
    waiting = deque(entry for entry in entries if not entry.result)
    board = _Board(len(entries), len(entries) - len(waiting), progress)
    running: dict[Future[Any], Entry] = {}
    try:
        with board.live:
            while waiting or running:
                while waiting and len(running) < workers.size:
                    entry = waiting.popleft()
                    board.active = [*running.values(), entry]
                    running[_submit(entry, workers)] = entry
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    entry = running.pop(future)
                    board.active = list(running.values())
                    _collect(entry, future)
                    if entry.result or (entry.run.path / ERROR).exists():
                        board.announce(entry)
                    else:
                        waiting.appendleft(entry)
    except KeyboardInterrupt:
        logging.getLogger("swarm").warning("Interrupted. Repeat the command to go on.")
        raise


def _submit(entry: Entry, workers: Workers) -> Future[Any]:
    folder = entry.run.path.absolute()
    if not is_run(folder):
        raise UsageError(
            f"{entry.run.path} was moved or removed; to go on, repeat the command with --out "
            "at the comparison's new place"
        )
    (folder / ERROR).unlink(missing_ok=True)
    if workers.shares_files:
        return workers.submit(work.advance, folder)
    return workers.submit(work.advance_copy, work.read_files(folder), SECONDS_AWAY)


def _collect(entry: Entry, future: Future[Any]) -> None:
    try:
        work.write_files(entry.run.path, future.result() or {})
    except WorkerLost as error:
        work.record_failure(entry.run.path, str(error))


class _Board:
    """A line for each run that ends and, on a terminal, a bar for each that is running."""

    def __init__(self, total: int, done: int, shown: bool) -> None:
        self.total, self.done = total, done
        self.active: Sequence[Entry] = ()
        self.console = Console(stderr=True, quiet=not shown, soft_wrap=True)
        self.live: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if shown and self.console.is_terminal:
            self.live = Live(
                console=self.console,
                get_renderable=self._bars,
                refresh_per_second=1,
                transient=True,
            )
        kept = f", {done} of them finished already" if done else ""
        self.console.print(Text(f"{total} run{'s' * (total > 1)}{kept}"))

    def announce(self, entry: Entry) -> None:
        self.done += 1
        outcome = _figure(entry.result["final"]) if entry.result else "failed"
        self.console.print(Text(f"[{self.done}/{self.total}] {entry}: {outcome}"))

    def _bars(self) -> Table:
        grid = Table.grid(padding=(0, 2))
        for entry in self.active[:MOST_BARS]:
            (axis, budget), rows = entry.budget, _curve(entry)
            bar = ProgressBar(budget, rows[-1][axis] if rows else 0, width=20)
            grid.add_row(Text(str(entry)), bar, _figure(rows[-1]) if rows else "starting")
        return grid


def _curve(entry: Entry) -> list[dict[str, Any]]:
    try:
        return entry.run.metrics(entry.plan.settings.team)
    except UsageError:
        return []


def _figure(figures: dict[str, Any]) -> str:
    names: Iterable[str] = (name for name in ("score", "return") if name in figures)
    return next((f"{name} {figures[name]:.2f}" for name in names), "")
