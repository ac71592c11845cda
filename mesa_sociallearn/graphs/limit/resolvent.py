"""Solving y = keep · Aᵀy + b and its transpose, many times over for one graph."""

import functools

import numpy as np
from scipy import linalg, sparse

from ...core.types import FloatArray, Sparse
from ..weights import without_self_loops
from .blocks import Solver, factorised_hubs_last, has_hubs
from .walk import Walk

# Up to this size, a component's factors cost less than iterating for a few dozen columns.
_LARGEST_FACTORISED = 2000


class Resolvent(Walk):
    """The walk that, at each step, is forgotten with probability ``leak``, which is 1 − keep.

    Args:
        matrix: A, as from ``combination_matrix``.
        leak: Above 0 and at most 1.
    """

    _small = 24

    def __init__(self, matrix: Sparse, leak: float) -> None:
        others, size = without_self_loops(matrix), matrix.shape[0]
        self._total = leak + (1 - leak) * others.sum(axis=0)
        # One more agent, which is fixed, takes what leaks.
        ends = others.indptr[1:]
        data = np.insert(others.data * (1 - leak), ends, leak) / np.repeat(self._total, np.diff(others.indptr) + 1)
        indptr = np.append(others.indptr + np.arange(size + 1), others.nnz + size).astype(others.indices.dtype)
        super().__init__(sparse.csr_array((data, np.insert(others.indices, ends, size), indptr), (size + 1, size + 1)))
        self._block = functools.cache(self._block)  # type: ignore[method-assign]

    def forward(self, values: FloatArray) -> FloatArray:
        """Return the y for each column b."""
        return self._solve(np.pad(values / self._total[:, None], ((0, 1), (0, 0))), transposed=False)[:-1]

    def backward(self, weights: FloatArray) -> FloatArray:
        """Return, for each column of weights on y, the weight that they put on each agent's b."""
        return np.asarray(self._solve(np.pad(weights, ((0, 1), (0, 0))), transposed=True)[:-1] / self._total[:, None])

    def _solver(self, inside: Sparse, leak: FloatArray) -> Solver:
        if len(leak) > _LARGEST_FACTORISED:
            return super()._solver(inside, leak)
        if has_hubs(inside):
            return factorised_hubs_last(inside, leak)
        system = (-inside).toarray(order="C")
        np.fill_diagonal(system, 1)
        factors = linalg.lu_factor(system.T, overwrite_a=True, check_finite=False)
        return lambda values, transposed: linalg.lu_solve(factors, values, int(not transposed), check_finite=False)
