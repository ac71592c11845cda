"""Solving (D − W) x = b, or its transpose, on one large strong component.

W holds the weights inside the component, without self-loops. D holds each row's sum plus its leak, the weight that
it gives agents outside. No one method suits every shape: chains and trees are eliminated exactly, lattices are
factorised, and graphs on which factors fill in are iterated, with multigrid if they mix slowly.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ...core.threads import parallel_map, use_threads
from ...core.types import BoolArray, FloatArray, IntArray, Sparse
from ..weights import without_self_loops
from .kernels import SMALL, eliminate
from .multigrid import Multigrid

_LARGEST_DENSE = 4000
_WIDEST_FACTORISED = 3000
_LARGEST_WITH_HUBS = 1000
_LONG_CHAIN = 20
_TOLERANCE = 1e-10
# With fewer edges, threads spend longer waiting for each other than solving.
_THREADED_EDGES = 100_000

#: A function of the right-hand side and of whether to transpose.
Solver = Callable[[FloatArray, bool], FloatArray]
#: Makes a solver of I − Q from Q and its leak.
Method = Callable[[Sparse, FloatArray], Solver]


def solve_block(weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool) -> FloatArray:
    """Return the solution for each column of ``values``, or NaN where no method reaches a verified one."""
    size = len(leak)
    if size <= SMALL:
        return _dense(weights, leak, values, transposed)
    if size <= _LARGEST_WITH_HUBS and has_hubs(weights):
        solution = _grounded(weights, leak, values, transposed, [factorised_hubs_last])
        if solution is not None:
            return solution
    if (cheap := _cheap_agents(weights, least=size // 7)) is None:
        levels = _levels(weights)
        # A long chain that hangs off a well-mixed core is few of the agents, but most of the iterations.
        if (chained := np.count_nonzero(levels <= 2)) > _LONG_CHAIN:
            cheap = _cheap_agents(weights, least=int(chained) // 7)
    if cheap is not None:
        return _without(cheap, weights, leak, values, transposed)
    width = int(levels.max())
    methods: list[Method] = [_iterated, _preconditioned]
    if width <= _WIDEST_FACTORISED:
        methods.insert(0 if width**2 <= 16 * size else len(methods), _factorised)
    if (solution := _grounded(weights, leak, values, transposed, methods)) is not None:
        return solution
    return _dense(weights, leak, values, transposed) if size <= _LARGEST_DENSE else np.full_like(values, np.nan)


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


def _without(gone: BoolArray, weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool) -> FloatArray:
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
    solution[kept] = rest = solve_block(shortcuts, kept_leak, kept_values, transposed)
    solution[gone] = inverse @ (values[gone] + outgoing @ rest)
    return solution


def _levels(weights: Sparse) -> IntArray:
    """Return the sizes of a breadth-first search's levels. The largest is about that of the factors' dense part."""
    order, parent = csgraph.breadth_first_order(weights, 0, directed=False)
    children = np.cumsum(np.bincount(parent[order[1:]], minlength=len(parent))[order])
    ends = [0, 1]
    while ends[-1] < len(order):
        ends.append(1 + int(children[ends[-1] - 1]))
    return np.diff(ends)


def central_weight(steps: Sparse) -> FloatArray:
    """Return a rough centrality for choosing a root: where a few lazy steps of the walk end up."""
    weight: FloatArray = np.ones(steps.shape[0])
    for _ in range(4):
        weight += weight @ steps
    return weight


def _grounded(
    weights: Sparse, leak: FloatArray, values: FloatArray, transposed: bool, methods: list[Method]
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
    for method in methods:
        previous = np.inf
        for solved in _refined(steps, (leak + to_root) * (1 - unit) + unit, columns, transposed, method):
            direct, extra = solved[:-1].T, solved[-1]
            into_root, out_of_root = (to_root, leak) if transposed else (from_root, from_root)
            escape = leak[root] + out_of_root @ extra
            at_root = (scaled[root] + into_root @ direct) / escape
            # If the root's walks seldom escape, that small number needs digits which only more passes bring.
            is_exact = escape > 1e-3 * out_of_root.sum() * extra.max()
            # Values of both signs may cancel at the root, and then only the size of the terms can be matched.
            size = (np.abs(scaled[root]) + into_root @ np.abs(direct)) / escape
            if is_exact or (np.abs(at_root - previous) <= _TOLERANCE * size).all():
                solution = direct + np.outer(extra + unit if transposed else 1 - extra, at_root)
                return np.asarray(solution / total[:, None] if transposed else solution)
            previous = at_root
    return None


def _refined(
    steps: Sparse, leak: FloatArray, columns: FloatArray, transposed: bool, method: Method
) -> Iterator[FloatArray]:
    """Yield ever better verified solutions of (I − Q) x = b for each row b of ``columns``; none if the method fails.

    A small residual can hide a large error behind a bottleneck. So the same method must also solve (I − Q) x = leak,
    whose answer is known to be 1, and every column is refined at least as often as that one needs.
    """
    solve = method(steps, leak)
    probe = solve(leak, False)
    errors = [1.0, np.abs(probe - 1).max()]
    while _TOLERANCE < errors[-1] < errors[-2] / 10:
        probe = probe + solve(_residual(steps, leak, leak[None], probe[None], False)[0], False)
        errors.append(np.abs(probe - 1).max())
    if not errors[-1] <= _TOLERANCE:
        return
    solution, residual = np.zeros_like(columns), columns
    for passes in range(1, len(errors) + 4):
        with use_threads(1) if steps.nnz < _THREADED_EDGES else contextlib.nullcontext():
            solution += parallel_map(lambda column: solve(column, transposed), residual)
        if not np.isfinite(solution).all():
            return
        if passes >= len(errors) - 1 and _fits(steps, columns, solution, transposed):
            yield solution
        residual = _residual(steps, leak, columns, solution, transposed)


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


def _factorised(steps: Sparse, leak: FloatArray, ordering: str = "MMD_AT_PLUS_A") -> Solver:
    matrix = sparse.eye_array(len(leak), format="csr") - steps
    try:
        # A diagonally dominant matrix needs no pivoting, which would undo the ordering.
        factors = linalg.splu(matrix.T, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return lambda column, _: np.full_like(column, np.nan)
    return lambda column, transposed: factors.solve(column, "N" if transposed else "T")


def _fill(weights: Sparse) -> IntArray:
    """Return the most edges that eliminating each agent first would add."""
    return np.asarray(
        np.diff(weights.indptr).astype(np.int64) * np.bincount(weights.indices, minlength=weights.shape[0])
    )


def has_hubs(weights: Sparse) -> bool:
    """Whether a few agents have most of the edges, as in most real networks. Factors then fill in among those only."""
    fill = _fill(weights)
    return bool(4 * np.median(fill) < fill.mean())


def factorised_hubs_last(steps: Sparse, leak: FloatArray) -> Solver:
    """Factorise in order of degree. Around hubs, a search for a better order costs more than the factors do."""
    order = np.argsort(_fill(steps), kind="stable")
    solve, places = _factorised(steps[order][:, order], leak, "NATURAL"), np.argsort(order)
    return lambda columns, transposed: solve(columns[order], transposed)[places]


def _preconditioned(steps: Sparse, leak: FloatArray) -> Solver:
    return _iterated(steps, leak, Multigrid(steps, leak))


def _iterated(steps: Sparse, leak: FloatArray, multigrid: Multigrid | None = None) -> Solver:
    matrix = sparse.eye_array(len(leak), format="csr") - steps
    # BiCGSTAB breaks down on a sparse first residual, and on a tiny one: hence this start, and the scaling.
    start = np.random.default_rng(0).standard_normal(len(leak)) / len(leak) ** 0.5

    def solve(column: FloatArray, transposed: bool) -> FloatArray:
        if not (scale := np.abs(column).max()) > 0:
            return column
        system, cycle = matrix.T if transposed else matrix, None
        if multigrid is not None:
            cycle = linalg.LinearOperator(
                matrix.shape, functools.partial(multigrid.solve, transposed=transposed), dtype=float
            )
        with np.errstate(all="ignore"):
            solution, unfinished = linalg.bicgstab(system, column / scale, start, rtol=1e-13, maxiter=150, M=cycle)
        # Without a preconditioner, more passes would cost more than building one.
        return np.full_like(column, np.nan) if unfinished > 0 and cycle is None else np.asarray(solution * scale)

    return solve
