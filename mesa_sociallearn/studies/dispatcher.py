"""Handing out the runs that a folder lacks, and storing each batch as it comes back."""

import collections
from collections.abc import Iterator, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from ..core.types import Progress
from ..scenarios.families.gauge import BLOCK, derive_seed
from ..scenarios.families.readings import mixed_measure
from ..scenarios.files import FileScenario, checksum
from .store import Store, package_versions
from .study import Point, Study
from .tasks import RunResults, Task
from .workers import Workers

# Building and predicting a point holds the GIL for milliseconds. Past this many, starting processes costs less.
_MOST_POINTS_FOR_THREADS = 500
_CRASHED = "Its worker process died, perhaps for lack of memory."

#: Runs that are waiting for a worker.
Queue: TypeAlias = collections.deque[tuple[Point, range]]


class Failure(NamedTuple):
    """Runs of one point that met the same error."""

    parameters: Mapping[str, object]
    replicates: list[range]
    error: str

    @property
    def runs(self) -> int:
        """How many runs failed."""
        return sum(map(len, self.replicates))

    def __str__(self) -> str:
        values = "".join(f"{name} = {value!r}, " for name, value in self.parameters.items())
        others = f" and {self.runs - 1:,} more" if self.runs > 1 else ""
        return f"Failed at {values}replicate {self.replicates[0].start}{others}: {self.error}"


