"""Handing out the runs that a folder lacks, and storing each batch as it comes back."""

import collections
from collections.abc import Mapping
from concurrent import futures
from pathlib import Path
from typing import NamedTuple

from ..core.types import Progress
from ..scenarios.families.gauge import BLOCK, derive_seed
from ..scenarios.files import FileScenario
from .store import Store, checksum, package_versions
from .study import Point, Study
from .tasks import RunResults, Task, run_task
from .workers import Workers

# Building and predicting a point holds the GIL for milliseconds. Past this many, starting processes costs less.
_MOST_POINTS_FOR_THREADS = 500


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
        self._queue: collections.deque[tuple[Point, range]] = collections.deque()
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

    def manifest(self) -> dict[str, object]:
        """Return what the folder records of the study."""
        return {
            "name": self.study.scenario.name,
            "study": self.study.identity(),
            "replicates": self.study.replicates,
            "points": dict(self.study.points),
            "inputs": {name: checksum(path) for name, path in self.inputs.items()},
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
                    self._queue.append((point, gap))
        return sum(len(gap) for _, gap in self._queue)

    def is_compiled(self) -> bool:
        """Return whether none of the user's code runs, and too little other Python to keep threads waiting."""
        measures = self.study.measurements.measures or {}
        stock = isinstance(self.study.scenario, FileScenario) and not any(measures.values())
        return stock and len(self._queue) <= _MOST_POINTS_FOR_THREADS

    def work(self, workers: Workers, advance: Progress) -> None:
        """Keep the workers busy until the queue is empty. Only a few tasks exist at a time, however long it is."""
        running: dict[futures.Future[list[RunResults]], tuple[Point, range]] = {}
        while self._queue or running:
            while self._queue and (idle := workers.capacity() - len(running)) > 0:
                point, replicates = self._take(idle)
                try:
                    task = self._task(point, replicates)
                except ValueError as error:
                    self._keep(point, RunResults(replicates, error=str(error)))
                    advance(len(replicates))
                else:
                    running[workers.submit(run_task, task, workers.threads)] = point, replicates
            # The timeout lets workers that have joined a cluster get work.
            for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                point, replicates = running.pop(future)
                for batch in self._receive(future, point, replicates, workers):
                    self._keep(point, batch)
                    advance(len(batch.replicates))

    def failures(self) -> list[Failure]:
        """Return the failures in the order of the results, whichever came back first."""
        position = {point.key: place for place, point in enumerate(self.study.points)}
        for failure in self._failures.values():
            failure.replicates.sort(key=lambda replicates: replicates.start)
        order = sorted(self._failures, key=lambda key: (position[key[0]], self._failures[key].replicates[0].start))
        return [self._failures[key] for key in order]

    def _take(self, idle: int) -> tuple[Point, range]:
        """Return the next runs, leaving part of them for other workers if there is little else."""
        point, replicates = self._queue.popleft()
        share = -(-len(replicates) // max(idle - len(self._queue), 1))
        if share > BLOCK and idle > len(self._queue) + 1:
            share += -(replicates.start + share) % BLOCK
        if replicates[share:]:
            self._queue.appendleft((point, replicates[share:]))
        return point, replicates[:share]

    def _task(self, point: Point, replicates: range) -> Task:
        scenario = self.study.scenario.with_values(point.values)
        seed = derive_seed(self.study.scenario.seed, point.key)
        return Task(scenario.recipe(), scenario.steps, seed, replicates, self.study.measurements, scenario.ensemble)

    def _receive(
        self, future: futures.Future[list[RunResults]], point: Point, replicates: range, workers: Workers
    ) -> list[RunResults]:
        """Return a task's batches, and queue again what it did not get to."""
        try:
            batches = future.result()
        except workers.crashes:
            if len(replicates) == 1:
                return [RunResults(replicates, error="Its worker process died, perhaps for lack of memory.")]
            half = len(replicates) // 2
            self._queue.extendleft([(point, replicates[half:]), (point, replicates[:half])])
            return []
        except Exception as error:
            raise ValueError(
                f"The workers could not run the study ({type(error).__name__}: {error}). They need the same packages "
                f"as this process, and a model that pickles. Finished runs are kept in {self.store.folder}."
            ) from error
        if rest := range(batches[-1].replicates.stop, replicates.stop):
            self._queue.appendleft((point, rest))
        return batches

    def _keep(self, point: Point, batch: RunResults) -> None:
        if batch.table is not None:
            if taken := point.values.keys() & set(batch.table.column_names):
                raise ValueError(f"{min(taken)!r} names both a swept parameter and a measure. Choose other measures.")
            self.store.write(point.key, batch.replicates, batch.table)
            self.computed += len(batch.replicates)
        else:
            failure = self._failures.setdefault((point.key, batch.error), Failure(point.values, [], batch.error))
            failure.replicates.append(batch.replicates)
