"""Repeating a fit on other rows: what the bootstrap, subsamples, permutations and simulated studies share."""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ....core.limits import require_memory
from ....core.seeds import as_seed
from ....core.types import Array, FloatArray, Label, Progress, Seed
from ..binary import rarer_counts
from ..replicates import describe_failures, run_replicates
from .imputation import completed_sample
from .methods import Method

Found = TypeVar("Found")


class Refit(NamedTuple):
    """A fit of other rows, over all the nodes. One that hardly varies there has no edges.

    ``field`` is the pseudo-likelihood's, from which the search for the fields that give the ``means`` can start.
    """

    coupling: FloatArray
    means: FloatArray
    field: FloatArray


def refit(method: Method, spins: Array, names: list[Label]) -> Refit:
    """Fit spins (nodes, rows) as ``fit_ising`` would, imputation included, or raise ``NoEstimate``."""
    coupling, answers = np.zeros((len(names), len(names))), np.maximum(np.count_nonzero(spins, axis=1), 1)
    # Half an answer the other way keeps a constant column's field finite.
    means = np.clip(spins.sum(axis=1, dtype=np.int64), 1 - answers, answers - 1) / answers
    field = np.arctanh(means)
    kept = np.flatnonzero(rarer_counts(spins) > 1)
    if len(kept) > 1:
        found = method.fit(completed_sample(spins[kept], [names[node] for node in kept], method.seed))
        coupling[np.ix_(kept, kept)], means[kept] = found.coupling, found.sample.means
        field[kept] = found.field
    return Refit(coupling, means, field)


def repeat(
    work: Callable[[int, np.random.Generator], Found],
    count: int,
    kind: str,
    bytes_each: int,
    rng: Seed,
    progress: Progress | None,
) -> tuple[list[Found], dict[str, int], list[str]]:
    """Call ``work`` with each number and a generator of its own, on all cores.

    Returns:
        The estimates in order, the number of failures by cause, and a note on those, which is also a warning.
    """
    require_memory(count * (bytes_each + 300), f"Keeping {count:,} {kind}", "Ask for fewer.")
    seed = as_seed(rng)
    estimates, failures = run_replicates(
        lambda number: work(number, np.random.default_rng([seed, number])), range(count), progress
    )
    if not failures:
        return estimates, {}, []
    failed = describe_failures(failures, count, kind)
    if len(estimates) < 2:
        raise ValueError(f"{failed} Use a penalised method, or leave out the columns that hardly vary.")
    note = f"{failed} The result rests on the others, and so may understate how the fit varies."
    warnings.warn(note, stacklevel=4)
    return estimates, dict(failures), [note]
