"""How a process computes."""

import contextlib
from collections.abc import Iterator

import torch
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
