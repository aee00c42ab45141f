"""Named tuples of arrays, passed to CPU kernels by reference.

numba passes a tuple by value, at seven or more words for each array in it. For the dozens of arrays
that make up a world, that is slow to compile and to call. So `Struct` writes their addresses and
shapes into one table, and a kernel that is given its address reads `arrays.name` from there. A
kernel's source is the same either way: Python and the GPU get the named tuple itself.
"""

import array
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)
from torch import Tensor

from swarm.backend.kernel import Array, Records, marked

T = TypeVar("T")
_WORD = ir.IntType(64)
_TYPES: dict[tuple[Any, ...], "StructType"] = {}


class Struct:
    """Named tuples of one layout, in a row. Fields are whole numbers, arrays or named tuples."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values  # they own the memory that the table points to
        words, kinds = list[int](), list[Any]()
        for value in values:
            kinds = [type(value)]
            _write(value, words, kinds)
        self._table = array.array("q", words)
        self.address = self._table.buffer_info()[0]
        key = len(words) // len(values), *kinds  # far quicker to make than the type
        if key not in _TYPES:
            _TYPES[key] = _type_of(values[0])
        self.type = _TYPES[key]

    def values_from(self, address: int) -> Sequence[Any]:
        return self.values[(address - self.address) * len(self.values) // (8 * len(self._table)) :]


@marked
def nth(first: T, index: int) -> T:
    """In a kernel: another tuple of the same Struct. Python and the GPU have only the first."""
    return first


@marked
def part(whole: Array, start: int, stop: int) -> Array:
    """In a kernel: `whole[start:stop]`, for bounds that are known to be right."""
    return whole[start:stop]


@marked
def columns(rows: Array, start: int, stop: int) -> Array:
    """The same for `rows[:, start:stop]`."""
    return rows[:, start:stop]


@marked
def matrix(numbers: Array, start: int, rows: int, columns: int) -> Array:
    """The same for a matrix that lies in a flat array from `start` on."""
    return numbers[start : start + rows * columns].reshape(rows, columns)


@marked
def flat(rows: Array) -> Array:
    """A matrix without gaps as a flat array."""
    return rows.reshape(rows.size)


# A compiled function may not return an array, so these are written as instructions, on a GPU too.
VIEWS = part, columns, matrix, flat


def _write(fields: tuple[Any, ...], words: list[int], dtypes: list[Any]) -> None:
    """Add the fields' words to the table, and note the dtypes of their arrays."""
    for field in fields:
        if type(field) is int:
            words.append(field)
            continue
        if isinstance(field, tuple):
            _write(field, words, dtypes)
            continue
        if isinstance(field, Tensor):
            assert field.is_contiguous()
            words += field.data_ptr(), *field.shape
        elif isinstance(field, Records):
            words += field.tensor.data_ptr(), *field.tensor.shape[:-1]
        else:
            assert field.flags.c_contiguous
            words += field.ctypes.data, *field.shape
        dtypes.append(field.dtype)


def _type_of(value: Any) -> Any:
    """As numba is to see it."""
    if type(value) is int:
        return types.int64
    if isinstance(value, tuple):
        fields = zip(value._fields, map(_type_of, value), strict=True)  # type: ignore[attr-defined]
        return StructType(type(value).__name__, tuple(fields))
    axes = value.tensor.ndim - 1 if isinstance(value, Records) else value.ndim
    dtype = str(value.dtype).removeprefix("torch.") if isinstance(value, Tensor) else value.dtype
    return types.Array(numba.from_dtype(np.dtype(dtype)), axes, "C")


@dataclass(frozen=True)
class _Field:
    kind: Any
    offset: int  # in words


class StructType(types.Type):
    def __init__(self, name: str, fields: tuple[tuple[str, Any], ...]) -> None:
        self.fields, self.words = dict[str, _Field](), 0
        for field, kind in fields:
            self.fields[field] = _Field(kind, self.words)
            self.words += (
                kind.words if isinstance(kind, StructType) else 1 + vars(kind).get("ndim", 0)
            )
        super().__init__(f"{name}_{hashlib.sha256(str(fields).encode()).hexdigest()[:8]}")


@register_model(StructType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())  # type: ignore[no-untyped-call]


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:  # type: ignore[override]
        return struct.fields[name].kind if name in struct.fields else None


def _read_field(context: Any, builder: Any, struct: StructType, table: Any, name: str) -> Any:
    field = struct.fields[name]

    def word(place: int) -> Any:
        value = builder.load(builder.gep(table, [_WORD(field.offset + place)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field.kind, StructType):
        return builder.gep(table, [_WORD(field.offset)])
    if not isinstance(field.kind, types.Array):
        return word(0)
    element = context.get_data_type(field.kind.dtype)
    shape = [word(1 + axis) for axis in range(field.kind.ndim)]
    return _array(
        context, builder, field.kind, builder.inttoptr(word(0), element.as_pointer()), shape
    )


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """One without gaps."""
    itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    result = context.make_array(kind)(context, builder)
    result.data, result.itemsize = data, itemsize
    result.shape, result.strides = (cgutils.pack_array(builder, each) for each in (shape, strides))
    result.nitems = functools.reduce(builder.mul, shape)
    return result._getvalue()


type_callable(nth)(lambda context: lambda first, index: first)
type_callable(part)(lambda context: lambda whole, start, stop: whole)
type_callable(columns)(lambda context: lambda rows, start, stop: rows.copy(layout="A"))
type_callable(matrix)(lambda context: lambda numbers, start, rows, columns: numbers.copy(ndim=2))
type_callable(flat)(lambda context: lambda rows: rows.copy(ndim=1))


def _nth(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.gep(values[0], [builder.mul(index, _WORD(signature.args[0].words))])


def _matrix(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    numbers = context.make_array(signature.args[0])(context, builder, values[0])
    start, *shape = (
        context.cast(builder, values[i], signature.args[i], types.int64) for i in (1, 2, 3)
    )
    return _array(
        context, builder, signature.return_type, builder.gep(numbers.data, [start]), shape
    )


def _flat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, values[0])
    return _array(context, builder, signature.return_type, rows.data, [rows.nitems])


def _cut(axis: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    result = context.make_array(signature.args[0])(context, builder, values[0])
    start, stop = (context.cast(builder, values[i], signature.args[i], types.int64) for i in (1, 2))
    offset = builder.mul(start, builder.extract_value(result.strides, axis))
    moved = builder.gep(builder.bitcast(result.data, cgutils.voidptr_t), [offset])
    result.data = builder.bitcast(moved, result.data.type)
    result.shape = builder.insert_value(result.shape, builder.sub(stop, start), axis)
    result.nitems = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, result.shape))
    return result._getvalue()


lower_getattr_generic(StructType)(_read_field)
lower_builtin(nth, StructType, types.Integer)(_nth)
lower_builtin(matrix, types.Array, *[types.Integer] * 3)(_matrix)
lower_builtin(flat, types.Array)(_flat)
lower_builtin(part, types.Array, types.Integer, types.Integer)(functools.partial(_cut, 0))
lower_builtin(columns, types.Array, types.Integer, types.Integer)(functools.partial(_cut, 1))
