"""What a worker does: some replicates of one point, returned as Arrow tables."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.threads import use_threads
from ..scenarios.families import family_of
from ..scenarios.families.gauge import BLOCK, FamilyGauge, Gauge, Measurements, Replicator, derive_seed
from ..scenarios.families.readings import Columns
from ..scenarios.families.signatures import Signature, signature
from ..scenarios.scenario import Recipe

if TYPE_CHECKING:
    import mesa

#: The first this many runs of a batch leave a signature of their final state.
SIGNED_RUNS = 4
# A task hands back what it has after about this long, which is the most work that an interruption loses.
_SECONDS = 1.0
# An ensemble's batch stays within these, so that it is quick and its memory does not grow with the study.
_BATCH_WORK, _BATCH_VALUES = 2 * 10**9, 2**18


@dataclasses.dataclass(frozen=True)
class Task:
    """Replicates of one point, with everything needed to run them on another machine."""

    recipe: Recipe
    steps: int
    seed: int
    replicates: range
    measurements: Measurements
    ensemble: bool
    keep_history: bool


class RunResults(NamedTuple):
    """Consecutive replicates, with their table, or else the error that each of them met.

    Attributes:
        signatures: Those of the first few runs.
        read_history: Whether any run needed its model's records.
        steered: Whether users' code could have stopped any run.
    """

    replicates: range
    table: pa.Table = None
    error: str = ""
    signatures: Sequence[Signature] = ()
    read_history: bool = False
    steered: bool = False


def run_task(task: Task, threads: int) -> list[RunResults]:
    """Run a task's first replicates, at least one, and return them in order."""

    def build(replicate: int) -> tuple[int, "mesa.Model"]:
        seed = derive_seed(task.seed, replicate)
        return seed, task.recipe(rng=seed)

    with use_threads(threads):
        try:
            gauge = _gauge(task.recipe(rng=task.seed), task) if task.ensemble else None
            # Any other measure reads the model itself, which an ensemble does not leave behind.
            if isinstance(gauge, FamilyGauge) and task.measurements.are_all(gauge.built_in):
                with gauge.copies(task.seed) as copy:
                    if copy:
                        return _one_by_one(task, lambda replicate: (task.seed, copy(replicate)))
                if replicator := gauge.replicator(task.recipe):
                    return _together(task, gauge.model, replicator)
        except Exception as error:
            return [RunResults(task.replicates, error=_message(error))]
        return _one_by_one(task, build)


def _gauge(model: "mesa.Model", task: Task) -> Gauge:
    return (family.gauge if (family := family_of(model)) else Gauge)(model, task.measurements)


def _message(error: Exception) -> str:
    return str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"


def _together(task: Task, model: "mesa.Model", replicator: Replicator) -> list[RunResults]:
    """Run the first replicates as an ensemble."""
    run, width, whole_blocks = replicator
    agents, edges = len(model.nodes), model.graph.adjacency.nnz
    quick, small = _BATCH_WORK // ((task.steps + 1) * (agents + edges) * width), _BATCH_VALUES // (agents * width)
    size = max(min(quick, small), 1)
    # A whole block costs little more than a few of its runs.
    if whole_blocks or size >= BLOCK // 8:
        size = max(size // BLOCK, 1) * BLOCK
    first = task.replicates.start
    now = range(first, min(first + size - (first % BLOCK if size >= BLOCK else 0), task.replicates.stop))

    def take(replicates: range) -> RunResults:
        seeds, columns, states = run(task.steps, task.seed, replicates)
        signed = range(min(len(replicates), SIGNED_RUNS))
        signatures = [signature({name: part[place] for name, part in states.items()}) for place in signed]
        return RunResults(replicates, _table(replicates, seeds, columns), signatures=signatures)

    return _isolate_failures(take, now)


def _isolate_failures(run: Callable[[range], RunResults], replicates: range) -> list[RunResults]:
    """Run replicates together, halving them until those that fail stand alone."""
    try:
        return [run(replicates)]
    except Exception as error:
        if len(replicates) == 1:
            return [RunResults(replicates, error=_message(error))]
    half = len(replicates) // 2
    return _isolate_failures(run, replicates[:half]) + _isolate_failures(run, replicates[half:])


def _one_by_one(task: Task, build: Callable[[int], tuple[int, "mesa.Model"]]) -> list[RunResults]:
    batches: list[list[RunResults]] = []
    deadline, rows, keep_history = time.monotonic() + _SECONDS, 0, task.keep_history
    for replicate in task.replicates:
        last = batches[-1] if batches and batches[-1][0].table is not None else []
        run = _run_alone(task, replicate, build, keep_history, sign=len(last) < SIGNED_RUNS)
        keep_history = run.read_history
        if last and run.table is not None and run.table.schema == last[0].table.schema:
            last.append(run)
        else:
            batches.append([run])
        rows += 0 if run.table is None else len(run.table)
        if time.monotonic() > deadline or rows > _BATCH_VALUES:
            break
    return [_joined(runs) for runs in batches]


def _run_alone(
    task: Task, replicate: int, build: Callable[[int], tuple[int, "mesa.Model"]], keep_history: bool, sign: bool
) -> RunResults:
    """Run a replicate on a model of its own: without its history, and again with it if anything looked for that."""
    alone, gauge = range(replicate, replicate + 1), None
    try:
        seed, model = build(replicate)
        gauge = _gauge(model, task)
        steered = gauge.is_steered
        if not keep_history:
            gauge.skip_history()
        gauge.advance(task.steps)
        signatures = [signature(gauge.state())] if sign else []
        table = _table(alone, [seed], gauge.of_model(lambda: build(replicate)[1]))
        run = RunResults(alone, table, "", signatures, keep_history, steered or gauge.is_steered)
    except Exception as error:
        run = RunResults(alone, error=_message(error), read_history=keep_history)
    return _run_alone(task, replicate, build, True, sign) if gauge and gauge.missed_history else run


def _joined(runs: list[RunResults]) -> RunResults:
    first, last = runs[0], runs[-1]
    if first.table is None:
        return first
    return RunResults(
        range(first.replicates.start, last.replicates.stop),
        pa.concat_tables([run.table for run in runs]).combine_chunks(),
        signatures=[signed for run in runs for signed in run.signatures] if first.signatures else [],
        read_history=last.read_history,
        steered=any(run.steered for run in runs),
    )


def _table(replicates: range, seeds: list[int], columns: Columns) -> pa.Table:
    keys = {"replicate": np.array(replicates)[:, None], "seed": np.array(seeds, np.int64)[:, None]}
    shape = len(replicates), max(column.shape[1] for column in columns.values())
    return pa.table({name: np.broadcast_to(column, shape).ravel() for name, column in (keys | columns).items()})
