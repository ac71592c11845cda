"""Many samples of the same nodes, in the form that the node-wise regressions work on."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from ....core.errors import listing
from ....core.threads import parallel_map
from ....core.types import Array, FloatArray, Label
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
    """

    names: list[Label]
    all_spins: Array
    spins: Array
    shares: FloatArray
    size: int
    means: FloatArray
    moments: FloatArray

    def __len__(self) -> int:
        return len(self.names)

    def each_node(self, work: Callable[[int], object]) -> None:
        """Call ``work`` with every node's position, on several threads if that pays."""
        if self.spins.size >= _CELLS_FOR_THREADS:
            parallel_map(work, range(len(self)))
        else:
            for node in range(len(self)):
                work(node)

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


def _distinct_rows(spins: Array) -> tuple[Array, Array]:
    nodes, size = spins.shape
    if nodes > 64:
        return spins, np.ones(size)
    keys = np.zeros(size, dtype=np.uint64)
    for column in spins:
        keys <<= np.uint64(1)
        keys |= column > 0
    keys, counts = np.unique(keys, return_counts=True)
    distinct = np.empty((nodes, len(keys)), dtype=np.int8)
    for node in range(nodes):
        distinct[node] = (keys & np.uint64(1 << (nodes - 1 - node))) != 0
    return 2 * distinct - 1, counts


def as_sample(spins: Array, names: list[Label]) -> Sample:
    """Return the sample of these spins (nodes, rows), refusing constant and duplicated columns."""
    nodes, size = spins.shape
    totals = spins.sum(axis=1, dtype=np.int64)
    if constant := [names[node] for node in np.flatnonzero(np.abs(totals) == size)]:
        raise NoEstimate(
            f"Constant in the {size:,} rows used: column {listing(constant)}. A column that never varies has no "
            "finite field and says nothing of couplings. Leave it out or, if it is a score, choose another threshold.",
            "a constant column",
        )
    products = np.zeros((nodes, nodes))
    for start in range(0, size, 4096):
        # Single precision is exact for sums of this many ±1.
        block = spins[:, start : start + 4096].astype(np.float32)
        products += block @ block.T
    if twins := np.argwhere(np.triu(np.abs(products) == size, 1)).tolist():
        first, second = twins[0]
        raise NoEstimate(
            f"Columns {names[first]!r} and {names[second]!r} are "
            f"{'duplicates' if products[first, second] > 0 else 'exact opposites'} in the {size:,} rows used, so their "
            "coupling is infinite. Leave one out." + (f" {len(twins) - 1:,} more pairs are too." if twins[1:] else ""),
            "duplicated columns",
        )
    distinct, counts = _distinct_rows(spins)
    return Sample(names, spins, np.ascontiguousarray(distinct), counts / size, size, totals / size, products / size)
