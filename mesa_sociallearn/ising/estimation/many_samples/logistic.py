"""Node-wise logistic regression. Row i of a result holds node i's coefficients, with its intercept on the diagonal."""

import numpy as np

from ....core.errors import listing
from ....core.types import BoolArray, FloatArray
from ..newton import Separated, dependent_terms, fit_logit
from ..replicates import NoEstimate
from .sample import Sample
from .solver import empty_model, solve, uncentred

# The last step's δᵀHδ, which leaves coefficients right to about seven places.
_TOLERANCE = 1e-13
_PENALISED_TOLERANCE = 1e-16
_QUICK_STEPS = 60
MOST_STEPS = 5000


def not_converged(sample: Sample, node: int) -> NoEstimate:
    """Return the error for a penalised regression that did not settle."""
    return NoEstimate(
        f"The regression of {sample.names[node]!r} did not converge: the other columns predict it almost perfectly. "
        "Use a stronger penalty, or leave it out.",
        "no convergence",
    )


def fit_penalised(sample: Sample, fields: bool, penalty: str, strength: float) -> FloatArray:
    """Minimise each node's mean loss plus strength × ‖θ‖₁, or × ‖θ‖² / 2. Intercepts go free."""
    centre, covariance = sample.centring(fields)
    nodewise = np.empty_like(covariance)

    def regress(node: int) -> None:
        l1, l2 = (np.full(len(sample), strength * (penalty == kind)) for kind in ("l1", "l2"))
        l1[node], l2[node] = 0.0 if fields else np.inf, 0.0
        state = empty_model(node, centre, covariance)
        if not solve(sample.spins, sample.shares, centre, node, state, l1, l2, _PENALISED_TOLERANCE, MOST_STEPS):
            raise not_converged(sample, node)
        nodewise[node] = uncentred(state.solution, node, centre)

    sample.each_node(regress)
    return nodewise


def fit_unpenalised(sample: Sample, free: BoolArray) -> FloatArray:
    """Maximise each node's likelihood over the coefficients marked ``free``; the diagonal marks the fields.

    Raises:
        NoEstimate: If some node has no finite optimum, or more than one.
    """
    _refuse_empty_cells(sample, free)
    centre, covariance = sample.centring(bool(free[0, 0]))
    nodewise = np.zeros_like(covariance)
    failures: dict[int, NoEstimate] = {}
    # Along a separating direction the gradient's length is at least this times the smallest residual, so a shorter
    # gradient proves that the optimum is finite.
    least_slope = min(np.linalg.eigvalsh(covariance)[0], 1.0) / (2 * np.sqrt(len(sample)))
    barred, no_ridge = np.where(free, 0.0, np.inf), np.zeros(len(sample))

    def regress(node: int) -> None:
        if not free[node].any() or node > min(list(failures), default=node):
            return
        state = empty_model(node, centre, covariance)
        for tolerance in (_TOLERANCE, 1e-4 * _TOLERANCE, 1e-8 * _TOLERANCE):
            if not solve(
                sample.spins, sample.shares, centre, node, state, barred[node], no_ridge, tolerance, _QUICK_STEPS
            ):
                break
            if np.linalg.norm(state.gradient[free[node]]) < least_slope * state.values[2]:
                nodewise[node] = uncentred(state.solution, node, centre)
                return
        try:
            nodewise[node, free[node]] = fit_exactly(sample, node, free[node], uncentred(state.point, node, centre))
        except NoEstimate as failure:
            failures[node] = failure

    sample.each_node(regress)
    if failures:
        # Always the first node's, so that the message does not depend on the threads.
        raise failures[min(failures)]
    return nodewise


_REMEDY = "Use the lasso without a refit, add an l2 penalty to the logistic method, or leave one of these columns out."


def _refuse_empty_cells(sample: Sample, free: BoolArray) -> None:
    """Name the commonest and plainest kind of separation, which needs a field to show."""
    if free[0, 0] and (gaps := [sentence for i, j, sentence in sample.empty_cells() if free[i, j]]):
        more = f" (and {len(gaps) - 3:,} more pairs)" if gaps[3:] else ""
        raise NoEstimate(
            f"No finite unpenalised fit exists (separation): {'; '.join(gaps[:3])}{more}. {_REMEDY}", "separation"
        )


def fit_exactly(sample: Sample, node: int, free: BoolArray, guess: FloatArray) -> FloatArray:
    """Return one node's free coefficients by Newton's method, or raise ``NoEstimate`` with the columns at fault."""
    terms = np.flatnonzero(free)
    design = sample.design(node)[terms]
    if len(dependent := terms[dependent_terms(design)]):
        raise NoEstimate(
            f"Columns {listing([sample.names[term] for term in dependent if term != node])} are linearly dependent, as "
            f"the dummies of one question are, or as any are with too few rows, so no unique fit exists. {_REMEDY}",
            "dependent columns",
        )
    # From far out along a separating direction, rounding would hide the way on.
    start = guess[terms] if np.abs(guess).max() < 2 else None
    try:
        return fit_logit(design, sample.spins[node], sample.shares, start)
    except Separated as separation:
        others = [sample.names[term] for term in terms[separation.terms] if term != node]
        raise NoEstimate(
            f"No finite unpenalised fit exists (separation): in some rows, {sample.names[node]!r} is predicted "
            f"without error from {listing(others)}. {_REMEDY}",
            "separation",
        ) from None
