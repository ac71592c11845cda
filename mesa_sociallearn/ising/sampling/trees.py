"""Summing out the parts of a graph that are trees, which needs no Markov chain however large or cold they are.

A leaf with field h and coupling J adds ½ ln[cosh(h + J) / cosh(h − J)] to its parent's field. Once the rest is drawn,
the leaves are drawn in the reverse order, each given its parent.
"""

import math

import numpy as np

from ...core.compiled import kernel
from ...core.types import Array, FloatArray, IntArray
from .glauber import sweep_lanes
from .system import SpinSystem, SweepRows


class Pruned:
    """A system split into trees and a ``core``, on the rows ``kept``, where every node has two neighbours or more."""

    def __init__(self, system: SpinSystem) -> None:
        coupling, self._field = system.coupling, system.field.copy()
        leaves, parents = np.empty((2, len(system)), np.uint32)
        strengths = np.empty(len(system))
        indices = coupling.indptr.astype(np.int64), coupling.indices.astype(np.int64)
        count = _prune(*indices, coupling.data, self._field, leaves, parents, strengths)
        self.kept = np.delete(np.arange(len(system)), leaves[:count])
        self.core = SpinSystem(coupling, self._field).take(self.kept)
        order = np.arange(count)[::-1]
        self._rows = SweepRows(leaves[order], np.arange(count + 1, dtype=np.uint64), parents[order], strengths[order])

    def regrow(self, spins: Array, generator: np.random.Generator) -> None:
        """Draw the trees into ``spins`` (draws, nodes), whose core is filled in."""
        for start in range(0, len(spins) if len(self._rows.sites) else 0, 128):
            # Drawing each node given its parent alone is a Glauber sweep over rows of one entry.
            block = np.ascontiguousarray(spins[start : start + 128].T)
            keys = generator.integers(2**64, size=len(block.T), dtype=np.uint64)
            sweep_lanes(self._rows, self._field, 1.0, block, keys, 0, 1)
            spins[start : start + 128] = block.T


@kernel
def _prune(
    starts: IntArray,
    neighbours: IntArray,
    couplings: FloatArray,
    field: FloatArray,
    leaves: Array,
    parents: Array,
    strengths: FloatArray,
) -> int:
    degrees = np.empty(len(field), np.int64)
    count = 0
    for node in range(len(field)):
        degrees[node] = starts[node + 1] - starts[node]
        if degrees[node] < 2:
            leaves[count] = node
            count += 1
    done = 0
    while done < count:
        leaf = leaves[done]
        # The last node of a tree has no parent, so it keeps a coupling of 0 to itself.
        degrees[leaf], parents[done], strengths[done] = -1, leaf, 0.0
        for entry in range(starts[leaf], starts[leaf + 1]):
            parent, coupling = neighbours[entry], couplings[entry]
            if degrees[parent] < 0:
                continue
            parents[done], strengths[done] = parent, coupling
            along, against = abs(field[leaf] + coupling), abs(field[leaf] - coupling)
            weaker = math.copysign(min(abs(field[leaf]), abs(coupling)), field[leaf] * coupling)
            field[parent] += weaker + (math.log1p(math.exp(-2 * along)) - math.log1p(math.exp(-2 * against))) / 2
            degrees[parent] -= 1
            if degrees[parent] == 1:
                leaves[count] = parent
                count += 1
        done += 1
    return count
