"""``run_study``: from a file or arguments to a folder of results, with its summary and figure."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.display import as_html
from ..core.errors import check_count
from ..core.output import check_output, write_csv
from ..core.threads import thread_count
from ..core.types import Label, Progress
from ..scenarios.documents import naming, read_document
from ..scenarios.registry import get_scenario, is_scenario_file
from ..scenarios.scenario import Scenario
from .cluster import DaskWorkers
from .dispatcher import Dispatcher, Failure
from .reproduction import Reproduction
from .store import Store
from .study import Study, study_options
from .workers import local_workers

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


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
    summary: "pd.DataFrame" = dataclasses.field(repr=False)

    def _repr_html_(self) -> str:
        failed = sum(failure.runs for failure in self.failures)
        counts = f"{self.computed:,} computed, {self.reused:,} reused, {failed:,} failed"
        return as_html(f"The runs in {self.folder}: {counts}.", self.summary)

    def plot(self, measure: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a measure against the parameters, as lines with intervals or as a map; see ``viz.plot_study``."""
        from ..viz.studies import plot_study

        return plot_study(self.summary, measure, ax=ax)


def run_study(
    study: str | os.PathLike[str] | Scenario | Callable[..., object],
    out: str | os.PathLike[str],
    *,
    sweep: Mapping[str, object] | None = None,
    points: "Iterable[Mapping[str, object]] | pd.DataFrame | None" = None,
    values: Mapping[str, object] | None = None,
    steps: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    measures: Sequence[str] | Mapping[str, Callable[[Any], object] | None] | None = None,
    agents: Sequence[Label] | None = None,
    by_agent: bool | None = None,
    workers: int | None = None,
    client: object = None,
    progress: Callable[[int], Progress] | None = None,
) -> StudyResult:
    """Run a scenario at many points, many times each, and store the results as they arrive.

    Runs that the folder already holds are not run again, so the same call resumes after an interruption, and a call
    with more values or replicates computes only those. A run's seed depends on ``seed``, its point and its replicate
    number alone. A run that fails is logged and listed in the result, and the others go on. Before a folder is used
    again, and once new runs are done, some are repeated, and the study is refused if they come out differently.

    Args:
        study: A study file, whose keys the arguments replace; or a scenario, by name or file; or a function that
            takes the parameters and ``rng`` and returns a model.
        out: The folder of results. One that holds anything but this study is refused.
        sweep: For each parameter, its values; every combination is run.
        points: Combinations listed one by one, each of which is crossed with ``sweep``. A DataFrame's rows keep their
            order and their repeats, so that a design lines up with the summary.
        values: Parameters that are the same in every run.
        steps: The length of a run; the scenario's by default.
        replicates: The number of runs at each point; 1 by default.
        seed: The study's seed; the scenario's by default.
        measures: Names of built-in measures, of model reporters, or of attributes of the model or its agents; or a
            mapping from names to functions of the finished model. Each gives one value, one for each agent, or a curve
            over steps. By default, all the built-in ones.
        agents: The nodes or groups to measure; by default the receivers, or everyone if there are none.
        by_agent: Whether each of those agents gets a row, in place of their mean.
        workers: How many local cores to use; all by default. With 1, runs stay in this process.
        client: A Dask client, or a scheduler's address, to run on in place of local cores.
        progress: Called with the number of runs to do; returns a function to call as runs finish.
    """
    if workers is not None and client is not None:
        raise ValueError("Give local workers or a Dask scheduler, not both.")
    cores = thread_count() if workers is None else check_count("workers", workers)
    given = {"sweep": sweep, "points": points, "values": values, "steps": steps, "replicates": replicates, "seed": seed}
    more = {"measures": measures, "agents": agents, "by_agent": by_agent}
    plan = _read_study(study, {name: value for name, value in (given | more).items() if value is not None})
    store = Store(Path(out))
    run = Dispatcher(plan, store)
    for name in ("summary.csv", "failures.csv"):
        check_output(store.folder / name if store.folder.is_dir() else None, *run.inputs.values())
    with store.claim(run.manifest()):
        wanted = run.queue_missing()
        check = Reproduction(run, wanted)
        try:
            remote = client is not None and (wanted or check.is_needed)
            pool = DaskWorkers(client) if remote else local_workers(cores, wanted + check.most_runs, run.is_compiled())
            with contextlib.closing(pool):
                check.require(pool)
                store.begin()
                if wanted:
                    run.work(pool, progress(wanted) if progress else lambda done: None)
                    check.confirm(pool)
            return _conclude(run)
        except OSError as error:
            raise OSError(f"{error}. Finished runs are kept in {out}; mend this and run the study again.") from error


def _read_study(source: str | os.PathLike[str] | Scenario | Callable[..., object], options: dict[str, Any]) -> Study:
    if isinstance(source, str | os.PathLike) and (is_scenario_file(source) or os.path.isfile(source)):
        document, _ = read_document(Path(source))
        if "scenario" in document or "graph" not in document:
            with naming(Path(source).name):
                from_file = study_options(document, Path(source).parent)
                options = from_file | options | {"values": from_file["values"] | dict(options.get("values", {}))}
                return Study.of(get_scenario(options.pop("scenario")), **options)
    return Study.of(get_scenario(source), **options)


def _conclude(run: Dispatcher) -> StudyResult:
    """Report the failures, and write the summary and the figure."""
    import pandas as pd

    from ..viz.studies import save_study_figure
    from .results import summarise

    study, store, failures = run.study, run.store, run.failures()
    for failure in failures[:10]:
        logging.getLogger(__name__).warning(failure)
    if failures:
        rows = [
            {**failure.parameters, "replicate": replicates.start, "replicates": len(replicates), "error": failure.error}
            for failure in failures
            for replicates in failure.replicates
        ]
        write_csv(pd.DataFrame(rows), store.folder / "failures.csv")
    else:
        (store.folder / "failures.csv").unlink(missing_ok=True)
    summary = summarise(store)
    if run.computed + run.reused:
        # Each replaces the old one only once it is whole.
        write_csv(summary, store.folder / "summary.csv")
        save_study_figure(summary, study.scenario.name, store.folder / "summary.png")
    else:
        for name in ("summary.csv", "summary.png"):
            (store.folder / name).unlink(missing_ok=True)
    return StudyResult(store.folder, study.names, run.computed, run.reused, failures, summary)
