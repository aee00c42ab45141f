"""How a process computes."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import torch
from numba.core import event
from threadpoolctl import threadpool_limits


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Cores are filled by processes: threads slow small tensors, the more so on a busy machine.

    Denormal numbers, which are slow too, count as zero meanwhile.
    """
    threads, flushing = torch.get_num_threads(), bool(torch.tensor(1e-40) * 0.5 == 0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(threads)


def working_time() -> float:
    """This process's CPU seconds, less those that went into compiling and loading kernels."""
    return time.process_time() - _compiling.seconds


class _Compiling(event.Listener):
    seconds, since, depth = 0.0, 0.0, 0

    def on_start(self, started: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.since = time.process_time()

    def on_end(self, ended: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.process_time() - self.since


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)
