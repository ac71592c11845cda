"""Calling a piece's methods from a kernel, and reaching a tile of an array."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ....core.compiled import OPTIONS, Function, kernel

#: The first cell, and the number of cells.
Tile: TypeAlias = tuple[int, int]
#: Nothing here allocates, and counting references to arrays would cost more than a small model's whole step.
NO_ALLOCATION = {"_nrt": False}


def kernel_without_allocation(function: Function) -> Function:
    """Compile a kernel that makes no arrays."""
    return kernel(function, **NO_ALLOCATION)


def method(name: str) -> Callable[..., Any]:
    """Return a function with which a kernel calls the method of this name on whichever piece it is given.

    The choice is made by the piece's type when compiling, so unlike a function passed as an argument it is cached.
    """

    def call(piece: Any, *arguments: Any) -> Any:
        raise NotImplementedError("A piece's methods run only inside kernels.")

    call.__name__ = call.__qualname__ = name
    options = OPTIONS | NO_ALLOCATION | {"no_cpython_wrapper": True}
    overload(call, jit_options=options, strict=False)(lambda piece, *arguments: getattr(piece.instance_class, name))
    return call


def _row(typing_context: Any, array: Any, index: Any, tile: Any) -> Any:
    """Return a pointer to a tile's cells in one row of a contiguous matrix.

    A matrix that ends before the tile does is one tile wide: it is scratch space, or the same for every cell.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        matrix = context.make_array(array)(context, builder, values[0])
        width = builder.extract_value(matrix.shape, 1)
        start, size = cgutils.unpack_tuple(builder, values[2])
        column = builder.select(builder.icmp_signed("<=", builder.add(start, size), width), start, start.type(0))
        return builder.gep(matrix.data, [builder.add(builder.mul(values[1], width), column)], inbounds=True)

    if array.ndim != 2 or array.layout != "C":
        return None
    return types.CPointer(array.dtype)(array, types.intp, types.UniTuple(types.intp, 2)), generate


row: Callable[..., Any] = intrinsic(_row)
