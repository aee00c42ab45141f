"""Where work runs: in this process, in local ones or on a cluster, behind one Executor."""

import contextlib
import os
import pickle
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import cloudpickle
import loky
import psutil

from swarm.backend.threads import one_thread
from swarm.bridges.closing import closing_environments
from swarm.core.errors import UsageError
from swarm.io import cells, classes, plugins

T = TypeVar("T")

MOST_WORKERS = 1024
ATTEMPTS = 3  # at a task whose process dies

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_busy = threading.Lock()


class WorkerLost(UsageError):
    """A task's process died each time that it was tried."""


class Workers(Executor):
    """Runs each task at once, in this process."""

    shares_files = True

    @property
    def size(self) -> int:
        """How many tasks can run at a time."""
        return 1

    def submit(self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            with one_thread(), closing_environments():
                future.set_result(task(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


class Remote(Workers, ABC):
    """Sends each task elsewhere as bytes, and waits for it in a thread."""

    def __init__(self, at_once: int) -> None:
        self._waiters = ThreadPoolExecutor(at_once)

    def submit(self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        parcel = pack(task, arguments, keywords)
        return self._waiters.submit(lambda: pickle.loads(self._send(parcel)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._waiters.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        self._close()

    @abstractmethod
    def _send(self, parcel: bytes) -> bytes:
        """`unpack_and_run`, somewhere else."""

    @abstractmethod
    def _close(self) -> None: ...


class Processes(Remote):
    """Local processes, started when first needed. One that dies is replaced.

    Each is a pool of its own, because a pool loses all its tasks with any of its processes.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._count, self._closed = count, False
        self._own = threading.local()  # a waiting thread's pool
        self._pools: list[Any] = []
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return self._count

    def _send(self, parcel: bytes) -> bytes:
        for _ in range(ATTEMPTS):
            try:
                return bytes(self._pool().submit(unpack_and_run, parcel).result())
            except loky.BrokenProcessPool:
                del self._own.pool
        raise WorkerLost(f"a worker process died {ATTEMPTS} times at one task; is memory short?")

    def _close(self) -> None:
        with self._lock:
            self._closed = True
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _pool(self) -> Any:
        with self._lock:
            if self._closed:
                raise CancelledError
            if not hasattr(self._own, "pool"):
                self._own.pool = loky.ProcessPoolExecutor(
                    1, initializer=follow_parent, initargs=(os.getpid(),), env=ONE_THREAD
                )
                self._pools.append(self._own.pool)
        return self._own.pool


def pack(task: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
    """A call, with the users' files and classes that it may need on a machine that lacks them."""
    call = cloudpickle.dumps((task, arguments, keywords))
    # Code that libraries generate looks like a cell, and is not worth sending on its own.
    users_cells = cells.packed() if classes.any_without_file() else {}
    return pickle.dumps((plugins.loaded(), classes.packed(), users_cells, call))


def unpack_and_run(parcel: bytes, *more_arguments: Any) -> bytes:
    """One task at a time in a process: its CPU time and its thread settings are the process's."""
    users_files, users_classes, users_cells, call = pickle.loads(parcel)
    with _busy, one_thread(), plugins.pinning(users_files), closing_environments():
        classes.adopt(users_classes)
        cells.adopt(users_cells)
        task, arguments, keywords = pickle.loads(call)
        return bytes(cloudpickle.dumps(task(*arguments, *more_arguments, **keywords)))


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
