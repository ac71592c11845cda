"""What a worker does: some replicates of one point, returned as Arrow tables."""

import dataclasses
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..core.threads import use_threads
from ..scenarios.families import family_of
from ..scenarios.families.gauge import BLOCK, Columns, Gauge, Measurements, derive_seed
from ..scenarios.scenario import Recipe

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


class RunResults(NamedTuple):
    """Consecutive replicates, with their table, or else the error that each of them met."""

    replicates: range
    table: pa.Table = None
    error: str = ""


def run_task(task: Task, threads: int) -> list[RunResults]:
    """Run a task's first replicates, at least one, and return them in order."""
    with use_threads(threads):
        try:
            together = _ensemble(task) if task.ensemble else None
        except Exception as error:
            return [RunResults(task.replicates, error=_message(error))]
        return _isolate_failures(*together) if together else _one_by_one(task)


def _message(error: Exception) -> str:
    return str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"


def _ensemble(task: Task) -> tuple[Callable[[range], pa.Table], range] | None:
    """Return a function that runs replicates together and the ones to run now, or ``None`` if they cannot be."""
    model = task.recipe(rng=task.seed, collect_every=None)
    family, measures = family_of(model), task.measurements.measures or {}
    # Any other measure reads the model itself, which an ensemble does not leave behind.
    if not family or any(how or name not in family.gauge.built_in for name, how in measures.items()):
        return None
    if not (replicator := family.gauge(model, task.measurements).replicator(task.recipe)):
        return None
    run, width, whole_blocks = replicator
    agents, edges = len(model.nodes), model.graph.adjacency.nnz
    quick, small = _BATCH_WORK // ((task.steps + 1) * (agents + edges) * width), _BATCH_VALUES // (agents * width)
    size = max(min(quick, small), 1)
    # A whole block costs little more than a few of its runs.
    if whole_blocks or size >= BLOCK // 8:
        size = max(size // BLOCK, 1) * BLOCK
    first = task.replicates.start
    now = range(first, min(first + size - (first % BLOCK if size >= BLOCK else 0), task.replicates.stop))
    return lambda replicates: _table(replicates, *run(task.steps, task.seed, replicates)), now


def _isolate_failures(run: Callable[[range], pa.Table], replicates: range) -> list[RunResults]:
    """Run replicates together, halving them until those that fail stand alone."""
    try:
        return [RunResults(replicates, run(replicates))]
    except Exception as error:
        if len(replicates) == 1:
            return [RunResults(replicates, error=_message(error))]
    half = len(replicates) // 2
    return _isolate_failures(run, replicates[:half]) + _isolate_failures(run, replicates[half:])


def _one_by_one(task: Task) -> list[RunResults]:
    batches: list[RunResults] = []
    deadline, rows = time.monotonic() + _SECONDS, 0
    for replicate in task.replicates:
        alone, seed = range(replicate, replicate + 1), derive_seed(task.seed, replicate)
        try:
            model = task.recipe(rng=seed, collect_every=None)
            gauge = (family.gauge if (family := family_of(model)) else Gauge)(model, task.measurements)
            gauge.advance(task.steps)
            table = _table(alone, [seed], gauge.of_model())
            rows += len(table)
        except Exception as error:
            batches.append(RunResults(alone, error=_message(error)))
        else:
            if batches and batches[-1].table is not None and batches[-1].table.schema == table.schema:
                earlier = batches.pop()
                alone, table = range(earlier.replicates.start, alone.stop), pa.concat_tables([earlier.table, table])
            batches.append(RunResults(alone, table.combine_chunks()))
        if time.monotonic() > deadline or rows > _BATCH_VALUES:
            break
    return batches


def _table(replicates: range, seeds: list[int], columns: Columns) -> pa.Table:
    keys = {"replicate": np.array(replicates)[:, None], "seed": np.array(seeds, np.int64)[:, None]}
    shape = len(replicates), max(column.shape[1] for column in columns.values())
    return pa.table({name: np.broadcast_to(column, shape).ravel() for name, column in (keys | columns).items()})
