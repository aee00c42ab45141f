"""Workers on a Dask cluster that someone else has started."""

import logging
import pickle
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import dask
from distributed import Client, KilledWorker

from swarm.core.errors import UsageError
from swarm.experiments.parallel.workers import MOST_WORKERS, Remote, WorkerLost, unpack_and_run

SECONDS_TO_CONNECT = 4


class Cluster(Remote):
    """No file system is shared. TLS and the rest are as Dask's own configuration has them."""

    shares_files = False

    def __init__(self, address: str) -> None:
        super().__init__(MOST_WORKERS)
        self.address = address.strip()
        if not self.address:  # Dask would start a cluster of its own
            raise UsageError("--cluster takes a scheduler's address, such as tcp://HOST:8786")
        try:
            self._client = Client(self.address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            told = str(error.__cause__ or "") or str(error)  # a timeout's cause has no words
            cause = told.partition("\n")[0].rpartition(">: ")[2]
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {cause}") from None
        # A run's checkpoint may be large, and Dask's advice on that is not for Swarm's users.
        self._quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        if not self._client.nthreads():
            logging.getLogger("swarm").warning(f"Waiting for a worker to join {self.address}.")

    @property
    def size(self) -> int:
        """Workers may come and go."""
        try:
            return max(1, len(self._client.nthreads()))
        except Exception:  # the next task will say what became of the scheduler
            return 1

    def _send(self, parcel: bytes) -> bytes:
        try:
            return bytes(self._client.submit(pickle.loads, _sealed(parcel), pure=False).result())
        except KilledWorker:
            raise WorkerLost("several workers died at one task; is memory short?") from None
        except ImportError as error:
            raise UsageError(f"install Swarm on the workers of {self.address}: {error}") from None
        except (CancelledError, Exception) as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise UsageError(f"lost the Dask scheduler at {self.address}") from None

    def _close(self) -> None:
        with self._quiet:
            self._client.close()


def _sealed(parcel: bytes) -> bytes:
    """Bytes that run the task when loaded: the scheduler passes them on, and needs no Swarm."""
    return pickle.dumps(_Call(parcel))


@dataclass(frozen=True)
class _Call:
    parcel: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack_and_run, (self.parcel,)
