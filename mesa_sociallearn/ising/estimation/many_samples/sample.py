"""Many samples of the same nodes, in the form that the node-wise regressions work on."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from ....core.errors import listing
from ....core.threads import parallel_map
from ....core.types import Array, BoolArray, FloatArray, Label
from ..replicates import NoEstimate

# Below this many cells, handing nodes to threads costs more than it saves.
_CELLS_FOR_THREADS = 20_000


@dataclasses.dataclass(frozen=True)
class Sample:
    """The distinct rows of the data, with their shares.

    Attributes:
        names: The nodes.
        all_spins: Every row as given, shaped (nodes, rows).
        spins: ±1 as int8, shaped (nodes, distinct rows).
        shares: The fraction of the data that each distinct row makes up.
        size: The number of rows in the data.
        means: E x_i.
        moments: E x_i x_j.
        answers: If some values are imputed, the number of rows in which each node was seen. ``all_spins`` is then one
            completion of the data, and the rest is averaged over several.
    """

    names: list[Label]
    all_spins: Array
    spins: Array
    shares: FloatArray
    size: int
    means: FloatArray
    moments: FloatArray
    answers: Array | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_small(self) -> bool:
        """Whether all nodes are best fitted on one thread."""
        return self.spins.size < _CELLS_FOR_THREADS

    def each_node(self, work: Callable[[int], object]) -> None:
        """Call ``work`` with every node's position, on several threads if that pays."""
        if self.is_small:
            for node in range(len(self)):
                work(node)
        else:
            parallel_map(work, range(len(self)))

    def centring(self, fields: bool) -> tuple[FloatArray, FloatArray]:
        """Return the point about which predictors are taken, and their second moments about it."""
        centre = self.means if fields else np.zeros(len(self))
        return centre, self.moments - np.outer(centre, centre)

    def design(self, node: int) -> FloatArray:
        """Return a node's predictors (nodes, distinct rows), with ones in its own place, for its field."""
        design = self.spins.astype(np.float64)
        design[node] = 1.0
        return design

    def empty_cells(self) -> Iterator[tuple[int, int, str]]:
        """Yield each pair of nodes that never shows one of its four combinations, with a sentence that says so."""
        for first, second in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
            shares = (1 + first * self.means[:, None] + second * self.means + first * second * self.moments) / 4
            for i, j in np.argwhere(np.triu(shares < 0.5 / self.size, 1)).tolist():
                one, other = self.names[i], self.names[j]
                if first == second:
                    yield i, j, f"{one!r} and {other!r} are never both {first:+}"
                else:
                    yield i, j, f"{one!r} is never {first:+} while {other!r} is {second:+}"


def _distinct_rows(spins: Array, weights: Array | None) -> tuple[Array, Array]:
    nodes, size = spins.shape
    if nodes > 64:
        return spins, np.ones(size) if weights is None else weights
    keys = np.zeros(size, dtype=np.uint64)
    for column in spins:
        keys <<= np.uint64(1)
        keys |= column > 0
    if weights is None:
        keys, counts = np.unique(keys, return_counts=True)
    else:
        keys, kinds = np.unique(keys, return_inverse=True)
        counts = np.bincount(kinds, weights)
    distinct = np.empty((nodes, len(keys)), dtype=np.int8)
    for node in range(nodes):
        distinct[node] = (keys & np.uint64(1 << (nodes - 1 - node))) != 0
    return 2 * distinct - 1, counts


def tally(spins: Array, names: list[Label], weights: Array | None = None) -> Sample:
    """Return the sample of these spins (nodes, rows), in which a row may have a small whole weight."""
    nodes, size = spins.shape
    products, totals = np.zeros((nodes, nodes)), np.zeros(nodes)
    for start in range(0, size, 4096):
        # Single precision is exact for sums of this many small integers.
        block = spins[:, start : start + 4096].astype(np.float32)
        weighted = block if weights is None else block * weights[start : start + 4096].astype(np.float32)
        products += weighted @ block.T
        totals += weighted.sum(axis=1)
    distinct, counts = _distinct_rows(spins, weights)
    total = counts.sum()
    return Sample(names, spins, np.ascontiguousarray(distinct), counts / total, size, totals / total, products / total)


def refuse_constant(constant: BoolArray, names: list[Label], rows: int) -> None:
    """Raise ``NoEstimate`` if any column is marked as constant."""
    if constant.any():
        raise NoEstimate(
            f"Constant in the {rows:,} rows used: column {listing([names[node] for node in np.flatnonzero(constant)])}."
            " A column that never varies has no finite field and says nothing of couplings. Leave it out or, if it is "
            "a score, choose another threshold.",
            "a constant column",
        )


def checked(sample: Sample) -> Sample:
    """Return the sample, refusing constant and duplicated columns."""
    names, size = sample.names, sample.size
    refuse_constant(np.abs(sample.means) == 1, names, size)
    if twins := np.argwhere(np.triu(np.abs(sample.moments) == 1, 1)).tolist():
        first, second = twins[0]
        kind = "duplicates" if sample.moments[first, second] > 0 else "exact opposites"
        raise NoEstimate(
            f"Columns {names[first]!r} and {names[second]!r} are {kind} in the {size:,} rows used, so their "
            "coupling is infinite. Leave one out." + (f" {len(twins) - 1:,} more pairs are too." if twins[1:] else ""),
            "duplicated columns",
        )
    return sample


def as_sample(spins: Array, names: list[Label]) -> Sample:
    """Return the sample of these spins (nodes, rows), refusing constant and duplicated columns."""
    return checked(tally(spins, names))
