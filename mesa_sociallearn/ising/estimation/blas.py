"""Keeping BLAS to one thread while the estimators share nodes or replicates among their own.

Their matrices are small, and BLAS threads that wait for work by spinning make a busy machine many times slower.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_in_force = threading.Lock()


@functools.cache
def _controller() -> Any:
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS in a block or a decorated function. The limit is process-wide, so only the first caller sets it."""
    with contextlib.ExitStack() as stack:
        if _in_force.acquire(blocking=False):
            stack.callback(_in_force.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield
