"""Kernels: a body written once for one index (a world or a body), and a launch over all indices.

A body allocates nothing, returns nothing and uses only `math` and other device functions, so that
a CPU loop and a CUDA launch can share it.
"""

import contextlib
import dis
import functools
import hashlib
import inspect
import logging
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from torch import Tensor

Array: TypeAlias = Any  # a tensor, as a kernel sees it
Record: TypeAlias = Any  # a row of a structured array, whose fields a kernel reads as attributes
Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)

# The numbers of kernels, which annotations call float and int.
f32 = cast(Callable[[Any], float], np.float32)
u32, i64 = cast(Callable[[Any], int], np.uint32), cast(Callable[[Any], int], np.int64)

# A bare 0.5 is a float64, and would widen all the arithmetic that it touches.
ZERO, HALF, ONE, TWO, TINY, FAR = map(f32, (0, 0.5, 1, 2, 1e-12, 1e15))

# Of `vectors.uniform_lanes`: the golden ratio, and two rounds of MurmurHash3's finaliser.
HASH_STEP, HASH_ROUNDS = 0x9E3779B9, ((16, 0x85EBCA6B), (13, 0xC2B2AE35))

# Without reference counting, passing an array to a device function costs nothing.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}


@dataclass(frozen=True)
class Records:
    """A float32 tensor `[..., word]` that a kernel sees as a structured array `[...]`."""

    tensor: Tensor
    dtype: np.dtype[Any]


def device(function: F, **options: Any) -> F:
    """Mark a kernel body, or a function that bodies call."""
    return register_jitable(**{"forceinline": True} | OPTIONS | options)(marked(function))


def marked(function: F) -> F:
    """Mark a device function that numba is taught in some other way."""
    if function.__defaults__:
        raise TypeError(f"{function.__name__} has a default argument, which numba-cuda cannot bind")
    vars(function)["is_device"] = True
    return function


def summing(function: F) -> F:
    """Mark a device function whose sums may be taken in any order, so that they vectorise."""
    return device(function, fastmath={"contract", "reassoc", "nsz"})


def exact(function: F) -> F:
    """Mark a device function that must round alike wherever it is inlined."""
    return device(function, fastmath=False)


def not_inlined(function: F) -> F:
    """Mark a large device function that has several callers."""
    return device(function, forceinline=False)


def specialised(template: Function, **functions: Function) -> Function:
    """A device function with the template's code, in which these globals are these functions."""
    name = "_".join([*(each.__name__ for each in functions.values()), template.__name__])
    function = types.FunctionType(template.__code__, template.__globals__ | functions, name)
    function.__qualname__ = name
    return device(function)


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


def record(
    floats: str = "", indices: str = "", flags: str = "", signed: str = "", longs: str = ""
) -> np.dtype[Any]:
    """A structured array's type, from its float32, uint32, bool, int32 and int64 fields' names."""
    groups = {"i8": longs, "f4": floats, "u4": indices, "i4": signed, "?": flags}
    fields = [(name, kind) for kind, names in groups.items() for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


@functools.cache
def version(function: Function) -> int:
    """A hash of all the source that a device function is compiled from."""
    functions = reached_from(function)
    # A function that was translated from a user's has its whole code in its name.
    names = {each.__name__ for each in functions if hasattr(each, "is_translated")}
    files = {each.__code__.co_filename for each in functions if each.__name__ not in names}
    files |= set(map(str, Path(__file__).parent.glob("*.py")))
    has_vectors = any(hasattr(each, "is_widened") for each in functions)
    hashes = sorted([*names, *map(_file_hash, files), str(has_vectors)])
    return int(hashlib.sha256("".join(hashes).encode()).hexdigest()[:12], 16)


@functools.cache
def reached_from(function: Function) -> frozenset[Function]:
    """A device function and all that it calls."""
    return frozenset([function]).union(*map(reached_from, callees(function).values()))


def callees(function: Function) -> dict[str, Function]:
    """The functions among its globals that it names."""
    steps = dis.get_instructions(function)
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    found = {name: function.__globals__.get(name) for name in names}
    return {name: callee for name, callee in found.items() if inspect.isfunction(callee)}


@functools.cache
def _file_hash(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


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
        else each.tensor.numpy().view(each.dtype)[..., 0]
        if isinstance(each, Records)
        else each._make(_as_arrays(each))
        if hasattr(each, "_fields")
        else each
        for each in arguments
    ]


@functools.cache
def _loop(body: Callable[..., None]) -> Callable[..., None]:
    source_hash = version(body)

    def loop(count: int, *arguments: object) -> None:
        # numba keys its disk cache on what a closure holds, and watches no file but this one.
        _ = source_hash
        for index in range(count):
            body(index, *arguments)

    loop.__qualname__ = f"{body.__module__}.{body.__name__}"  # a cache file of its own
    compiled = numba.njit(nogil=True, **OPTIONS)(loop)
    with contextlib.suppress(RuntimeError):  # no folder can be written: compile on every run
        compiled.enable_caching()
    return cast(Callable[..., None], compiled)


class _CompileNotice(event.Listener):
    """Explains the wait, once, when a kernel is not in the disk cache."""

    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("swarm."):
            self.given = True
            logging.getLogger("swarm").info("Compiling kernels; later runs load them from disk.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
