"""Running a study: handing out the runs that its folder lacks, and storing each batch as it comes back."""

import collections
import dataclasses
import importlib
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import check_count
from ..core.output import check_output, write_csv
from ..core.threads import thread_count
from ..core.types import Progress
from ..scenarios.documents import naming, read_document
from ..scenarios.files import FileScenario
from ..scenarios.registry import get_scenario, is_scenario_file
from ..scenarios.scenario import Scenario
from .store import Store, checksum, package_versions
from .study import Point, Study, derive_seed, study_options
from .tasks import BLOCK, Batch, Task, run_task
from .workers import Workers, open_workers

# Building and predicting a point holds the GIL for milliseconds. Past this many, starting processes costs less.
_MOST_POINTS_FOR_THREADS = 500


class Failure(NamedTuple):
    """Runs of one point that met the same error."""

    parameters: Mapping[str, Any]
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


@dataclasses.dataclass(frozen=True)
class StudyResult:
    """What ``run_study`` did.

    Attributes:
        folder: Where the results are; ``load_results`` reads every run from it.
        parameters: The names of those that vary.
        computed: How many runs were computed now.
        reused: How many the folder already held.
        failures: The runs that failed. Running the study again tries them again.
        summary: A DataFrame with a row for each point: means, and 95% intervals.
    """

    folder: Path
    parameters: list[str]
    computed: int
    reused: int
    failures: list[Failure]
    summary: Any = dataclasses.field(repr=False)

    def plot(self, measure: str | None = None, ax: Any = None) -> Any:
        """Draw a measure against the parameters, as lines with intervals or as a map; see ``viz.plot_study``."""
        return _figures().plot_study(self.summary, measure, ax=ax)


def _figures() -> Any:
    return importlib.import_module("mesa_sociallearn.viz.studies")


def run_study(
    study: str | os.PathLike[str] | Scenario | Callable[..., Any],
    out: str | os.PathLike[str],
    *,
    sweep: Mapping[str, Any] | None = None,
    points: Iterable[Mapping[str, Any]] | None = None,
    values: Mapping[str, Any] | None = None,
    steps: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    measures: Sequence[str] | Mapping[str, Callable[[Any], Any] | None] | None = None,
    agents: Sequence[Any] | None = None,
    by_agent: bool | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: Callable[[int], Progress] | None = None,
) -> StudyResult:
    """Run a scenario at many points, many times each, and store the results as they arrive.

    Runs that the folder already holds are not run again, so the same call resumes after an interruption, and a call
    with more values or replicates computes only those. A run's seed depends on ``seed``, its point and its replicate
    number alone. A run that fails is logged and listed in the result, and the others go on.

    Args:
        study: A study file, whose keys the arguments replace; or a scenario, by name or file; or a function that
            takes the parameters and ``rng`` and returns a model.
        out: The folder of results. One that holds anything but this study is refused.
        sweep: For each parameter, its values; every combination is run.
        points: Combinations listed one by one, each of which is crossed with ``sweep``.
        values: Parameters that are the same in every run.
        steps: The length of a run; the scenario's by default.
        replicates: The number of runs at each point; 1 by default.
        seed: The study's seed; the scenario's by default.
        measures: Names of built-in measures or of the model's attributes, or a mapping from names to functions of the
            finished model. By default, all the built-in ones.
        agents: The nodes or groups to measure; by default the receivers, or everyone if there are none.
        by_agent: Whether each of those agents gets a row, in place of their mean.
        workers: How many local cores to use; all by default. With 1, runs stay in this process.
        client: A Dask client, or a scheduler's address, to run on in place of local cores.
        progress: Called with the number of runs to do; returns a function to call as runs finish.
    """
    if workers is not None and client is not None:
        raise ValueError("Give local workers or a Dask scheduler, not both.")
    cores = thread_count() if workers is None else check_count("workers", workers)
    given = {"sweep": sweep, "points": points, "values": values, "steps": steps, "replicates": replicates}
    given |= {"seed": seed, "measures": measures, "agents": agents, "by_agent": by_agent}
    plan = _read_study(study, {name: value for name, value in given.items() if value is not None})
    store = Store(Path(out))
    run = _Run(plan, store)
    for name in ("summary.csv", "failures.csv"):
        check_output(store.folder / name if store.folder.is_dir() else None, *run.inputs.values())
    with store.claim(run.manifest()):
        wanted = run.queue_missing()
        try:
            if wanted:
                with open_workers(cores, wanted, client, run.is_compiled()) as pool:
                    run.work(pool, progress(wanted) if progress else lambda done: None)
            return _conclude(plan, store, run)
        except OSError as error:
            raise OSError(f"{error}. Finished runs are kept in {out}; mend this and run the study again.") from error


