"""A large set of nodes of which no two are neighbours."""

import numpy as np

from ....core.compiled import kernel
from ....core.types import Array, BoolArray, Sparse


@kernel
def _take_greedily(starts: Array, neighbours: Array, order: Array, chosen: BoolArray) -> None:
    for node in order:
        chosen[node] = True
        for edge in range(starts[node], starts[node + 1]):
            if chosen[neighbours[edge]]:
                chosen[node] = False
                break


def independent_set(adjacency: Sparse, allowed: BoolArray) -> BoolArray:
    """Return a maximal independent set among the allowed nodes, which holds at least 1 / (Δ + 1) of them.

    It is the larger of two greedy passes: by rising degree, which avoids hubs, and in the order of the nodes, which
    finds a lattice's chequerboard.
    """
    rows = np.flatnonzero(allowed)
    candidates = np.zeros((2, len(allowed)), dtype=bool)
    by_degree = rows[np.argsort(np.diff(adjacency.indptr)[rows], kind="stable")]
    for order, chosen in zip((by_degree, rows), candidates, strict=True):
        _take_greedily(adjacency.indptr, adjacency.indices, order, chosen)
    largest: BoolArray = candidates[np.argmax(candidates.sum(axis=1))]
    return largest
