"""The probability that a Gaussian vector leads all its rivals, to a small relative error however small it is.

The integral is taken one variable at a time (Genz, 1992), with draws tilted towards the likeliest point at which the
lead holds (after Botev, 2017), and in logs throughout. Covariances may be singular.
"""

import functools
import math

import numpy as np

from ...core.compiled import inline, kernel
from ...core.types import BoolArray, FloatArray, IntArray

#: Log-beliefs whose gap has no variance are equal if it is this small.
TIE = 1e-9
_FEWEST_POINTS, _MOST_POINTS = 256, 2**16
# e to the minus this is 0 in floats.
_UNDERFLOW = 750.0
_LOG_ROOT_TAU = math.log(math.tau) / 2


@functools.cache
def sobol_points(dimensions: int) -> FloatArray:
    """Return fixed points in the unit cube, of which the first 2ⁿ are evenly spread for every n."""
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(dimensions, seed=0).random(_MOST_POINTS) + 2.0**-32)


@kernel
def _log_tail(x: float) -> float:
    """Return ln P(Z > x)."""
    if x < 30:
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    inverse = 1 / (x * x)
    return -x * x / 2 - math.log(x) - _LOG_ROOT_TAU + math.log1p(inverse * (inverse * (3 - 15 * inverse) - 1))


@inline
def _quantile(log_tail: float) -> float:
    """Return the x with this ``_log_tail``: Hastings's approximation, then a step of Newton's method."""
    sign = 1.0
    if log_tail > -math.log(2):
        sign, log_tail = -1.0, math.log(-math.expm1(log_tail))
    t = math.sqrt(-2 * log_tail)
    x = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    reached = _log_tail(x)
    return sign * (x + (reached - log_tail) * math.exp(reached + x * x / 2 + _LOG_ROOT_TAU))


@kernel
def _between(low: float, high: float, uniform: float) -> tuple[float, float]:
    """Return ln P(low < Z < high), and that quantile of Z within the interval, unless ``uniform`` is negative."""
    # Mirrored into the upper tail, where small probabilities keep their digits.
    sign = 1.0
    if low + high < 0:
        sign, low, high, uniform = -1.0, -high, -low, 1 - uniform if uniform >= 0 else uniform
    beyond = _log_tail(low)
    share = 1.0 if high == np.inf else -math.expm1(_log_tail(high) - beyond)
    draw = sign * _quantile(beyond + math.log1p(-uniform * share)) if uniform >= 0 else 0.0
    return beyond + math.log(share), draw


@kernel
def integrate_lines(
    mean: FloatArray, sd: FloatArray, slopes: FloatArray, zero: BoolArray, probability: FloatArray
) -> None:
    """For log-beliefs mean + sd · slopes · Z: each is on top over one interval of Z, whose probability is exact."""
    for case in range(len(mean)):
        for entry in range(len(slopes)):
            low, high, sharing = -np.inf, -np.inf if zero[case, entry] else np.inf, 0
            for rival in range(len(slopes)):
                if zero[case, rival]:
                    continue
                lead, slope = mean[case, entry] - mean[case, rival], sd[case] * (slopes[entry] - slopes[rival])
                if slope == 0:
                    tie = TIE + 1e-13 * abs(mean[case, entry])
                    sharing += abs(lead) <= tie
                    high = -np.inf if lead < -tie else high
                elif slope > 0:
                    low = max(low, -lead / slope)
                else:
                    high = min(high, -lead / slope)
            if low < high:
                probability[case, entry] = math.exp(_between(low, high, -1.0)[0]) / sharing


@kernel
def integrate_pairs(
    gaps: FloatArray, spread: FloatArray, pair: IntArray, zero: BoolArray, points: FloatArray, probability: FloatArray
) -> None:
    """For the mean and variance of z_i − z_j, with i < j, in column ``pair[i, j]`` of ``gaps`` and ``spread``."""
    size = len(pair)
    rivals, leads, correlation = np.empty(size, np.int64), np.empty(size), np.empty((size, size))
    for case in range(len(gaps)):
        for entry in range(size):
            count, sharing = 0, 1
            is_lost = zero[case, entry]
            for rival in range(size):
                if rival != entry and not zero[case, rival]:
                    lead = gaps[case, pair[entry, rival]] * (1 if entry < rival else -1)
                    variance = spread[case, pair[entry, rival]]
                    if variance > 0:
                        rivals[count], leads[count] = rival, lead / math.sqrt(variance)
                        count += 1
                    else:
                        sharing += abs(lead) <= TIE
                        is_lost = is_lost or lead < -TIE
            for i in range(count):
                for j in range(count):
                    first, second = spread[case, pair[entry, rivals[i]]], spread[case, pair[entry, rivals[j]]]
                    apart = spread[case, pair[rivals[i], rivals[j]]] if i != j else 0.0
                    covariance = (max(first, second) - apart + min(first, second)) / 2
                    correlation[i, j] = min(max(covariance / (math.sqrt(first) * math.sqrt(second)), -1.0), 1.0)
            if not is_lost:
                probability[case, entry] = _orthant(leads[:count], correlation, points) / sharing


