"""Running replicates on several threads, and counting those that fail."""

import collections
from collections.abc import Callable, Iterable
from typing import TypeVar

from ...core.threads import one_blas_thread, parallel_map
from ...core.types import Progress

Item = TypeVar("Item")
Found = TypeVar("Found")


class NoEstimate(ValueError):
    """The data determine no finite estimate. ``cause`` is a short phrase, by which a bootstrap counts failures."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


def run_replicates(
    refit: Callable[[Item], Found], items: Iterable[Item], progress: Progress | None
) -> tuple[list[Found], collections.Counter[str]]:
    """Return the estimates of the replicates that have one, in order, and how many failed for each cause."""

    def attempt(item: Item) -> Found | str:
        try:
            return refit(item)
        except NoEstimate as failure:
            return failure.cause
        finally:
            if progress:
                progress(1)

    with one_blas_thread():
        outcomes = parallel_map(attempt, items)
    causes = collections.Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    return [outcome for outcome in outcomes if not isinstance(outcome, str)], causes


def describe_failures(causes: dict[str, int], replicates: int, kind: str = "bootstrap replicates") -> str:
    """Return a sentence that counts the failed replicates by cause."""
    counts = ", ".join(f"{count:,} from {cause}" for cause, count in causes.items())
    return f"{sum(causes.values()):,} of {replicates:,} {kind} failed ({counts})."
