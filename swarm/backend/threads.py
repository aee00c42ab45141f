"""How a process computes."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numba.core import event
from threadpoolctl import threadpool_limits

from swarm.core.errors import UsageError
from swarm.io.extras import require


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Cores are filled by processes: threads slow small tensors, the more so on a busy machine.

    Denormal numbers, which are slow too, count as zero meanwhile.
    """
    threads, flushing = torch.get_num_threads(), bool(torch.tensor(1e-40) * 0.5 == 0)
    # glibc gives large blocks back to the system at once, and every update would fault them in
    # again. Freeing one of this size makes it keep all that are smaller (see mallopt(3)).
    np.empty(30 * 2**20, np.uint8)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(threads)


def computing_on(device: str) -> contextlib.AbstractContextManager[object]:
    """Within it, new tensors are on this device, and kernels follow their tensors."""
    if device == "cpu":
        return contextlib.nullcontext()
    if not torch.cuda.is_available():
        lack = "finds no NVIDIA GPU" if torch.version.cuda else "was built without CUDA"
        raise UsageError(f"--device cuda needs a GPU, but torch {torch.__version__} {lack}")
    require("cuda")
    return torch.device(device)


def working_time() -> float:
    """Seconds, less those that went into compiling and loading kernels."""
    return _clock() - _compiling.seconds


def _clock() -> float:
    """This process's CPU time, or the elapsed time while it computes on a GPU."""
    if torch.get_default_device().type != "cuda":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


class _Compiling(event.Listener):
    seconds, since, depth = 0.0, 0.0, 0

    def on_start(self, started: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.since = _clock()

    def on_end(self, ended: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += _clock() - self.since


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)
