"""Copying learning curves into TensorBoard's event files while runs train."""

import contextlib
import importlib.util
import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

SECONDS_BETWEEN_LOOKS = 2


@contextlib.contextmanager
def mirrored(runs: Sequence[Path]) -> Iterator[None]:
    """Follow each run's metrics.jsonl, wherever it is trained, into its folder `tensorboard`."""
    if not runs:
        yield
        return
    mirrors, done = [_Mirror(run) for run in runs], threading.Event()

    def follow() -> None:
        last = False
        while not last:
            last = done.wait(SECONDS_BETWEEN_LOOKS)
            for mirror in mirrors:
                with contextlib.suppress(OSError):  # as while Windows replaces the curve
                    mirror.update()

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def is_mirrored(run: Path) -> bool:
    return (run / "tensorboard").is_dir() and bool(importlib.util.find_spec("tensorboard"))


class _Mirror:
    def __init__(self, run: Path) -> None:
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.record_writer import RecordWriter

        self.event, self.writer = event_pb2.Event, RecordWriter
        self.source, self.size, self.copied = run / "metrics.jsonl", 0, 0
        self.target = run / "tensorboard" / "events.out.tfevents.swarm"

    def update(self) -> None:
        if not self.source.exists() or (stat := self.source.stat()).st_size == self.size:
            return
        rows = [json.loads(line) for line in self.source.read_bytes().splitlines()]
        self.target.parent.mkdir(exist_ok=True)
        with self.target.open("ab" if self.copied else "wb") as file:
            for row in rows[self.copied :]:
                team, own = row.pop("team"), row.pop("learner")
                event = self.event(step=row.pop("steps"), wall_time=stat.st_mtime)
                for name, value in (row | {f"learner/{k}": v for k, v in own.items()}).items():
                    event.summary.value.add(tag=f"{team}/{name}", simple_value=value)
                self.writer(file).write(event.SerializeToString())
        self.size, self.copied = stat.st_size, max(self.copied, len(rows))
