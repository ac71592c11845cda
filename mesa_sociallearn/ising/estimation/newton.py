"""Logistic regression on the ±1 scale by Newton's method, which finds the optimum or shows that there is none."""

import numpy as np

from ...core.types import Array, FloatArray, IntArray

_MOST_STEPS = 100
_ROWS_FOR_PREVIEW = 20_000


class Separated(Exception):
    """The likelihood rises for ever along a direction, in which ``terms`` take part."""

    def __init__(self, direction: FloatArray) -> None:
        self.terms: IntArray = np.flatnonzero(np.abs(direction) > 1e-3 * np.abs(direction).max())


def losses(agreement: FloatArray) -> FloatArray:
    """Return −ln P(x | m) = ln(1 + exp(−2 x m)), given x m."""
    return np.asarray(np.log1p(np.exp(-2 * np.abs(agreement))) - 2 * np.minimum(agreement, 0))


def misfits(agreement: FloatArray) -> FloatArray:
    """Return 1 − tanh(x m), the size of the residual, without losing small ones to rounding."""
    return np.asarray(2 / (1 + np.exp(np.minimum(2 * agreement, 700))))


def information(design: FloatArray, weights: FloatArray | float, misfit: FloatArray) -> FloatArray:
    """Return the Hessian of the weighted loss, for a design shaped (terms, rows)."""
    scaled = design * np.sqrt(weights * misfit * (2 - misfit))
    return scaled @ scaled.T


def dependent_terms(design: FloatArray) -> IntArray:
    """Return the terms in a linear relation among the rows of a design of like scales, or none if it has full rank."""
    values, vectors = np.linalg.eigh(design @ design.T)
    return np.flatnonzero((np.abs(vectors[:, 0]) > 1e-4) & (values[0] <= 1e-12 * values[-1]))


def _preview(design: FloatArray, outcome: Array, weights: FloatArray | float) -> FloatArray | None:
    """Return the fit to a few of the rows if it is moderate, which saves about half the steps on all of them."""
    few = slice(None, None, 23)
    try:
        theta = fit_logit(design[:, few].copy(), outcome[few], np.broadcast_to(weights, len(outcome))[few])
    except Separated:
        return None
    return theta if np.abs(theta).max() < 2 else None


def fit_logit(
    design: FloatArray, outcome: Array, weights: FloatArray | float = 1.0, start: FloatArray | None = None
) -> FloatArray:
    """Return the θ of greatest likelihood under P(x = 1) = σ(2 θ·z), for a design (terms, rows) of full rank.

    Raises:
        Separated: If no finite θ is best.
    """
    if start is None and len(outcome) >= _ROWS_FOR_PREVIEW:
        start = _preview(design, outcome, weights)
    theta = np.zeros(len(design)) if start is None else start
    agreement = outcome * (theta @ design)
    step: Array = np.ones(len(design))
    for _ in range(_MOST_STEPS):
        misfit = misfits(agreement)
        try:
            step = np.linalg.solve(information(design, weights, misfit), design @ (weights * outcome * misfit))
        except np.linalg.LinAlgError:
            break
        gain = outcome * (step @ design)
        least, most = gain.min(), gain.max()
        if max(most, -least) < 1e-5:
            return theta + step
        if least > -1e-8 * most or not np.isfinite(most):
            # No row loses by this step, however long it is made.
            break
        # A step that moves no margin by more than a half always lowers the loss.
        while max(most, -least) > 0.5 and np.sum(weights * (losses(agreement + gain) - losses(agreement))) > 0:
            step, gain, least, most = step / 2, gain / 2, least / 2, most / 2
        theta, agreement = theta + step, agreement + gain
    raise Separated(step)
