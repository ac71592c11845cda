"""Which of an agent's Gaussian log-beliefs is the largest, and with what probability.

Two hypotheses may differ by far less than either differs from a third. So each pair's gap is followed in its own right,
and is never found by subtracting large moments.
"""

import abc

import numpy as np
from scipy.special import ndtr

from ...core.limits import require_memory
from ...core.types import Array, BoolArray, FloatArray, IntArray
from .orthants import TIE, integrate_lines, integrate_pairs, sobol_points


class Contest(abc.ABC):
    """Says which ratios and variances to follow, and turns them into probabilities.

    In the methods, ``mean`` and ``spread`` hold those along their last axis, and ``zero`` flags ruled-out hypotheses.
    """

    def ratios(self, log_beliefs: FloatArray) -> FloatArray:
        """Return the columns to follow, of which the first are the ones given."""
        return log_beliefs

    @abc.abstractmethod
    def against(self, entry: IntArray, mean: FloatArray, spread: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance of one hypothesis's lead over each."""

    @abc.abstractmethod
    def _integrate(self, mean: FloatArray, spread: FloatArray, zero: BoolArray, probability: FloatArray) -> None: ...

    def probability(self, mean: FloatArray, spread: FloatArray, zero: BoolArray) -> FloatArray:
        """Return the probability that each hypothesis is the most believed; those that are equal share theirs."""
        probability = np.zeros((mean[..., 0].size, zero.shape[-1]))
        parts: list[Array] = [np.array(part, order="C").reshape(len(probability), -1) for part in (mean, spread, zero)]
        self._integrate(parts[0], parts[1], parts[2], probability)
        total = probability.sum(axis=1, keepdims=True)
        return (probability / np.where(total > 0, total, 1)).reshape(zero.shape)

    def leads_with(
        self, confidence: float, entry: IntArray, mean: FloatArray, spread: FloatArray, zero: BoolArray
    ) -> BoolArray:
        """Return whether the given hypothesis is the most believed with at least this probability.

        It must beat every rival, and can only lose to one or another, which settles most cases without an integral.
        """
        entry = np.broadcast_to(entry % zero.shape[-1], mean.shape[:-1])
        lead, variance = self.against(entry, mean, spread)
        with np.errstate(all="ignore"):
            losing = np.where((variance > 0) | (np.abs(lead) > TIE), ndtr(-lead / np.sqrt(variance)), 0.5)
        losing[zero] = 0
        np.put_along_axis(losing, entry[..., None], np.take_along_axis(zero, entry[..., None], axis=-1), axis=-1)
        leads = np.asarray(1 - losing.sum(axis=-1) >= confidence)
        if (unclear := ~leads & (1 - losing.max(axis=-1) >= confidence)).any():
            exact = self.probability(mean[unclear], spread[unclear], zero[unclear])
            leads[unclear] = exact[np.arange(len(exact)), entry[unclear]] >= confidence
        return leads


class LineContest(Contest):
    """All evidence is a multiple of the same slopes, so log-beliefs are straight lines in one normal variable."""

    def __init__(self, slopes: FloatArray) -> None:
        self._slopes = slopes

    def against(self, entry: IntArray, mean: FloatArray, spread: FloatArray) -> tuple[FloatArray, FloatArray]:
        entry = np.broadcast_to(entry, mean.shape[:-1])[..., None]
        return np.take_along_axis(mean, entry, axis=-1) - mean, spread * (self._slopes[entry] - self._slopes) ** 2

    def _integrate(self, mean: FloatArray, spread: FloatArray, zero: BoolArray, probability: FloatArray) -> None:
        integrate_lines(mean, np.sqrt(spread[:, 0]), self._slopes, zero, probability)


class PairContest(Contest):
    """The general case, with a mean and a variance for each pair of hypotheses."""

    def __init__(self, hypotheses: int) -> None:
        self._first, self._second = np.triu_indices(hypotheses, 1)
        self._pair = np.zeros((hypotheses, hypotheses), dtype=np.intp)
        self._pair[self._first, self._second] = self._pair[self._second, self._first] = np.arange(len(self._first))
        self._sign = np.sign(np.arange(hypotheses) - np.arange(hypotheses)[:, None])

    def gaps(self, values: FloatArray) -> FloatArray:
        """Return the difference within each pair of columns."""
        return np.asarray(values[:, self._first] - values[:, self._second])

    def ratios(self, log_beliefs: FloatArray) -> FloatArray:
        return np.hstack([log_beliefs, self.gaps(log_beliefs)])

    def against(self, entry: IntArray, mean: FloatArray, spread: FloatArray) -> tuple[FloatArray, FloatArray]:
        entry = np.broadcast_to(entry, mean.shape[:-1])
        pair, sign = self._pair[entry], self._sign[entry]
        lead = np.take_along_axis(mean, len(self._pair) + pair, axis=-1)
        return sign * lead, sign**2 * np.take_along_axis(spread, pair, axis=-1)

    def _integrate(self, mean: FloatArray, spread: FloatArray, zero: BoolArray, probability: FloatArray) -> None:
        gaps = np.ascontiguousarray(mean[:, len(self._pair) :])
        integrate_pairs(gaps, spread, self._pair, zero, sobol_points(len(self._pair) - 2), probability)


def contest_for(slopes: FloatArray) -> tuple[Contest, FloatArray]:
    """Return the contest, and each agent's variances in it, from its log-likelihoods' slopes in a standard normal."""
    row, column = np.unravel_index(np.abs(slopes).argmax(), slopes.shape)
    direction = slopes[row] / (slopes[row, column] or 1)
    if np.allclose(slopes, np.outer(slopes[:, column], direction), rtol=1e-14, atol=0):
        return LineContest(direction), slopes[:, [column]] ** 2
    require_memory(24 * slopes.size * slopes.shape[1], "The agents' covariances", "Use simulate(steps, reduce=True).")
    contest = PairContest(slopes.shape[1])
    return contest, contest.gaps(slopes) ** 2
