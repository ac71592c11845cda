"""An Ising model as the samplers see it: arrays only, at temperature 1, with every spin free."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.compiled import kernel
from ...core.types import Array, FloatArray, IntArray, Sparse


class SweepRows(NamedTuple):
    """Couplings in the order of a sweep: the node ``sites[p]`` has the entries ``starts[p]:starts[p + 1]``."""

    sites: Array
    starts: Array
    neighbours: Array
    couplings: FloatArray


def rows_of(coupling: Sparse, sites: IntArray) -> SweepRows:
    """Return these nodes' rows, with the unsigned indices that kernels read fastest."""
    rows = coupling[sites]
    return SweepRows(sites.astype(np.uint32), rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data)


def sweep_order(coupling: Sparse) -> IntArray:
    """Return the nodes by greedy colour, then by degree.

    Nodes of one colour are not neighbours, so the processor overlaps their updates; and it predicts the ends of rows
    of equal length.
    """
    starts = coupling.indptr.astype(np.int64)
    return np.lexsort((np.diff(starts), _colours(starts, coupling.indices.astype(np.int64))))


@kernel
def _colours(starts: IntArray, neighbours: IntArray) -> IntArray:
    colours = np.empty(len(starts) - 1, np.int64)
    # A colour is barred to the last node that saw it on a neighbour.
    barred_to = np.empty(len(starts), np.int64)
    for node in range(len(colours)):
        barred_to[node] = -1
        for entry in range(starts[node], starts[node + 1]):
            if neighbours[entry] < node:
                barred_to[colours[neighbours[entry]]] = node
        colour = 0
        while barred_to[colour] == node:
            colour += 1
        colours[node] = colour
    return colours


@dataclasses.dataclass(frozen=True, eq=False)
class SpinSystem:
    """The distribution p(x) ∝ exp(field · x + xᵀ coupling x / 2), with ``coupling`` a symmetric CSR array."""

    coupling: Sparse
    field: FloatArray

    def __len__(self) -> int:
        return len(self.field)

    def take(self, rows: IntArray) -> "SpinSystem":
        """Return the system among these rows, which are in increasing order, without their other edges."""
        return self if len(rows) == len(self) else SpinSystem(self.coupling[rows][:, rows], self.field[rows])

    @cached_property
    def rows(self) -> SweepRows:
        """The couplings in the order of a Glauber sweep."""
        return rows_of(self.coupling, sweep_order(self.coupling))

    @cached_property
    def edges(self) -> tuple[Array, Array, FloatArray]:
        """Each edge once: its lower end, its higher end and its coupling."""
        upper = sparse.triu(self.coupling, 1, format="coo")
        return upper.row.astype(np.uint32), upper.col.astype(np.uint32), upper.data

    @cached_property
    def dobrushin(self) -> float:
        """max_i Σ_j tanh|J_ij|."""
        return float(abs(self.coupling).tanh().sum(axis=1).max(initial=0.0))

    @cached_property
    def leading_mode(self) -> FloatArray:
        """Roughly the top eigenvector of the couplings: the pattern that orders first, and so moves slowest."""
        mode = np.random.default_rng(0).standard_normal(len(self))
        scaled = self.coupling / np.abs(self.coupling.data).max(initial=1e-300)
        for _ in range(40 if scaled.nnz else 0):
            image = scaled @ mode
            # The shift keeps a large negative eigenvalue from winning.
            mode = image + np.abs(image).sum() / np.abs(mode).sum() * mode
            mode /= np.abs(mode).max(initial=1e-300)
        return mode


@kernel
def log_weights(first: Array, second: Array, couplings: FloatArray, field: FloatArray, spins: Array) -> FloatArray:
    """Return Σ h x + Σ J x x, over the edges given, for each column of ``spins`` (nodes, chains)."""
    lanes = spins.shape[1]
    totals = np.zeros(lanes, np.float64)
    for node in range(len(field)):
        own_field = field[node]
        if own_field != 0.0:
            for lane in range(lanes):
                totals[lane] += own_field * spins[node, lane]
    for edge in range(len(first)):
        one, other, coupling = first[edge], second[edge], couplings[edge]
        for lane in range(lanes):
            totals[lane] += coupling * (spins[one, lane] * spins[other, lane])
    return totals


def state_weights(coupling: Sparse, field: FloatArray, states: Array) -> FloatArray:
    """Return Σ h x + Σ J x x for each row of ``states``, a few rows at a time so that memory stays small."""
    weights = np.empty(len(states))
    stride = max(2**18 // max(len(field), 1), 16)
    for start in range(0, len(states), stride):
        columns = states[start : start + stride].T.astype(np.float64, order="C")
        weights[start : start + stride] = np.einsum("ij,ij->j", coupling @ columns / 2 + field[:, None], columns)
    return weights
