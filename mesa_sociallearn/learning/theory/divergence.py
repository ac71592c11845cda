"""What one observation tells an agent, on average and in its spread: equation (3), and the second moments."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from ...core.types import FloatArray, IntArray
from ..likelihoods import Categorical, Distribution, Gaussian, Laplace, Poisson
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
            values = _closed_form(true[:, None], family)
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
            if (terms := uncorrelated_terms(true, family)) is not None:
                ratios = [term - term[:, reference, None] for term in terms]
                values = sum(ratio[:, first] * ratio[:, second] for ratio in ratios)
            else:
                products, mean = np.split(
                    expectation(true, family, moments, len(first) + family.shape[1]), [len(first)], axis=1
                )
                values = products - mean[:, first] * mean[:, second]
        result[rows] = np.where(np.isfinite(values), values, np.inf)
    return result


def uncorrelated_terms(truth: Distribution, likelihood: Distribution) -> list[FloatArray] | None:
    """Return the coefficients of ln L on uncorrelated variables of variance 1, where a few of them give it exactly.

    For Gaussians these are the standardised observation ε, and (ε² − 1)/√2.
    """
    true = truth[:, None].parameters
    if isinstance(truth, Gaussian) and isinstance(likelihood, Gaussian):
        mean, sd = likelihood.parameters
        return [(mean - true[0]) * true[1] / sd**2, -((true[1] / sd) ** 2) / math.sqrt(2)]
    if isinstance(truth, Poisson) and isinstance(likelihood, Poisson) and true[0].all():
        return [np.sqrt(true[0]) * np.log(likelihood.parameters[0])]
    return None


def _closed_form(truth: Distribution, likelihood: Distribution) -> FloatArray | None:
    if isinstance(truth, Poisson) and isinstance(likelihood, Poisson):
        return np.asarray(special.kl_div(truth.parameters[0], likelihood.parameters[0]))
    if isinstance(truth, Categorical) and truth.family == likelihood.family:
        return np.asarray(special.kl_div(truth.parameters[0], likelihood.parameters[0]).sum(axis=-1))
    if not (isinstance(truth, Gaussian | Laplace) and isinstance(likelihood, Gaussian | Laplace)):
        return None
    # In units of the likelihood's scale.
    distance = np.abs(truth.parameters[0] - likelihood.parameters[0]) / likelihood.parameters[1]
    scale = truth.parameters[1] / likelihood.parameters[1]
    match truth, likelihood:
        case Gaussian(), Gaussian():
            divergence = (distance**2 + (scale**2 - 1)) / 2
        case Laplace(), Laplace():
            divergence = distance + scale * np.expm1(-distance / scale) + (scale - 1)
        case Laplace(), Gaussian():
            divergence = distance**2 / 2 + scale**2 - 1 + math.log(math.pi / 2) / 2
        case _:
            standard = distance / scale / math.sqrt(2)
            deviation = scale * math.sqrt(2 / math.pi) * np.exp(-(standard**2)) + distance * special.erf(standard)
            divergence = deviation - (1 + math.log(math.pi / 2)) / 2
    return np.asarray(divergence - np.log(scale))
