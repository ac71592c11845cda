"""Timing two things in turn, and the row that reports them."""

import os
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One comparison. ``ours`` and ``theirs`` are costs in ``unit``, so a ratio above 1 is a win."""

    case: str
    ours: float
    baseline: str
    theirs: float
    unit: str = "s"
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        verdict = "" if self.target is None else f"{self.target:g}×" + ("" if self.ratio >= self.target else ", missed")
        cells = (self.case, f"{self.ours:.3g}", f"{self.theirs:.3g}", self.unit, self.baseline, f"{self.ratio:.2f}×")
        return "| " + " | ".join((*cells, verdict)) + " |"


def best_times(*calls: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> list[float]:
    """Return each call's best wall time in seconds. Calls take turns, so that a busy moment hits them alike."""
    best = [float("inf")] * len(calls)
    for turn in range(-warm_up, repeats):
        for position, call in enumerate(calls):
            # After a call, BLAS's threads spin for a moment on the cores that the next one needs.
            time.sleep(0.15 * (len(calls) > 1))
            start = time.perf_counter()
            call()
            if turn >= 0:
                best[position] = min(best[position], time.perf_counter() - start)
    return best


def peak_megabytes(call: Callable[[], object]) -> float:
    """Return the most memory that a call has allocated at any one time."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def process(*arguments: str, files: dict[str, str] | None = None, **environment: str) -> tuple[float, str]:
    """Run a command in a new folder that holds these files; return its seconds and what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (files or {}).items():
            Path(folder, name).write_text(text)
        start = time.perf_counter()
        done = subprocess.run(
            arguments, cwd=folder, env=os.environ | environment, check=True, capture_output=True, text=True
        )
        return time.perf_counter() - start, done.stdout


def real_graph(name: str) -> Path | None:
    """Return the path of a public graph, if ``SOCIALLEARN_REFERENCE`` names a folder that has it."""
    path = Path(os.environ.get("SOCIALLEARN_REFERENCE", "")).resolve() / "graphs" / name
    return path if path.exists() else None