@kernel
def _orthant(leads: FloatArray, correlation: FloatArray, points: FloatArray) -> float:
    """Return P(leads + Z > 0 in every entry), for standard normals Z with this correlation."""
    multipliers = np.zeros(len(leads))
    if not _find_likeliest_point(leads, correlation, multipliers):
        return 0.0
    factor, last, tilt = _separate(leads, correlation, multipliers)
    draws, total, earlier = np.zeros(len(tilt)), 0.0, 0.0
    for point in range(len(points)):
        log_weight = 0.0
        for axis in range(len(tilt)):
            low, high = -np.inf, np.inf
            for rival in range(len(leads)):
                if last[rival] == axis:
                    lead = leads[rival]
                    for before in range(axis):
                        lead += factor[rival, before] * draws[before]
                    bound = -lead / factor[rival, axis]
                    low, high = (max(low, bound), high) if factor[rival, axis] > 0 else (low, min(high, bound))
            if not low < high:
                log_weight = -np.inf
                break
            is_last = axis == len(tilt) - 1
            shift = 0.0 if is_last else tilt[axis]
            log_mass, draw = _between(low - shift, high - shift, -1.0 if is_last else points[point, axis])
            draws[axis] = shift + draw
            log_weight += log_mass - shift * (shift / 2 + draw)
        total += math.exp(log_weight) if log_weight > -_UNDERFLOW else 0.0
        if len(tilt) <= 1:
            return total
        if point & (point + 1) == 0:
            estimate = total / (point + 1)
            if point + 1 >= _FEWEST_POINTS and abs(estimate - earlier) < min(2e-4, 4e-3 * estimate):
                return estimate
            earlier = estimate
    return earlier


@kernel
def _find_likeliest_point(leads: FloatArray, correlation: FloatArray, multipliers: FloatArray) -> bool:
    """Find each rival's Lagrange multiplier there (Hildreth, 1957); return False if its density is 0 in floats."""
    distance = 0.0
    for _ in range(200_000):
        largest = 0.0
        for rival in range(len(leads)):
            slack = leads[rival]
            for other in range(len(leads)):
                slack += correlation[rival, other] * multipliers[other]
            change = max(-slack, -multipliers[rival])
            multipliers[rival] += change
            distance -= change * (slack + change / 2)
            largest = max(largest, abs(change))
        if largest < 1e-7 or distance > _UNDERFLOW:
            break
    return distance <= _UNDERFLOW


@kernel
def _separate(
    leads: FloatArray, correlation: FloatArray, multipliers: FloatArray
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Return a factor of the correlation, the last axis that each rival depends on, and each axis's tilt.

    The rivals that bind at the likeliest point get the first axes. A rival that is nearly fixed by earlier ones gets
    an axis ahead of them all, so that it narrows their interval and does not reject their draws.
    """
    count = len(leads)
    columns, left = np.zeros((count, count)), np.ones(count)
    shifts, is_minor = np.zeros(count), np.zeros(count, np.bool_)
    rank = 0
    while True:
        pivot, urgency = -1, -np.inf
        for rival in range(count):
            own = 2e6 + multipliers[rival] if multipliers[rival] > 0 else 1e6 if left[rival] < 0.1 else -leads[rival]
            if left[rival] > 1e-13 and own > urgency:
                pivot, urgency = rival, own
        if pivot < 0:
            break
        is_minor[rank], scale = urgency == 1e6, math.sqrt(left[pivot])
        for rival in range(count):
            if left[rival] > 1e-13:
                value = correlation[rival, pivot]
                for axis in range(rank):
                    value -= columns[rival, axis] * columns[pivot, axis]
                columns[rival, rank] = value / scale
                left[rival] -= columns[rival, rank] ** 2
                shifts[rank] += multipliers[rival] * columns[rival, rank] if rival != pivot else 0.0
        left[pivot], rank = 0.0, rank + 1
    factor, last, tilt, place = np.zeros((count, rank)), np.zeros(count, np.int64), np.zeros(rank), 0
    for turn in range(2 * rank):
        axis = turn % rank
        if is_minor[axis] == (turn < rank):
            for rival in range(count):
                factor[rival, place] = columns[rival, axis]
                last[rival] = place if abs(columns[rival, axis]) > 1e-9 else last[rival]
            tilt[place], place = shifts[axis], place + 1
    return factor, last, tilt
