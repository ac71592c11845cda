"""The walk that steps from an agent to one of its sources, by their weights, until it meets a fixed agent.

Where it ends is the limit of Aⁿ, in Cesàro's sense when that is the only one.
"""

import contextlib
import functools
import itertools

import numpy as np
from scipy import sparse

from ...core.threads import one_blas_thread
from ...core.types import BoolArray, FloatArray, IntArray, Sparse
from ..components import strong_components
from .blocks import Solver, solve_block
from .kernels import SMALL, sweep


def moves(matrix: Sparse, moving: BoolArray) -> tuple[Sparse, FloatArray]:
    """Return the moving agents' steps to others, as CSR rows that sum to 1, and the weight they had in total.

    Self-loops only delay the walk. Leaving them out avoids 1 − A[k, k], which loses a slow leak to rounding.
    """
    counts = np.diff(matrix.indptr)
    own = np.repeat(np.arange(len(counts), dtype=matrix.indices.dtype), counts) == matrix.indices
    data = np.where(own | np.repeat(~moving, counts), 0.0, matrix.data)
    steps = sparse.csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    steps.eliminate_zeros()
    total = steps.sum(axis=1)
    steps.data /= np.repeat(total, np.diff(steps.indptr))
    return steps, total


class Walk:
    """Solves for a walk one strong component at a time, with the agents reordered so that sources come first.

    Args:
        steps: From ``moves``. An agent with an empty row is fixed, and every agent leads to one.
        component: The strong components, in the order of influence, if they are known.
    """

    #: Components up to this size are eliminated in one compiled pass.
    _small = SMALL

    def __init__(self, steps: Sparse, component: IntArray | None = None) -> None:
        component = strong_components(steps) if component is None else component
        self._order = np.argsort(component, kind="stable")
        self._place = np.empty(len(component), dtype=steps.indices.dtype)
        self._place[self._order] = np.arange(len(component))
        rows = steps[self._order]
        self._steps = sparse.csr_array((rows.data, self._place[rows.indices], rows.indptr), steps.shape)
        self._starts = np.concatenate([[0], np.flatnonzero(np.diff(component[self._order])) + 1, [len(component)]])

    def average(self, values: FloatArray) -> FloatArray:
        """Return, for each agent, the mean total of the values that its walk passes, where it ends included."""
        return self._solve(values, transposed=False)

    def visits(self, start: FloatArray) -> FloatArray:
        """Return how often the walks that start with these masses come to each agent."""
        return np.maximum(self._solve(start, transposed=True), 0)

    def _solve(self, values: FloatArray, transposed: bool) -> FloatArray:
        values = np.ascontiguousarray(values[self._order], dtype=np.float64)
        large = np.flatnonzero(np.diff(self._starts) > self._small)
        cuts = np.unique([0, *large, *(large + 1), len(self._starts) - 1])
        spans = [self._starts[first : last + 1] for first, last in itertools.pairwise(cuts)]
        # The iterations share the cores by column, and their sums must not depend on BLAS's threads.
        with one_blas_thread() if large.size else contextlib.nullcontext(), np.errstate(all="ignore"):
            for starts in spans[::-1] if transposed else spans:
                if starts[1] - starts[0] > self._small:
                    self._solve_large(starts[0], starts[1], values, transposed)
                else:
                    sweep(self._steps.indptr, self._steps.indices, self._steps.data, starts, values, transposed)
        if not np.isfinite(values).all():
            raise ValueError(
                "The limit of this graph cannot be computed accurately: influence passes between some of its parts "
                "too slowly. Remove the weakest links, or make them stronger."
            )
        return values[self._place]

    def _solve_large(self, first: int, last: int, values: FloatArray, transposed: bool) -> None:
        outside, solve = self._block(first, last)
        known = values[first:last] if transposed else values[first:last] + outside @ values[:first]
        if known.any():
            values[first:last] = solve(known, transposed)
        if transposed:
            values[:first] += outside.T @ values[first:last]

    def _block(self, first: int, last: int) -> tuple[Sparse, Solver]:
        """Return a component's steps to agents outside it, and a solver of those inside."""
        rows = self._steps[first:last]
        outside = rows[:, :first]
        return outside, self._solver(rows[:, first:last], outside.sum(axis=1))

    def _solver(self, inside: Sparse, leak: FloatArray) -> Solver:
        return functools.partial(solve_block, inside, leak)
