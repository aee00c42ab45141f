"""A matrix product for numba, for matrices that fit in a core's nearest cache.

At these sizes a BLAS spends as long on packing and dispatch as on arithmetic, and numba cannot be
talked into keeping a tile of sums in vector registers. So the innermost loop is written in LLVM IR.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.polynomial import Polynomial

from swarm.backend.kernel import Array, device

_FEATURES = vars(config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _FEATURES is None else _FEATURES
SUPPORTED = "+avx2" in _FEATURES and "+fma" in _FEATURES  # others lack fast masked loads
# Floats in a register, and in a row of the widest tile whose sums leave a few registers free.
NARROW, WIDE = (16, 64) if "+avx512f" in _FEATURES else (8, 16)
ROWS = 6
LINEAR, RELU, TANH = range(3)


@device
def product(out: Array, left: Array, right: Array, start: Array, gate: Array, kind: int) -> None:
    """out = start + left @ right, through the activation of this `kind`.

    With a `gate`, the activation's outputs, it is instead multiplied by its derivative there.
    `start` is a matrix, a row or None. Only `left` may have gaps within its rows.
    """
    column = 0
    while column < out.shape[1]:
        remaining = out.shape[1] - column
        for row in range(0, out.shape[0], ROWS):
            if remaining <= 8:
                _slim_tile(out, left, right, start, gate, kind, row, column)
            elif remaining <= WIDE // 2:
                _narrow_tile(out, left, right, start, gate, kind, row, column)
            elif row + 1 == out.shape[0]:
                _wide_row(out, left, right, start, gate, kind, row, column)
            else:
                _wide_tile(out, left, right, start, gate, kind, row, column)
        column += WIDE if remaining > WIDE // 2 else NARROW


class _Lanes:
    """Writes the instructions for vectors of `count` floats, of which the first `used` exist."""

    def __init__(self, builder: Any, count: int, used: Any) -> None:
        self.builder, self.count = builder, count
        self.type = ir.VectorType(ir.FloatType(), count)
        self.zero = ir.Constant(self.type, None)
        places = ir.Constant(ir.VectorType(cgutils.int32_t, count), list(range(count)))
        self.mask = builder.icmp_signed("<", places, self.all(builder.trunc(used, cgutils.int32_t)))

    def all(self, value: Any) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, self.count), None)
        first = self.builder.insert_element(blank, value, cgutils.int32_t(0))
        zeros = ir.Constant(ir.VectorType(cgutils.int32_t, self.count), None)
        return self.builder.shuffle_vector(first, blank, zeros)

    def load(self, address: Any) -> Any:
        return self._call("masked.load", self.type, *self._masked(address), self.zero)

    def store(self, value: Any, address: Any) -> None:
        self._call("masked.store", ir.VoidType(), value, *self._masked(address))

    def multiply_add(self, first: Any, second: Any, third: Any) -> Any:
        return self._call("fma", self.type, first, second, third)

    def at_least(self, value: Any, bound: float) -> Any:
        """NaN stays NaN."""
        bounds = ir.Constant(self.type, bound)
        return self.builder.select(self.builder.fcmp_ordered("<", value, bounds), bounds, value)

    def within(self, value: Any, bound: float) -> Any:
        bounds = ir.Constant(self.type, bound)
        value = self.builder.select(self.builder.fcmp_ordered(">", value, bounds), bounds, value)
        return self.at_least(value, -bound)

    def relu(self, value: Any, gate: Any) -> Any:
        if gate is None:
            return self.at_least(value, 0.0)
        return self.builder.select(
            self.builder.fcmp_ordered(">", gate, self.zero), value, self.zero
        )

    def tanh(self, value: Any, gate: Any) -> Any:
        builder = self.builder
        if gate is not None:
            return self.multiply_add(builder.fneg(value), builder.fmul(gate, gate), value)
        value = self.within(value, 9.0)
        square, sums = builder.fmul(value, value), []
        for coefficients in _tanh_fraction():
            total, *rest = (ir.Constant(self.type, float(c)) for c in coefficients[::-1])
            for coefficient in rest:
                total = self.multiply_add(total, square, coefficient)
            sums.append(total)
        return self.within(builder.fdiv(builder.fmul(value, sums[0]), sums[1]), 1.0)

    def _masked(self, address: Any) -> tuple[Any, ...]:
        return self.builder.bitcast(address, self.type.as_pointer()), cgutils.int32_t(4), self.mask

    def _call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        name = f"llvm.{name}.v{self.count}f32" + ".p0" * name.startswith("masked")
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)


def _tanh_fraction() -> tuple[Array, Array]:
    """tanh(x) / x = 1 / (1 + x^2 / (3 + ... x^2 / 21)) to 1e-6, as two polynomials in x^2."""
    above, below = Polynomial([1]), Polynomial([21])
    for odd in range(19, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return above.coef / below.coef[0], below.coef / below.coef[0]


def _tile(tall: int, count: int) -> Any:
    """`product` for the `tall` x `count` entries from (row, column), as far as they exist."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, left, right, start, gate = (
            None if kind == types.none else context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], values, strict=False)
        )
        activation, first_row, column = values[5:]

        def address(array: Any, *index: Any) -> Any:
            strides, pointer = cgutils.unpack_tuple(builder, array.strides), array.data
            for stride, place in zip(strides[::-1], index[::-1], strict=False):
                pointer = cgutils.pointer_add(builder, pointer, builder.mul(stride, place))
            return pointer

        (height, width), (_, depth) = (cgutils.unpack_tuple(builder, x.shape) for x in (out, left))  # type: ignore[union-attr]
        lanes = _Lanes(builder, count, builder.sub(width, column))
        # Past the matrix's end the first row is worked out again, which saves a second loop.
        rows = [builder.add(first_row, first_row.type(offset)) for offset in range(tall)]
        rows = [builder.select(builder.icmp_signed("<", r, height), r, first_row) for r in rows]
        firsts = [lanes.load(address(start, row, column)) if start else lanes.zero for row in rows]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, depth) as loop:
            weights = lanes.load(address(right, loop.index, column))
            for row, total in zip(rows, sums, strict=True):
                factor = lanes.all(builder.load(address(left, row, loop.index)))
                builder.store(lanes.multiply_add(factor, weights, builder.load(total)), total)
        for code, function in ((RELU, lanes.relu), (TANH, lanes.tanh)):
            with builder.if_then(builder.icmp_signed("==", activation, activation.type(code))):
                for row, total in zip(rows, sums, strict=True):
                    gates = lanes.load(address(gate, row, column)) if gate else None
                    builder.store(function(builder.load(total), gates), total)
        for row, total in zip(rows, sums, strict=True):
            lanes.store(builder.load(total), address(out, row, column))

    def tile(_, out, left, right, start, gate, kind, row, column):  # type: ignore[no-untyped-def]
        return types.none(out, left, right, start, gate, *[types.intp] * 3), write

    return intrinsic(tile)


_slim_tile, _narrow_tile, _wide_tile = (_tile(ROWS, count) for count in (8, NARROW, WIDE))
_wide_row = _tile(1, WIDE)
