"""A few floats in one SIMD register.

Pooling adds up short rows from scattered places, which Numba does not vectorise by itself. A vector's length is that
of a tuple passed as ``like``, so it is known when compiling.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    """Numba's type for this many float64 values."""

    def __init__(self, length: int) -> None:
        self.length = length
        super().__init__(f"Vector{length}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.length))


def _operation(definition: Callable[..., object]) -> Callable[..., Any]:
    return intrinsic(definition)  # type: ignore[no-any-return]


def _address(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, vector_type: ir.VectorType) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [offset]), vector_type.as_pointer())


def _larger(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_operation
def filled(typing_context: object, value: types.Float, like: types.UniTuple) -> object:
    """Return a vector with this value in every place."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        blank = ir.VectorType(ir.DoubleType(), len(like))(None)
        first = builder.insert_element(blank, values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), len(like))(None))

    return Vector(len(like))(types.float64, like), generate


@_operation
def load(typing_context: object, pointer: types.CPointer, offset: types.Integer, like: types.UniTuple) -> object:
    """Return the vector that starts at ``pointer[offset]``."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        vector_type = ir.VectorType(ir.DoubleType(), len(like))
        return builder.load(_address(builder, values[0], values[1], vector_type), align=8, typ=vector_type)

    return Vector(len(like))(pointer, types.intp, like), generate


@_operation
def store(typing_context: object, pointer: types.CPointer, offset: types.Integer, vector: Vector) -> object:
    """Write a vector from ``pointer[offset]`` on."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> None:
        builder.store(values[2], _address(builder, values[0], values[1], values[2].type), align=8)

    return types.none(pointer, types.intp, vector), generate


@_operation
def multiply_add(typing_context: object, first: Vector, second: Vector, total: Vector) -> object:
    """Return ``first * second + total``."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        function = builder.module.declare_intrinsic(f"llvm.fmuladd.v{total.length}f64", fnty=kind)
        return builder.call(function, values)

    return total(first, second, total), generate


@_operation
def maximum(typing_context: object, first: Vector, second: Vector) -> object:
    """Return the larger value in each place."""
    return first(first, second), lambda context, builder, signature, values: _larger(builder, *values)


@_operation
def distance(typing_context: object, first: Vector, second: Vector) -> object:
    """Return the sum of the absolute differences, for a length that is a power of two."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        kind, word, length = ir.FunctionType(values[0].type, [values[0].type]), ir.IntType(32), first.length
        absolute = builder.module.declare_intrinsic(f"llvm.fabs.v{length}f64", fnty=kind)
        total = builder.call(absolute, [builder.fsub(*values)])
        while length := length // 2:
            halves = (ir.VectorType(word, length)(list(range(start, start + length))) for start in (0, length))
            total = builder.fadd(*[builder.shuffle_vector(total, total, half) for half in halves])
        return builder.extract_element(total, word(0))

    return types.float64(first, second), generate


@_operation
def scaled_down(typing_context: object, mantissa: Vector, exponent: Vector, top: Vector) -> object:
    """Return ``mantissa * 2 ** (exponent - top)`` for whole exponents up to ``top``, as 0 where that underflows."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(64), top.length)
        gap = _larger(builder, builder.fsub(values[1], values[2]), floats([-1023.0] * top.length))
        # The sum has the biased exponent in its lowest bits, and the shift moves it into place.
        biased = builder.bitcast(builder.fadd(gap, floats([2.0**52 + 1023] * top.length)), integers)
        return builder.fmul(values[0], builder.bitcast(builder.shl(biased, integers([52] * top.length)), floats))

    return top(mantissa, exponent, top), generate


@_operation
def transpose_four(
    typing_context: object,
    source: types.CPointer,
    source_place: types.UniTuple,
    target: types.CPointer,
    target_place: types.UniTuple,
) -> object:
    """Copy a 4 × 4 block, transposed. A place is the block's offset, and the distance between its rows."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)

        def addresses(pointer: ir.Value, place: ir.Value) -> list[ir.Value]:
            offset, stride = (builder.extract_value(place, position) for position in range(2))
            return [
                _address(builder, pointer, builder.add(offset, builder.mul(stride, stride.type(k))), four)
                for k in range(4)
            ]

        def mixed(pairs: Sequence[list[ir.Value]], patterns: Sequence[list[int]]) -> list[ir.Value]:
            masks = [ir.VectorType(ir.IntType(32), 4)(pattern) for pattern in patterns]
            return [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]

        rows = [builder.load(address, align=8, typ=four) for address in addresses(*values[:2])]
        halves = mixed((rows[::2], rows[1::2]), ([0, 1, 4, 5], [2, 3, 6, 7]))
        columns = mixed((halves[::2], halves[1::2]), ([0, 4, 2, 6], [1, 5, 3, 7]))
        for column, address in zip(columns, addresses(*values[2:]), strict=True):
            builder.store(column, address, align=8)

    place = types.UniTuple(types.intp, 2)
    return types.none(source, place, target, place), generate


@_operation
def prefetch(typing_context: object, pointer: types.CPointer, offset: types.Integer) -> object:
    """Start bringing ``pointer[offset]`` into the cache."""

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> None:
        address, word = builder.gep(values[0], [values[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind),
            [address, word(0), word(3), word(1)],
        )

    return types.none(pointer, types.intp), generate
