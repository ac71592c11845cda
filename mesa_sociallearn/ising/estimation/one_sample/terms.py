"""Turning a table of features into the terms of a regression: levels, neighbours' means and the degree."""

import dataclasses
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ....core.errors import listing, option, unknown
from ....core.limits import require_memory
from ....core.types import BoolArray, FloatArray, Label, Sparse

#: A categorical of more levels than this has no term for each.
MOST_LEVELS = 200


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """What is known of every node, as terms: its own features, then its neighbours' means, then its degree.

    Attributes:
        adjacency: The weights.
        positions: For each feature, its rows of ``own``.
        levels: For each categorical feature, its levels, with the baseline first.
        names: The names of the rows of ``own``.
        own: Shaped (terms, nodes). A missing value is replaced by the term's mean.
        centres: Those means, over the nodes that are modelled.
        averaged: The rows of ``own`` whose mean over the neighbours is a term too.
        degree: Each node's weighted degree, less the mean, if that is a term.
    """

    adjacency: Sparse
    positions: dict[Label, range]
    levels: dict[Label, pd.Index]
    names: list[Label]
    own: FloatArray
    centres: FloatArray
    averaged: list[int]
    degree: FloatArray | None

    @property
    def labels(self) -> list[Label]:
        """The names of all the terms."""
        labels = [*self.names, *(f"neighbours' {self.names[row]}" for row in self.averaged)]
        return labels if self.degree is None else [*labels, "degree in the graph" if "degree" in labels else "degree"]

    @cached_property
    def _averaging(self) -> Sparse:
        sizes = abs(self.adjacency)
        return sparse.diags_array(1 / np.maximum(sizes.sum(axis=1), 1e-300)) @ sizes

    def _neighbour_means(self, own: FloatArray) -> list[FloatArray]:
        """A node with no neighbours gets the term's mean."""
        return [self.centres[row] + self._averaging @ (own[row] - self.centres[row]) for row in self.averaged]

    def _derived(self, own: FloatArray) -> list[FloatArray]:
        return self._neighbour_means(own) + ([] if self.degree is None else [self.degree])

    def values(self) -> FloatArray:
        """Return all the terms, shaped (terms, nodes)."""
        return np.vstack([self.own, *self._derived(self.own)])

    def field(self, slopes: FloatArray, own: FloatArray) -> FloatArray:
        """Return what the terms add to each node's field, with these own features."""
        derived = zip(slopes[len(own) :], self._derived(own), strict=True)
        return np.asarray(slopes[: len(own)] @ own + sum(slope * values for slope, values in derived))

    def changed(self, table: pd.DataFrame) -> FloatArray:
        """Return ``own`` with the values that a table of some of the features gives."""
        own = self.own.copy()
        for name in table:
            column, levels = table[name], self.levels.get(name)
            given = column.notna().to_numpy()
            if levels is None and isinstance(column.dtype, pd.CategoricalDtype):
                raise ValueError(f"The feature {name!r} was fitted as numbers, but now holds words or categories.")
            values = _encode(column, levels)
            if (strange := given & np.isnan(values).any(axis=0)).any():
                raise ValueError(
                    f"The feature {name!r} holds {listing(list(column[strange].unique()), 4)}, whose effect was not "
                    f"estimated. Choose from {listing([] if levels is None else list(levels))}."
                )
            own[np.ix_(self.positions[name], given)] = values[:, given]
        return own


def _encode(column: pd.Series, levels: pd.Index | None) -> FloatArray:
    """Return a feature's terms, with NaN where it is missing or has none of these levels."""
    if levels is None:
        if np.isinf(column.to_numpy()).any():
            raise ValueError(f"The feature {column.name!r} holds an infinite value. Correct it, or mark it as missing.")
        return np.asarray(column.to_numpy()[None])
    # As in reading, spellings that differ in case alone are one level.
    places = {str(level).casefold(): place for place, level in enumerate(levels)}
    exact = levels.get_indexer(column.cat.categories)
    loose = [places.get(str(level).casefold(), -1) for level in column.cat.categories]
    codes = np.append(np.where(exact < 0, loose, exact), -1)[column.cat.codes.to_numpy()]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(levels))[:, None])


def make_terms(
    table: pd.DataFrame, adjacency: Sparse, used: BoolArray, neighbour_means: Collection[Label], degree: bool
) -> Terms:
    """Return the terms of a table, with the levels that occur at the used nodes."""
    positions, levels = {}, {}
    names: list[Label] = []
    for name in table:
        own_names = [name]
        if isinstance(table[name].dtype, pd.CategoricalDtype):
            found = levels[name] = table[name][used].cat.remove_unused_categories().cat.categories
            if len(found) > MOST_LEVELS:
                raise ValueError(
                    f"The feature {name!r} has {len(found):,} levels. Beside the {option('groups')} or the feature "
                    f"with the most, a categorical can have {MOST_LEVELS}. Leave it out, or merge levels."
                )
            own_names = [f"{name}[{level}]" for level in found[1:]]
        positions[name] = range(len(names), len(names) + len(own_names))
        names += own_names
    for name in neighbour_means:
        if name not in positions:
            raise unknown("feature to average over neighbours", name, list(positions))
    averaged = [row for name in dict.fromkeys(neighbour_means) for row in positions[name]]
    count = len(names) + len(averaged) + 3
    require_memory(48.0 * count * len(used), f"A regression on {count:,} terms", "Use fewer features or levels.")
    own = np.empty((len(names), len(used)))
    for name, rows in positions.items():
        own[rows.start : rows.stop] = _encode(table[name], levels.get(name))
    centres = own.mean(axis=1, where=True if used.all() else used)
    np.copyto(own, centres[:, None], where=np.isnan(own))
    degrees = adjacency.sum(axis=1) if degree else None
    centred = None if degrees is None else degrees - degrees[used].mean()
    return Terms(adjacency, positions, levels, names, own, centres, averaged, centred)
