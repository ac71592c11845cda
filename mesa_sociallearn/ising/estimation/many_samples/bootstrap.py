"""Bootstrap intervals and edge stability for a fitted Ising model."""

import dataclasses
import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ....core.errors import check_count, check_number
from ....core.limits import require_memory
from ....core.seeds import as_seed
from ....core.types import FloatArray, Label, Progress, Seed
from ..binary import BinaryData
from ..replicates import describe_failures, run_replicates
from ..reporting import Summary, summary
from .methods import Method
from .sample import as_sample
from .solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IsingBootstrap:
    """How a fit varies when its rows are resampled.

    Attributes:
        edges: For every pair: ``source``, ``target``, ``coupling``, the percentile interval ``low`` and ``high``, and
            ``stability``, the share of successful replicates in which the pair is an edge. Strongest first.
        fields: For every node: ``field``, ``low`` and ``high``.
        alpha: The intervals run from the quantile α/2 to 1 − α/2.
        replicates: The number of replicates tried.
        failures: The number that had no estimate, by cause.
        notes: Warnings about the result.
    """

    edges: pd.DataFrame
    fields: pd.DataFrame
    alpha: float
    replicates: int
    failures: dict[str, int]
    notes: list[str]

    @property
    def failed(self) -> int:
        """The number of replicates that had no estimate."""
        return sum(self.failures.values())

    def __repr__(self) -> str:
        return f"<Bootstrap of an Ising fit: {self.replicates:,} replicates, {self.failed:,} failed>"

    def describe(self) -> list[str]:
        """Return lines that say what was done."""
        level = f"{100 * (1 - self.alpha):g}%"
        return [f"Bootstrap: {self.replicates:,} replicates, {self.failed:,} failed; {level} percentile intervals"]

    def summary(self) -> Summary:
        """Return the counts and the fit's edges with their intervals, as text."""
        return summary(self.describe(), self.notes, self.edges[self.edges["coupling"] != 0])

    def plot(self, ax: "Axes | None" = None, most: int = 30) -> "Axes":
        """Draw the strongest edges with their intervals, and return the axes."""
        from ....viz.ising.estimates import plot_edge_intervals

        return plot_edge_intervals(self, ax=ax, most=most)


def pair_table(names: list[Label], keep_zeros: bool, coupling: FloatArray, **columns: FloatArray) -> pd.DataFrame:
    """Return a row for each pair, strongest first, from columns in the order of ``np.triu_indices``."""
    order = np.argsort(-np.abs(coupling), kind="stable")[: None if keep_zeros else np.count_nonzero(coupling)]
    labels = pd.Index(names, tupleize_cols=False)
    source, target = (labels[ends[order]] for ends in np.triu_indices(len(names), 1))
    values = {name: column[order] for name, column in {"coupling": coupling, **columns}.items()}
    return pd.DataFrame({"source": source, "target": target, **values})


def bootstrap_fit(
    data: BinaryData,
    method: Method,
    found: Solution,
    replicates: int,
    alpha: float,
    rng: Seed,
    progress: Progress | None,
) -> IsingBootstrap:
    """Repeat the whole fit, selection included, on rows drawn with replacement."""
    replicates, seed = check_count("replicates", replicates, 2), as_seed(rng)
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    nodes, rows = data.spins.shape
    require_memory(replicates * (12 * nodes**2 + 300), f"Keeping {replicates:,} replicates", "Ask for fewer.")
    pairs = np.triu_indices(nodes, 1)

    def refit(replicate: int) -> FloatArray:
        chosen = np.random.default_rng([seed, replicate]).integers(rows, size=rows)
        again = method.fit(as_sample(data.spins.take(chosen, axis=1), data.names))
        return np.concatenate([again.field, again.coupling[pairs]])

    estimates, failures = run_replicates(refit, range(replicates), progress)
    notes = []
    if failures:
        count = describe_failures(failures, replicates)
        if len(estimates) < 2:
            raise ValueError(f"{count} Use a penalised method, or leave out the columns that hardly vary.")
        notes.append(f"{count} The intervals leave them out, and so may be too narrow.")
        warnings.warn(notes[0], stacklevel=3)
    draws = np.array(estimates)
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    stability = np.mean(draws[:, nodes:] != 0, axis=0)
    edges = pair_table(data.names, True, found.coupling[pairs], low=low[nodes:], high=high[nodes:], stability=stability)
    fields = pd.DataFrame({"field": found.field, "low": low[:nodes], "high": high[:nodes]}, index=data.names)
    return IsingBootstrap(edges, fields, alpha, replicates, dict(failures), notes)
