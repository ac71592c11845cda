"""Many independent runs of one model, in batches shared among the threads."""

import contextlib
import dataclasses
import functools
import logging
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
from .accumulators import Beliefs, Totals, Transcript
from .processes import in_order
from .runners import CompiledRunner, CopyRunner, batch_for, left_unchanged, runner_class
from .together import TogetherRunner, batch_together

if TYPE_CHECKING:
    import xarray as xr

    from ..model import SocialLearningModel

# Raw states wait in a buffer of this many floats, and a block of steps, which Ctrl-C waits for, sends so many.
_BUFFER, _BLOCK_WORK = 2**19, 2**28
_logger = logging.getLogger(__name__)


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
    kind, runs = runner_class(model), len(outcome.runs)
    report = _Tally(progress)
    # Each way is tried only if the one before it cannot be used. Only the last one's errors are surely the user's.
    ways: list[tuple[type[CompiledRunner], RunBatch | None, type[Exception]]] = [
        (TogetherRunner, batch_together(model, runs), Exception),
        (kind, batch_for(model, runs), RunsDiffer),
    ]
    for runner, batch, failure in ways:
        if batch:
            try:
                return _take_runs(model, runner, batch, outcome, seed, report)
            except failure as error:
                _logger.debug("These runs cannot be taken together.", exc_info=error)
                outcome.clear()
                report.done = 0
    return _take_runs(model, kind, RunBatch(len(model.nodes), len(model.hypotheses)), outcome, seed, report)


@dataclasses.dataclass
class _Tally:
    """Reports each run once, even if it is taken again."""

    progress: Progress | None
    done: int = 0
    reported: int = 0
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)

    def __call__(self, runs: int) -> None:
        with self.lock:
            self.done += runs
            new, self.reported = self.done - self.reported, max(self.done, self.reported)
        if self.progress and new > 0:
            self.progress(new)


def _take_runs(
    model: "SocialLearningModel",
    kind: type[CompiledRunner],
    batch: RunBatch,
    outcome: Beliefs,
    seed: int,
    progress: Progress,
) -> None:
    numbers = outcome.runs
    of_thread, abandoned = threading.local(), threading.Event()

    def take(start: int) -> None:
        if not hasattr(of_thread, "runner"):
            of_thread.runner = kind(model, batch, as_key(seed))
        positions = slice(start, min(start + batch.runs, len(numbers)))
        of_thread.runner.start(numbers[start])
        _take_batch(of_thread.runner, batch, outcome, positions, abandoned)
        if not abandoned.is_set():
            progress(positions.stop - start)

    starts = range(0, len(numbers), batch.runs)
    if kind is CompiledRunner and not model._engine.system_functions:
        parallel_map(take, starts, abandoned.set)
        return
    # Users' code need not be safe to call from threads, and would hold the GIL.
    with left_unchanged(model):
        if kind is not CopyRunner:
            for start in starts:
                take(start)
            return
        transcribe = functools.partial(_transcribe, model, as_key(seed), numbers, outcome.kept, outcome.log_confidence)
        with contextlib.closing(in_order(transcribe, len(numbers), Transcript.agrees_with)) as transcripts:
            for transcript in transcripts:
                transcript.pass_on(outcome)
                progress(1)


def _transcribe(
    model: "SocialLearningModel", key: np.uint64, numbers: range, kept: IntArray, log_confidence: float | None, at: int
) -> Transcript:
    batch, transcript = RunBatch(len(model.nodes), len(model.hypotheses)), Transcript(kept, log_confidence)
    runner = CopyRunner(model, batch, key)
    runner.start(numbers[at])
    _take_batch(runner, batch, transcript, slice(at, at + 1), threading.Event())
    return transcript


def _take_batch(
    runner: CompiledRunner, batch: RunBatch, outcome: Beliefs | Transcript, runs: slice, abandoned: threading.Event
) -> None:
    """Take one batch to the last kept step. Its last runs may be spare, and are then ignored."""
    hypotheses, count = len(runner.engine.system.hypotheses), runs.stop - runs.start
    shape, kept, end = runner.state.shape, outcome.kept, int(outcome.kept[-1])

    def keep(steps: slice, states: Array, phases: Array) -> None:
        outcome.add(runs, steps, batch.by_run(decode(states, hypotheses))[:, :count], phases[:, :count])
        # Runners whose columns change take one step at a time.
        if columns := runner.columns:
            outcome.add_columns(runs, steps.start, {name: values[:count] for name, values in columns.items()})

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
    runner.finish()
    outcome.add_collapses(batch.by_run(collapse_times.T)[:count, :, 0])
