"""Solving (D − W) x = b, or its transpose, on one large strong component.

W holds the weights inside the component, without self-loops. D holds each row's sum plus its leak, the weight that
it gives agents outside. No one method suits every shape: chains and trees are eliminated exactly, lattices are
factorised, and well-mixed graphs, where factors fill in, are iterated.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ..core.threads import parallel_map
from ..core.types import BoolArray, FloatArray, Sparse
from .limit_kernels import eliminate
from .weights import without_self_loops

#: Up to this size, dense elimination beats anything that has to be set up.
SMALL = 400
_LARGEST_DENSE = 4000
_WIDEST_FACTORISED = 5000
_TOLERANCE = 1e-10
_EAGER_ROUNDS = 40

#: Takes a matrix and returns a function of (right-hand side, whether to transpose).
Method = Callable[[Sparse], Callable[[FloatArray, bool], FloatArray]]


def solve_block(weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool) -> FloatArray:
    """Return the solution for each column of ``values``, or NaN where no method reaches a verified one."""
    return _solve(weights, leak, values, transposed, eager_rounds=None)


def _solve(
    weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool, eager_rounds: int | None
) -> FloatArray:
    """``eager_rounds`` is None until a quick attempt has failed; then even a few agents are worth eliminating."""
    size = len(leak)
    if size <= SMALL:
        return _dense(weights, leak, values, transposed)
    if (cheap := _cheap_agents(weights, least=1 if eager_rounds else size // 7)) is not None:
        return _without(cheap, weights, leak, values, transposed, eager_rounds and eager_rounds - 1)

    attempt = functools.partial(_grounded, weights, leak, values, transposed)
    width = _width(weights)
    if eager_rounds is None:
        solution = attempt(_factorised if width**2 <= 16 * size else functools.partial(_iterated, iterations=400))
        return _solve(weights, leak, values, transposed, _EAGER_ROUNDS) if solution is None else solution
    if size <= _LARGEST_DENSE:
        return _dense(weights, leak, values, transposed)
    solution = attempt(_factorised if width <= _WIDEST_FACTORISED else functools.partial(_iterated, iterations=10_000))
    return np.full_like(values, np.nan) if solution is None else solution


def _dense(weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool) -> FloatArray:
    solution = values.copy()
    eliminate(weights.toarray(order="C"), leak.copy(), solution, transposed)
    return solution


def _cheap_agents(weights: Sparse, least: int) -> BoolArray | None:
    """Return agents, no two of them linked, whose elimination adds no edges; None if there are too few."""
    sources = np.diff(weights.indptr).astype(np.int64)
    listeners = np.bincount(weights.indices, minlength=len(sources))
    cheap: BoolArray = sources * listeners <= sources + listeners
    if np.count_nonzero(cheap) < least:
        return None
    # Of two linked candidates the one with the higher lot stays, which leaves a third of a chain in any order.
    lots = np.random.default_rng(0).permutation(len(cheap))
    listener = np.repeat(np.arange(len(cheap)), sources)
    linked = cheap[listener] & cheap[weights.indices]
    first, second = listener[linked], weights.indices[linked]
    cheap[np.where(lots[first] > lots[second], first, second)] = False
    return cheap if np.count_nonzero(cheap) >= least else None


def _without(
    gone: BoolArray, weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool, eager_rounds: int | None
) -> FloatArray:
    """Let agents listen straight to the sources of those that are gone, solve the rest, and fill those back in."""
    kept = ~gone
    staying, outgoing = weights[kept], weights[gone][:, kept]
    incoming = staying[:, gone]
    inverse = sparse.diags_array(1 / (leak[gone] + outgoing.sum(axis=1)), format="csr")
    shortcuts = without_self_loops(staying[:, kept] + incoming @ (inverse @ outgoing))
    kept_leak = leak[kept] + incoming @ (inverse @ leak[gone])
    if transposed:
        incoming, outgoing = outgoing.T, incoming.T
    kept_values = values[kept] + incoming @ (inverse @ values[gone])
    solution = np.empty_like(values)
    solution[kept] = rest = _solve(shortcuts, kept_leak, kept_values, transposed, eager_rounds)
    solution[gone] = inverse @ (values[gone] + outgoing @ rest)
    return solution


def _width(weights: Sparse) -> int:
    """Return the largest level of a breadth-first search, which is about the size of the factors' dense part."""
    order, parent = csgraph.breadth_first_order(weights, 0, directed=False)
    children = np.cumsum(np.bincount(parent[order[1:]], minlength=len(parent))[order])
    start, end, widest = 0, 1, 1
    while start < end:
        start, end = end, 1 + int(children[end - 1])
        widest = max(widest, end - start)
    return widest


def central_weight(steps: Sparse) -> FloatArray:
    """Return a rough centrality for choosing a root: where a few lazy steps of the walk end up."""
    weight: FloatArray = np.ones(steps.shape[0])
    for _ in range(4):
        weight += weight @ steps
    return weight


