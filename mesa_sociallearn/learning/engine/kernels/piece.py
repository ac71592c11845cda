"""Calling a piece's methods from a kernel, and reaching a tile of an array."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ....core.compiled import array_parts, compile_as_method

#: The first cell, and the number of cells.
Tile: TypeAlias = tuple[int, int]


def method(name: str) -> Callable[..., Any]:
    """Return a function with which a kernel calls the method of this name on whichever piece it is given.

    The choice is made by the piece's type when compiling, so unlike a function passed as an argument it is cached.
    """

    def call(piece: object, *arguments: object) -> None:
        raise NotImplementedError("A piece's methods run only inside kernels.")

    call.__name__ = call.__qualname__ = name
    compile_as_method(call)
    return call


def _row(typing_context: object, array: types.Array, index: types.Integer, tile: types.UniTuple) -> object:
    """Return a pointer to a tile's cells in one row of a contiguous matrix.

    A matrix that ends before the tile does is one tile wide: it is scratch space, or the same for every cell.
    """

    def generate(context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
        data, shape = array_parts(context, builder, array, values[0])
        width = builder.extract_value(shape, 1)
        start, size = (builder.extract_value(values[2], position) for position in range(2))
        column = builder.select(builder.icmp_signed("<=", builder.add(start, size), width), start, start.type(0))
        return builder.gep(data, [builder.add(builder.mul(values[1], width), column)], inbounds=True)

    if array.ndim != 2 or array.layout != "C":
        return None
    return types.CPointer(array.dtype)(array, types.intp, types.UniTuple(types.intp, 2)), generate


row: Callable[..., Any] = intrinsic(_row)
