"""Sharing runs that hold the GIL among processes, once they prove long enough to be worth starting any."""

import collections
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from typing import TypeVar

from ...core.threads import thread_count, use_threads

Result = TypeVar("Result")

# The seconds of work from which it pays to fork, or to start a new interpreter; and those in one task.
_WORTH_FORKING, _WORTH_SPAWNING, _TASK = 0.5, 5.0, 0.1
_work: list[Callable[[int], object]] = []


def in_order(
    take: Callable[[int], Result], count: int, agree: Callable[[Result, Result], bool]
) -> Generator[Result, None, None]:
    """Yield ``take(0)``, ``take(1)`` and so on, using as many processes as there may be threads.

    Other processes are used only if they repeat a result that this one got, which they do not if ``take`` depends on
    the state of a process, such as a global generator. Whatever fails in one of them is taken again here.
    """
    yield take(0)
    if count == 1:
        return
    # The first call may have compiled or imported something.
    started = time.perf_counter()
    second = take(1)
    seconds = time.perf_counter() - started
    yield second
    helpers, forks = min(thread_count(), count - 2) - 1, _can_fork()
    is_long = seconds * (count - 2) > (_WORTH_FORKING if forks else _WORTH_SPAWNING)
    if helpers < 1 or not is_long or multiprocessing.current_process().daemon:
        yield from map(take, range(2, count))
        return
    size = max(int(_TASK / seconds), 1)
    tasks = collections.deque(range(first, min(first + size, count)) for first in range(2, count, size))
    pool = _pool(take, helpers, forks)
    try:
        yield from _share(pool, helpers, take, tasks, lambda repeated: agree(repeated, second))
    finally:
        if forks:
            # Before Python 3.14, this executor has no public way to stop the tasks under way.
            for process in list(pool._processes.values()):
                process.kill()
            pool.shutdown(cancel_futures=True)
        else:
            pool.shutdown(kill_workers=True)  # type: ignore[call-arg]


def _share(
    pool: futures.ProcessPoolExecutor,
    helpers: int,
    take: Callable[[int], Result],
    tasks: collections.deque[range],
    repeats_second: Callable[[Result], bool],
) -> Iterator[Result]:
    def submit(numbers: range) -> futures.Future[list[Result]]:
        try:
            with warnings.catch_warnings():
                # Python warns of any other thread, and these are only the idle ones of BLAS and of our own pool.
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                return pool.submit(_take_all, numbers)  # type: ignore[arg-type]
        except Exception as error:
            failed: futures.Future[list[Result]] = futures.Future()
            failed.set_exception(error)
            return failed

    trial, is_trusted = submit(range(1, 2)), None
    waiting: collections.deque[tuple[range, futures.Future[list[Result]]]] = collections.deque()
    while tasks or waiting:
        if is_trusted is None and trial.done():
            is_trusted = not trial.exception() and repeats_second(trial.result()[0])
        busy = sum(not future.done() for _, future in waiting)
        for _ in range(min(2 * helpers - busy, len(tasks) - 1) if is_trusted else 0):
            waiting.append((tasks[0], submit(tasks.popleft())))
        if tasks:
            own: futures.Future[list[Result]] = futures.Future()
            own.set_result(list(map(take, tasks[0])))
            waiting.append((tasks.popleft(), own))
        while waiting and (waiting[0][1].done() or not tasks):
            numbers, future = waiting.popleft()
            yield from map(take, numbers) if future.exception() else future.result()


def _can_fork() -> bool:
    """A fork starts at once and needs nothing pickled, but it is safe only where no other thread may hold a lock."""
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    return sys.platform == "linux" and all(thread.name.startswith("sociallearn") for thread in others)


def _pool(take: Callable[[int], object], helpers: int, forks: bool) -> futures.ProcessPoolExecutor:
    if forks:
        return futures.ProcessPoolExecutor(helpers, multiprocessing.get_context("fork"), _serve, (take, os.getpid()))
    from joblib.externals import loky

    pool: futures.ProcessPoolExecutor = loky.ProcessPoolExecutor(
        helpers, initializer=_serve, initargs=(take, os.getpid())
    )
    return pool


def _serve(take: Callable[[int], object], parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    _work[:] = [take]


def _take_all(numbers: range) -> list[object]:
    with use_threads(1):
        return list(map(_work[0], numbers))
