"""What a worker does: some replicates of one point, returned as Arrow tables."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.threads import use_threads
from ..scenarios.models import ModelRecipe, starting_spins
from ..scenarios.scenario import Recipe
from ..scenarios.schema import IsingTable
from .measures import Columns, Gauge, LearningGauge, Recording, SpinGauge, gauge_for
from .study import derive_seed

# A task hands back what it has after about this long, which is the most work that an interruption loses.
_SECONDS = 1.0
# An ensemble's batch stays within these, so that it is quick and its memory does not grow with the study.
_BATCH_WORK, _BATCH_VALUES = 2 * 10**9, 2**18
#: Ensembles run in blocks of this many replicates. Spin blocks share a seed, so changing it changes results.
BLOCK = 32


@dataclasses.dataclass(frozen=True)
class Task:
    """Replicates of one point, with everything needed to run them on another machine."""

    recipe: Recipe
    steps: int
    seed: int
    replicates: range
    recording: Recording
    ensemble: bool


class Batch(NamedTuple):
    """Consecutive replicates, with their table, or else the error that each of them met."""

    replicates: range
    table: Any = None
    error: str = ""


def run_task(task: Task, threads: int) -> list[Batch]:
    """Run a task's first replicates, at least one, and return them in order."""
    with use_threads(threads):
        try:
            together = _ensemble(task) if task.ensemble else None
        except Exception as error:
            return [Batch(task.replicates, error=_message(error))]
        return _isolate_failures(*together) if together else _one_by_one(task)


def _message(error: Exception) -> str:
    return str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"


def _ensemble(task: Task) -> tuple[Callable[[range], Any], range] | None:
    """Return a function that runs replicates together and the ones to run now, or ``None`` if they cannot be."""
    model = task.recipe(rng=task.seed, collect_every=None)
    gauge = gauge_for(model, task.recording)
    if gauge.needs_the_model:
        return None
    if isinstance(gauge, LearningGauge):
        run, width = _beliefs, len(model.hypotheses)
    elif isinstance(gauge, SpinGauge) and isinstance(task.recipe, ModelRecipe):
        run, width = _spins, 1
    else:
        return None
    agents, edges = len(model.nodes), model.graph.adjacency.nnz
    quick, small = _BATCH_WORK // ((task.steps + 1) * (agents + edges) * width), _BATCH_VALUES // (agents * width)
    size = max(min(quick, small), 1)
    # A whole block costs little more than a few of its runs, and a spin block can only be run from its start.
    if run is _spins or size >= BLOCK // 8:
        size = max(size // BLOCK, 1) * BLOCK
    first = task.replicates.start
    stop = first + size - (first % BLOCK if size >= BLOCK else 0)
    return lambda replicates: run(task, gauge, replicates), range(first, min(stop, task.replicates.stop))


def _beliefs(task: Task, gauge: Any, replicates: range) -> Any:
    from ..learning.ensembles.accumulators import Beliefs
    from ..learning.ensembles.simulate import run_ensemble

    # This is `simulate` without its Dataset, which would cost a short study a tenth of its time to import.
    ends = Beliefs(gauge.model.system, replicates, np.array([task.steps]))
    run_ensemble(gauge.model, ends, task.seed)
    return _table(replicates, [task.seed] * len(replicates), gauge.of_ensemble(ends))


def _spins(task: Task, gauge: Any, replicates: range) -> Any:
    recipe: Any = task.recipe
    spec: IsingTable = recipe.spec
    method, start = "glauber" if spec.order == "fixed" else "glauber-random", starting_spins(spec, recipe.names)
    spins, seeds = [], []
    for first in range(replicates.start // BLOCK * BLOCK, replicates.stop, BLOCK):
        seed, chains = derive_seed(task.seed, first), min(replicates.stop - first, BLOCK)
        block = gauge.model.distribution.evolve(task.steps, chains, method, seed, start=start)
        spins.append(block[max(replicates.start - first, 0) :])
        seeds += [seed] * len(spins[-1])
    return _table(replicates, seeds, gauge.of_spins(np.concatenate(spins)))


def _isolate_failures(run: Callable[[range], Any], replicates: range) -> list[Batch]:
    """Run replicates together, halving them until those that fail stand alone."""
    try:
        return [Batch(replicates, run(replicates))]
    except Exception as error:
        if len(replicates) == 1:
            return [Batch(replicates, error=_message(error))]
    half = len(replicates) // 2
    return _isolate_failures(run, replicates[:half]) + _isolate_failures(run, replicates[half:])


def _one_by_one(task: Task) -> list[Batch]:
    batches: list[Batch] = []
    deadline, rows = time.monotonic() + _SECONDS, 0
    for replicate in task.replicates:
        alone, seed = range(replicate, replicate + 1), derive_seed(task.seed, replicate)
        try:
            gauge = gauge_for(task.recipe(rng=seed, collect_every=None), task.recording)
            _advance(gauge, task.steps)
            table = _table(alone, [seed], gauge.of_model())
            rows += len(table)
        except Exception as error:
            batches.append(Batch(alone, error=_message(error)))
        else:
            if batches and batches[-1].table is not None and batches[-1].table.schema == table.schema:
                earlier = batches.pop()
                alone, table = range(earlier.replicates.start, alone.stop), pa.concat_tables([earlier.table, table])
            batches.append(Batch(alone, table.combine_chunks()))
        if time.monotonic() > deadline or rows > _BATCH_VALUES:
            break
    return batches


def _advance(gauge: Gauge, steps: int) -> None:
    """Run a model, which may be any Mesa model."""
    if gauge.built_in:
        gauge.model.run(steps)
        return
    for _ in range(steps):
        if getattr(gauge.model, "running", True):
            gauge.model.step()


def _table(replicates: range, seeds: list[int], columns: Columns) -> Any:
    keys = {"replicate": np.array(replicates)[:, None], "seed": np.array(seeds, np.int64)[:, None]}
    shape = len(replicates), max(column.shape[1] for column in columns.values())
    return pa.table({name: np.broadcast_to(column, shape).ravel() for name, column in (keys | columns).items()})
