"""A study's tasks on a Dask cluster. They carry their data and results come back, so no disk need be shared."""

import contextlib
import dataclasses
import functools
import io
import logging
import pickle
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from ..scenarios.families.family import ModelRecipe
from .store import PACKAGES, package_versions
from .tasks import RunResults, Task, run_task
from .workers import Workers

# Shared data of fewer bytes than this go with each task.
_SMALL = 2**16


class DaskWorkers(Workers):
    """The workers of a Dask client, or of the scheduler at an address."""

    share_processes = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._own_client = isinstance(client, str)
        self._client = _connect(client) if self._own_client else client
        from distributed import KilledWorker

        self.crashes = (KilledWorker,)
        self._address = getattr(self._client.scheduler, "address", "its address")
        self._executor = self._client.get_executor(pure=False)
        self._ours = package_versions()
        self._shared: list[object] = []
        self._parcel: Any = None
        self._has_met_workers = False

    def capacity(self) -> int:
        """Return two tasks a thread, so that none waits for the network."""
        with self._explaining():
            threads = self._client.nthreads()
            first_time, self._has_met_workers = not self._has_met_workers, True
            found = self._client.run(package_versions) if first_time and threads else {}
        if first_time and not threads:
            logging.getLogger(__name__).warning("The scheduler has no workers yet; waiting for one.")
        for address, versions in found.items():
            self._require_our_versions(address, versions)
        return max(2 * sum(threads.values()), 2)

    def submit(self, task: Task) -> Future[Any]:
        """Hand a task to the scheduler. What it shares with the task before, such as a graph, is not sent again."""
        shared = _shared_parts(task)
        with self._explaining():
            is_lost = getattr(self._parcel, "status", None) in ("error", "cancelled", "lost")
            if is_lost or self._parcel is None or list(map(id, shared)) != list(map(id, self._shared)):
                self._shared, self._parcel = shared, _pickled(shared, [])
                if len(self._parcel) > _SMALL:
                    # Unlike scattered data, a task's result is made again if the workers that hold it die.
                    self._parcel = self._client.submit(_Parcel(self._parcel), pure=False)
            future: Future[Any] = self._executor.submit(_run_remotely, _pickled(task, shared), self._parcel)
        return future

    def result(self, future: Future[Any]) -> list[RunResults]:
        """Return what a finished task gave, unless its worker has other versions of the packages."""
        with self._explaining():
            address, versions, batches = future.result()
        self._require_our_versions(address, versions)
        if versions not in self.versions:
            self.versions.append(versions)
        return list(batches)

    def close(self) -> None:
        """Cancel this study's tasks, and leave the cluster running."""
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                self._executor.shutdown(wait=False)
        if self._own_client:
            self._client.close()

    def _require_our_versions(self, worker: str, versions: dict[str, str]) -> None:
        """A later patch of a library may run tasks, and is recorded. Arrow only carries the results."""
        for name, ours in self._ours.items():
            digits = None if name == PACKAGES[0] else 2
            if name != "pyarrow" and versions[name].split(".")[:digits] != ours.split(".")[:digits]:
                raise ValueError(
                    f"The worker at {worker} has {name} {versions[name]}, but this process has {ours}. "
                    "Install the same versions on both. Finished runs are kept."
                )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed.comm import CommClosedError

        try:
            yield
        except self.crashes:
            raise
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise ValueError(
                    f"The Dask scheduler at {self._address} has closed, cannot be reached, or cancelled the tasks. "
                    "Finished runs are kept: run the study again once it is back."
                ) from error
            raise self._explained(error) from error


@dataclasses.dataclass
class _Parcel:
    """A task that gives these bytes."""

    content: bytes = dataclasses.field(repr=False)

    def __call__(self) -> bytes:
        return self.content


def _shared_parts(task: Task) -> list[object]:
    """Return the parts of a task that may be large and that the next one may have too."""
    recipe = task.recipe
    if isinstance(recipe, ModelRecipe):
        return [task.measurements, recipe.graph, *recipe.tables.values()]
    return [task.measurements, recipe.args[0] if isinstance(recipe, functools.partial) else recipe]


def _pickled(value: object, shared: list[object]) -> bytes:
    """Pickle a value, with only the position of each of its parts that is among the shared ones."""
    import cloudpickle

    places = {id(part): place for place, part in enumerate(shared)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return places.get(id(part))

    (Pickler if shared else cloudpickle.Pickler)(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


_versions_here = functools.cache(package_versions)


def _run_remotely(task: bytes, parcel: bytes) -> tuple[str, dict[str, str], list[RunResults]]:
    from distributed import get_worker

    # Each task unpickles its own copy, since users' code need not be safe to call from threads.
    shared = pickle.loads(parcel)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return shared[place]

    return get_worker().address, _versions_here(), run_task(Unpickler(io.BytesIO(task)).load(), 1)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('A scheduler needs Dask. Install it with: pip install "mesa-sociallearn[dask]"') from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler") from None
