"""The probability that each entry of a Gaussian vector is the largest, even if its covariance is singular."""

import functools
import math

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.compiled import kernel
from ...core.types import BoolArray, FloatArray, IntArray

_POINTS = 2048
_TIE = 1e-9


def largest_probability(mean: FloatArray, basis: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return the probabilities for z = mean + basis · y, where y has mean 0; entries that are equal share theirs.

    Along y's main axis the entries are straight lines, and each is on top over one interval, whose probability is
    exact. Any further axes are averaged over fixed Sobol points.

    Args:
        mean: (..., hypotheses), which may hold −∞.
        basis: (hypotheses, rank).
        covariance: Of y, (..., rank, rank).
    """
    rank = basis.shape[1]
    variances, axes = np.linalg.eigh(covariance.reshape(-1, rank, rank))
    variances = np.where(variances > 1e-13 * variances[:, -1:], variances, 0)
    loadings = np.ascontiguousarray((basis @ (axes * np.sqrt(np.abs(variances))[:, None, :]))[..., ::-1])
    probability = np.zeros(loadings.shape[:2])
    ranks = np.count_nonzero(variances, axis=1)
    _integrate(np.ascontiguousarray(mean).reshape(probability.shape), loadings, ranks, _points(rank - 1), probability)
    return probability.reshape(mean.shape)


def leads_with(
    confidence: float, entry: IntArray, mean: FloatArray, basis: FloatArray, covariance: FloatArray
) -> BoolArray:
    """Return whether the given entry of each vector is the largest with at least this probability.

    It must beat every rival, and can only lose to one or another, which settles most cases without an integral.
    """
    entry = np.broadcast_to(entry, mean.shape[:-1])
    apart = basis[entry][..., None, :] - basis
    with np.errstate(all="ignore"):
        lead = np.take_along_axis(mean, entry[..., None], axis=-1) - mean
        sd = np.sqrt(np.abs(((apart @ covariance) * apart).sum(axis=-1)))
        losing = np.where(np.maximum(np.abs(lead), sd) > _TIE, ndtr(-lead / sd), 0.5)
    np.put_along_axis(losing, entry[..., None], 0, axis=-1)
    leads = np.asarray(1 - losing.sum(axis=-1) >= confidence)
    if (unclear := ~leads & (1 - losing.max(axis=-1) >= confidence)).any():
        exact = largest_probability(mean[unclear], basis, covariance[unclear])
        leads[unclear] = exact[np.arange(len(exact)), entry[unclear]] >= confidence
    return leads


@functools.cache
def _points(dimensions: int) -> FloatArray:
    if not dimensions:
        return np.zeros((1, 0))
    from scipy.stats import qmc

    return np.asarray(ndtri(qmc.Sobol(dimensions, scramble=False).random(_POINTS) + 0.5 / _POINTS))


@kernel
def _integrate(
    mean: FloatArray, loadings: FloatArray, ranks: IntArray, points: FloatArray, probability: FloatArray
) -> None:
    hypotheses = mean.shape[1]
    height = np.empty(hypotheses)
    for case in range(len(mean)):
        count = len(points) if ranks[case] > 1 else 1
        for point in range(count):
            for entry in range(hypotheses):
                height[entry] = mean[case, entry]
                for axis in range(1, int(ranks[case])):
                    height[entry] += loadings[case, entry, axis] * points[point, axis - 1]
            for entry in range(hypotheses):
                low, high, sharing = -np.inf, np.inf if height[entry] > -np.inf else -np.inf, 0
                for rival in range(hypotheses):
                    lead = height[entry] - height[rival]
                    slope = loadings[case, entry, 0] - loadings[case, rival, 0]
                    if abs(slope) <= _TIE:
                        sharing += abs(lead) <= _TIE + 1e-13 * abs(height[entry])
                        high = -np.inf if lead < -_TIE - 1e-13 * abs(height[entry]) else high
                    elif slope > 0:
                        low = max(low, -lead / slope)
                    else:
                        high = min(high, -lead / slope)
                    if not low < high:
                        break
                if low < high:
                    # Mirrored into the lower tail, where small probabilities keep their digits.
                    low, high = (-high, -low) if low > 0 else (low, high)
                    mass = math.erfc(-high / math.sqrt(2)) - math.erfc(-low / math.sqrt(2))
                    probability[case, entry] += mass / (2 * sharing * count)
