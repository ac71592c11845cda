"""How kernels are compiled and cached. Only this file uses names that Numba does not document."""

import contextlib
import functools
import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import llvmlite
import numba
from llvmlite import ir
from numba.core import caching, config, event, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.extending import overload

from .output import atomic_path

Function = TypeVar("Function", bound=Callable[..., object])

# Full fastmath would assume away −∞, which means "ruled out" here; fused multiply-adds are safe.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}
#: The files of this folder whose code ends up inside other folders' kernels.
SHARED_SOURCES = [Path(__file__).with_stem(name) for name in ("compiled", "elementary", "noise")]
# Numba's settings that change the machine code, and which its own cache ignores.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML", "DEBUGINFO_DEFAULT")


@functools.cache
def _fingerprint(folder: Path) -> int:
    """Return a checksum of the source files that a folder's kernels are made of."""
    return zlib.crc32(b"".join(path.read_bytes() for path in (*sorted(folder.glob("*.py")), *SHARED_SOURCES)))


class _KernelFiles:
    """One file for each compiled version of a kernel, which starts with a checksum of its content and its purpose.

    Numba's own files are numbered, and found through an index that is written apart from them and without a lock. After
    a race or a failed write, that index can lead to another version's machine code.
    """

    def __init__(self, stem: Path, sources: int) -> None:
        self._stem, self._sources = stem, sources

    def _path(self, key: object) -> Path:
        purpose = key, numba.__version__, llvmlite.__version__, [getattr(config, name, None) for name in _SETTINGS]
        return Path(f"{self._stem}.{hashlib.sha256(repr(purpose).encode()).hexdigest()[:20]}.nbc")

    def _checksum(self, path: Path, content: bytes) -> bytes:
        # Numba watches the kernel's own file only, and would keep stale code after a change to a helper beside it.
        return hashlib.sha256(f"{path.name} {self._sources}".encode() + content).digest()

    def load(self, key: object) -> object:
        stored = (path := self._path(key)).read_bytes()
        if stored[:32] != self._checksum(path, stored[32:]):
            return None
        # The file's name knows the classes of the arguments only by their names.
        stored_key, code = pickle.loads(stored[32:])
        return code if stored_key == key else None

    def save(self, key: object, code: object) -> None:
        path, content = self._path(key), serialize.dumps((key, code))
        with atomic_path(path) as draft:
            draft.write_bytes(self._checksum(path, content) + content)


class _KernelCache(caching.FunctionCache):
    """A cache that can only save time: whatever goes wrong with it, the kernel is compiled."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        sources = _fingerprint(Path(function.__code__.co_filename).parent)
        self._cache_file = _KernelFiles(Path(self.cache_path, self._impl.filename_base), sources)

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        with contextlib.suppress(Exception):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: Function, **options: object) -> Function:
    """Compile a function on first use, cached on disk, to run without the GIL."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    # With no writable folder at all, Numba refuses to cache; the kernel then compiles in each process.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _KernelCache(function)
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
