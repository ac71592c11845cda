"""How much of a known network a study of a given size would find."""

import collections
import dataclasses
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .....core.errors import check_count
from .....core.seeds import as_seed
from .....core.types import FloatArray, Progress, Seed
from ...replicates import describe_failures, run_replicates
from ...reporting import Summarised, Summary, summary
from ..methods import Method, choose_method
from ..refit import refit
from .centrality import correlations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ....distribution import IsingDistribution

_SCORES = ["sensitivity", "specificity", "precision", "edge_correlation", "strength_correlation"]
_SPINS_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NetworkRecovery(Summarised):
    """How fits of simulated studies agree with the network that they were drawn from.

    Attributes:
        studies: A row for each study: its ``size``; ``sensitivity``, the share of true edges found; ``specificity``,
            the share of other pairs left out; ``precision``, the share of found edges that are true; and the
            ``edge_correlation`` and ``strength_correlation`` with the truth, which are 0 if no edge is found.
        replicates: The number of studies tried at each size.
        notes: Warnings about the result.
    """

    studies: pd.DataFrame
    replicates: int
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """The mean of each score, by size."""
        return self.studies.groupby("size").mean()

    def __repr__(self) -> str:
        return f"<Recovery of an Ising model at the sizes {self.table.index.tolist()}>"

    def describe(self) -> list[str]:
        """Return lines that say what was done."""
        return [f"Recovery: the mean of {self.replicates:,} simulated studies at each size"]

    def summary(self) -> Summary:
        """Return the mean scores as text."""
        return summary(self.describe(), self.notes, self.table.reset_index())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each score against the size, and return the axes."""
        from .....viz.ising.resampling import plot_recovery

        return plot_recovery(self, ax=ax)


def ising_recovery(
    distribution: "IsingDistribution",
    sizes: int | Iterable[int],
    replicates: int = 100,
    *,
    method: str = "lasso",
    rng: Seed = None,
    progress: Progress | None = None,
    **options: object,
) -> NetworkRecovery:
    """Simulate studies of several sizes from a known model, fit each, and score it against the truth.

    Args:
        distribution: The model that is taken as true. For a pilot study's, there is also ``fit.recovery``.
        sizes: The numbers of rows to try.
        replicates: The number of studies at each size.
        method: As for ``fit_ising``.
        rng: A seed or generator. The result does not depend on the number of threads.
        progress: Called with 1 after each study.
        **options: The method's own.

    Examples:
        >>> truth = sl.IsingDistribution(nx.cycle_graph(8), coupling=0.3)
        >>> sl.ising_recovery(truth, [100, 250, 500], rng=0).table["sensitivity"]
    """
    from ....distribution import IsingDistribution

    if not isinstance(distribution, IsingDistribution):
        raise ValueError(
            f"ising_recovery takes an IsingDistribution, not a {type(distribution).__name__}. A fit has .recovery()."
        )
    return simulate_studies(distribution, choose_method(method, True, 0, options), sizes, replicates, rng, progress)


def simulate_studies(
    distribution: "IsingDistribution",
    method: Method,
    sizes: int | Iterable[int],
    replicates: int,
    rng: Seed,
    progress: Progress | None,
) -> NetworkRecovery:
    """Score this method on draws from the distribution. Clamped nodes are no part of the network."""
    sizes = sorted({check_count("A size", size, 4) for size in (sizes if isinstance(sizes, Iterable) else [sizes])})
    replicates, generator = check_count("replicates", replicates), np.random.default_rng(as_seed(rng))
    clamped = distribution.clamped
    free = [row for row, node in enumerate(distribution.nodes) if node not in clamped]
    if not sizes or len(free) < 2:
        raise ValueError(f"Recovery needs a size and two free nodes, but there are {len(sizes)} and {len(free)}.")
    names, truth = [distribution.nodes[row] for row in free], distribution.coupling[free][:, free].toarray()

    def study(draws: FloatArray) -> list[float]:
        return [len(draws), *_scores(refit(method, draws.T[free].astype(np.int8), names).coupling, truth)]

    studies, notes = [], []
    for size in sizes:
        at_once, failures = max(_SPINS_AT_ONCE // (size * len(free)), 1), collections.Counter[str]()
        for start in range(0, replicates, at_once):
            count = min(at_once, replicates - start)
            # A sampler may return each chain's draws together, and no study should come from one chain alone.
            draws = generator.permutation(distribution.sample(count * size, generator))
            scores, causes = run_replicates(study, draws.reshape(count, size, -1), progress)
            studies += scores
            failures += causes
        if failures:
            notes.append(f"{describe_failures(failures, replicates, f'studies of {size:,} rows')} They are left out.")
            warnings.warn(notes[-1], stacklevel=3)
    if not studies:
        raise ValueError(f"{notes[-1]} Use a penalised method, or larger sizes.")
    notes += filter(None, [distribution._caveat])
    return NetworkRecovery(pd.DataFrame(studies, columns=["size", *_SCORES]), replicates, notes)


def _scores(coupling: FloatArray, truth: FloatArray) -> list[float]:
    pairs = np.triu_indices(len(truth), 1)
    found, real = coupling[pairs] != 0, truth[pairs] != 0
    shares = [hits.mean() if len(hits) else np.nan for hits in (found[real], ~found[~real], real[found])]
    measures = [(coupling[pairs], truth[pairs]), (np.abs(coupling).sum(axis=1), np.abs(truth).sum(axis=1))]
    # Where the truth is constant there is nothing to correlate with. A constant estimate has found nothing of it.
    return shares + [
        float(np.nan_to_num(correlations(*both))) if np.ptp(both[1]) > 1e-12 else np.nan for both in measures
    ]
