"""Running GIL-free kernels on several cores.

Numba's own ``parallel=True`` breaks in forked workers and under concurrent threads; a plain pool does not.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from .errors import check_count

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_blas_lock = threading.Lock()
_blas_limits = contextlib.ExitStack()
_blas_holders: list[int] = []


def thread_count() -> int:
    """Return how many threads to use: as ``use_threads`` or ``SOCIALLEARN_THREADS`` says, or else one a core."""
    if limit := _limit.get():
        return limit
    if setting := os.environ.get("SOCIALLEARN_THREADS"):
        return check_count("SOCIALLEARN_THREADS", int(setting) if setting.isdecimal() else setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Use this many threads inside a ``with`` block. Results never depend on the count."""
    token = _limit.set(check_count("The number of threads", count))
    try:
        yield
    finally:
        _limit.reset(token)


@functools.lru_cache(maxsize=1)
def _libraries(modules: int) -> "ThreadpoolController":
    """Keyed by the number of modules: a search takes milliseconds, and it is imports that load libraries."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread in a block or a decorated function whose own work shares the cores.

    BLAS's threads spin while they wait, and change the order of sums. The limit is process-wide, so it lasts until the
    last holder leaves.
    """
    with _blas_lock:
        if (modules := len(sys.modules)) not in _blas_holders:
            _blas_limits.enter_context(_libraries(modules).limit(limits=1, user_api="blas"))
        _blas_holders.append(modules)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders.remove(modules)
            if not _blas_holders:
                _blas_limits.close()


@functools.cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(size, "sociallearn")


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], on_failure: Callable[[], object] = lambda: None
) -> list[Result]:
    """Return ``[function(item) for item in items]``, shared among the threads. Nested calls stay on their thread.

    After an error or Ctrl-C, ``on_failure`` can tell the calls that are under way to give up.
    """
    tasks = list(items)
    threads = thread_count() if len(tasks) > 1 else 1
    if threads == 1:
        return [function(task) for task in tasks]
    queue = enumerate(tasks)
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            with use_threads(1):
                for position, task in queue:
                    results[position] = function(task)
        finally:
            # After an error or Ctrl-C, leave the other threads nothing to start.
            for _ in queue:
                pass

    helpers = [_pool(os.getpid(), threads - 1).submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    except BaseException:
        on_failure()
        raise
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[position] for position in range(len(tasks))]
