"""Before a folder is used again, and after runs are added to it: do its runs come out the same now?

No reading of a model's code can tell, since it may depend on anything. So some stored runs are repeated.
"""

import collections
import itertools
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ..core.errors import counted, listing
from ..scenarios.families.signatures import Signature, differing_parts
from .dispatcher import Dispatcher, Queue
from .store import RunFile, runs_of
from .study import Point
from .tasks import SIGNED_RUNS, RunResults
from .workers import Workers

# Each check repeats at least _FEWEST runs, and one more for every _SHARE that are about to be computed.
_FEWEST, _SHARE = 3, 20
# A small study goes on for _SECONDS, up to _USUAL runs or one at each of _MOST_POINTS points. A large one does not,
# which keeps the check under a tenth of the time that resuming it takes.
_SECONDS, _USUAL, _MOST_POINTS, _SMALL_STUDY = 2.0, 10, 100, 50_000
# After the work, more are repeated for this share of the time that it took. Where each worker had fewer than _SHARE
# runs, one more would be felt, unless the work was _BRIEF.
_SPARE, _BRIEF = 0.04, 20.0
# A difference that is found then must recur this often, or else it may be that of a model without a seed.
_RECURRENCES = 8
# Files of format 1 hold only the measures, so more of their runs are compared.
_RUNS_OF_FORMAT_1 = 200
_GOLDEN = (5**0.5 - 1) / 2

Item = TypeVar("Item")


class _Repeat(NamedTuple):
    """One run that was repeated, and how it differs from the stored one."""

    point: Point
    replicate: int
    table: pa.Table
    signature: Signature
    measures: list[str]
    parts: list[str]


