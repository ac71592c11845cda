"""The compiled piece for a family of distributions, where there is one, with its parameters as rows of cells."""

from typing import Any

import numpy as np

from ...core.types import Array
from ..likelihoods import Categorical, Distribution, Gaussian, Laplace, Poisson
from ..process.assignment import Assignment
from .batch import RunBatch
from .kernels import families

# The look-up passes over every outcome, so NumPy is as fast beyond this many.
_MOST_OUTCOMES = 256


def _compiled_family(assignment: Assignment) -> Distribution | None:
    """Return everyone's distributions if kernels know their family, with one row if all agents are alike."""
    family = assignment.only
    if family is None or family.family not in (
        Gaussian,
        Laplace,
        Poisson,
        (Categorical, family.parameters[0].shape[-1]),
    ):
        return None
    if isinstance(family, Categorical) and family.parameters[0].shape[-1] > _MOST_OUTCOMES:
        return None
    alike = all(not values.strides[0] or (values == values[:1]).all() for values in family.parameters)
    return family[:1] if alike else family


def draw_table(truth: Assignment) -> tuple[Any, Array] | None:
    """Return the piece that draws from this truth and its parameters (rows, agents or 1), if it is compiled."""
    match family := _compiled_family(truth):
        case Gaussian():
            return families.GaussianDraws, np.stack(family.parameters)
        case Laplace():
            return families.LaplaceDraws, np.stack(family.parameters)
        case Categorical():
            return families.CategoricalDraws, family.parameters[0].cumsum(axis=-1).T[:-1]
        case Poisson() if family.parameters[0].max() <= families.LARGEST_POISSON_RATE:
            return families.PoissonDraws, np.stack(family.parameters)
    return None


def can_rule_out_first(likelihood: Assignment) -> bool:
    """Whether an observation might be impossible under the first hypothesis alone."""
    for _, family in likelihood.parts:
        always_possible = type(family) in (Gaussian, Laplace) or (
            isinstance(family, Poisson | Categorical) and family.parameters[0][:, 0].all()
        )
        if not always_possible:
            return True
    return False


def evidence_piece(likelihood: Assignment, ratios: bool, batch: RunBatch) -> Any:
    """Return the piece that weighs observations under this likelihood, or None if it is not compiled."""

    def table(*terms: Array, whole: bool = False) -> Array:
        """Stack terms of shape (agents, hypotheses, ...), each as a ratio to the first hypothesis if need be."""
        relative = [term[:, 1:] - term[:, :1] if ratios and not whole else term for term in terms]
        return np.concatenate([term.reshape(len(term), -1).T for term in relative])

    match family := _compiled_family(likelihood):
        case Gaussian():
            mean, sd = family.parameters
            # Centring keeps the precision of means that are large and close together.
            centre = np.median(mean, axis=1, keepdims=True)
            offset = (mean - centre) / sd
            terms = table(-0.5 / sd**2, offset / sd, -0.5 * offset**2 - np.log(sd))
            return families.QuadraticEvidence(batch.table(np.concatenate([centre.T, terms])), False, len(mean) == 1)
        case Poisson() if family.parameters[0].all():
            (rate,) = family.parameters
            terms = table(np.zeros_like(rate), np.log(rate), -rate)
            terms = np.concatenate([np.zeros((1, len(rate))), terms])
            return families.QuadraticEvidence(batch.table(terms), True, len(rate) == 1)
        case Laplace():
            loc, scale = family.parameters
            return families.LaplaceEvidence(
                batch.table(table(loc, 1 / scale, 1 + np.log(scale[:, :1] / scale), whole=True))
            )
        case Categorical():
            with np.errstate(divide="ignore"):
                return families.CategoricalEvidence(batch.table(table(np.log(family.parameters[0]))))
    return None
