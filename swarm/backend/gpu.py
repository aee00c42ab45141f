"""Kernel bodies launched through numba-cuda, on torch's memory and stream."""

import contextlib
import functools
import inspect
import types
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numba import cuda
from torch import Tensor

warnings.filterwarnings("ignore", ".*under-utilization")  # a small batch is no mistake

BLOCK = 64  # threads
SCRATCH_BYTES = 2**28  # for one kind of scratch; beyond it, a thread takes several indices

_uploads: dict[tuple[int, int], Any] = {}  # by an array's id and its number of copies
_holders: list[list[Any]] = []


def launch(
    body: Callable[..., None], count: int, arguments: tuple[Any, ...], scratch: tuple[Any, ...]
) -> None:
    """As `swarm.backend.kernel.launch`; `scratch` has one item or none."""
    most = max(SCRATCH_BYTES // max(_bytes(scratch), 1), 1)
    threads = min(count, most)
    if not threads:
        return
    copies = min(1 << (threads - 1).bit_length(), most)  # few sizes, however the batches vary
    given, rows = _on_device(arguments), _on_device(scratch, copies)
    kernel(body, layout(scratch))[-(-threads // BLOCK), BLOCK, _stream()](
        count, threads, given, rows
    )


@contextlib.contextmanager
def holding() -> Iterator[list[Any]]:
    """Yields a list of the constants and scratch that launches use, which a graph must keep."""
    _holders.append([])
    try:
        yield _holders[-1]
    finally:
        _holders.pop()


@functools.cache
def kernel(body: Callable[..., None], scratch: Any) -> Any:
    run, own_row = _for_device(body), _row_taker(scratch)

    def threaded(count: int, threads: int, arguments: Any, rows: Any) -> None:
        thread = cuda.grid(1)  # type: ignore[attr-defined]
        if thread < threads:
            for index in range(thread, count, threads):
                run(*((index,) + arguments + own_row(rows, thread)))  # noqa: RUF005

    return cuda.jit(threaded)


def layout(scratch: Any) -> Any:
    """The nesting of its tuples, as `(type, parts)`; None for an array."""
    return (type(scratch), tuple(map(layout, scratch))) if isinstance(scratch, tuple) else None


@functools.cache
def _for_device(function: Any) -> Any:
    """The same code as a CUDA device function, with all that it calls."""
    names = function.__globals__ | {
        name: _for_device(callee)
        for name in function.__code__.co_names
        if inspect.isfunction(callee := function.__globals__.get(name))
    }
    return cuda.jit(types.FunctionType(function.__code__, names), device=True)


def _row_taker(scratch: Any) -> Any:
    """A device function that gives one thread's row of every array in nested tuples.

    numba can build a tuple only from an expression, so this writes one.
    """
    names: dict[str, Any] = {}

    def spell(part: Any, path: str) -> str:
        if part is None:
            return f"{path}[thread]"
        kind, parts = part
        names[kind.__name__] = kind
        inside = "".join(f"{spell(inner, f'{path}[{i}]')}, " for i, inner in enumerate(parts))
        return f"({inside})" if kind is tuple else f"{kind.__name__}({inside})"

    return cuda.jit(eval(f"lambda rows, thread: {spell(scratch, 'rows')}", names), device=True)


def _on_device(value: Any, copies: int = 0) -> Any:
    if isinstance(value, Tensor):
        return cuda.as_cuda_array(value, sync=False)
    if isinstance(value, np.ndarray):
        key = id(value), copies
        if key not in _uploads:
            whole = np.repeat(value[None], copies, 0) if copies else value
            _uploads[key] = cuda.to_device(whole)
            weakref.finalize(value, _uploads.pop, key)
        for holder in _holders:
            holder.append(value)
        return _uploads[key]
    if isinstance(value, tuple):
        parts = [_on_device(part, copies) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") and not copies else tuple(parts)
    return value


def _bytes(scratch: Any) -> int:
    return sum(map(_bytes, scratch)) if isinstance(scratch, tuple) else int(scratch.nbytes)


def _stream() -> Any:
    return cuda.external_stream(torch.cuda.current_stream().cuda_stream)
