"""Where work runs: in this process, in local ones or on a cluster, behind one Executor."""

import contextlib
import os
import pickle
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import loky
import psutil

from swarm import plugins
from swarm.errors import UsageError
from swarm.experiments.threads import one_thread

T = TypeVar("T")

MOST_WORKERS = 1024
ATTEMPTS = 3  # at a task whose process dies

_busy = threading.Lock()


class WorkerLost(UsageError):
    """A task's process died each time that it was tried."""


class Workers(Executor):
    """Runs each task at once, in this process. Its subclasses send them elsewhere."""

    size = 1  # tasks that can run at a time
    shares_files = True

    def submit(self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            with one_thread():
                future.set_result(task(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


@contextlib.contextmanager
def open_workers(count: int | None, cluster: str | None = None) -> Iterator[Workers]:
    """`count` local processes, by default one a core, or the Dask cluster at an address.

    Work that is still running on leaving is abandoned.
    """
    if count is not None and cluster is not None:
        raise UsageError("give --workers or --cluster, not both")
    count = loky.cpu_count() if count is None else count
    if not 1 <= count <= MOST_WORKERS:
        raise UsageError(f"workers must be from 1 to {MOST_WORKERS}, not {count}")
    workers = Workers() if count == 1 else Processes(count)
    try:
        yield workers
    finally:
        workers.shutdown(cancel_futures=True)


class Processes(Workers):
    """Local processes, started when first needed. One that dies is replaced.

    Each is a pool of its own, because a pool loses all its tasks with any of its processes.
    """

    def __init__(self, size: int) -> None:
        self.size, self._closing = size, False
        self._dispatchers = ThreadPoolExecutor(size)
        self._idle: queue.SimpleQueue[Executor] = queue.SimpleQueue()
        self._pools: list[Any] = []
        self._lock = threading.Lock()

    def submit(self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        return self._dispatchers.submit(self._dispatch, pack(task, arguments, keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._dispatchers.shutdown(not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._closing = True
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _dispatch(self, parcel: bytes) -> Any:
        for _ in range(ATTEMPTS):
            with contextlib.suppress(loky.BrokenProcessPool):
                with self._lock:
                    if self._closing:
                        return None
                    pool = self._new_pool() if self._idle.empty() else self._idle.get()
                    future = pool.submit(unpack_and_run, parcel)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    self._idle.put(pool)
                    return pickle.loads(future.result())
        raise WorkerLost(f"a worker process died {ATTEMPTS} times at one task; is memory short?")

    def _new_pool(self) -> Any:
        self._pools.append(loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),)))
        return self._pools[-1]


def pack(task: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
    """A call, with the users' files that it may need on a machine that lacks them."""
    return pickle.dumps((plugins.loaded(), cloudpickle.dumps((task, arguments, keywords))))


def unpack_and_run(parcel: bytes) -> bytes:
    """One task at a time in a process: its CPU time and its thread settings are the process's."""
    sources: dict[Path, bytes]
    sources, call = pickle.loads(parcel)
    with _busy, one_thread():
        plugins.adopt(sources)
        task, arguments, keywords = pickle.loads(call)
        return bytes(cloudpickle.dumps(task(*arguments, **keywords)))


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
