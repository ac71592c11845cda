"""Node-wise lasso paths with selection by EBIC (van Borkulo et al. 2014), on glmnet's grid."""

import math

import numpy as np

from ....core.compiled import kernel
from ....core.types import Array, FloatArray
from .logistic import MOST_STEPS, not_converged
from .quadratic import State
from .sample import Sample
from .solver import empty_model, solve, uncentred

_PATH_LENGTH = 100
# The last step's δᵀHδ: along the path, where only the deviance and the support matter, and at the chosen penalty.
_PATH_TOLERANCE = 1e-8
_FINAL_TOLERANCE = 1e-16


@kernel
def _walk_path(
    spins: Array,
    shares: FloatArray,
    centre: FloatArray,
    node: int,
    state: State,
    l1: FloatArray,
    ratio: float,
    edge_cost: float,
    least_loss: float,
    most_steps: int,
    chosen: FloatArray,
) -> int:
    """Shrink ``l1`` by ``ratio`` at each step; return the first step of least loss + edge_cost × edges.

    That step's coefficients go in ``chosen``. A step that does not converge gives −1.
    """
    null_loss = best = previous = state.values[0]
    no_ridge, best_step = np.zeros(len(l1)), 0
    for step in range(1, _PATH_LENGTH):
        for j in range(len(l1)):
            l1[j] *= ratio
        if not solve(spins, shares, centre, node, state, l1, no_ridge, _PATH_TOLERANCE, most_steps):
            return -1
        loss, edges = state.values[1], 0
        for j in range(len(l1)):
            edges += j != node and state.solution[j] != 0.0
        if loss + edge_cost * edges < best:
            best, best_step = loss + edge_cost * edges, step
            for j in range(len(l1)):
                chosen[j] = state.solution[j]
        if step >= 4 and (previous - loss < 1e-5 * null_loss or loss < 1e-3 * null_loss):
            break
        # No later step can win, even with the least loss of all and after a few edges have left the model again.
        if least_loss + edge_cost * (0.9 * edges - 2) > best:
            break
        previous = loss
    return best_step


def fit_lasso(sample: Sample, fields: bool, gamma: float) -> tuple[FloatArray, FloatArray]:
    """Return each node's coefficients, with its intercept on the diagonal, and its chosen λ on glmnet's scale."""
    nodes = len(sample)
    centre, covariance = sample.centring(fields)
    # The penalty on a standardised 0/1 predictor, as it falls on a ±1 coefficient.
    scales = 2 * np.sqrt(np.diag(covariance))
    ratio = (1e-2 if sample.size < nodes - 1 else 1e-4) ** (1 / (_PATH_LENGTH - 1))
    edge_cost = (math.log(sample.size) + 2 * gamma * math.log(nodes - 1)) / (2 * sample.size)
    nodewise, penalties, no_ridge = np.empty((nodes, nodes)), np.empty(nodes), np.zeros(nodes)

    def regress(node: int) -> None:
        problem = (sample.spins, sample.shares, centre, node)
        state = empty_model(node, centre, covariance)
        largest = np.max(np.abs(state.gradient) / scales)
        l1 = largest * scales
        l1[node] = 0.0 if fields else np.inf
        least_loss, chosen = 0.0, state.point.copy()
        # With few rows, the cost of edges ends the path by itself.
        if edge_cost * nodes < 2 * state.values[0]:
            end = empty_model(node, centre, covariance)
            if solve(*problem, end, l1 * ratio ** (_PATH_LENGTH - 1), no_ridge, _PATH_TOLERANCE, 50):
                least_loss = end.values[1]
        step = _walk_path(*problem, state, l1.copy(), ratio, edge_cost, least_loss, MOST_STEPS, chosen)
        if step > 0:
            state.solution[:] = chosen
            if solve(*problem, state, l1 * ratio**step, no_ridge, _FINAL_TOLERANCE, MOST_STEPS):
                chosen = state.solution
            else:
                step = -1
        if step < 0:
            raise not_converged(sample, node)
        nodewise[node], penalties[node] = uncentred(chosen, node, centre), largest * ratio**step

    sample.each_node(regress)
    return nodewise, penalties
