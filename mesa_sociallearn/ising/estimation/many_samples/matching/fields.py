"""The fields at which given couplings have given means: those of greatest likelihood.

Large models take Newton steps on independent draws. A far mode makes the means almost jump as the fields move, so a
step that overshoots is bisected. Once the answer is near enough to be reached by reweighting the draws, it is.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from .....core.threads import one_blas_thread
from .....core.types import Array, FloatArray, Progress
from ....sampling.diagnostics import ConvergenceError
from ....sampling.draws import draw
from ....sampling.exact import EXACT_LIMIT
from ....sampling.moves import Tempering
from ....sampling.system import SpinSystem
from ...replicates import NoEstimate
from .exact import match_exactly
from .target import Target

_MOST_ROUNDS = 40
# Reweighted draws must be worth this share of their number.
_LEAST_WORTH = 0.3
# Draws this many sweeps apart are too dear to make in the usual number.
_SLOW, _MOST_SLOW_DRAWS = 50, 32_000
# So are those by tempering, each of whose sweeps runs a ladder of chains.
_MOST_TEMPERED_DRAWS = 64_000


@one_blas_thread()
def matching_fields(
    coupling: FloatArray,
    means: FloatArray,
    start: FloatArray | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    rows: int = 500,
) -> FloatArray:
    """Return the fields with which these couplings give these means: exactly up to 25 nodes, and beyond by sampling.

    Args:
        coupling: A symmetric matrix.
        means: E x_i, strictly between −1 and 1.
        start: A first guess; by default, the mean-field one.
        seed: Seeds the draws.
        progress: Called with 1 after each step.
        rows: The size of the sample that has these means. The draws are up to 16 times as many.

    Raises:
        NoEstimate: If the model cannot be sampled, or the steps do not settle.
    """
    field = np.arctanh(means) - coupling @ means if start is None else start
    if len(means) <= EXACT_LIMIT:
        return match_exactly(coupling, field, Target(means, coupling, np.zeros(coupling.shape, bool)), progress)[1]
    try:
        return _by_sampling(coupling, field, means, rows, np.random.default_rng(seed), progress)
    except ConvergenceError as error:
        raise NoEstimate("Its Markov chains do not converge, so its means are unknown.", "no convergence") from error


class _Line(NamedTuple):
    """A Newton step under way: where it began, the likelihood's slope along it there, and the part still in doubt."""

    origin: FloatArray
    step: FloatArray
    slope: float
    low: float = 0.0
    high: float = 1.0
    at: float = 1.0


def _by_sampling(
    coupling: FloatArray,
    field: FloatArray,
    means: FloatArray,
    rows: int,
    generator: np.random.Generator,
    progress: Progress | None,
) -> FloatArray:
    matrix, line = sparse.csr_array(coupling), None
    draws = max(1024, 8 * len(means))
    enough = max(min(16 * rows, 10_000_000 // len(means)), 4 * draws)
    for _ in range(_MOST_ROUNDS):
        spins, diagnostics = draw(SpinSystem(matrix, field), draws, "auto", 1.0, generator, None)
        if progress:
            progress(1)
        gaps = spins - means.astype(np.float32)
        if (shift := _reweighted(gaps, means)) is not None:
            field, line = field + shift, None
            last = min(enough, _MOST_TEMPERED_DRAWS) if diagnostics.method == Tempering.name else enough
            last = min(last, _MOST_SLOW_DRAWS) if diagnostics.thinning > _SLOW else last
            if draws >= last:
                return field + _polish(coupling, field, spins, special.softmax(gaps @ shift.astype(np.float32)), means)
            draws = last if 12 * draws > last else 6 * draws
            continue
        slope = -float(gaps.mean(axis=0) @ line.step) if line else 0.0
        if line and abs(slope) > line.slope / 2 and (slope < 0 or line.at < 1) and line.high - line.low > 0.01:
            low, high = (line.low, line.at) if slope < 0 else (line.at, line.high)
            line = line._replace(low=low, high=high, at=(low + high) / 2)
        else:
            step, gain = _newton(gaps, np.full(draws, 1 / draws), means)
            scale = min(1 / np.abs(step).max(), 1.0)
            line = _Line(field, scale * step, scale * gain)
        field = line.origin + line.at * line.step
    raise NoEstimate("Its means jump between modes as the fields change.", "no convergence")


def _moments(gaps: Array, weights: FloatArray, means: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean of these gaps, and their covariance."""
    offset = (weights.astype(np.float32) @ gaps).astype(float)
    scaled = gaps * np.sqrt(weights, dtype=np.float32)[:, None]
    # The added variance stands in for spins that hardly moved in these draws.
    return offset, scaled.T @ scaled - np.outer(offset, offset) + np.diag(0.02 * (1 - means**2))


def _newton(gaps: Array, weights: FloatArray, means: FloatArray) -> tuple[FloatArray, float]:
    """Return the step that would bring the weighted mean of these gaps to 0, and the likelihood's slope along it."""
    offset, covariance = _moments(gaps, weights, means)
    step = -np.asarray(np.linalg.solve(covariance, offset), float)
    return step, float(-step @ offset)


def _polish(coupling: FloatArray, field: FloatArray, spins: Array, weights: Array, means: FloatArray) -> FloatArray:
    """Return a last step, from each spin's mean given the others, which is far less noisy than the spin."""
    expected = weights @ np.tanh(spins @ coupling.astype(np.float32) + field.astype(np.float32))
    covariance = _moments(spins - means.astype(np.float32), weights, means)[1]
    return np.asarray(np.linalg.solve(covariance, means - expected), float)


def _reweighted(gaps: Array, means: FloatArray) -> FloatArray | None:
    """Return the shift of the fields that reweights these gaps to a mean of 0, unless too few would bear the weight."""
    shift, exponents = np.zeros(len(means)), np.zeros(len(gaps))
    for _ in range(30):
        weights = special.softmax(exponents)
        if weights @ weights * len(gaps) * _LEAST_WORTH > 1:
            break
        step, gain = _newton(gaps, weights, means)
        if gain * len(gaps) < 0.01:
            return shift + step
        change = gaps @ step.astype(np.float32)
        while special.logsumexp(exponents + change) > special.logsumexp(exponents) + 1e-9:
            step, change = step / 2, change / 2
        shift, exponents = shift + step, exponents + change
    return None
