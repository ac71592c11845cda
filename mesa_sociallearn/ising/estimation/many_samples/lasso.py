"""Node-wise lasso paths with selection by EBIC (van Borkulo et al. 2014), on glmnet's grid.

Only one step of a path is kept. So the path is first walked in strides, and then step by step where a stride could hide
the best: the loss falls along the path, and an edge that has one sign at both ends of a stride is taken to have it
between them.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.compiled import Function, inline, kernel
from ....core.types import Array, FloatArray
from .logistic import MOST_STEPS, not_converged
from .quadratic import State
from .sample import Sample
from .solver import empty_model, move_to, solve, uncentred

_LAST_STEP = 99
_STRIDE = 3
_STRIDES = _LAST_STEP // _STRIDE
# glmnet ends a path when a step gains less than the first share of the null loss, or leaves less than the second.
_LEAST_GAIN, _LEAST_LOSS = 1e-5, 1e-3
# The last step's δᵀHδ: along the path, where only the deviance and the support matter, and at the chosen penalty.
_PATH_TOLERANCE = 1e-8
_FINAL_TOLERANCE = 1e-16


class Path(NamedTuple):
    """One node's regressions, whose penalties at step s are ``l1 × ratio ** s``."""

    spins: Array
    shares: FloatArray
    centre: FloatArray
    node: int
    l1: FloatArray
    l2: FloatArray
    ratio: float
    edge_cost: float
    most_steps: int


def _part(function: Function) -> Function:
    """Paste a function into its caller. Compiled apart, each level of calls would optimise the solver once more."""
    return kernel(function, inline="always")


@_part
def _solve_step(path: Path, state: State, step: int, tolerance: float, most_steps: int) -> bool:
    l1, shrink = np.empty(len(path.l1)), path.ratio**step
    for j in range(len(l1)):
        l1[j] = shrink * path.l1[j]
    return solve(path.spins, path.shares, path.centre, path.node, state, l1, path.l2, tolerance, most_steps)


@inline
def _shared_edges(node: int, one: FloatArray, other: FloatArray) -> int:
    edges = 0
    for j in range(len(one)):
        edges += j != node and one[j] * other[j] > 0.0
    return edges


@inline
def _copy(source: FloatArray, target: FloatArray) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@inline
def _copy_rows(source: FloatArray, target: FloatArray) -> None:
    for row in range(len(source)):
        _copy(source[row], target[row])


@_part
def _stride_along(path: Path, state: State, least_loss: float, points: FloatArray, losses: FloatArray) -> Array:
    """Fill in the solution and the loss after each stride, and return which strides could hold the best step.

    The state is left with the curvature of the best. If a stride does not converge, it is for its steps to try.
    """
    null_loss = best = losses[0] = state.values[0]
    _copy(state.point, points[0])
    hessian, bounds = np.empty(state.hessian.shape), np.empty(_STRIDES)
    _copy_rows(state.hessian, hessian)
    for stride in range(_STRIDES):
        bounds[stride] = np.inf
    # From this stride on, glmnet may have ended the path, which only single steps can tell.
    doubtful = _STRIDES
    for stride in range(_STRIDES):
        if not _solve_step(path, state, _STRIDE * (stride + 1), _PATH_TOLERANCE, path.most_steps):
            bounds[-1], doubtful = 0.0, min(doubtful, stride)
            break
        loss = losses[stride + 1] = state.values[1]
        _copy(state.solution, points[stride + 1])
        edges, gain = _shared_edges(path.node, state.solution, state.solution), (losses[stride] - loss) / _STRIDE
        bounds[stride] = loss + path.edge_cost * _shared_edges(path.node, points[stride], state.solution)
        if gain < 3 * _LEAST_GAIN * null_loss or loss < _LEAST_LOSS * null_loss:
            doubtful = min(doubtful, stride)
        if stride < doubtful and loss + path.edge_cost * edges < best:
            best = loss + path.edge_cost * edges
            _copy_rows(state.hessian, hessian)
        if stride > 0 and (gain < _LEAST_GAIN * null_loss or loss < _LEAST_LOSS * null_loss):
            break
        # No later step can win, even with the least loss of all and after a few edges have left the model again.
        if least_loss + path.edge_cost * (0.9 * edges - 2) > best:
            break
    _copy_rows(hessian, state.hessian)
    wanted = np.zeros(_STRIDES + 1, dtype=np.bool_)
    for stride in range(_STRIDES - 1, -1, -1):
        wanted[stride] = bounds[stride] <= best + 0.01 * path.edge_cost or (stride >= doubtful and wanted[stride + 1])
    return wanted


