"""A multigrid preconditioner, for graphs that mix slowly and are too wide to factorise: small worlds, communities."""

import numpy as np
from scipy import sparse

from ...core.compiled import kernel
from ...core.types import FloatArray, IntArray, Sparse
from ..weights import without_self_loops
from .kernels import SMALL, eliminate

_STRONG = 0.25
_GROUP_SIZE = 4


class Multigrid:
    """Solves (D − W) x = b roughly: by sweeps over the agents, and by solving again for groups of close ones."""

    def __init__(self, weights: Sparse, leak: FloatArray) -> None:
        self._total = leak + weights.sum(axis=1)
        self._coarse = None
        if len(leak) <= SMALL:
            self._inverse = np.eye(len(leak))
            eliminate(weights.toarray(order="C"), leak.copy(), self._inverse, False)
            return
        self._weights = (weights, weights.T.tocsr())
        self._group = np.full(len(leak), -1, dtype=weights.indices.dtype)
        count = _gather(weights.indptr, weights.indices, weights.data, self._group)
        edges = weights.tocoo()
        between = sparse.csr_array((edges.data, (self._group[edges.row], self._group[edges.col])), (count, count))
        self._coarse = Multigrid(without_self_loops(between), self._by_group(leak))

    def solve(self, values: FloatArray, transposed: bool) -> FloatArray:
        """Return one V-cycle's answer, for the system or for its transpose."""
        if self._coarse is None:
            return values @ self._inverse if transposed else self._inverse @ values
        weights, solution = self._weights[transposed], np.zeros(len(values))
        _relax(weights.indptr, weights.indices, weights.data, self._total, values, solution, False)
        residual = values - self._total * solution + weights @ solution
        solution += self._coarse.solve(self._by_group(residual), transposed)[self._group]
        _relax(weights.indptr, weights.indices, weights.data, self._total, values, solution, True)
        return solution

    def _by_group(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self._group, values), dtype=np.float64)


@kernel
def _gather(indptr: IntArray, indices: IntArray, data: FloatArray, group: IntArray) -> int:
    """Group each agent with some of its strong sources, and return the number of groups."""
    count, spare = 0, -1
    for row in range(len(group)):
        if group[row] >= 0:
            continue
        strongest, closest = 0.0, -1
        for edge in range(indptr[row], indptr[row + 1]):
            if data[edge] > strongest:
                strongest, closest = data[edge], indices[edge]
        size = 1
        for edge in range(indptr[row], indptr[row + 1]):
            if size < _GROUP_SIZE and group[indices[edge]] < 0 and data[edge] >= _STRONG * strongest:
                group[indices[edge]] = count
                size += 1
        if size == 1 and closest >= 0:
            group[row] = group[closest]
        elif size == 1 and spare >= 0:
            # A sweep already solves agents without sources, so they share a group and every level is smaller.
            group[row] = spare
        else:
            group[row], spare = count, count if size == 1 else spare
            count += 1
    return count


@kernel
def _relax(
    indptr: IntArray,
    indices: IntArray,
    data: FloatArray,
    total: FloatArray,
    values: FloatArray,
    solution: FloatArray,
    backward: bool,
) -> None:
    """One Gauss–Seidel sweep."""
    for turn in range(len(values)):
        row = len(values) - 1 - turn if backward else turn
        heard = values[row]
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            heard += data[edge] * solution[np.uint64(indices[edge])]
        solution[row] = heard / total[row]