class Dispatcher:
    """Keeps track of what is left to do, and of what has failed."""

    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.store = study, store
        self.computed = self.reused = 0
        self._failures: dict[tuple[str, str], Failure] = {}
        self.inputs: dict[str, Path] = {}
        self.queue: Queue = collections.deque()
        self._keep_history = False
        self._is_text: dict[str, bool] = {}
        self._refused: dict[str, str] = {}
        for point in study.points:
            try:
                inputs = study.scenario.with_values(point.values).inputs()
                for path in (path for path in inputs.values() if not path.is_file()):
                    raise ValueError(f"There is no file {path}.")
                self.inputs |= inputs
            except ValueError as error:
                self._refused[point.key] = str(error)
        if len(self._refused) == len(study.points):
            raise ValueError(self._refused[study.points[0].key])
        self._checksums = {name: checksum(path) for name, path in self.inputs.items()}
        self._scenario = study.scenario.pinned(self._checksums)

    def manifest(self) -> dict[str, Any]:
        """Return what the folder records of the study."""
        return {
            "name": self.study.scenario.name,
            "study": self.study.identity(),
            "replicates": self.study.replicates,
            "points": dict(self.study.points),
            "design": self.study.design,
            "inputs": self._checksums,
            "versions": [package_versions()],
        }

    def queue_missing(self) -> int:
        """Queue the runs that the folder lacks, and return their number."""
        for point in self.study.points:
            gaps = self.store.missing(point.key, self.study.replicates)
            self.reused += self.study.replicates - sum(map(len, gaps))
            for gap in gaps:
                if point.key in self._refused:
                    self._keep(point, RunResults(gap, error=self._refused[point.key]))
                else:
                    self.queue.append((point, gap))
        return sum(len(gap) for _, gap in self.queue)

    def can_run(self, point: Point) -> bool:
        """Return whether a point, which need not be the study's, has valid values and only the study's files."""
        try:
            return self._scenario.with_values(point.values).inputs().keys() <= self._checksums.keys()
        except ValueError:
            return False

    @property
    def is_stock(self) -> bool:
        """Whether none of the user's code runs."""
        return isinstance(self._scenario, FileScenario) and not any((self.study.measurements.measures or {}).values())

    def is_compiled(self) -> bool:
        """Return whether too little Python runs to keep threads waiting."""
        return self.is_stock and len(self.queue) <= _MOST_POINTS_FOR_THREADS

    def work(self, workers: Workers, advance: Progress) -> None:
        """Compute and store the queued runs."""
        for point, batch in self.results(self.queue, workers):
            self.store.record_versions(workers.versions)
            self._keep(point, batch)
            advance(len(batch.replicates))

    def results(self, queue: Queue, workers: Workers) -> Iterator[tuple[Point, RunResults]]:
        """Yield runs as they come back, until the queue is empty. Only a few tasks exist at a time."""
        running: dict[futures.Future[Any], tuple[Point, range]] = {}
        # Runs that were under way beside a crash. Each waits to be tried with nothing beside it.
        suspects: Queue = collections.deque()
        while queue or running or suspects:
            if alone := not queue and not running:
                queue.append(suspects.popleft())
            while queue and (idle := (1 if alone else workers.capacity()) - len(running)) > 0:
                point, replicates = _take(queue, idle)
                try:
                    task = self._task(point, replicates)
                except ValueError as error:
                    yield point, RunResults(replicates, error=str(error))
                else:
                    running[workers.submit(task)] = point, replicates
            # The timeout lets workers that have joined a cluster get work.
            for future in futures.wait(running, None if alone else 1, futures.FIRST_COMPLETED).done:
                point, replicates = running.pop(future)
                try:
                    batches = workers.result(future)
                except workers.crashes:
                    if workers.share_processes and not alone:
                        suspects.append((point, replicates))
                    elif half := len(replicates) // 2:
                        halves = (point, replicates[half:]), (point, replicates[:half])
                        (suspects if alone else queue).extendleft(halves)
                    else:
                        yield point, RunResults(replicates, error=_CRASHED)
                    continue
                if rest := range(batches[-1].replicates.stop, replicates.stop):
                    queue.appendleft((point, rest))
                self._keep_history |= batches[-1].read_history
                yield from ((point, batch) for batch in batches)

    def failures(self) -> list[Failure]:
        """Return the failures in the order of the results, whichever came back first."""
        position = {point.key: place for place, point in enumerate(self.study.points)}
        for failure in self._failures.values():
            failure.replicates.sort(key=lambda replicates: replicates.start)
        order = sorted(self._failures, key=lambda key: (position[key[0]], self._failures[key].replicates[0].start))
        return [self._failures[key] for key in order]

    def _task(self, point: Point, replicates: range) -> Task:
        scenario = self._scenario.with_values(point.values)
        seed, measurements = derive_seed(self._scenario.seed, point.key), self.study.measurements
        return Task(
            scenario.recipe(), scenario.steps, seed, replicates, measurements, scenario.ensemble, self._keep_history
        )

    def require_one_kind(self, table: pa.Table) -> None:
        """Refuse a measure that is text in this table and a number in an earlier one, or the reverse."""
        for field in table.schema:
            # Labels are whole numbers or text, and measured numbers are floats.
            if (is_text := pa.types.is_string(field.type)) or pa.types.is_floating(field.type):  # noqa: SIM102
                if self._is_text.setdefault(field.name, is_text) != is_text:
                    raise mixed_measure(field.name)

    def _keep(self, point: Point, batch: RunResults) -> None:
        if batch.table is not None:
            if taken := point.values.keys() & set(batch.table.column_names):
                raise ValueError(f"{min(taken)!r} names both a swept parameter and a measure. Choose other measures.")
            self.require_one_kind(batch.table)
            self.store.write(point.key, batch.replicates, batch.table, batch.signatures)
            self.computed += len(batch.replicates)
        else:
            failure = self._failures.setdefault((point.key, batch.error), Failure(point.values, [], batch.error))
            failure.replicates.append(batch.replicates)


def _take(queue: Queue, idle: int) -> tuple[Point, range]:
    """Return the next runs, leaving part of them for other workers if there is little else."""
    point, replicates = queue.popleft()
    share = -(-len(replicates) // max(idle - len(queue), 1))
    if share > BLOCK and idle > len(queue) + 1:
        share += -(replicates.start + share) % BLOCK
    if replicates[share:]:
        queue.appendleft((point, replicates[share:]))
    return point, replicates[:share]
