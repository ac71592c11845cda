"""Matching moments by Newton's method over every state. The log-likelihood's Hessian is the moments' covariance."""

import numpy as np
from scipy import linalg, sparse

from .....core.types import FloatArray, Progress
from ....sampling.exact import Enumeration
from ....sampling.system import SpinSystem
from ...replicates import NoEstimate
from .target import Target

_MOST_STEPS = 100
_LAST_STEP = 1e-6
# A step is first cut so that no parameter moves further than this.
_LONGEST_STEP = 1.0


def match_exactly(
    coupling: FloatArray, field: FloatArray, target: Target, progress: Progress | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the couplings and fields that meet the target, starting from these.

    Raises:
        NoEstimate: If no finite parameters do.
    """
    first, second = np.nonzero(np.triu(target.pairs, 1))
    bits = 1 << np.arange(len(field))[::-1]
    free = 0 if target.means is None else len(field)
    subsets = np.append(bits[:free], bits[first] | bits[second])
    wanted = np.append([] if target.means is None else target.means, target.products[first, second])
    ridge = np.where(np.arange(len(subsets)) < free, 0.0, target.ridge)
    # A spin's square is 1, so the product of two products is the one over the spins that they do not share.
    with_one = np.append(0, subsets)
    products = with_one[:, None] ^ subsets

    def parameters(theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        changed = coupling.copy()
        changed[first, second] = changed[second, first] = theta[free:]
        return changed, np.append(theta[:free], field[free:])

    def loss(theta: FloatArray) -> tuple[float, Enumeration]:
        couplings, fields = parameters(theta)
        table = Enumeration(SpinSystem(sparse.csr_array(couplings), fields))
        return table.log_partition - float(theta @ (wanted - ridge * theta / 2)), table

    theta = np.append(field[:free], coupling[first, second])
    if not len(theta):
        return coupling, field
    value, table = loss(theta)
    for _ in range(_MOST_STEPS):
        moments = table.products(products)
        gradient = wanted - moments[0] - ridge * theta
        hessian = moments[1:] - np.outer(moments[0], moments[0]) + np.diag(ridge + 1e-13)
        try:
            step = linalg.cho_solve(linalg.cho_factor(hessian), gradient)
        except linalg.LinAlgError:
            break
        if (length := np.abs(step).max()) < _LAST_STEP:
            return parameters(theta + step)
        step *= min(_LONGEST_STEP / length, 1.0)
        while (tried := loss(theta + step))[0] > value - 1e-4 * step @ gradient + 1e-12:
            step /= 2
        theta, (value, table) = theta + step, tried
        if progress:
            progress(1)
        if np.abs(gradient).max() < 1e-11:
            # The moments are met, and yet the steps do not shrink: the optimum is at infinity.
            break
    raise NoEstimate("No finite parameters give the moments of the data (separation).", "separation")
