"""Many independent runs of one model, in batches shared among the threads."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ...abm.batching.runs import RunsDiffer
from ...abm.model import Recording
from ...core.errors import check_count, check_number
from ...core.seeds import as_key, as_seed
from ...core.threads import parallel_map
from ...core.types import Array, IntArray, Progress, Seed
from ..engine.batch import RunBatch
from ..engine.beliefs import BeliefReader, decode, without_masses
from ..engine.kernels.reading import mark_collapses
from ..engine.observation_source import check_recorded
from ..process.truth import read_truth
from .accumulators import Beliefs, Totals
from .runners import CompiledRunner, batch_for, left_unchanged, runner_class

if TYPE_CHECKING:
    import xarray as xr

    from ..model import SocialLearningModel

# Raw states wait in a buffer of this many floats, and a block of steps, which Ctrl-C waits for, sends so many.
_BUFFER, _BLOCK_WORK = 2**19, 2**28


def _kept_steps(steps: int, every: int | Iterable[int] | None) -> IntArray:
    if not isinstance(every, Iterable) or getattr(every, "ndim", 1) == 0:
        gap = max(steps, 1) if every is None else check_count("every", every)
        return np.append(np.arange(gap, steps, gap), steps)
    listed = [check_count("Each step in every", step, 0) for step in every]
    if max(listed, default=0) > steps:
        raise ValueError(f"every lists step {max(listed):,}, but the runs end at step {steps:,}.")
    return np.unique([*listed, steps])


def _correct_decisions(model: "SocialLearningModel", correct: object) -> IntArray:
    system = model.system
    if correct is None:
        return np.asarray(system.truth.labels if system.truth else np.full((1, len(system.nodes)), -1))
    named = read_truth(system.graph, correct, system.likelihood, system.hypotheses)
    if named.changes or (named.labels < 0).any():
        raise ValueError("correct must be a hypothesis's label, for everyone or as a sequence or mapping.")
    return named.labels


def simulate(
    model: "SocialLearningModel",
    steps: int,
    runs: int,
    every: int | Iterable[int] | None,
    rng: Seed,
    first_run: int,
    reduce: bool,
    correct: object,
    confidence: float,
    progress: Progress | None,
) -> "xr.Dataset":
    """See ``SocialLearningModel.simulate``."""
    import xarray as xr

    kept = _kept_steps(check_count("steps", steps, 0), every)
    first_run = check_count("first_run", first_run, 0)
    numbers = range(first_run, first_run + check_count("runs", runs))
    check_recorded(model.system, model._tick, int(kept[-1]))
    if not model.nodes:
        raise ValueError("The model has no agents left to simulate.")
    if reduce:
        confidence = check_number("confidence", confidence, 0, 1, strict=True)
        outcome: Beliefs = Totals(model.system, numbers, kept, _correct_decisions(model, correct), confidence)
    elif correct is not None:
        raise ValueError("correct is used for the error probability, so pass reduce=True with it.")
    else:
        outcome = Beliefs(model.system, numbers, kept)

    seed = as_seed(rng)
    run_ensemble(model, outcome, seed, progress)
    coordinates = {"step": kept, **BeliefReader(model.nodes, model.hypotheses).coordinates()}
    return xr.Dataset(outcome.variables(), coordinates, {"runs": len(numbers), "seed": seed})


def run_ensemble(model: "SocialLearningModel", outcome: Beliefs, seed: int, progress: Progress | None = None) -> None:
    """Take the runs that ``outcome`` asks for, and give it their kept steps."""
    kind = runner_class(model)
    try:
        _take_runs(model, kind, batch_for(model, len(outcome.runs)), outcome, seed, progress)
    except RunsDiffer:
        outcome.clear()
        _take_runs(model, kind, RunBatch(len(model.nodes), len(model.hypotheses)), outcome, seed, progress)


def _take_runs(
    model: "SocialLearningModel",
    kind: type[CompiledRunner],
    batch: RunBatch,
    outcome: Beliefs,
    seed: int,
    progress: Progress | None,
) -> None:
    numbers = outcome.runs
    of_thread, abandoned = threading.local(), threading.Event()

    def take(start: int) -> None:
        if not hasattr(of_thread, "runner"):
            of_thread.runner = kind(model, batch, as_key(seed))
        positions = slice(start, min(start + batch.runs, len(numbers)))
        of_thread.runner.start(numbers[start])
        _take_batch(of_thread.runner, batch, outcome, positions, abandoned)
        if progress and not abandoned.is_set():
            progress(positions.stop - start)

    starts = range(0, len(numbers), batch.runs)
    if kind is CompiledRunner and not callable(model.system.observations):
        parallel_map(take, starts, abandoned.set)
    else:
        # Users' code need not be safe to call from threads.
        with left_unchanged(model):
            for start in starts:
                take(start)


def _take_batch(
    runner: CompiledRunner, batch: RunBatch, outcome: Beliefs, runs: slice, abandoned: threading.Event
) -> None:
    """Take one batch to the last kept step. Its last runs may be spare, and are then ignored."""
    hypotheses, count = len(runner.engine.system.hypotheses), runs.stop - runs.start
    shape, kept, end = runner.state.shape, outcome.kept, int(outcome.kept[-1])

    def keep(steps: slice, states: Array, phases: Array) -> None:
        outcome.add(runs, steps, batch.by_run(decode(states, hypotheses))[:, :count], phases[:, :count])

    if kept[0] == 0:
        keep(slice(0, 1), runner.state[None], runner.engine.phase[None])
    collapse_times = np.zeros((1, batch.cells), np.int64)
    room, common_gap = max(_BUFFER // runner.state.size, 1), int(np.gcd.reduce(kept))
    work = runner.state.size * (8 + runner.engine.system.matrix.nnz // batch.agents)
    longest, done = min(runner.longest, max(_BLOCK_WORK // work, 1)), 0
    while done < end and not abandoned.is_set():
        watching = outcome.log_confidence is not None and not collapse_times.all()
        gap = 1 if watching else common_gap
        stop = min(end, done + longest, (done // gap + room) * gap)
        recorded = range(done + gap - done % gap, stop + 1, gap)
        states = np.empty((len(recorded), *shape))
        phases = runner.advance(done, stop - done, Recording(states, recorded.start - done, gap))
        if watching and outcome.log_confidence is not None:
            mark_collapses(
                without_masses(states, hypotheses), hypotheses, outcome.log_confidence, done + 1, collapse_times
            )
        steps = slice(*kept.searchsorted([done, stop], "right"))
        if len(wanted := kept[steps]):
            chosen = states if len(wanted) == len(states) else states[(wanted - recorded.start) // gap]
            keep(
                steps,
                chosen,
                np.zeros((len(wanted), batch.runs), np.intp) if phases is None else phases[wanted - done - 1],
            )
        done = stop
    outcome.add_collapses(batch.by_run(collapse_times.T)[:count, :, 0])
