"""The quadratic model of a regression's loss: its penalised minimum, and its update after a step."""

from typing import NamedTuple

import numpy as np

from ....core.compiled import inline, kernel
from ....core.types import FloatArray

_MOST_SWEEPS = 300


class State(NamedTuple):
    """A regression in progress, which ``solve`` advances in place.

    Attributes:
        point: The last accepted θ.
        gradient: The loss's gradient there.
        hessian: The estimate of its Hessian.
        solution: The minimum of the penalised quadratic model about ``point``.
        values: The loss at ``point``, the model's at ``solution`` if there is no l2, and the least |x_i − tanh m|.
    """

    point: FloatArray
    gradient: FloatArray
    hessian: FloatArray
    solution: FloatArray
    values: FloatArray


@inline
def _move(state: State, slope: FloatArray, j: int, value: float) -> None:
    """Set one coefficient of the solution, and keep the model's slope in step."""
    move, row = value - state.solution[j], state.hessian[j]
    state.solution[j] = value
    for k in range(len(slope)):
        slope[k] += move * row[k]


@kernel
def _jump(state: State, slope: FloatArray, l1: FloatArray, l2: FloatArray) -> None:
    """Go straight to the minimum over the non-zero coefficients, or as far toward it as their signs hold.

    Coordinate descent alone crawls when columns are nearly collinear or the data nearly separated.
    """
    solution, hessian = state.solution, state.hessian
    active, size = np.empty(len(solution), dtype=np.int64), 0
    for j in range(len(solution)):
        if solution[j] != 0.0:
            active[size] = j
            size += 1
    # Gaussian elimination on the upper triangle, with the right-hand side as the last column.
    system, step = np.empty((size, size + 1)), np.empty(size)
    for a in range(size):
        j = active[a]
        for b in range(a, size):
            system[a, b] = hessian[j, active[b]]
        system[a, a] += l2[j] + 1e-11 * hessian[j, j]
        system[a, size] = -slope[j] - l2[j] * solution[j] - l1[j] * np.sign(solution[j])
    for a in range(size):
        if not system[a, a] > 0.0:
            return
        for b in range(a + 1, size):
            ratio, source, target = system[a, b] / system[a, a], system[a, b:], system[b, b:]
            for k in range(len(target)):
                target[k] -= ratio * source[k]
    length, blocked = 1.0, -1
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            system[a, size] -= system[a, b] * step[b]
        step[a], j = system[a, size] / system[a, a], active[a]
        if l1[j] > 0.0 and 0.0 < -solution[j] / step[a] < length:
            length, blocked = -solution[j] / step[a], a
    for a in range(size):
        _move(state, slope, active[a], 0.0 if a == blocked else solution[active[a]] + length * step[a])


@kernel
def minimise_model(state: State, l1: FloatArray, l2: FloatArray, tolerance: float) -> float:
    """Move ``solution`` to the model's minimum by coordinate descent; return its squared distance in the Hessian."""
    point, gradient, hessian, solution, values = state
    size = len(point)
    slope = np.empty(size)
    for j in range(size):
        slope[j] = gradient[j]
    for j in range(size):
        move = solution[j] - point[j]
        if move != 0.0:
            for k in range(size):
                slope[k] += move * hessian[j, k]
    distance = linear = 0.0
    for sweep in range(_MOST_SWEEPS):
        # A jump costs about as much as the sweeps between two of them.
        if (sweep + 1) % (6 + size // 8) == 0:
            _jump(state, slope, l1, l2)
        progress = 0.0
        for j in range(size):
            pull = hessian[j, j] * solution[j] - slope[j]
            best = (pull - min(max(pull, -l1[j]), l1[j])) * (1.0 / (hessian[j, j] + l2[j]))
            if best != solution[j]:
                progress += hessian[j, j] * (best - solution[j]) ** 2
                _move(state, slope, j, best)
        distance = linear = 0.0
        for j in range(size):
            distance += (solution[j] - point[j]) * (slope[j] - gradient[j] + l2[j] * (solution[j] - point[j]))
            linear += (solution[j] - point[j]) * gradient[j]
        # A step that another will follow need not be as exact as the last.
        if progress <= (1e-3 * distance if distance > tolerance else 1e-5 * tolerance):
            break
    values[1] = values[0] + linear + distance / 2
    return distance


@kernel
def learn_curvature(state: State, trial: FloatArray, trial_gradient: FloatArray) -> None:
    """Apply the BFGS update for the step from ``point`` to ``trial``."""
    point, gradient, hessian = state.point, state.gradient, state.hessian
    size = len(point)
    expected, seen = np.zeros(size), np.empty(size)
    for j in range(size):
        move, seen[j] = trial[j] - point[j], trial_gradient[j] - gradient[j]
        if move != 0.0:
            for k in range(size):
                expected[k] += move * hessian[j, k]
    old = new = 0.0
    for j in range(size):
        old += (trial[j] - point[j]) * expected[j]
        new += (trial[j] - point[j]) * seen[j]
    if old > 0.0 and new > 1e-6 * old:
        for j in range(size):
            gain, loss = seen[j] / new, expected[j] / old
            for k in range(size):
                hessian[j, k] += gain * seen[k] - loss * expected[k]