def _grounded(
    weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool, method: Method
) -> FloatArray | None:
    """Solve with one central agent held at zero, and then for that agent by sums alone.

    A slow leak makes the whole system nearly singular, but not this one, which also leaks through the root.
    """
    total = leak + weights.sum(axis=1)
    steps = sparse.csr_array(
        (weights.data / np.repeat(total, np.diff(weights.indptr)), weights.indices, weights.indptr), weights.shape
    )
    leak = leak / total
    root = int(central_weight(steps).argmax())
    unit = (np.arange(len(leak)) == root).astype(float)
    to_root, from_root = steps @ unit, unit @ steps
    steps.data[steps.indices == root] = 0
    steps.data[steps.indptr[root] : steps.indptr[root + 1]] = 0

    scaled = values if transposed else values / total[:, None]
    columns = np.vstack([scaled.T, from_root if transposed else leak]) * (1 - unit)
    solved = _refined(steps, (leak + to_root) * (1 - unit) + unit, columns, transposed, method)
    if solved is None:
        return None
    direct, extra = solved[:-1].T, solved[-1]
    if transposed:
        at_root = (scaled[root] + to_root @ direct) / (leak[root] + leak @ extra)
        return np.asarray((direct + np.outer(extra + unit, at_root)) / total[:, None])
    at_root = (scaled[root] + from_root @ direct) / (leak[root] + from_root @ extra)
    return np.asarray(direct + np.outer(1 - extra, at_root))


def _refined(
    steps: Sparse, leak: FloatArray, columns: FloatArray, transposed: bool, method: Method
) -> FloatArray | None:
    """Solve (I − Q) x = b for each row b of ``columns``, and verify the result.

    A small residual can hide a large error behind a bottleneck. So the same method must also solve (I − Q) x = leak,
    whose answer is known to be 1, and every column is refined as often as that one needs.
    """
    solve = method(sparse.eye_array(len(leak), format="csr") - steps)
    probe = solve(leak, False)
    if not np.abs(probe - 1).max() < 0.5:
        return None
    solution = np.array(parallel_map(lambda column: solve(column, transposed), columns))
    for _ in range(8):
        if np.abs(probe - 1).max() <= _TOLERANCE and _fits(steps, columns, solution, transposed):
            return solution
        probe += solve(_residual(steps, leak, leak[None], probe[None], False)[0], False)
        solution += parallel_map(
            lambda column: solve(column, transposed), _residual(steps, leak, columns, solution, transposed)
        )
    return None


def _fits(steps: Sparse, columns: FloatArray, solution: FloatArray, transposed: bool) -> bool:
    residual = columns - solution + (solution @ steps if transposed else solution @ steps.T)
    return bool((np.abs(residual).max(axis=1) <= 1e-12 * np.abs(solution).max(axis=1)).all())


def _residual(
    steps: Sparse, leak: FloatArray, columns: FloatArray, solution: FloatArray, transposed: bool
) -> FloatArray:
    """Return b − (I − Q) x as a balance of flows along the edges, in which a weak link is not lost to rounding."""
    listener = np.repeat(np.arange(len(leak)), np.diff(steps.indptr))
    residual: FloatArray = columns - leak * solution
    for row, x in zip(residual, solution, strict=True):
        if transposed:
            flow = steps.data * x[listener]
            # Sums of the coarse parts are exact, so each flow arrives just as it left.
            grid = 4 * np.abs(flow).sum()
            coarse = (flow + grid) - grid
            for part in (coarse, flow - coarse):
                row += np.bincount(steps.indices, part, len(x)) - np.bincount(listener, part, len(x))
        else:
            row += np.bincount(listener, steps.data * (x[steps.indices] - x[listener]), len(x))
    return residual


def _factorised(matrix: Sparse) -> Callable[[FloatArray, bool], FloatArray]:
    try:
        # A diagonally dominant matrix needs no pivoting, which would undo the ordering.
        factors = linalg.splu(matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return lambda column, _: np.full_like(column, np.nan)
    return lambda column, transposed: factors.solve(column, "N" if transposed else "T")


def _iterated(matrix: Sparse, iterations: int) -> Callable[[FloatArray, bool], FloatArray]:
    # BiCGSTAB breaks down on a sparse first residual, and on a tiny one: hence this start, and the scaling.
    start = np.random.default_rng(0).standard_normal(matrix.shape[0]) / matrix.shape[0] ** 0.5

    def solve(column: FloatArray, transposed: bool) -> FloatArray:
        if not (scale := np.abs(column).max()) > 0:
            return column
        system = matrix.T if transposed else matrix
        with np.errstate(all="ignore"):
            return np.asarray(linalg.bicgstab(system, column / scale, start, rtol=1e-13, maxiter=iterations)[0] * scale)

    return solve
