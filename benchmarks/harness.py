"""Timing two things in turn, and the row that reports them."""

import time
from collections.abc import Callable
from dataclasses import dataclass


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
            start = time.perf_counter()
            call()
            if turn >= 0:
                best[position] = min(best[position], time.perf_counter() - start)
    return best
