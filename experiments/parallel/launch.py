"""From `--workers` and `--cluster` to running workers."""

import contextlib
from collections.abc import Iterator

import loky

from swarm.core.errors import UsageError
from swarm.experiments.parallel.workers import MOST_WORKERS, Processes, Workers
from swarm.io.extras import require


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
    if cluster is None:
        workers = Workers() if count == 1 else Processes(count)
    else:
        require("cluster")
        from swarm.experiments.parallel.cluster import Cluster

        workers = Cluster(cluster)
    try:
        yield workers
    finally:
        workers.shutdown(cancel_futures=True)
