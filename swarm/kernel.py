"""Kernels: a body written once for one index (a world or a body), and a launch over all indices.

A body allocates nothing, returns nothing and uses only `math` and other device functions, so that
a CPU loop and a CUDA launch can share it.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.extending import register_jitable
from torch import Tensor

Array: TypeAlias = Any  # a tensor, as a kernel sees it
F = TypeVar("F", bound=Callable[..., Any])

# Without reference counting, passing an array to a device function costs nothing.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def device(function: F) -> F:
    """Mark a kernel body, or a function that bodies call."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def launch(body: Callable[..., None], count: int, *arguments: object) -> None:
    """Run `body(index, *arguments)` for every index below `count`.

    Tensors must be contiguous, or numba compiles the body again for their layout.
    """
    _loop(body)(count, *[a.numpy() if isinstance(a, Tensor) else a for a in arguments])


@functools.cache
def _loop(body: Callable[..., None]) -> Callable[..., None]:
    sources = b"".join(sorted(Path(file).read_bytes() for file in _source_files(body)))
    version = int(hashlib.sha256(sources).hexdigest()[:12], 16)

    def loop(count: int, *arguments: object) -> None:
        # numba keys its disk cache on what a closure holds, and watches no file but this one.
        _ = version
        for index in range(count):
            body(index, *arguments)

    loop.__qualname__ = f"{body.__module__}.{body.__name__}"  # a cache file of its own
    return cast(Callable[..., None], numba.njit(cache=True, nogil=True, **_OPTIONS)(loop))


def _source_files(function: Callable[..., Any]) -> set[str]:
    """The files of a device function and of all that it calls."""
    callees = (function.__globals__.get(name) for name in function.__code__.co_names)
    nested = (_source_files(callee) for callee in callees if inspect.isfunction(callee))
    return {function.__code__.co_filename}.union(*nested)
