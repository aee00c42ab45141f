"""Kernels: a body written once for one index (a world or a body), and a launch over all indices.

A body allocates nothing, returns nothing and uses only `math` and other device functions, so that
a CPU loop and a CUDA launch can share it.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from torch import Tensor

Array: TypeAlias = Any  # a tensor, as a kernel sees it
Record: TypeAlias = Any  # a row of a structured array, whose fields a kernel reads as attributes
F = TypeVar("F", bound=Callable[..., Any])

# The numbers of kernels, which annotations call float and int.
f32 = cast(Callable[[Any], float], np.float32)
u32, i64 = cast(Callable[[Any], int], np.uint32), cast(Callable[[Any], int], np.int64)

# A bare 0.5 is a float64, and would widen all the arithmetic that it touches.
ZERO, HALF, ONE, TWO, TINY, FAR = map(f32, (0, 0.5, 1, 2, 1e-12, 1e15))

# Without reference counting, passing an array to a device function costs nothing.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}


def device(function: F) -> F:
    """Mark a kernel body, or a function that bodies call."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def summing(function: F) -> F:
    """Mark a device function whose sums may be taken in any order, so that they vectorise."""
    options = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}}
    return register_jitable(forceinline=True, **options)(function)


def launch(
    body: Callable[..., None], count: int, *arguments: object, scratch: object = None
) -> None:
    """Run `body(index, *arguments)` for every index below `count`.

    Tensors, alone or in a named tuple, must be contiguous, or numba compiles the body again for
    their layout. `scratch` is working memory, passed last. It carries nothing from one index to
    the next, so a loop reuses it and each GPU thread gets a copy. numpy arrays among the arguments
    are constants: a GPU receives each only once, so it and `scratch` should be cached.
    """
    extra = () if scratch is None else (scratch,)
    if _on_cpu(arguments):
        _loop(body)(count, *_as_arrays(arguments), *extra)
    else:
        from swarm.backend import gpu

        gpu.launch(body, count, arguments, extra)


def record(floats: str = "", indices: str = "", flags: str = "") -> np.dtype[Any]:
    """The type of a structured array, from the names of its float32, uint32 and bool fields."""
    groups = ((floats, np.float32), (indices, np.uint32), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in groups for name in names.split()], align=True)


def _on_cpu(arguments: tuple[object, ...]) -> bool:
    """Where the first tensor is, alone or in a named tuple."""
    for argument in arguments:
        for part in argument if isinstance(argument, tuple) else (argument,):
            if isinstance(part, Tensor):
                return part.is_cpu
    return True


def _as_arrays(arguments: tuple[Any, ...]) -> list[object]:
    return [
        each.numpy()
        if isinstance(each, Tensor)
        else each._make(_as_arrays(each))
        if hasattr(each, "_fields")
        else each
        for each in arguments
    ]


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
    compiled = numba.njit(nogil=True, **_OPTIONS)(loop)
    with contextlib.suppress(RuntimeError):  # no folder can be written: compile on every run
        compiled.enable_caching()
    return cast(Callable[..., None], compiled)


def _source_files(function: Callable[..., Any]) -> set[str]:
    """The files of a device function and of all that it calls."""
    callees = (function.__globals__.get(name) for name in function.__code__.co_names)
    nested = (_source_files(callee) for callee in callees if inspect.isfunction(callee))
    return {function.__code__.co_filename}.union(*nested)


class _CompileNotice(event.Listener):
    """Explains the wait, once, when a kernel is not in the disk cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__ == __name__:
            self.given = True
            logging.getLogger("swarm").info("Compiling kernels; later runs load them from disk.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
