"""What a worker does with one run: train it to its budget, then score it afresh."""

import contextlib
import json
import math
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import psutil

from swarm.backend.threads import computing_on
from swarm.core.errors import UsageError
from swarm.experiments.comparison.final import final_figures
from swarm.experiments.runs.folder import CHECKPOINT, ERROR, LOCK, RESULT, Run, is_run
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.train import spend_budget
from swarm.experiments.training.trainer import Trainer
from swarm.io.failures import brief, explain
from swarm.io.storage import write_whole

Files = dict[str, bytes]  # by their paths within a run's folder


def advance(folder: Path, seconds: float = math.inf) -> None:
    """Go on for at most about `seconds`. A run that ends leaves its result, or its error."""
    try:
        _train_and_score(Run(folder), time.monotonic() + seconds)
    except UsageError as error:
        record_failure(folder, explain(error) or "")
    except (Exception, SystemExit) as error:
        record_failure(folder, f"{explain(error) or brief(error)}\n\n{traceback.format_exc()}")


def advance_copy(files: Files, seconds: float) -> Files:
    """`advance`, on a machine that cannot see the run's folder."""
    with tempfile.TemporaryDirectory(prefix="swarm-") as folder:
        write_files(Path(folder), files)
        advance(Path(folder), seconds)
        return read_files(Path(folder))


def record_failure(folder: Path, reason: str) -> None:
    if is_run(folder):  # and has not been moved meanwhile
        write_whole(folder / ERROR, f"{reason}\n".encode(errors="replace"))


def read_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != LOCK)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_files(folder: Path, files: Files) -> None:
    """In a run's own order: the checkpoint first, and last the result, which marks the end."""
    for name in sorted(files, key=lambda name: (name == RESULT, name != CHECKPOINT)):
        write_whole(folder / name, files[name])


def _train_and_score(run: Run, deadline: float) -> None:
    with computing_on(run.settings.device), run.locked(), _resident_memory() as samples:
        plan = make_plan(run.settings, run.borrowed(), run.borrowed_critic())
        trainer = Trainer(plan)
        run.restore(trainer.load_state_dict)
        start = trainer.steps  # however slow its start, a visit makes some progress
        spend_budget(trainer, run, lambda: trainer.steps > start and time.monotonic() > deadline)
        if trainer.spent < 1:
            return
        peak, policy, team = samples[0], trainer.policies[0], plan.settings.team
        assert team
        acting = trainer.sides[team].acting(policy, plan.settings.sample)
        result = final_figures(plan.task, plan.settings, acting) | {
            "parameters": policy.weights.numel(),
            "peak_memory": peak,
            "points": sum(row["team"] == team for row in trainer.rows),  # of the curve
        }
        write_whole(run.path / RESULT, json.dumps(result).encode())


@contextlib.contextmanager
def _resident_memory() -> Iterator[list[int]]:
    """Yields a list that holds the most bytes seen. The system's own peak spans earlier runs."""
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.05):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
