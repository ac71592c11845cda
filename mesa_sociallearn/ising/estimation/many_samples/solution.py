"""A fit as arrays, and how node-wise regressions become one."""

from typing import NamedTuple

import numpy as np

from ....core.types import BoolArray, FloatArray
from .logistic import fit_unpenalised
from .sample import Sample
from .solver import best_fields


class Solution(NamedTuple):
    """What a method finds.

    Attributes:
        nodewise: Row i is node i's regression, with its intercept on the diagonal.
        free: Which coefficients were estimated, if the regressions are unpenalised.
        penalties: Each node's chosen λ, for the lasso.
    """

    sample: Sample
    nodewise: FloatArray
    coupling: FloatArray
    field: FloatArray
    free: BoolArray | None = None
    penalties: FloatArray | None = None


def symmetric(nodewise: FloatArray, rule: str) -> FloatArray:
    """Return the mean of each pair's two coefficients; under the rule ``"and"``, 0 unless both are edges."""
    coupling = (nodewise + nodewise.T) / 2
    if rule == "and":
        coupling[(nodewise == 0) | (nodewise.T == 0)] = 0.0
    np.fill_diagonal(coupling, 0.0)
    # Adding zero turns −0.0 into 0.0.
    return coupling + 0.0


def averaged(sample: Sample, fields: bool, nodewise: FloatArray, rule: str = "or") -> Solution:
    """Return the regressions' symmetric couplings, with the fields that fit them best."""
    coupling = symmetric(nodewise, rule)
    return Solution(sample, nodewise, coupling, best_fields(sample, coupling) if fields else np.zeros(len(sample)))


def unpenalised(sample: Sample, fields: bool, edges: BoolArray | None = None) -> Solution:
    """Return the unpenalised regressions on these edges, or on all pairs."""
    free = np.where(np.eye(len(sample), dtype=bool), fields, True if edges is None else edges)
    return averaged(sample, fields, fit_unpenalised(sample, free))._replace(free=free)
