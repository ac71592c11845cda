"""How kernels are compiled and cached."""

import contextlib
import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would assume away −∞, which means "ruled out" here; fused multiply-adds are safe.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


_CORE = Path(__file__).parent


@functools.cache
def _fingerprint(folder: Path) -> int:
    """Return a checksum of the source files in a folder."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function on first use, cached on disk, to run without the GIL."""
    compiled = numba.njit(**OPTIONS, **options)(function)
    # With no writable folder at all, Numba refuses to cache; the kernel then compiles in each process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        # Numba watches the kernel's own file only, and would keep stale code after a change to a helper beside it.
        folders = Path(function.__code__.co_filename).parent, _CORE
        compiled._cache._cache_file._source_stamp = tuple(map(_fingerprint, folders))
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it, so that their loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Logs the first compilation in a process, so that the command line can explain the wait."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("mesa_sociallearn"):
            self.announced = True
            logging.getLogger(__name__).info("Compiling for this machine; later runs reuse the result.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
