"""Values that are known before an episode starts, and how a device function gets at them.

One that comes from an option is read from a table, so that changing the option compiles nothing.
One that is written in the source, or is a module's constant, becomes part of the code.
"""

import ast
from numbers import Integral, Real
from typing import Any, Protocol, TypeVar

import numpy as np

from swarm.backend.kernel import Array, f32
from swarm.backend.structs import part
from swarm.translation.source import CannotCompile

T = TypeVar("T")

# Stands for the arrays of the world, which every translated function is given first.
ARRAYS: Any = object()


class Known(ast.expr):
    """An expression whose value has been worked out. It `varies` if an option went into it."""

    _fields = ()

    def __init__(self, value: Any, varies: bool) -> None:
        self.value, self.varies = value, varies


class Staged:
    """A known object whose properties and items are not: they are translated, like methods."""


class Tables(Protocol):
    def pool(self, values: Array) -> int:
        """Keep the values of an array. Returns where they start in `integers` or `numbers`."""

    def note(self, message: str) -> int:
        """Keep the text of a fault. Returns the code by which a kernel reports it."""


def beforehand(function: T) -> T:
    """Mark a pure function that Python calls during translation, on known arguments."""
    vars(function)["runs_beforehand"] = True
    return function


def alike(items: ast.expr) -> ast.expr:
    """For a known tuple that is looped over or indexed: numba needs numbers of one type."""
    if isinstance(items, Known) and isinstance(items.value, tuple | list):
        numbers = np.array(items.value, object).ravel()
        if any(isinstance(number, float) for number in numbers):
            return Known(np.array(items.value, float).tolist(), items.varies)
    return items


def name(text: str) -> ast.Name:
    return ast.Name(text, ast.Load())


class Constants:
    """Those of one function and all that it calls, which lie in the tables from `_at` on."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.values: list[float] = []
        self.loads: list[str] = []  # the statements that read them
        self.globals: dict[str, Any] = {}

    def expression(self, value: Any, varies: bool) -> ast.expr:
        if value is ARRAYS:
            return name("_arrays")
        if value is None:
            return ast.Constant(None)
        if isinstance(value, bool | np.bool_):
            if not varies:
                return ast.Constant(bool(value))
            return ast.Compare(self._load("integers", value), [ast.NotEq()], [ast.Constant(0)])
        if isinstance(value, Integral):
            return self._load("integers", value) if varies else ast.Constant(int(value))
        if isinstance(value, Real):
            return self._load("numbers", value) if varies else self._float32(value)
        if isinstance(value, tuple | list):
            return ast.Tuple([self.expression(item, varies) for item in value], ast.Load())
        if isinstance(value, slice | range):
            bounds = [self.expression(value.start, varies), self.expression(value.stop, varies)]
            step = [] if value.step in (None, 1) else [self.expression(value.step, varies)]
            return self.call(type(value), *bounds, *step)
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
            table = "numbers" if value.dtype.kind == "f" else "integers"
            start = self.tables.pool(value)
            bounds = [self._load("integers", end) for end in (start, start + len(value))]
            return self.call(part, ast.Attribute(name("_arrays"), table, ast.Load()), *bounds)
        kind = "text" if isinstance(value, str) else f"a {type(value).__name__}"
        raise CannotCompile(
            f"{kind} cannot be chosen or worked on during an episode; only numbers, bodies, and "
            "tuples or flat arrays of them can"
        )

    def call(self, function: Any, *arguments: ast.expr) -> ast.Call:
        label = f"{function.__module__}_{function.__name__}".replace(".", "_")
        self.globals[label] = function
        return ast.Call(name(label), list(arguments), [])

    def include(self, values: list[float]) -> ast.expr:
        """Add those of a function that this one calls. Returns that function's `_at`."""
        offset = len(self.values)
        self.values += values
        return ast.BinOp(name("_at"), ast.Add(), ast.Constant(offset))

    def _load(self, table: str, value: Any) -> ast.expr:
        place = len(self.values)
        self.values.append(value)
        self.globals["_unsigned"] = np.uint64  # such an index needs no test for wrapping round
        self.loads.append(f"_k{place} = _arrays.{table}[_unsigned(_at + {place})]")
        return name(f"_k{place}")

    def _float32(self, value: Any) -> ast.expr:
        """A bare 0.5 is a float64, and would widen all the arithmetic that it touches."""
        label = f"_f{np.float32(value).tobytes().hex()}"
        self.globals[label] = f32(value)
        return name(label)
