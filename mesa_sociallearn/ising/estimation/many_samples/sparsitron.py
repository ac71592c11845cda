"""The Sparsitron of Klivans and Meka (2017): multiplicative weights, in one pass over the data."""

import math

import numpy as np

from ....core.compiled import kernel
from ....core.elementary import exp
from ....core.threads import parallel_map
from ....core.types import Array, FloatArray

_WIDTHS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_CANDIDATES = 24
_MOST_HELD_OUT = 5000


@kernel
def _hedge(rows: Array, up: FloatArray, down: FloatArray, idle: FloatArray, width: float, rate: float) -> None:
    """Update, row by row, every node's weights on its experts +x_j and −x_j; ``up[j, i]`` belongs to node i.

    The expert ``idle`` predicts 0, so that ‖θ‖₁ may be less than the width. A node's own place holds the constant 1.
    """
    nodes = len(idle)
    vote, total, grow, shrink = np.empty(nodes), np.empty(nodes), np.empty(nodes), np.empty(nodes)
    for row in rows:
        for i in range(nodes):
            vote[i], total[i] = (1 - row[i]) * (up[i, i] - down[i, i]), idle[i]
        for j in range(nodes):
            spin, ups, downs = row[j], up[j], down[j]
            for i in range(nodes):
                vote[i] += spin * (ups[i] - downs[i])
                total[i] += ups[i] + downs[i]
        for i in range(nodes):
            error = (row[i] + 1) / 2 - 1 / (1 + exp(-2 * width * vote[i] / total[i]))
            grow[i] = exp(rate * error / 2)
            shrink[i] = 1 / grow[i]
        for j in range(nodes):
            own_up, own_down = up[j, j] * grow[j], down[j, j] * shrink[j]
            gains, falls = (up[j], down[j]) if row[j] > 0 else (down[j], up[j])
            for i in range(nodes):
                gains[i] *= grow[i]
                falls[i] *= shrink[i]
            up[j, j], down[j, j] = own_up, own_down


def _best_iterates(training: Array, held_out: Array, fields: bool, width: float) -> tuple[FloatArray, FloatArray]:
    """Return each node's least squared error on the held-out rows, and the coefficients that reach it."""
    size, nodes = training.shape
    up = np.ones((nodes, nodes)) - (not fields) * np.eye(nodes)
    down, idle = up.copy(), np.ones(nodes)
    rate = math.log1p(math.sqrt(math.log(2 * nodes + 1) / size))
    least, best = np.full(nodes, np.inf), np.zeros((nodes, nodes))
    for rows in np.array_split(training, min(_CANDIDATES, size)):
        _hedge(rows, up, down, idle, width, rate)
        total = idle + up.sum(axis=0) + down.sum(axis=0)
        up, down, idle = up / total, down / total, idle / total
        theta = width * (up - down)
        errors = np.mean((held_out - np.tanh(held_out @ theta + (1 - held_out) * np.diag(theta))) ** 2, axis=0)
        better = errors < least
        least[better], best[better] = errors[better], theta.T[better]
    return least, best


def fit_sparsitron(spins: Array, fields: bool, width: float | None, seed: int) -> FloatArray:
    """Return each node's coefficients, with its intercept on the diagonal, from spins shaped (nodes, rows).

    A fifth of the rows is held out to choose among evenly spaced iterates and, if none is given, among widths.
    """
    rows = np.ascontiguousarray(spins.T)[np.random.default_rng(seed).permutation(spins.shape[1])]
    count = min(math.ceil(len(rows) / 5), _MOST_HELD_OUT)
    training, held_out = rows[count:], rows[:count].astype(np.float64)
    runs = parallel_map(lambda bound: _best_iterates(training, held_out, fields, bound), [width] if width else _WIDTHS)
    winners = np.argmin([errors for errors, _ in runs], axis=0)
    return np.array([runs[winner][1][node] for node, winner in enumerate(winners)])
