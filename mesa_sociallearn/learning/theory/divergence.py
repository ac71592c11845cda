"""What one observation tells an agent, on average and in its spread: equation (3), and the second moments."""

from collections.abc import Iterator

import numpy as np

from ...core.types import FloatArray, IntArray
from ..distribution import Distribution
from ..process.assignment import Assignment
from .quadrature import expectation, outside_support


def pairs(truth: Assignment, likelihood: Assignment) -> Iterator[tuple[IntArray, Distribution, Distribution]]:
    """Yield the rows, truths and likelihoods of each combination of families in use."""
    if truth.only is not None and likelihood.only is not None:
        yield likelihood.parts[0].rows, truth.only, likelihood.only
        return
    for rows, family in likelihood.parts:
        for positions, true in truth.among(rows):
            yield rows[positions], true, family[positions]


def divergences(truth: Assignment, likelihood: Assignment, rough: bool = False) -> FloatArray:
    """Return D_k(θ) = E_k[ln f_k / L_k(θ)], (agents, hypotheses), which may be ∞.

    It is in closed form where one is known, and otherwise by quadrature; ``rough`` quadrature only tells finite from
    infinite. A discrete truth under a continuous likelihood shifts an agent's divergences alike, which no belief sees.
    """
    result = np.empty((len(likelihood), likelihood.parts[0].distribution.shape[1]))
    for rows, true, family in pairs(truth, likelihood):
        with np.errstate(over="ignore"):
            values = family.divergence(true[:, None])
        if values is None:
            values = expectation(true, family, np.subtract, family.shape[1], rough)
            values[outside_support(true, family)] = np.inf
        result[rows] = values
    return result


def ratio_covariance(
    truth: Assignment, likelihood: Assignment, reference: int, first: IntArray, second: IntArray
) -> FloatArray:
    """Return the covariance of ln L(θ)/L(reference) at θ = first[i] and θ = second[i], as (agents, i); ∞ if none."""

    def moments(_: FloatArray, log_likelihood: FloatArray) -> FloatArray:
        ratios = log_likelihood - log_likelihood[..., reference, None]
        return np.concatenate([ratios[..., first] * ratios[..., second], ratios], axis=-1)

    result = np.empty((len(likelihood), len(first)))
    for rows, true, family in pairs(truth, likelihood):
        with np.errstate(all="ignore"):
            if (terms := family.fluctuations(true[:, None])) is not None:
                ratios = [term - term[:, reference, None] for term in terms]
                values = sum(ratio[:, first] * ratio[:, second] for ratio in ratios)
            else:
                products, mean = np.split(
                    expectation(true, family, moments, len(first) + family.shape[1]), [len(first)], axis=1
                )
                values = products - mean[:, first] * mean[:, second]
        result[rows] = np.where(np.isfinite(values), values, np.inf)
    return result
