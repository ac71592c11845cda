"""Logistic regression on the ±1 scale by Newton's method, which finds the optimum or shows that there is none."""

import contextlib
from typing import NamedTuple

import numpy as np

from ...core.types import Array, FloatArray, IntArray

_MOST_STEPS = 100
_ROWS_FOR_PREVIEW = 20_000


class Separated(Exception):
    """The likelihood rises for ever along a direction, in which ``terms`` take part."""

    def __init__(self, direction: FloatArray) -> None:
        self.terms: IntArray = np.flatnonzero(np.abs(direction) > 1e-3 * np.abs(direction).max())


class Groups(NamedTuple):
    """Rows that share an intercept: each row's group, counted from 0, and the number of groups."""

    codes: IntArray
    size: int

    def sums(self, values: Array) -> FloatArray:
        """Return each group's sum, over the last axis."""
        if self.size == 1:
            return np.asarray(values.sum(axis=-1, keepdims=True, dtype=np.float64))
        sums = [np.bincount(self.codes, row, self.size) for row in np.atleast_2d(values)]
        return np.array(sums, dtype=np.float64).reshape(*values.shape[:-1], self.size)

    def spread(self, values: FloatArray) -> FloatArray:
        """Return each row's share of values by group, in a shape that broadcasts."""
        return values if self.size == 1 else values.take(self.codes, axis=-1)


def losses(agreement: FloatArray) -> FloatArray:
    """Return −ln P(x | m) = ln(1 + exp(−2 x m)), given x m."""
    return np.asarray(np.log1p(np.exp(-2 * np.abs(agreement))) - 2 * np.minimum(agreement, 0))


def misfits(agreement: FloatArray) -> FloatArray:
    """Return 1 − tanh(x m), the size of the residual, without losing small ones to rounding."""
    return np.asarray(2 / (1 + np.exp(np.minimum(2 * agreement, 700))))


def variances(misfit: FloatArray) -> FloatArray:
    """Return 1 − tanh² m, a spin's variance given the rest. It is kept above 0, so that it can divide."""
    return np.maximum(misfit * (2 - misfit), 1e-300)


def information(design: FloatArray, weights: FloatArray | float, misfit: FloatArray) -> FloatArray:
    """Return the Hessian of the weighted loss, for a design shaped (terms, rows)."""
    scaled = design * np.sqrt(weights * misfit * (2 - misfit))
    return scaled @ scaled.T


def dependent_terms(design: FloatArray) -> IntArray:
    """Return the terms in a linear relation among the rows of a design of like scales, or none if it has full rank."""
    values, vectors = np.linalg.eigh(design @ design.T)
    return np.flatnonzero((np.abs(vectors[:, 0]) > 1e-4) & (values[0] <= 1e-12 * values[-1]))


def margins_of(design: FloatArray, theta: FloatArray, groups: Groups | None) -> FloatArray:
    """Return θ·z for each row. With groups, θ ends in an intercept for each."""
    return theta @ design if groups is None else theta[: len(design)] @ design + groups.spread(theta[len(design) :])


def _step(design: FloatArray, residual: FloatArray, variance: FloatArray, groups: Groups | None) -> Array:
    """Return Newton's step. The groups' block of the Hessian is diagonal, so they are eliminated first."""
    weighted = design * variance
    hessian, gradient = weighted @ design.T, design @ residual
    if groups is None:
        return np.linalg.solve(hessian, gradient)
    totals, sums, shortfall = groups.sums(variance), groups.sums(weighted), groups.sums(residual)
    step = np.linalg.solve(hessian - sums / totals @ sums.T, gradient - sums @ (shortfall / totals))
    return np.append(step, (shortfall - step @ sums) / totals)


def _start(design: FloatArray, outcome: Array, weights: FloatArray | float, groups: Groups | None) -> FloatArray:
    """Return the fit to a few of many rows if it is moderate, which saves about half the steps on all of them."""
    theta, few = np.zeros(len(design)), slice(None, None, 23)
    if len(outcome) >= _ROWS_FOR_PREVIEW:
        pooled = groups and Groups(np.zeros_like(groups.codes[few]), 1)
        with contextlib.suppress(Separated):
            some = design[:, few].copy(), outcome[few], np.broadcast_to(weights, len(outcome))[few]
            preview = fit_logit(*some, groups=pooled)[: len(design)]
            theta = preview if np.abs(preview).max() < 2 else theta
    if groups is None:
        return theta
    means = groups.sums(outcome) / (groups.sums(np.ones(len(outcome))) + 0.5)
    # Spread in the margins draws a mean toward 0, by about this factor.
    return np.append(theta, np.arctanh(means) * np.sqrt(1 + 1.4 * np.var(theta @ design[:, few])))


def fit_logit(
    design: FloatArray,
    outcome: Array,
    weights: FloatArray | float = 1.0,
    start: FloatArray | None = None,
    *,
    groups: Groups | None = None,
) -> FloatArray:
    """Return the θ of greatest likelihood under P(x = 1) = σ(2 θ·z), for a design (terms, rows) of full rank.

    With ``groups``, the design has no constant term, and θ ends in an intercept for each group.

    Raises:
        Separated: If no finite θ is best.
    """
    theta = _start(design, outcome, weights, groups) if start is None else start
    agreement = outcome * margins_of(design, theta, groups)
    step: Array = np.ones(len(theta))
    for _ in range(_MOST_STEPS):
        misfit = misfits(agreement)
        try:
            step = _step(design, weights * outcome * misfit, weights * variances(misfit), groups)
        except np.linalg.LinAlgError:
            break
        gain = outcome * margins_of(design, step, groups)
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
    raise Separated(step[: len(design)])
