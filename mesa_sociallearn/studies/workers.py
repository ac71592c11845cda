"""Where a study's tasks run: in this process, on its threads, in local processes, or on a Dask cluster."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from ..scenarios.families import MODEL_FAMILIES

ResultT = TypeVar("ResultT")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """Runs each task at once, in this process. Subclasses run them elsewhere.

    Attributes:
        threads: How many threads each task may use.
        crashes: The errors that mean a task killed the process that ran it.
    """

    crashes: tuple[type[BaseException], ...] = ()

    def __init__(self, count: int = 1, threads: int = 1) -> None:
        self._count, self.threads = count, threads

    def capacity(self) -> int:
        """Return how many tasks should be under way at once."""
        return self._count

    def submit(self, function: Callable[..., ResultT], *arguments: object) -> Future[ResultT]:
        """Start a task."""
        future: Future[ResultT] = Future()
        future.set_result(function(*arguments))
        return future

    def close(self) -> None:
        """Stop whatever is still running."""


class ThreadWorkers(Workers):
    """Threads of this process, for tasks that spend their time in kernels. They save each worker its start-up."""

    def __init__(self, count: int, threads: int) -> None:
        super().__init__(count, threads)
        for family in MODEL_FAMILIES.values():
            family.preload()

    def submit(self, function: Callable[..., ResultT], *arguments: object) -> Future[ResultT]:
        """Start a task on a thread that Ctrl-C need not wait for, as it would for a pool's."""
        future: Future[ResultT] = Future()

        def run() -> None:
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


class ProcessWorkers(Workers):
    """Processes on this machine. Each has a pool to itself, so that a crash costs only the task that caused it."""

    def __init__(self, count: int, threads: int) -> None:
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        super().__init__(count, threads)
        self.crashes = (TerminatedWorkerError,)
        self._latest: dict[Any, Future[Any]] = {}

    def submit(self, function: Callable[..., ResultT], *arguments: object) -> Future[ResultT]:
        """Start a task in an idle process, or in a new one."""
        from joblib.externals.loky import ProcessPoolExecutor

        pool = next((pool for pool, future in self._latest.items() if future.done()), None)
        if pool is not None and self._latest[pool].exception():
            del self._latest[pool]
            pool.shutdown(kill_workers=True)
            pool = None
        pool = pool or ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._latest[pool] = pool.submit(function, *arguments)
        return self._latest[pool]

    def close(self) -> None:
        """End the processes."""
        for pool in self._latest:
            pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    import time

    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class DaskWorkers(Workers):
    """A Dask cluster. Tasks carry their data and results come back, so the workers need no shared disk."""

    def __init__(self, client: Any) -> None:
        from distributed import KilledWorker

        super().__init__()
        self.crashes = (KilledWorker,)
        self._client = client
        self._executor = client.get_executor(pure=False)
        if not client.nthreads():
            logging.getLogger(__name__).warning("The scheduler has no workers yet; waiting for one.")

    def capacity(self) -> int:
        """Return two tasks a thread, so that none waits for the network."""
        return max(2 * sum(self._client.nthreads().values()), 2)

    def submit(self, function: Callable[..., ResultT], *arguments: object) -> Future[ResultT]:
        """Hand a task to the scheduler."""
        future: Future[ResultT] = self._executor.submit(function, *arguments)
        return future

    def close(self) -> None:
        """Cancel this study's tasks, and leave the cluster running."""
        self._executor.shutdown(wait=False)


@contextlib.contextmanager
def open_workers(cores: int, runs: int, client: object, compiled: bool) -> Iterator[Workers]:
    """Yield workers on a Dask client or address, or else on local cores: threads if the work is ``compiled``."""
    with contextlib.ExitStack() as stack:
        workers: Workers
        if client is not None:
            workers = DaskWorkers(stack.enter_context(_connect(client)) if isinstance(client, str) else client)
        elif (count := min(cores, runs)) > 1:
            workers = (ThreadWorkers if compiled else ProcessWorkers)(count, cores // count)
        else:
            workers = Workers(1, cores)
        stack.callback(workers.close)
        yield workers


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('A scheduler needs Dask. Install it with: pip install "mesa-sociallearn[dask]"') from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler") from None
