"""One node's penalised logistic regression on the others, by proximal quasi-Newton steps.

The loss is the mean of ln(1 + exp(−2 x_i m)), with m = θ_i + Σ_{j≠i} θ_j (x_j − centre_j): a node's own place in θ
holds its intercept. The Hessian starts as the predictors' covariance and follows BFGS updates, so a step costs one pass
over the data, and along a lasso path each solution hands its curvature to the next.
"""

import math

import numpy as np

from ....core.compiled import inline, kernel
from ....core.elementary import exp, log
from ....core.types import Array, FloatArray
from .quadratic import State, learn_curvature, minimise_model
from .sample import Sample

# Rows taken at once, so that their margins and residuals stay in the fastest cache.
_BLOCK = 1024
# Sums are taken in fixed point, because the compiler may reorder, and so vectorise, only sums of integers.
_UNIT = 2.0**60
_LOSS_UNIT = 2.0**50


@kernel
def empty_model(node: int, centre: FloatArray, covariance: FloatArray) -> State:
    """Return the state of the best model with no couplings, where the loss and its derivatives have closed forms."""
    mean, size = centre[node], len(centre)
    point, gradient, hessian, values = np.zeros(size), np.zeros(size), np.zeros((size, size)), np.empty(3)
    for j in range(size):
        if j != node:
            gradient[j] = -covariance[node, j]
            for k in range(size):
                hessian[j, k] = (1 - mean**2) * covariance[j, k] if k != node else 0.0
    point[node], hessian[node, node] = math.atanh(mean), 1 - mean**2
    up, down = (1 + mean) / 2, (1 - mean) / 2
    values[0] = values[1] = -up * math.log(up) - down * math.log(down)
    values[2] = 1 - abs(mean)
    return State(point, gradient, hessian, point.copy(), values)


def uncentred(theta: FloatArray, node: int, centre: FloatArray) -> FloatArray:
    """Return θ with the intercept that goes with the spins as they are."""
    shifted = theta.copy()
    shifted[node] -= theta @ centre - theta[node] * centre[node]
    return shifted


@inline
def _margins(spins: Array, node: int, theta: FloatArray, intercept: float, start: int, margins: FloatArray) -> None:
    for row in range(len(margins)):
        margins[row] = intercept
    for other in range(len(theta)):
        weight = theta[other]
        if weight != 0.0 and other != node:
            column = spins[other, start:]
            for row in range(len(margins)):
                margins[row] += weight * column[row]


@kernel
def _evaluate(
    spins: Array, shares: FloatArray, centre: FloatArray, node: int, theta: FloatArray, gradient: FloatArray
) -> tuple[float, float]:
    """Fill in the gradient, and return the loss and the smallest residual."""
    nodes, rows = spins.shape
    intercept = theta[node]
    for other in range(nodes):
        gradient[other] = 0.0
        if other != node:
            intercept -= theta[other] * centre[other]
    margins, residuals = np.empty(_BLOCK), np.empty(_BLOCK, dtype=np.int64)
    loss, total, smallest = 0, 0, np.int64(2 * _UNIT)
    for start in range(0, rows, _BLOCK):
        count = min(_BLOCK, rows - start)
        _margins(spins, node, theta, intercept, start, margins[:count])
        outcome, share = spins[node, start:], shares[start:]
        for row in range(count):
            agreement = 2.0 * outcome[row] * margins[row]
            odds = exp(-abs(agreement))
            residual = 2.0 * _UNIT * (odds if agreement > 0.0 else 1.0) / (1.0 + odds)
            smallest = min(smallest, np.int64(residual))
            residuals[row] = np.int64(share[row] * outcome[row] * residual)
            total += residuals[row]
            loss += int(_LOSS_UNIT * share[row] * min(log(1.0 + odds) + max(-agreement, 0.0), 4096.0))
        for other in range(nodes):
            column, where_down = spins[other, start:], 0
            for row in range(count):
                where_down += residuals[row] if column[row] < 0 else 0
            gradient[other] += where_down
    for other in range(nodes):
        gradient[other] = (2.0 * gradient[other] - (1.0 - centre[other]) * total) / _UNIT
    gradient[node] = -total / _UNIT
    return loss / _LOSS_UNIT, float(smallest / _UNIT)


@inline
def move_to(spins: Array, shares: FloatArray, centre: FloatArray, node: int, state: State, theta: FloatArray) -> None:
    """Continue from θ, with the curvature that the state has."""
    for j in range(len(theta)):
        state.point[j] = state.solution[j] = theta[j]
    state.values[0], state.values[2] = _evaluate(spins, shares, centre, node, state.point, state.gradient)


@kernel
def solve(
    spins: Array,
    shares: FloatArray,
    centre: FloatArray,
    node: int,
    state: State,
    l1: FloatArray,
    l2: FloatArray,
    tolerance: float,
    most_steps: int,
) -> bool:
    """Minimise loss + Σ l1 |θ| + Σ l2 θ² / 2, and return whether the step δ left has δᵀHδ within the tolerance.

    An infinite ``l1`` holds its coefficient at zero.
    """
    point, gradient, _, solution, values = state
    trial, trial_gradient = np.empty(len(point)), np.empty(len(point))
    length = 1.0
    for _step in range(most_steps):
        if abs(minimise_model(state, l1, l2, tolerance)) <= tolerance:
            return True
        added_penalty = 0.0
        for j in range(len(point)):
            trial[j] = point[j] + length * (solution[j] - point[j])
            if trial[j] != point[j]:
                added_penalty += l1[j] * (abs(trial[j]) - abs(point[j])) + l2[j] * (trial[j] ** 2 - point[j] ** 2) / 2
        loss, smallest = _evaluate(spins, shares, centre, node, trial, trial_gradient)
        learn_curvature(state, trial, trial_gradient)
        # The allowance covers the rounding of each row's loss.
        if loss + added_penalty <= values[0] + (len(shares) + 8) / _LOSS_UNIT:
            for j in range(len(point)):
                point[j], gradient[j] = trial[j], trial_gradient[j]
            values[0], values[2], length = loss, smallest, 1.0
        else:
            length /= 2
    return False


@kernel
def _best_field(spins: Array, shares: FloatArray, node: int, couplings: FloatArray, mean: float, field: float) -> float:
    """Solve E tanh(h + Σ_j J_j x_j) = mean for h, by Newton steps kept inside a shrinking bracket."""
    pulls = np.empty(len(shares))
    for start in range(0, len(shares), _BLOCK):
        _margins(spins, node, couplings, 0.0, start, pulls[start : start + _BLOCK])
    high = 20.0
    for coupling in couplings:
        high += abs(coupling)
    low = -high
    for _ in range(200):
        fitted = slope = 0
        for row in range(len(pulls)):
            expected = 1.0 - 2.0 / (1.0 + exp(2.0 * (field + pulls[row])))
            fitted += int(_UNIT * shares[row] * expected)
            slope += int(_UNIT * shares[row] * (1.0 - expected * expected))
        step = (mean * _UNIT - fitted) / max(slope, 1)
        if abs(step) < 1e-7:
            return field + step
        low, high = (field, high) if step > 0.0 else (low, field)
        field = field + step if low < field + step < high else (low + high) / 2
    return field


def best_fields(sample: Sample, coupling: FloatArray) -> FloatArray:
    """Return the fields of greatest pseudo-likelihood with these couplings held fixed."""
    fields = np.arctanh(sample.means) - coupling @ sample.means

    def refit(node: int) -> None:
        fields[node] = _best_field(sample.spins, sample.shares, node, coupling[node], sample.means[node], fields[node])

    sample.each_node(refit)
    return fields
