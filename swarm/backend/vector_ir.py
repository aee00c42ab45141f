"""The functions of `vectors.py` as LLVM instructions.

They name no processor. LLVM splits a vector over as many registers as x86 or ARM needs for it.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from swarm.backend.kernel import HASH_ROUNDS, HASH_STEP

_INT = ir.IntType(32)
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


@functools.cache
def has(feature: str) -> bool:
    """Whether numba compiles for a processor with this feature."""
    chosen = vars(config).get("CPU_FEATURES")
    return f"+{feature}" in (get_host_cpu_features() if chosen is None else chosen).split(",")


class VectorType(types.Type):
    def __init__(self, lanes: int, is_mask: bool = False) -> None:
        self.lanes, self.is_mask = lanes, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Vector'}{lanes}")


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        lane = ir.IntType(1) if kind.is_mask else ir.FloatType()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))  # type: ignore[no-untyped-call]


def widen(definitions: Iterable[Callable[..., Any]]) -> None:
    """Teach numba each of these functions, as the `_Writer` method of its name, and operators."""
    for definition in definitions:
        name, vars(definition)["is_widened"] = definition.__name__, True
        _teach(definition, _RESULTS.get(name, _floats), getattr(_Writer, name), types.Any)
    for name, instruction in _ARITHMETIC.items():
        write = functools.partial(_Writer.arithmetic, instruction=instruction)
        _teach_operator(getattr(operator, name), _widest, write)
        _teach_operator(getattr(operator, f"i{name}"), _widest, write)
    for name, symbol in _COMPARISONS.items():
        write = functools.partial(_Writer.compare, symbol=symbol)
        _teach_operator(getattr(operator, name), _mask, write)
    _teach_operator(operator.and_, _widest, lambda writer, a, b: writer.builder.and_(a, b))
    _teach_operator(operator.or_, _widest, lambda writer, a, b: writer.builder.or_(a, b))


def _widest(*kinds: Any) -> VectorType | None:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def _floats(*kinds: Any) -> Any:
    widest = _widest(*kinds)
    return VectorType(widest.lanes) if widest else types.float32


def _mask(*kinds: Any) -> VectorType | None:
    widest = _widest(*kinds)
    return widest and VectorType(widest.lanes, is_mask=True)


def _of_width(lanes: Any) -> VectorType | None:
    return VectorType(lanes.literal_value) if isinstance(lanes, types.IntegerLiteral) else None


_RESULTS: dict[str, Callable[..., Any]] = {
    "zeros": _of_width,
    "total": lambda value: types.float32,
    "width": lambda like: types.int64,
    "bits": lambda mask: types.int64,
    "lowest_bit": lambda number: types.int64,
    "store": lambda *kinds: types.none,
    "store_first": lambda *kinds: types.none,
}


def _teach_operator(function: Any, result: Callable[..., Any], write: Callable[..., Any]) -> None:
    _teach(function, result, write, VectorType)
    lower_builtin(function, VectorType, types.Number)(_lowering(write))
    lower_builtin(function, types.Number, VectorType)(_lowering(write))


def _teach(function: Any, result: Callable[..., Any], write: Callable[..., Any], kind: Any) -> None:
    def typer(*kinds: Any) -> Any:
        return result(*kinds)

    signature = inspect.signature(function)
    vars(typer)["__signature__"] = signature
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[kind] * len(signature.parameters))(_lowering(write))


def _lowering(write: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = write(_Writer(context, builder, signature), *values)
        return context.get_dummy_value() if result is None else result

    return lower


class _Writer:
    """Writes the instructions of one call. Where no argument is a vector, they are for a float."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args
        widest = _widest(*signature.args, signature.return_type)
        self.lanes = widest.lanes if widest else 0
        self.type = ir.VectorType(ir.FloatType(), self.lanes) if widest else ir.FloatType()

    def zeros(self, lanes: Any) -> Any:
        return ir.Constant(self.type, None)

    def width(self, like: Any) -> Any:
        return ir.IntType(64)(self.lanes)

    def lane_numbers(self, like: Any) -> Any:
        return ir.Constant(self.type, [float(lane) for lane in range(self.lanes)])

    def floats(self, value: Any) -> Any:
        return self._operand(0, value)

    def load(self, like: Any, array: Any, index: Any) -> Any:
        return self.builder.load(self._address(array, index), align=4)

    def store(self, value: Any, array: Any, index: Any) -> None:
        self.builder.store(value, self._address(array, index), align=4)

    def load_first(self, like: Any, array: Any, index: Any, count: Any) -> Any:
        result = cgutils.alloca_once(self.builder, self.type)
        masked = self._address(array, index), _INT(4), self._first(count), self.zeros(None)
        with self._whole_or_part(count) as (whole, part):
            with whole:
                self.builder.store(self.load(like, array, index), result)
            with part:
                self.builder.store(self._call("masked.load", self.type, *masked), result)
        return self.builder.load(result)

    def store_first(self, value: Any, array: Any, index: Any, count: Any) -> None:
        address = self._address(array, index)
        if has("avx512f"):
            self._call("masked.store", ir.VoidType(), value, address, _INT(4), self._first(count))
            return
        with self._whole_or_part(count) as (whole, part):
            with whole:
                self.store(value, array, index)
            with part:
                self._store_in_pieces(value, address, count)

    def where(self, mask: Any, chosen: Any, other: Any) -> Any:
        return self.builder.select(mask, self._operand(1, chosen), self._operand(2, other))

    def at_least(self, *values: Any) -> Any:
        value, bound = self._operands(values)
        return self.builder.select(self.builder.fcmp_ordered("<", value, bound), bound, value)

    def at_most(self, *values: Any) -> Any:
        value, bound = self._operands(values)
        return self.builder.select(self.builder.fcmp_ordered(">", value, bound), bound, value)

    def multiply_add(self, *values: Any) -> Any:
        return self._call("fmuladd", self.type, *self._operands(values))

    def sqrt(self, *values: Any) -> Any:
        return self._call("sqrt", self.type, *self._operands(values))

    def uniform_lanes(self, like: Any, key: Any, index: Any) -> Any:
        builder, count = self.builder, self.lanes or 1

        def each(number: int) -> Any:
            return ir.Constant(ir.VectorType(_INT, count), [number] * count)

        key, index = (
            self.context.cast(builder, value, kind, types.uint32)
            for value, kind in zip((key, index), self.kinds[1:], strict=True)
        )
        start = builder.add(key, builder.mul(index, _INT(HASH_STEP)))
        steps = [lane * HASH_STEP % 2**32 for lane in range(count)]
        mixed = self._shuffle(builder.insert_element(each(0), start, _INT(0)), [0] * count)
        mixed = builder.add(mixed, ir.Constant(mixed.type, steps))
        for shift, factor in HASH_ROUNDS:
            mixed = builder.mul(builder.xor(mixed, builder.lshr(mixed, each(shift))), each(factor))
        floats = ir.VectorType(ir.FloatType(), count)
        whole = builder.sitofp(builder.lshr(mixed, each(9)), floats)
        middle = builder.fadd(whole, ir.Constant(floats, [0.5] * count))
        uniform = builder.fmul(middle, ir.Constant(floats, [2.0**-23] * count))
        return uniform if self.lanes else builder.extract_element(uniform, _INT(0))

    def total(self, value: Any) -> Any:
        """The upper half is added to the lower, until one lane is left."""
        lanes = self.lanes
        while lanes := lanes // 2:
            halves = (self._shuffle(value, range(first, first + lanes)) for first in (0, lanes))
            value = self.builder.fadd(*halves)
        return self.builder.extract_element(value, _INT(0))

    def bits(self, mask: Any) -> Any:
        number = self.builder.bitcast(mask, ir.IntType(self.lanes or 1))
        return self.builder.zext(number, ir.IntType(64))

    def lowest_bit(self, number: Any) -> Any:
        return self.builder.cttz(number, ir.IntType(1)(1))

    def arithmetic(self, *values: Any, instruction: str) -> Any:
        return getattr(self.builder, instruction)(*self._operands(values))

    def compare(self, *values: Any, symbol: str) -> Any:
        return self.builder.fcmp_ordered(symbol, *self._operands(values))

    def _operands(self, values: tuple[Any, ...]) -> list[Any]:
        return [self._operand(place, value) for place, value in enumerate(values)]

    def _operand(self, place: int, value: Any) -> Any:
        if isinstance(self.kinds[place], VectorType):
            return value
        number = self.context.cast(self.builder, value, self.kinds[place], types.float32)
        return self._in_every_lane(number) if self.lanes else number

    def _in_every_lane(self, number: Any) -> Any:
        blank = ir.Constant(ir.VectorType(number.type, self.lanes), None)
        return self._shuffle(self.builder.insert_element(blank, number, _INT(0)), [0] * self.lanes)

    def _shuffle(self, value: Any, lanes: Iterable[int]) -> Any:
        chosen = list(lanes)
        places = ir.Constant(ir.VectorType(_INT, len(chosen)), chosen)
        return self.builder.shuffle_vector(value, value, places)

    def _first(self, count: Any) -> Any:
        """The mask of the first `count` lanes."""
        places = ir.Constant(ir.VectorType(_INT, self.lanes), list(range(self.lanes)))
        limit = self.context.cast(self.builder, count, self.kinds[3], types.int32)
        return self.builder.icmp_signed("<", places, self._in_every_lane(limit))

    def _whole_or_part(self, count: Any) -> Any:
        """Without AVX-512 a masked access is slow, or goes lane by lane, so it is the exception."""
        is_whole = self.builder.icmp_signed(">=", count, count.type(self.lanes))
        return self.builder.if_else(cgutils.false_bit if has("avx512f") else is_whole)

    def _store_in_pieces(self, value: Any, address: Any, count: Any) -> None:
        """A plain store for each bit of `count`. With AVX2, AMD's masked store is very slow."""
        builder, lanes = self.builder, self.lanes
        address = builder.bitcast(address, ir.FloatType().as_pointer())
        while lanes := lanes // 2:
            low, high = (self._shuffle(value, range(at, at + lanes)) for at in (0, lanes))
            taken = builder.and_(count, count.type(lanes))
            is_taken = builder.icmp_signed("!=", taken, count.type(0))
            with builder.if_then(is_taken):
                builder.store(low, builder.bitcast(address, low.type.as_pointer()), align=4)
            value, address = builder.select(is_taken, high, low), builder.gep(address, [taken])

    def _address(self, array: Any, index: Any) -> Any:
        builder, kind = self.builder, self.kinds[2]
        parts = self.context.make_array(self.kinds[1])(self.context, builder, array)
        is_tuple = isinstance(kind, types.BaseTuple)
        places = zip(cgutils.unpack_tuple(builder, index), kind, strict=True) if is_tuple else ()
        *rows, column = (
            self.context.cast(builder, place, its_kind, types.int64)
            for place, its_kind in places or [(index, kind)]
        )
        address = builder.gep(parts.data, [column])
        for row, stride in zip(rows, cgutils.unpack_tuple(builder, parts.strides), strict=False):
            as_bytes = builder.bitcast(address, cgutils.voidptr_t)
            address = builder.gep(as_bytes, [builder.mul(row, stride)])
        return builder.bitcast(address, self.type.as_pointer())

    def _call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        name = f"llvm.{name}.{f'v{self.lanes}' * bool(self.lanes)}f32" + ".p0" * ("masked" in name)
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)
