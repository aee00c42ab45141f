"""Kernels that are put together from parts: physics, sensors, rules and networks.

On a CPU each part is compiled and cached by itself, and the kernel calls it by its address. So the
physics is compiled once for all scenarios, and an edit to the rules compiles only the rules. A GPU
gets one kernel that holds all the parts, in which an address is the label of a branch.
"""

import contextlib
import ctypes
import functools
import threading
import types as python_types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import llvmlite.binding
import numba
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable
from torch import Tensor

from swarm.backend.kernel import OPTIONS, Function, marked, version
from swarm.backend.structs import Struct

# For each function that `by_address` marks, the parts that a launch may call through it.
Parts: TypeAlias = Mapping[Function, Sequence[Function]]

PARTS_BY_ADDRESS: dict[int, Function] = {}
_compiling = threading.RLock()
_LOOP = """
def entry(count, {0}):
    for index in range(count):
        if not job.fault[0]:
            body(index, {0})
"""


def by_address(caller: Function) -> Function:
    """Mark `caller(address, ...)`, which calls a part with its other arguments."""
    parameters = caller.__code__.co_varnames[: caller.__code__.co_argcount]
    typer = eval(f"lambda {', '.join(parameters)}: none", {"none": types.none})
    type_callable(caller)(lambda context: typer)
    lower_builtin(caller, *[types.Any] * len(parameters))(_call)
    return marked(caller)


def keep_apart() -> None:
    """In a kernel: the function that calls this is never inlined."""


def _keep_apart(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.function.attributes.add("noinline")
    return context.get_dummy_value()


type_callable(keep_apart)(lambda context: lambda: types.none)
lower_builtin(keep_apart)(_keep_apart)


def address_of(part: Function, kinds: tuple[Any, ...], on_cpu: bool) -> int:
    """For calls with arguments of these kinds: each is a `Struct.type`, or `int`."""
    if on_cpu:
        address = _compiled(False, part, kinds).address
    else:
        from swarm.backend import gpu

        address = gpu.label_of(part, kinds)
    PARTS_BY_ADDRESS[address] = part
    return address


def launch_linked(
    body: Function, count: int, job: Any, scratch: Sequence[Struct], parts: Parts, fault: Tensor
) -> None:
    """Run `body(index, job, *scratch)` for every index below `count`.

    `job` is a named tuple of tensors and whole numbers, and `fault` is the one among them whose
    first number the body sets to stop a CPU early.
    """
    if fault.is_cpu:
        prepare(body, job, scratch)(count)
    else:
        from swarm.backend import gpu

        gpu.launch(body, count, (job,), tuple(each.values[0] for each in scratch), parts)


def prepare(body: Function, job: Any, scratch: Sequence[Struct]) -> Callable[[int], None]:
    """The same launch on a CPU, as a function of `count` that can be called again and again."""
    structs = (Struct([job]), *scratch)
    run = _launcher(body, tuple([struct.type for struct in structs]))
    return lambda count: run(count, *[struct.address for struct in structs])


def call(body: Function, job: Struct) -> None:
    """Run `body(job)` once, on a CPU."""
    address = _compiled(False, body, (job.type,)).address
    ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)(job.address)


@functools.cache
def _launcher(body: Function, kinds: tuple[Any, ...]) -> Function:
    address = _compiled(True, body, (int, *kinds)).address
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * (1 + len(kinds)))(address)


@functools.cache
def _compiled(is_launch: bool, body: Function, kinds: tuple[Any, ...]) -> Any:
    """A C function: the body itself, or else a loop over it."""
    code, names = body.__code__, body.__globals__
    if is_launch:  # a C function cannot take `*arguments`, so its source spells them out
        arguments = ", ".join(["job", *(f"scratch{place}" for place in range(len(kinds) - 2))])
        names = {"body": body, "__name__": __name__}
        exec(compile(_LOOP.format(arguments), __file__, "exec"), names)
        code = names["entry"].__code__
    entry = python_types.FunctionType(code, names)
    entry.__qualname__ = f"{body.__name__}_{version(body):x}"  # a cache file of its own
    signature = types.void(*(types.int64 if kind is int else kind for kind in kinds))
    with _for_short_loops():
        try:
            return numba.cfunc(signature, cache=True, **OPTIONS)(entry)
        except RuntimeError:  # no folder can be written: compile on every run
            return numba.cfunc(signature, **OPTIONS)(entry)


@contextlib.contextmanager
def _for_short_loops() -> Iterator[None]:
    """Most loops here take a few turns. Widened or unrolled by LLVM, they would run slower."""
    llvmlite.binding.set_option("", "-unroll-runtime=false")
    settings = vars(numba.config)
    with _compiling:
        before, settings["LOOP_VECTORIZE"] = settings.get("LOOP_VECTORIZE"), False
        try:
            yield
        finally:
            settings["LOOP_VECTORIZE"] = before


def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, *arguments = (
        context.cast(builder, value, kind, types.int64)
        if isinstance(kind, types.Integer)
        else value
        for value, kind in zip(values, signature.args, strict=True)
    )
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)
    return context.get_dummy_value()
