"""Kernel bodies launched through numba-cuda, on torch's memory and stream."""

import contextlib
import functools
import hashlib
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from swarm.backend.kernel import Function, Records, callees, reached_from, version
from swarm.backend.linking import Parts, keep_apart
from swarm.backend.structs import VIEWS
from swarm.io.notices import say_once

warnings.filterwarnings("ignore", ".*under-utilization")  # a small batch is no mistake

BLOCK = 64  # threads
SCRATCH_BYTES = 2**28  # for one kind of scratch; beyond it, a thread takes several indices

Linked = tuple[tuple[Function, tuple[Function, ...]], ...]  # `Parts`, as a key

_uploads: dict[tuple[int, int], Any] = {}  # by an array's id and its number of copies
_holders: list[list[Any]] = []


def launch(
    body: Function, count: int, arguments: tuple[Any, ...], scratch: tuple[Any, ...],
    parts: Parts | None = None,
) -> None:  # fmt: skip
    """As `kernel.launch` and `linking.launch_linked`."""
    most = max(SCRATCH_BYTES // max(_bytes(scratch), 1), 1)
    threads = min(count, most)
    if not threads:
        return
    copies = min(1 << (threads - 1).bit_length(), most)  # few sizes, however the batches vary
    given, rows = _on_device(arguments), _on_device(scratch, copies)
    threaded = kernel(body, layout(scratch), frozen(parts or {}))
    threaded[-(-threads // BLOCK), BLOCK, _stream()](count, threads, given, rows)


def label_of(part: Function, kinds: tuple[Any, ...]) -> int:
    """What stands for a part's address."""
    return int(hashlib.sha256(f"{part.__name__} {version(part)}".encode()).hexdigest()[:12], 16)


def frozen(parts: Parts) -> Linked:
    return tuple((caller, tuple(dict.fromkeys(called))) for caller, called in parts.items())


@contextlib.contextmanager
def holding() -> Iterator[list[Any]]:
    """Yields a list of the constants and scratch that launches use, which a graph must keep."""
    _holders.append([])
    try:
        yield _holders[-1]
    finally:
        _holders.pop()


@functools.cache
def kernel(body: Function, scratch: Any, linked: Linked = ()) -> Any:
    say_once("Compiling kernels for the GPU, which takes minutes; later runs load them from disk.")
    names = {"cuda": cuda, "run": _for_device(body, linked), "own_row": _row_taker(scratch)}
    threaded = types.FunctionType(_threaded.__code__, names | {"__name__": __name__})
    labels = [label_of(part, ()) for _, parts in linked for part in (*parts, body)]
    digest = hashlib.sha256(repr((version(body), labels, scratch)).encode()).hexdigest()[:12]
    threaded.__qualname__ = f"{body.__name__}_{digest}"  # a cache file of its own
    try:
        return cuda.jit(threaded, cache=True)
    except RuntimeError:  # no folder can be written: compile on every run
        return cuda.jit(threaded)


run: Any = None  # see `kernel`
own_row: Any = None


def _threaded(count: int, threads: int, arguments: Any, rows: Any) -> None:
    thread = cuda.grid(1)  # type: ignore[attr-defined]
    if thread < threads:
        for index in range(thread, count, threads):
            run(*((index,) + arguments + own_row(rows, thread)))  # noqa: RUF005


def layout(scratch: Any) -> Any:
    """The nesting of its tuples, as `(type, parts)`; None for an array."""
    return (type(scratch), tuple(map(layout, scratch))) if isinstance(scratch, tuple) else None


def _for_device(function: Function, linked: Linked) -> Any:
    """The same code as a CUDA device function, with all that it calls."""
    if function in VIEWS:
        return function
    reached, parts = set(reached_from(function)), dict(linked)
    for caller in [caller for caller in parts if caller in reached]:  # a part may call another
        reached.update(*map(reached_from, parts[caller]))
    return _compiled(function, tuple(pair for pair in linked if pair[0] in reached))


@functools.cache
def _compiled(function: Function, linked: Linked) -> Any:
    if function in dict(linked):
        return _branching(function, linked)
    names = {name: _for_device(callee, linked) for name, callee in callees(function).items()}
    copy = types.FunctionType(function.__code__, function.__globals__ | names, function.__name__)
    copy.__qualname__ = function.__qualname__
    return cuda.jit(copy, device=True)


def _branching(caller: Function, linked: Linked) -> Any:
    """In place of a call by address: a branch for each part that it may be."""
    address, *rest = caller.__code__.co_varnames[: caller.__code__.co_argcount]
    arguments, lines = ", ".join(rest), ["    keep_apart()"]
    names: dict[str, Any] = {"keep_apart": keep_apart}
    others = tuple(pair for pair in linked if pair[0] is not caller)
    for place, part in enumerate(dict(linked)[caller]):
        names[f"part{place}"] = _for_device(part, others)
        lines += [f"    if {address} == {label_of(part, ())}:", f"        part{place}({arguments})"]
    exec("\n".join([f"def call({address}, {arguments}):", *lines, "    return"]), names)
    return cuda.jit(names["call"], device=True)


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
        return cuda.as_cuda_array(value.detach(), sync=False)  # it refuses one that has a gradient
    if isinstance(value, Records):
        return _on_device(value.tensor.flatten(-2)).view(value.dtype)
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