def _read_study(source: Any, options: dict[str, Any]) -> Study:
    if isinstance(source, str | os.PathLike) and (is_scenario_file(source) or os.path.isfile(source)):
        document, _ = read_document(Path(source))
        if "scenario" in document or "graph" not in document:
            with naming(Path(source).name):
                from_file = study_options(document, Path(source).parent)
                options = from_file | options | {"values": from_file["values"] | dict(options.get("values", {}))}
                return Study.of(get_scenario(options.pop("scenario")), **options)
    return Study.of(get_scenario(source), **options)


class _Run:
    """The state of one sitting: what is left to do, and what has failed."""

    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.store = study, store
        self.computed = self.reused = 0
        self.failures: dict[tuple[str, str], Failure] = {}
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

    def manifest(self) -> dict[str, Any]:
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
                    self._keep(point, Batch(gap, error=self._refused[point.key]))
                else:
                    self._queue.append((point, gap))
        return sum(len(gap) for _, gap in self._queue)

    def is_compiled(self) -> bool:
        """Return whether none of the user's code runs, and too little other Python to keep threads waiting."""
        measures = self.study.recording.measures or {}
        stock = isinstance(self.study.scenario, FileScenario) and not any(measures.values())
        return stock and len(self._queue) <= _MOST_POINTS_FOR_THREADS

    def work(self, workers: Workers, advance: Progress) -> None:
        """Keep the workers busy until the queue is empty. Only a few tasks exist at a time, however long it is."""
        running: dict[futures.Future[list[Batch]], tuple[Point, range]] = {}
        finished: list[tuple[Point, Batch]] = []
        while self._queue or running or finished:
            while self._queue and (idle := workers.capacity() - len(running)) > 0:
                point, replicates = self._take(idle)
                try:
                    task = self._task(point, replicates)
                except ValueError as error:
                    finished.append((point, Batch(replicates, error=str(error))))
                    continue
                running[workers.submit(run_task, task, workers.threads)] = point, replicates
                if finished and workers.capacity() == 1:
                    break
            for point, batch in finished:
                self._keep(point, batch)
                advance(len(batch.replicates))
            finished = []
            # The timeout lets workers that have joined a cluster get work.
            for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                point, replicates = running.pop(future)
                finished += [(point, batch) for batch in self._receive(future, point, replicates, workers)]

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
        return Task(scenario.recipe(), scenario.steps, seed, replicates, self.study.recording, scenario.ensemble)

    def _receive(self, future: Any, point: Point, replicates: range, workers: Workers) -> list[Batch]:
        """Return a task's batches, and queue again what it did not get to."""
        try:
            batches: list[Batch] = future.result()
        except workers.crashes:
            if len(replicates) == 1:
                return [Batch(replicates, error="Its worker process died, perhaps for lack of memory.")]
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

    def _keep(self, point: Point, batch: Batch) -> None:
        if batch.table is not None:
            if taken := point.values.keys() & set(batch.table.column_names):
                raise ValueError(f"{min(taken)!r} names both a swept parameter and a measure. Choose other measures.")
            self.store.write(point.key, batch.replicates, batch.table)
            self.computed += len(batch.replicates)
        else:
            failure = self.failures.setdefault((point.key, batch.error), Failure(point.values, [], batch.error))
            failure.replicates.append(batch.replicates)


def _conclude(study: Study, store: Store, run: _Run) -> StudyResult:
    """Report the failures, and write the summary and the figure."""
    import pandas as pd

    from .results import summarise

    position = {point.key: place for place, point in enumerate(study.points)}
    for failure in run.failures.values():
        failure.replicates.sort(key=lambda replicates: replicates.start)
    order = sorted(run.failures, key=lambda key: (position[key[0]], run.failures[key].replicates[0].start))
    failures = [run.failures[key] for key in order]
    for failure in itertools.islice(failures, 10):
        logging.getLogger(__name__).warning(failure)
    for name in ("failures.csv", "summary.csv", "summary.png"):
        (store.folder / name).unlink(missing_ok=True)
    if failures:
        rows = [
            {**failure.parameters, "replicate": replicates.start, "replicates": len(replicates), "error": failure.error}
            for failure in failures
            for replicates in failure.replicates
        ]
        write_csv(pd.DataFrame(rows), store.folder / "failures.csv")
    summary = summarise(store)
    if len(summary):
        write_csv(summary, store.folder / "summary.csv")
        _figures().save_study_figure(summary, study.scenario.name, store.folder / "summary.png")
    return StudyResult(store.folder, study.names, run.computed, run.reused, failures, summary)
