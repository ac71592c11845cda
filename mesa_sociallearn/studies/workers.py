"""Where a study's tasks run: in this process, on its threads, or in local processes."""

import contextlib
import os
import signal
import threading
from concurrent.futures import Future
from typing import Any

from ..scenarios.families import MODEL_FAMILIES
from .tasks import RunResults, Task, run_task

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """Runs each task at once, in this process. Subclasses run them elsewhere.

    Attributes:
        threads: How many threads each task may use.
        crashes: The errors that mean a task killed the process that ran it.
        share_processes: Whether a crash also takes down the tasks beside the one that caused it.
        versions: The sets of package versions that other machines have run tasks with.
    """

    crashes: tuple[type[BaseException], ...] = ()
    share_processes = False

    def __init__(self, count: int = 1, threads: int = 1) -> None:
        self._count, self.threads = count, threads
        self.versions: list[dict[str, str]] = []

    def capacity(self) -> int:
        """Return how many tasks should be under way at once."""
        return self._count

    def submit(self, task: Task) -> Future[Any]:
        """Start a task."""
        future: Future[list[RunResults]] = Future()
        future.set_result(run_task(task, self.threads))
        return future

    def result(self, future: Future[Any]) -> list[RunResults]:
        """Return what a finished task gave, or raise one of ``crashes``."""
        try:
            return list(future.result())
        except self.crashes:
            raise
        except Exception as error:
            raise self._explained(error) from error

    def _explained(self, error: BaseException) -> Exception:
        return ValueError(
            f"The workers could not run the study ({type(error).__name__}: {error}). They need the same packages as "
            "this process, and a model that pickles. Finished runs are kept."
        )

    def close(self) -> None:
        """Stop whatever is still running."""


class ThreadWorkers(Workers):
    """Threads of this process, for tasks that spend their time in kernels. They save each worker its start-up."""

    def __init__(self, count: int, threads: int) -> None:
        super().__init__(count, threads)
        for family in MODEL_FAMILIES.values():
            family.preload()

    def submit(self, task: Task) -> Future[Any]:
        """Start a task on a thread that Ctrl-C need not wait for, as it would for a pool's."""
        future: Future[list[RunResults]] = Future()

        def run() -> None:
            try:
                future.set_result(run_task(task, self.threads))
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

    def submit(self, task: Task) -> Future[Any]:
        """Start a task in an idle process, or in a new one."""
        from joblib.externals.loky import ProcessPoolExecutor

        pool = next((pool for pool, future in self._latest.items() if future.done()), None)
        if pool is not None and self._latest[pool].exception():
            del self._latest[pool]
            pool.shutdown(kill_workers=True)
            pool = None
        pool = pool or ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._latest[pool] = pool.submit(run_task, task, self.threads)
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


def local_workers(cores: int, runs: int, compiled: bool) -> Workers:
    """Return workers on this machine's cores: threads if the work is ``compiled``."""
    if (count := min(cores, runs)) > 1:
        return (ThreadWorkers if compiled else ProcessWorkers)(count, cores // count)
    return Workers(1, cores)
