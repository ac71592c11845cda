"""The maximum-entropy model: the couplings and fields of greatest likelihood."""

import contextlib

import numpy as np

from .....core.types import BoolArray, Progress
from ...replicates import NoEstimate
from ..sample import Sample
from ..solution import Solution
from .exact import match_exactly
from .sampled import match_by_sampling
from .target import Target

#: The most nodes whose pairs are matched by enumeration. A step's time doubles with each, and more.
EXACT_PAIRS_LIMIT = 22


def fit_maxent(sample: Sample, fields: bool, pairs: BoolArray, seed: int, progress: Progress | None) -> Solution:
    """Match the means, if there are fields, and the products of these pairs.

    Where no finite couplings do, and whenever chains stand in for enumeration, each coupling has a standard normal
    prior. That moves a pair's E x x by J / rows, where changing one row of the data moves it by 2 / rows.
    """
    target = Target(sample.means if fields else None, sample.moments, pairs, 1 / sample.size)
    found = None
    start = np.zeros(pairs.shape), np.arctanh(sample.means) * fields
    if len(sample) > EXACT_PAIRS_LIMIT:
        found = match_by_sampling(sample, target, seed, progress)
    elif not (fields and any(pairs[first, second] for first, second, _ in sample.empty_cells())):
        with contextlib.suppress(NoEstimate):
            found = match_exactly(*start, target._replace(ridge=0.0), progress)
    coupling, field = found or match_exactly(*start, target, progress)
    return Solution(sample, coupling + np.diag(field), coupling, field)
