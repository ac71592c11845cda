"""Expectations under a true distribution, by sums or double-exponential quadrature, for many agents at once.

SciPy's ``tanhsinh`` reports the same failure for an infinite integral as for a finite one with poles at its ends, and
the theory must tell them apart.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ...core.threads import parallel_map
from ...core.types import BoolArray, FloatArray
from ..distribution import Distribution

#: Takes ln f (points, agents, 1) and ln L (points, agents, hypotheses), and returns (points, agents, width).
Integrand = Callable[[FloatArray, FloatArray], FloatArray]
#: New points and their weights, each (points, agents), and the factor that the sum so far takes.
Level = tuple[FloatArray, FloatArray, float]

# Each halving of the spacing about squares the error, so what is left is far below the last change.
_CONTINUOUS_CHANGE, _DISCRETE_CHANGE, _ROUGH_CHANGE = 1e-7, 1e-10, 0.1
# Nodes reach 1e50 scales into a tail, and to within 1e-100 of a finite end.
_REACH = 5.0
_NUMBERS_AT_ONCE = 2**20


def expectation(
    truth: Distribution, likelihood: Distribution, integrand: Integrand, width: int, rough: bool = False
) -> FloatArray:
    """Return E[integrand] under each agent's truth, (agents, width); ∞ where it does not exist.

    It is NaN if the truth's own probability does not come to 1.
    Agents with equal parameters are integrated once. ``rough`` is only good for telling finite from infinite.
    """
    agents, hypotheses = likelihood.shape
    parameters = np.hstack([part.reshape(agents, -1) for part in (*truth.parameters, *likelihood.parameters)])
    keys = np.ascontiguousarray(parameters, dtype=np.float64).view(f"V{8 * parameters.shape[1]}")[:, 0]
    _, distinct, copies = np.unique(keys, return_index=True, return_inverse=True)
    batch = max(1, _NUMBERS_AT_ONCE // (64 * max(width, hypotheses)))
    batches = [distinct[first : first + batch] for first in range(0, len(distinct), batch)]
    results = parallel_map(lambda rows: _integrate(truth[rows], likelihood[rows], integrand, width, rough), batches)
    return np.concatenate(results)[copies]


def outside_support(truth: Distribution, likelihood: Distribution) -> BoolArray:
    """Return, for each agent and hypothesis, whether the truth reaches beyond what the hypothesis allows."""
    (low, high), (least, most) = truth.support(), likelihood.support()
    slack = 1e-12 * np.where(np.isfinite(high - low), high - low, 0)
    beyond = ((low + slack)[:, None] < least) | ((high - slack)[:, None] > most)
    return np.asarray(beyond | (likelihood.discrete and not truth.discrete))


def _integrate(
    truth: Distribution, likelihood: Distribution, integrand: Integrand, width: int, rough: bool
) -> FloatArray:
    def add_up(points: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the weighted sums, with the probability that they cover in a last column."""
        total = np.zeros((points.shape[1], width + 1))
        stride = max(1, _NUMBERS_AT_ONCE // (points.shape[1] * max(width, likelihood.shape[1])))
        for first in range(0, len(points), stride):
            x, weight = points[first : first + stride], weights[first : first + stride]
            log_truth = truth.log_density(x)
            mass = np.nan_to_num(weight * np.exp(log_truth), nan=0, posinf=0)
            values = integrand(log_truth[..., None], likelihood.log_density(x[..., None]))
            # Far out, a density underflows before its logarithm is taken; ``outside_support`` finds the true zeros.
            values = np.where(np.isfinite(values), values, np.where(mass > 1e-13, np.inf, 0)[..., None])
            total[:, :-1] += np.einsum("pa,paw->aw", mass, values)
            total[:, -1] += mass.sum(axis=0)
        return total

    with np.errstate(all="ignore"):
        breaks = None if truth.discrete else _breaks(truth, None if rough else likelihood)
        change = _ROUGH_CHANGE if rough else _DISCRETE_CHANGE if truth.discrete else _CONTINUOUS_CHANGE
        total = previous = np.zeros((truth.shape[0], width + 1))
        for points, weights, factor in _outcomes(truth) if breaks is None else _refinements(breaks):
            previous, total = total, factor * total + add_up(points, weights)
            moving = np.abs(total - previous) > change * np.abs(total) + 1e-15
            covered = np.abs(total[:, -1:] - 1) < 1e-3
            if covered.all() and not moving.any():
                break
        if breaks is not None:
            farthest = add_up(*_nodes(breaks, np.array([-_REACH, _REACH])))
        else:
            farthest = (total - previous) * (not rough or moving.any()) * previous[:, -1:]
        diverges = np.abs(farthest) > 0.01 * np.abs(total) + 1e-9
        return np.asarray(np.where(covered, np.where(diverges, np.inf, total / total[:, -1:]), np.nan)[:, :-1])


def _outcomes(truth: Distribution) -> Iterator[Level]:
    """Yield a discrete truth's outcomes: all at once if they are listed, or else in widening rings."""
    if (points := truth.outcomes()) is not None:
        yield points, np.ones_like(points), 1.0
    else:
        landmarks = truth.landmarks()
        centre = np.round(landmarks[len(landmarks) // 2])
        offsets = np.arange(-15, 16)
        for power in range(4, 22):
            points = offsets[:, None] + centre
            yield points, np.ones_like(points), 1.0
            offsets = np.outer([-1, 1], np.arange(2**power, 2 ** (power + 1))).ravel()


def _breaks(truth: Distribution, likelihood: Distribution | None) -> FloatArray:
    """Return where to cut the line, (cuts, agents): the truth's ends and bulk, and each density's likely kink."""
    cuts = truth.landmarks()
    low, high = cuts[0], cuts[-1]
    if likelihood is not None and not likelihood.discrete:
        cuts += [*truth.kinks(), *(column for kink in likelihood.kinks() for column in kink.T)]
    return np.sort(np.clip(cuts, low, high), axis=0)


def _refinements(breaks: FloatArray) -> Iterator[Level]:
    """Yield the trapezoidal rule's nodes, halving its spacing each time."""
    for level in range(1, 10):
        spacing = 2.0**-level
        places = np.arange(-_REACH + spacing, _REACH, spacing * min(level, 2))
        points, weights = _nodes(breaks, places)
        yield points, weights * spacing, 0.5


def _nodes(breaks: FloatArray, places: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Map places on the line into every piece, by tanh-sinh if it is finite and by exp-sinh if not."""
    low, high = breaks[:-1], breaks[1:]
    used = (high > low).any(axis=1)
    low, high = low[used], high[used]
    scale = np.where(np.isfinite(high - low), high - low, 0).sum(axis=0)
    places = places[:, None, None]
    growth, speed = np.exp(np.pi / 2 * np.sinh(places)), np.pi / 2 * np.cosh(places)
    gap = (high - low) / (1 + np.maximum(growth, 1 / growth) ** 2)
    points = np.where(places < 0, low + gap, high - gap)
    weights = (high - low) * 2 * speed / (growth + 1 / growth) ** 2
    points = np.where(np.isinf(low), high - scale * growth, np.where(np.isinf(high), low + scale * growth, points))
    weights = np.where(np.isinf(high - low), scale * growth * speed, weights)
    # A node that rounds onto an end of its piece adds nothing, unless it meets an infinite density there.
    weights = np.where((points > low) & (points < high), weights, 0)
    counts = weights.any(axis=2)
    return points[counts], weights[counts]
