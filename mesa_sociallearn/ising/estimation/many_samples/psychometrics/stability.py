"""How many rows can be dropped before the centralities change (Epskamp, Borsboom and Fried 2018)."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .....core.errors import check_count
from .....core.types import FloatArray, Progress, Seed
from ...binary import BinaryData
from ...reporting import Summarised, Summary, summary
from ..methods import Method
from ..refit import refit, repeat
from .centrality import Communities, centralities, correlations, crossing, measure_names, membership

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The shares of rows that are dropped, which are bootnet's.
DROPPED = np.linspace(0.05, 0.75, 10)
#: A measure is stable while it correlates this well with the full sample's, in this share of subsamples.
CORRELATION, CERTAINTY = 0.7, 0.95


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CentralityStability(Summarised):
    """How centralities and edges in subsamples agree with those of all the rows.

    Attributes:
        coefficients: For each measure, the largest share of rows that can be dropped while, in 95% of subsamples, it
            still correlates 0.7 with the full sample's. It is at most 0.75, and NaN if the measure is the same for
            every node.
        correlations: A row for each subsample: the share ``dropped``, and each measure's correlation. One that is
            undefined, as for an empty network, is NaN and counts as too low. So does a subsample with no estimate.
        replicates: The number of subsamples tried.
        failures: The number that had no estimate, by cause.
        notes: Warnings about the result.
    """

    coefficients: pd.Series
    correlations: pd.DataFrame
    replicates: int
    failures: dict[str, int]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Stability of an Ising fit: {self.coefficients['strength']:.2f} for strength>"

    def describe(self) -> list[str]:
        """Return lines that say what was done."""
        return [f"Stability: {self.replicates:,} subsamples; a coefficient should pass 0.25, and preferably 0.5"]

    def summary(self) -> Summary:
        """Return the coefficients as text."""
        return summary(self.describe(), self.notes, self.coefficients.reset_index())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each measure's correlation against the share of rows dropped, and return the axes."""
        from .....viz.ising.resampling import plot_stability

        return plot_stability(self, ax=ax)


def drop_cases(
    data: BinaryData,
    method: Method,
    coupling: FloatArray,
    replicates: int,
    communities: Communities,
    rng: Seed,
    progress: Progress | None,
) -> CentralityStability:
    """Repeat the whole fit on subsamples, which take the shares in ``DROPPED`` in turn."""
    replicates, rows = check_count("replicates", replicates, len(DROPPED)), data.spins.shape[1]
    members = membership(communities, data.names, coupling)
    crosses, pairs = crossing(members), np.triu_indices(len(coupling), 1)
    full, edges = centralities(coupling, crosses), coupling[pairs]

    def agreement(other: FloatArray) -> FloatArray:
        return np.append(correlations(centralities(other, crosses), full), correlations(other[pairs], edges))

    def subsample(number: int, generator: np.random.Generator) -> tuple[int, FloatArray]:
        kept = generator.choice(rows, round(rows * (1 - DROPPED[number % len(DROPPED)])), replace=False, shuffle=False)
        return number, agreement(refit(method, data.spins.take(kept, axis=1), data.names).coupling)

    found, failures, notes = repeat(subsample, replicates, "subsamples", 200, rng, progress)
    table = pd.DataFrame(
        [values for _, values in found], [number for number, _ in found], [*measure_names(members), "edges"]
    ).reindex(range(replicates))
    dropped = np.resize(DROPPED, replicates)
    holds = (table >= CORRELATION).groupby(dropped).mean() >= CERTAINTY
    coefficients = holds.mul(DROPPED, axis=0).max().where(np.isfinite(agreement(coupling)))
    table.insert(0, "dropped", dropped)
    return CentralityStability(
        coefficients.rename("coefficient").rename_axis("measure"), table, replicates, failures, notes
    )
