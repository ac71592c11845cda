"""Bootstrap intervals, edge stability and tests of differences for a fitted Ising model."""

import dataclasses
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ....core.errors import check_choice, check_count, check_number, look_up
from ....core.types import FloatArray, Label, Progress, Seed
from ..replicates import describe_failures, run_replicates
from ..reporting import Summarised, Summary, summary
from .psychometrics.centrality import (
    BRIDGE_MEASURES,
    MEASURES,
    Communities,
    centralities,
    crossing,
    measure_names,
    membership,
)
from .refit import Refit, refit, repeat

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .result import IsingFit


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IsingBootstrap(Summarised):
    """How a fit varies when its rows are resampled.

    Attributes:
        edges: For every pair: ``source``, ``target``, ``coupling``, the percentile interval ``low`` and ``high``, and
            ``stability``, the share of successful replicates in which the pair is an edge. Strongest first.
        alpha: The intervals run from the quantile α/2 to 1 − α/2.
        replicates: The number of replicates tried.
        failures: The number that had no estimate, by cause.
        notes: Warnings about the result.
    """

    edges: pd.DataFrame
    alpha: float
    replicates: int
    failures: dict[str, int]
    notes: list[str]
    _fit: "IsingFit"
    _refits: list[Refit]

    @property
    def failed(self) -> int:
        """The number of replicates that had no estimate."""
        return sum(self.failures.values())

    @property
    def couplings(self) -> pd.DataFrame:
        """The couplings J of each successful replicate, with a column for each (source, target) of ``edges``."""
        labels = pd.Index(self._fit.nodes, tupleize_cols=False)
        sources, targets = (labels.get_indexer(self.edges[end]) for end in ("source", "target"))
        values = np.array([each.coupling[sources, targets] for each in self._refits])
        return pd.DataFrame(values, columns=pd.MultiIndex.from_frame(self.edges[["source", "target"]]))

    @cached_property
    def fields(self) -> pd.DataFrame:
        """For every node: ``field``, ``low`` and ``high``. They are worked out on first use, by ``match_fields``."""
        return self.match_fields()

    def match_fields(self, progress: Progress | None = None) -> pd.DataFrame:
        """Return ``fields``, by matching each replicate's means as the fit's own are. Beyond 20 nodes this is slow."""
        from .matching.fields import matching_fields

        fit, field = self._fit, self._fit.field

        def match(each: Refit) -> FloatArray:
            if not fit._method.fields:
                return np.zeros(len(field))
            return matching_fields(each.coupling, each.means, each.field, rows=fit.rows_used)

        found, failures = run_replicates(match, self._refits, progress)
        if failures:
            failed = describe_failures(failures, len(self._refits), "replicates' fields")
            if len(found) < 2:
                raise ValueError(f"{failed} The intervals of the edges do not need them.")
            warnings.warn(f"{failed} The intervals leave them out.", stacklevel=2)
        low, high = np.quantile(found, [self.alpha / 2, 1 - self.alpha / 2], axis=0)
        return pd.DataFrame({"field": field, "low": low, "high": high})

    def _measure(self, measure: str, communities: Communities) -> FloatArray:
        """Return a centrality, shaped (1 + replicates, nodes), with the fit's own first."""
        check_choice("measure", measure, (*MEASURES, *BRIDGE_MEASURES))
        own = self._fit.coupling.to_numpy()
        members = membership(communities, self._fit.nodes, own)
        if measure not in measure_names(members):
            raise ValueError(f"{measure} needs communities. Give each node's, or pass communities='auto'.")
        crosses, row = crossing(members), measure_names(members).index(measure)
        return np.array([centralities(each, crosses)[row] for each in (own, *(one.coupling for one in self._refits))])

    def centrality(self, measure: str = "strength", communities: Communities = None) -> pd.DataFrame:
        """Return one of the fit's centralities in each successful replicate, with a column for each node."""
        labels = pd.Index(self._fit.nodes, tupleize_cols=False)
        return pd.DataFrame(self._measure(measure, communities)[1:], columns=labels)

    def differences(
        self, measure: str = "edges", among: Iterable[Label] | None = None, *, communities: Communities = None
    ) -> pd.DataFrame:
        """Test whether edges, or nodes' centralities, differ from one another. Nothing corrects for the many tests.

        Args:
            measure: ``"edges"``, for their couplings J, or a centrality such as ``"strength"``.
            among: The pairs of nodes, or the nodes, to compare. By default, the fit's edges or all its nodes.
            communities: As for ``centrality``, if the measure is a bridge form.

        Returns:
            A row for every two, the larger ``first``: their ``difference``, its percentile interval ``low`` and
            ``high``, and whether that is ``significant`` by leaving out 0.

        Examples:
            >>> fit.bootstrap(rng=0).differences("strength", ["worry", "panic"])
        """
        if measure == "edges":
            table = self.couplings
            labels, values = table.columns.tolist(), np.vstack([self.edges["coupling"], table])
            places = {pair: at for at, ends in enumerate(labels) for pair in (ends, ends[::-1])}
            chosen = np.flatnonzero(values[0]).tolist()
        else:
            labels, values = self._fit.nodes, self._measure(measure, communities)
            places, chosen = {node: at for at, node in enumerate(labels)}, list(range(len(labels)))
        if among is not None:
            kind = "pair of nodes" if measure == "edges" else "node"
            chosen = list(dict.fromkeys(look_up(kind, label, places) for label in among))
        chosen.sort(key=lambda at: -values[0, at])
        values, index = np.ascontiguousarray(values.T[chosen]), pd.Index(labels, tupleize_cols=False)[chosen]
        levels, (first, second) = [self.alpha / 2, 1 - self.alpha / 2], np.triu_indices(len(chosen), 1)
        ends = [np.quantile(values[at, 1:] - values[at + 1 :, 1:], levels, axis=1) for at in range(len(chosen) - 1)]
        low, high = np.hstack([np.empty((2, 0)), *ends])
        tests = {"difference": values[first, 0] - values[second, 0], "low": low, "high": high}
        return pd.DataFrame({"first": index[first], "second": index[second], **tests, "significant": low * high > 0})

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
    fit: "IsingFit", replicates: int, alpha: float, rng: Seed, progress: Progress | None
) -> IsingBootstrap:
    """Repeat the whole fit, imputation and selection included, on rows drawn with replacement."""
    replicates, alpha = check_count("replicates", replicates, 2), check_number("alpha", alpha, 0, 1, strict=True)
    spins, names = fit._data.spins, fit._data.names
    pairs, rows = np.triu_indices(len(names), 1), spins.shape[1]

    def resample(_: int, generator: np.random.Generator) -> Refit:
        return refit(fit._method, spins.take(generator.integers(rows, size=rows), axis=1), names)

    refits, failures, notes = repeat(resample, replicates, "bootstrap replicates", 16 * len(names) ** 2, rng, progress)
    draws = np.array([each.coupling[pairs] for each in refits])
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    edges = pair_table(
        names, True, fit._found.coupling[pairs], low=low, high=high, stability=np.mean(draws != 0, axis=0)
    )
    return IsingBootstrap(edges, alpha, replicates, failures, notes, fit, refits)