@_part
def _best_step(path: Path, covariance: FloatArray, chosen: FloatArray) -> int:
    """Return the first step of least loss + edge_cost × edges, with its solution in ``chosen``, or −1 on failure."""
    state, least_loss = empty_model(path.node, path.centre, covariance), 0.0
    null_loss = best = state.values[0]
    # With few rows, the cost of edges ends the path by itself.
    if path.edge_cost * len(chosen) < 2 * null_loss:
        end = empty_model(path.node, path.centre, covariance)
        if _solve_step(path, end, _LAST_STEP, _PATH_TOLERANCE, min(path.most_steps, 50)):
            least_loss = end.values[1]
    _copy(state.point, chosen)
    points, losses = np.empty((_STRIDES + 1, len(chosen))), np.empty(_STRIDES + 1)
    wanted = _stride_along(path, state, least_loss, points, losses)
    best_step, previous = 0, null_loss
    for step in range(1, _LAST_STEP + 1):
        stride = (step - 1) // _STRIDE
        if not wanted[stride]:
            continue
        if step == _STRIDE * stride + 1 and (stride == 0 or not wanted[stride - 1]):
            move_to(path.spins, path.shares, path.centre, path.node, state, points[stride])
            previous = losses[stride]
        if not _solve_step(path, state, step, _PATH_TOLERANCE, path.most_steps):
            return -1
        loss = state.values[1]
        score = loss + path.edge_cost * _shared_edges(path.node, state.solution, state.solution)
        if score < best:
            best, best_step = score, step
            _copy(state.solution, chosen)
        if step >= 4 and (previous - loss < _LEAST_GAIN * null_loss or loss < _LEAST_LOSS * null_loss):
            break
        previous = loss
    if best_step > 0:
        move_to(path.spins, path.shares, path.centre, path.node, state, chosen)
        if not _solve_step(path, state, best_step, _FINAL_TOLERANCE, path.most_steps):
            return -1
        _copy(state.solution, chosen)
    return best_step


@kernel
def _best_steps(
    first: int,
    last: int,
    spins: Array,
    shares: FloatArray,
    centre: FloatArray,
    covariance: FloatArray,
    l1: FloatArray,
    ratio: float,
    edge_costs: FloatArray,
    chosen: FloatArray,
    steps: Array,
) -> None:
    for node in range(first, last):
        path = Path(spins, shares, centre, node, l1[node], np.zeros(len(centre)), ratio, edge_costs[node], MOST_STEPS)
        steps[node] = _best_step(path, covariance, chosen[node])


def fit_lasso(sample: Sample, fields: bool, gamma: float) -> tuple[FloatArray, FloatArray]:
    """Return each node's coefficients, with its intercept on the diagonal, and its chosen λ on glmnet's scale."""
    nodes = len(sample)
    centre, covariance = sample.centring(fields)
    # The penalty on a standardised 0/1 predictor, as it falls on a ±1 coefficient.
    scales = 2 * np.sqrt(np.diag(covariance))
    pulls = np.abs(covariance) / scales
    np.fill_diagonal(pulls, 0.0)
    largest = pulls.max(axis=1)
    l1 = np.outer(largest, scales)
    np.fill_diagonal(l1, 0.0 if fields else np.inf)
    ratio = (1e-2 if sample.size < nodes - 1 else 1e-4) ** (1 / _LAST_STEP)
    # Imputed answers repeat what the others said, so they are no evidence for an edge.
    rows = np.full(nodes, sample.size) if sample.answers is None else sample.answers
    edge_costs = (np.log(rows) + 2 * gamma * math.log(nodes - 1)) / (2 * rows)
    chosen, steps = np.empty((nodes, nodes)), np.empty(nodes, dtype=np.int64)
    problem = (sample.spins, sample.shares, centre, covariance, l1, ratio, edge_costs, chosen, steps)
    if sample.is_small:
        # In one call, which leaves the interpreter to the threads of other replicates.
        _best_steps(0, nodes, *problem)
    else:
        sample.each_node(lambda node: _best_steps(node, node + 1, *problem))
    if steps.min() < 0:
        raise not_converged(sample, int(steps.argmin()))
    return np.array([uncentred(theta, node, centre) for node, theta in enumerate(chosen)]), largest * ratio**steps
