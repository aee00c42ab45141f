"""Refusing what cannot fit in memory, before any is taken."""

import contextlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from swarm.core.errors import UsageError

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By controller, for versions 2 and 1: the files of the limit and of the use.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes"),
}
_FILE_CACHE = ("active_file", "inactive_file")  # counted as use, but given up on demand


def check_memory(size: float, what: str, remedy: str, device: torch.device | None = None) -> None:
    """`size` is in bytes, on torch's default device unless another is given."""
    free, where = free_memory(device)
    if size > free:
        raise UsageError(
            f"{what} needs {size / 1e9:,.1f} GB, and {free / 1e9:.1f} GB are free{where}: "
            f"lower {remedy}"
        )


def free_memory(device: torch.device | None = None) -> tuple[int, str]:
    """The bytes that this process may still take, and words for the limit that sets them."""
    if (device or torch.get_default_device()).type == "cuda":
        return torch.cuda.mem_get_info()[0], " on the GPU"
    limits = [(psutil.virtual_memory().available, "")]
    if sys.platform == "linux":
        limits += [(free, " under ulimit") for free in _left_by_ulimit()]
        limits += [(free, " in this container or job") for free in _left_by_cgroups()]
    free, where = min(limits)
    return max(free, 0), where


def _left_by_ulimit() -> Iterator[int]:
    """`ulimit -v` and `ulimit -d`."""
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        limit, _ = process.rlimit(resource)
        if limit != psutil.RLIM_INFINITY:
            yield limit - taken


def _left_by_cgroups() -> Iterator[int]:
    """Docker and Slurm set their limits on a process's control group, or on one above it."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_NAMES:
            continue
        limit_file, use_file = _CGROUP_NAMES[controller]
        own = Path(path.lstrip("/"))
        for group in (CGROUPS / controller / part for part in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # it has no limit, or "max"
                limit, use = (int((group / name).read_text()) for name in (limit_file, use_file))
                figures = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                cached = (figures.get(f"total_{key}", figures.get(key, 0)) for key in _FILE_CACHE)
                yield limit - use + sum(map(int, cached))


def large_empty(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """For a large tensor that is read at random. numpy asks Linux for huge pages, and torch not."""
    if not like.is_cpu:
        return like.new_empty(shape)
    return torch.from_numpy(np.empty(math.prod(shape), like.numpy().dtype)).reshape(shape)
