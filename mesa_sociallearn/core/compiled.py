"""How kernels are compiled and cached. Only this file uses names that Numba does not document."""

import contextlib
import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
from llvmlite import ir
from numba.core import event
from numba.core.base import BaseContext
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., object])

# Full fastmath would assume away −∞, which means "ruled out" here; fused multiply-adds are safe.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}
#: The files of this folder whose code ends up inside other folders' kernels.
SHARED_SOURCES = [Path(__file__).with_stem(name) for name in ("compiled", "elementary", "noise")]


@functools.cache
def _fingerprint(folder: Path) -> int:
    """Return a checksum of the source files that a folder's kernels are made of."""
    return zlib.crc32(b"".join(path.read_bytes() for path in (*sorted(folder.glob("*.py")), *SHARED_SOURCES)))


def kernel(function: Function, **options: object) -> Function:
    """Compile a function on first use, cached on disk, to run without the GIL."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    # With no writable folder at all, Numba refuses to cache; the kernel then compiles in each process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        # Numba watches the kernel's own file only, and would keep stale code after a change to a helper beside it.
        # It compares the version before it unpickles an index, which may name a class that has since been renamed.
        index, stamp = compiled._cache._cache_file, _fingerprint(Path(function.__code__.co_filename).parent)
        index._source_stamp, index._version = stamp, f"{index._version}+{stamp}"
    return cast(Function, compiled)


def kernel_without_allocation(function: Function) -> Function:
    """Compile a kernel that makes no arrays, and skips counting references, which outweighs a small model's step."""
    return kernel(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it, so that their loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


def compile_as_method(stub: Callable[..., object]) -> None:
    """Inside kernels, make ``stub(value, …)`` call the named tuple's method of that name, which makes no arrays."""
    compiler = overload(stub, jit_options=_HELPER_OPTIONS | {"_nrt": False}, strict=False)
    compiler(lambda value, *arguments: getattr(value.instance_class, stub.__name__))


def array_parts(
    context: BaseContext, builder: ir.IRBuilder, kind: numba.types.Array, array: ir.Value
) -> tuple[ir.Value, ir.Value]:
    """In an intrinsic, return an array's data pointer and its shape."""
    parts = context.make_array(kind)(context, builder, array)
    return parts.data, parts.shape


class _CompileNotice(event.Listener):
    """Logs the first compilation in a process, so that the command line can explain the wait."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("mesa_sociallearn"):
            self.announced = True
            logging.getLogger(__name__).info("Compiling for this machine; later runs reuse the result.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
