"""Filling in answers that are missing at random, by chained logistic regressions (van Buuren 2007).

An Ising model's conditionals are logistic, so this draws from a model of the kind that is then fitted. Each incomplete
row is completed several times, and the fit sees every completion with a part of the row's weight.
"""

import dataclasses
import math

import numpy as np

from ....core.types import Array, FloatArray, Label
from ..binary import rarer_counts
from .sample import Sample, as_sample, checked, refuse_constant, tally
from .solver import empty_model, solve, uncentred

# Many incomplete rows average out the noise of their draws by themselves, so they get fewer copies.
_FEWEST_COPIES, _MOST_COPIES, _COPIED_ROWS = 2, 10, 30_000
_MOST_ROUNDS = 25
_SWEEPS = 8
# A normal prior on each coupling, with a standard deviation of 2 as a log odds ratio. It keeps separated regressions
# finite, and holds at 0 what the data cannot tell.
_PRIOR_PRECISION = 4.0


def completed_sample(spins: Array, names: list[Label], seed: int) -> Sample:
    """Return the sample of these spins (nodes, rows), imputing those that are 0."""
    if spins.all():
        return as_sample(spins, names)
    refuse_constant(rarer_counts(spins) == 0, names, spins.shape[1])
    generator, seen = np.random.default_rng(seed), spins != 0
    complete, answers = seen.all(axis=0), seen.sum(axis=1)
    incomplete = np.flatnonzero(~complete)
    copies = min(max(_COPIED_ROWS // len(incomplete), _FEWEST_COPIES), _MOST_COPIES)
    origin = np.concatenate([np.flatnonzero(complete), *[incomplete] * copies])
    stack, weights = spins.take(origin, axis=1), np.where(complete[origin], copies, 1)
    gaps = {int(node): np.flatnonzero(stack[node] == 0) for node in np.flatnonzero(answers < len(complete))}

    def draw(node: int, margins: FloatArray | float) -> None:
        stack[node, gaps[node]] = np.where(generator.logistic(scale=0.5, size=len(gaps[node])) < margins, 1, -1)

    def redraw(node: int, theta: FloatArray) -> None:
        others = stack.take(gaps[node], axis=1)
        others[node] = 1
        draw(node, theta @ others)

    for node in gaps:
        draw(node, np.arctanh(spins[node].sum() / answers[node]))
    sweeps = 1 if (~seen).sum(axis=0).max() == 1 else _SWEEPS
    for _ in range(_rounds(seen[list(gaps)])):
        regressions = {}
        for node in gaps:
            rows = seen[node, origin]
            answered = tally(stack.compress(rows, axis=1), names, weights[rows])
            regressions[node] = _regress(answered, node, _PRIOR_PRECISION / answers[node])
        for _ in range(sweeps):
            for node, theta in regressions.items():
                redraw(node, theta)
    first = np.empty_like(spins)
    first[:, origin[: len(complete)]] = stack[:, : len(complete)]
    return checked(
        dataclasses.replace(tally(stack, names, weights), all_spins=first, size=len(complete), answers=answers)
    )


def _rounds(seen: Array) -> int:
    """Return how many rounds leave a hundredth of the error of the first draws, which ignore the other columns."""
    answered = seen.astype(np.float32)
    together = answered @ answered.T
    # Of two columns' coupling, a round keeps the error in the rows that answer one but not the other.
    kept = float(1 - (together / np.diag(together)).min())
    if kept == 0:
        return 1
    return min(math.ceil(math.log(0.01) / math.log(min(1 - (1 - kept) ** 2, 0.99))), _MOST_ROUNDS)


def _regress(sample: Sample, node: int, ridge: float) -> FloatArray:
    centre, covariance = sample.centring(fields=True)
    state, l2 = empty_model(node, centre, covariance), np.full(len(sample), ridge)
    l2[node] = 0.0
    # The loss is strongly convex, and an error of 1e-4 is far below the noise of the draws.
    solve(sample.spins, sample.shares, centre, node, state, np.zeros(len(sample)), l2, 1e-8, 200)
    return uncentred(state.solution, node, centre)