class Reproduction:
    """Chooses stored runs, repeats them, and refuses the folder if they differ."""

    def __init__(self, run: Dispatcher, wanted: int) -> None:
        self._run, self._store, self._wanted = run, run.store, wanted
        manifest, unchecked = self._store.manifest, self._store.unchecked
        self._points = [point for point in run.study.points if self._store.files.get(point.key)]
        self._old = [point for point in self._points if point.key in unchecked]
        if len(self._points) < _FEWEST:
            earlier = itertools.starmap(Point, manifest["earlier_points"].items())
            self._points += [point for point in earlier if self._store.files.get(point.key)]
        self._stored = {point.key: list(self._store.files[point.key]) for point in self._points}
        # Without users' code, only another version of a package can change a run.
        same = run.is_stock and not wanted and not self._old and manifest["versions"] == self._store.earlier_versions
        self.is_needed = bool(self._points) and not same
        #: How many runs may have to be repeated, if that is more than a few.
        self.most_runs = run.reused if self._old and not run.is_stock and run.reused > _RUNS_OF_FORMAT_1 else 0
        self._signatures: dict[RunFile, dict[int, Signature]] = collections.defaultdict(dict)
        self._unsteady: set[str] = set()
        self._may_hold_wrong_runs = False
        self._left_over: Iterator[tuple[Point, range]] = iter(())
        self._began = time.monotonic()

    def require(self, workers: Workers) -> None:
        """Raise an error unless the chosen runs are reproduced."""
        if not self.is_needed:
            return
        old = [point for point in self._old if self._run.can_run(point)]
        if old and not self._run.is_stock:
            self._check_format_1(old, workers)
        tasks = len(self._run.queue) if self._run.study.scenario.ensemble else self._wanted
        fewest = _FEWEST + min(tasks // _SHARE, len(self._points))
        usual = max(_USUAL, min(len(self._points), _MOST_POINTS)) if self._run.reused < _SMALL_STUDY else 0
        sample, count = self._sample(), max(fewest, usual)
        self._compare(itertools.islice(sample, count), workers, fewest)
        self._left_over = itertools.islice(sample, max(len(self._points) - count, 0))
        if self._unsteady:
            logging.getLogger(__name__).warning(
                f"{listing(sorted(self._unsteady))} can differ between two runs with one seed, and so could not be "
                "used to check that the stored runs are still what this code gives."
            )
        # A file's signatures are those of its first runs, without a gap.
        signatures = {
            file: [found[run] for run in itertools.takewhile(found.__contains__, range(file.first, file.stop))]
            for file, found in self._signatures.items()
        }
        self._store.vouch_for((point.key for point in old), signatures)

    def confirm(self, workers: Workers) -> None:
        """After the work, repeat its earliest run, and then others, old and new. If one differs, withdraw the new."""
        spent = time.monotonic() - self._began
        if spent > _BRIEF and self._run.computed < _SHARE * workers.capacity():
            return
        deadline, points = time.monotonic() + _SPARE * spent, {point.key: point for point in self._run.study.points}
        written = [] if self._run.is_stock else self._store.written
        new = ((points[key], range(file.first, file.first + 1)) for key, file in _spread_over(written))
        for point, alone in filter(None, itertools.chain.from_iterable(itertools.zip_longest(new, self._left_over))):
            batch = self._repeat(point, alone.start, workers)
            for doubt in self._differences(point, batch) if batch.table is not None else ():
                if changed := doubt.measures or [name for name in doubt.parts if name not in self._unsteady]:
                    if not self._recurs(doubt, workers):
                        return
                    raise ValueError(
                        f"The run at {_place(point, alone.start)} now gives other values of {listing(changed)} than "
                        "it did. Code, or data that it reads, has changed since, so the runs just computed may not "
                        f"belong together. They are moved to {self._store.withdraw()}. Run the study again, in a new "
                        "folder if this one held earlier runs."
                    )
            if time.monotonic() > deadline:
                return

    def _repeat(self, point: Point, replicate: int, workers: Workers) -> RunResults:
        ((_, batch),) = self._run.results(collections.deque([(point, range(replicate, replicate + 1))]), workers)
        return batch

    def _recurs(self, doubt: _Repeat, workers: Workers) -> bool:
        """Return whether a run that differs from the stored one does so in the same way each time."""
        deadline = time.monotonic() + _SECONDS
        for _ in range(_RECURRENCES):
            again = self._repeat(doubt.point, doubt.replicate, workers)
            if again.table is None or _differing_measures(doubt.table, again.table):
                return False
            if set(differing_parts(doubt.signature, again.signatures[0])) - self._unsteady:
                return False
            if time.monotonic() > deadline:
                break
        return True

    def _check_format_1(self, points: list[Point], workers: Workers) -> None:
        """Version 0.1.0 kept no history and ignored ``running``. Where either matters, any one run may be wrong."""
        each = -(-_RUNS_OF_FORMAT_1 // len(points))
        files = [(point, file) for point in points for file in self._store.files[point.key]]
        starts = {point.key: self._store.files[point.key][0] for point in points}
        first = {key: range(file.first, min(file.first + each, file.stop)) for key, file in starts.items()}
        self._compare(((point, first[point.key]) for point in points), workers)
        rest = [(point, range(max(file.first, first[point.key].stop), file.stop)) for point, file in files]
        if self._may_hold_wrong_runs and (count := sum(len(replicates) for _, replicates in rest)):
            logging.getLogger(__name__).warning(
                f"Version 0.1.0 could get this study's runs wrong. Checking the other {counted(count, 'run')}, once."
            )
            self._compare(((point, replicates) for point, replicates in rest if replicates), workers)

    def _sample(self) -> Iterator[tuple[Point, range]]:
        """Yield a run of each point, then a second of each, and so on. Any first few are spread over the study."""
        signed: dict[str, list[int]] = {}
        for turn in itertools.count():
            found = False
            for point in _spread_over(self._points):
                if point.key not in signed:
                    files = self._stored[point.key] if self._run.can_run(point) else []
                    files = _spread_over(files)
                    runs = (range(file.first, file.stop)[:SIGNED_RUNS] for file in files[:_USUAL])
                    signed[point.key] = [run for row in itertools.zip_longest(*runs) for run in row if run is not None]
                for replicate in signed[point.key][turn : turn + 1]:
                    found = True
                    yield point, range(replicate, replicate + 1)
            if not found:
                return

    def _compare(self, runs: Iterable[tuple[Point, range]], workers: Workers, fewest: float = np.inf) -> None:
        """Repeat runs. Once ``fewest`` are done, stop when the time is up."""
        queue: Queue = collections.deque(runs)
        doubts: list[_Repeat] = []
        deadline = None
        for done, (point, batch) in enumerate(self._run.results(queue, workers), 1):
            # The first result waits for workers to start and kernels to load.
            deadline = deadline or time.monotonic() + _SECONDS
            self._may_hold_wrong_runs |= batch.read_history or batch.steered
            doubts += self._differences(point, batch)
            if (doubts and doubts[-1].measures) or (done >= fewest and time.monotonic() > deadline):
                queue.clear()
        for doubt in sorted(doubts, key=lambda doubt: not doubt.measures):
            if doubt.measures or set(doubt.parts) - self._unsteady:
                self._judge(doubt, workers)

    def _differences(self, point: Point, batch: RunResults) -> Iterator[_Repeat]:
        if batch.table is None:
            raise self._refusal(point, batch.replicates.start, f"now fails ({batch.error})")
        self._run.require_one_kind(batch.table)
        signatures = dict(zip(batch.replicates, batch.signatures, strict=False))
        for file in self._store.files[point.key]:
            if not (shared := range(max(file.first, batch.replicates.start), min(file.stop, batch.replicates.stop))):
                continue
            table, stored = self._store.open(file)
            if not stored:
                self._signatures[file] |= {run: signatures[run] for run in shared[:SIGNED_RUNS] if run in signatures}
            known = dict(enumerate(stored, file.first))
            all_match = not _differing_measures(runs_of(table, shared), runs_of(batch.table, shared))
            for run in shared[:SIGNED_RUNS] if all_match else shared:
                was, now = (runs_of(each, range(run, run + 1)) for each in (table, batch.table))
                measures = [] if all_match else _differing_measures(was, now)
                parts = differing_parts(known.get(run, {}), signatures.get(run, {}))
                if measures or parts:
                    yield _Repeat(point, run, now, signatures.get(run, {}), measures, parts)
                if measures:
                    return

    def _judge(self, doubt: _Repeat, workers: Workers) -> None:
        """Refuse the folder, unless only attributes differ that do so in any two runs, as the time of day does."""
        again = self._repeat(doubt.point, doubt.replicate, workers)
        if again.table is None:
            raise self._refusal(doubt.point, doubt.replicate, f"now fails ({again.error})")
        unsteady = [name for name, sums in doubt.signature.items() if again.signatures[0].get(name) != sums]
        if erratic := [*_differing_measures(doubt.table, again.table), *(name for name in unsteady if "." not in name)]:
            raise ValueError(
                f"The runs in {self._store.folder} cannot be checked, so it cannot be used again: two runs with one "
                f"seed differ in {listing(erratic)}. Draw every random number from the rng that your function is "
                "given, measure no clock, and name another folder."
            )
        self._unsteady.update(unsteady)
        if doubt.measures:
            raise self._refusal(doubt.point, doubt.replicate, f"now gives other values of {listing(doubt.measures)}")
        if parts := [name for name in doubt.parts if name not in self._unsteady]:
            raise self._refusal(doubt.point, doubt.replicate, f"now ends with other values of {listing(parts)}")

    def _refusal(self, point: Point, replicate: int, difference: str) -> ValueError:
        was, now = self._store.earlier_versions[0], self._run.manifest()["versions"][0]
        upgrades = [f"{name} was {was.get(name)} and is now {now[name]}" for name in now if was.get(name) != now[name]]
        causes = ["Your code, or data that it reads, has changed"] * (not self._run.is_stock) + upgrades
        if point.key in self._store.unchecked:
            causes.append("version 0.1.0 got these runs wrong (the changelog lists such cases)")
        cause = "; or ".join(causes) or "The package has changed"
        return ValueError(
            f"{self._store.folder} holds a different study: its run at {_place(point, replicate)} {difference}. "
            f"{cause[0].upper()}{cause[1:]}. The folder is left as it was. Name another one."
        )


def _place(point: Point, replicate: int) -> str:
    return "".join(f"{name} = {value!r}, " for name, value in point.values.items()) + f"replicate {replicate}"


def _spread_over(items: Sequence[Item]) -> list[Item]:
    """Return both ends and the middle, then the others in an order that shares no period with a grid."""
    count = len(items)
    order = np.argsort(np.arange(count) * _GOLDEN % 1)
    return [items[place] for place in list(dict.fromkeys([0, count - 1, count // 2, *order.tolist()]))[:count]]


def _differing_measures(was: pa.Table, now: pa.Table) -> list[str]:
    """Return the columns that differ by more than rounding."""

    def same(name: str) -> bool:
        if name not in was.column_names or name not in now.column_names or len(was) != len(now):
            return False
        if was[name].equals(now[name]):
            return True
        if pa.types.is_floating(was[name].type) and pa.types.is_floating(now[name].type):
            return np.allclose(was[name].to_numpy(), now[name].to_numpy(), 1e-8, 1e-12, equal_nan=True)
        return bool(was[name].to_pylist() == now[name].to_pylist())

    names = dict.fromkeys([*was.column_names, *now.column_names])
    # With other numbers of rows every column differs, and the keys are no news.
    return [name for name in names if not same(name) and (len(was) == len(now) or name not in ("replicate", "seed"))]
