"""The covariance of a network regression's estimate.

All of it is in centred coordinates: each group's margin at its terms' weighted means, and then the slopes. Where the
groups' intercepts are not reported, one common shift stands for them, so no table of groups by groups is formed.
"""

import dataclasses
from collections import Counter

import numpy as np
from scipy import linalg, sparse

from ....core.types import Array, FloatArray, Progress, Sparse
from ..newton import Groups
from ..replicates import NoEstimate, run_replicates
from .network_regression import Coefficients, Curvature, NetworkRegression, squared
from .selection import constant_sides

# A middle that keeps less than this share of the scores' own variance, in some direction, is mostly noise.
_LEAST_MIDDLE = 0.05
# Clusters are many if they are worth this many of equal size.
_MANY_CLUSTERS = 10
# A few dozen clusters measure the spread roughly, so it is kept to at least this share of the model's.
_LEAST_CLUSTERED = 0.75
_LARGE, _PROBES = 20_000, 10


class Errors:
    """The forms of the covariance H⁻¹ M H⁻¹, which differ in their middle M, the variance of the score.

    ``shifts`` are the rows whose intercepts move together: the groups, or all rows as one. If ``unbiased``, the score
    is less its mean, and so is its slope H.
    """

    def __init__(self, at: Curvature, shifts: Groups, unbiased: bool) -> None:
        self._at, self._shifts = at, shifts
        self._hessian = linalg.block_diag(np.diag(shifts.sums(at.variances)), at.hessian)
        self._scales = np.append(np.ones(shifts.size), at.regression.standardised[2])
        self._slope, self._weakening = self._hessian.copy(), 1.0
        if unbiased:
            change = at.bias_slope()
            weakening = 1 + change @ at.partialled / (at.hessian[-1] @ at.partialled)
            self._weakening = max(weakening, _LEAST_MIDDLE)
            self._slope[shifts.size :, -1] += change * (self._weakening - 1) / (weakening - 1 or 1.0)

    def covariance(self, middle: FloatArray) -> FloatArray:
        """Return H⁻¹ M H⁻¹, with the slopes in their own units."""
        bread = np.linalg.inv(self._slope) / self._scales[:, None]
        return np.asarray(bread @ middle @ bread.T)

    def _over_pairs(self, links: Sparse, values: FloatArray, passed_on: FloatArray) -> FloatArray:
        """Return Σ_uv links_uv values_u values_v z_u z_vᵀ, given the neighbours' sums of values × design."""
        if self._shifts.size == 1:
            among = np.array([[values @ (links @ values)]])
        else:
            members = _by_group(self._shifts, values)
            among = (members @ links @ members.T).toarray()
        across = self._shifts.sums(passed_on * values)
        return np.block([[among, across.T], [across, (self._at.design * values) @ passed_on.T]])

    def sandwich(self) -> FloatArray | None:
        """Return UᵀU + UᵀAU, with U the rows' scores and A the pattern of edges, unless it is not safely positive."""
        at, links = self._at, self._at.regression.links
        residuals = at.regression.outcome - at.means
        scores, alone = at.design * residuals, sparse.eye_array(len(residuals), format="csr")
        pattern = sparse.csr_array((np.ones(links.nnz), links.indices, links.indptr), shape=links.shape)
        own = self._over_pairs(alone, residuals, scores)
        middle = own + self._over_pairs(pattern, residuals, np.array([pattern @ score for score in scores]))
        return middle if np.linalg.eigvalsh(middle - _LEAST_MIDDLE * own)[0] > 0 else None

    def model(self) -> FloatArray:
        """Return the sandwich's mean under the fitted model, to first order in each edge's coupling; it is positive.

        That is H − J Zᵀ W A W Z, and for the coupling also Σ_uv A_uv² w_u w_v, as each edge enters two rows' scores.
        """
        at, w, links, groups = self._at, self._at.variances, self._at.regression.links, self._at.regression.groups
        middle = self._hessian - at.coupling * self._over_pairs(links, w, at.passed_on)
        # Less the part of A that the groups' intercepts absorb.
        absorbed = 2 * groups.sums(w * at.peers**2) / at.totals - (groups.sums(w * at.peers) / at.totals) ** 2
        middle[-1, -1] += max(w @ (squared(links) @ w) - absorbed.sum(), 0.0) / self._scales[-1] ** 2
        # The score's variance shrinks with its slope, as k adopters in a group make k (k − 1) pairs and not k².
        shrinking = np.eye(len(middle))
        shrinking[-1, self._shifts.size :] += (np.sqrt(self._weakening) - 1) * at.partialled
        return _at_least(shrinking @ middle @ shrinking.T, _LEAST_MIDDLE * self._hessian)

    def clustered(self, clusters: Groups) -> FloatArray:
        """Return the spread of the clusters' scores, with the model's word for what that cannot show.

        That is the edges between clusters, and the intercepts of clusters that are the groups, whose scores are 0.
        """
        regression, model, shifts = self._at.regression, self.model(), self._shifts.size
        residuals = regression.outcome - self._at.means
        own = _by_group(self._shifts, residuals) @ _by_group(clusters, np.ones(len(residuals))).T
        scores = sparse.vstack([own, sparse.csr_array(clusters.sums(self._at.design * residuals))])
        middle = (scores @ scores.T).toarray() * clusters.size / (clusters.size - 1)
        if clusters is regression.groups:
            between = 1 - regression.links_within.nnz / regression.links.nnz if regression.links.nnz else 0.0
            middle += between * (model - self._hessian)
        if regression.groups.size > 1:
            middle[:shifts], middle[:, :shifts] = model[:shifts], model[:, :shifts]
        return _at_least(middle, _LEAST_CLUSTERED * model)


def _by_group(groups: Groups, values: FloatArray) -> Sparse:
    """Return a matrix of groups by rows, with each row's value in its group."""
    return sparse.csc_array((values, groups.codes, np.arange(len(values) + 1)), shape=(groups.size, len(values)))


def _at_least(matrix: FloatArray, floor: FloatArray) -> FloatArray:
    """Return the matrix, raised to a positive definite floor in each direction in which it is below."""
    ratios, directions = linalg.eigh(matrix, floor)
    basis = floor @ directions
    return np.asarray(basis * np.maximum(ratios, 1) @ basis.T)


def are_many(clusters: Groups) -> bool:
    """Return whether there are enough clusters, and none so large, that their spread can be measured."""
    sizes = np.bincount(clusters.codes).astype(np.float64)
    return bool(sizes.sum() ** 2 >= _MANY_CLUSTERS * (sizes @ sizes))


def components(regression: NetworkRegression) -> Groups | None:
    """Return the graph's components at the rows, if they are many."""
    from scipy.sparse.csgraph import connected_components

    adjacency, rows = regression.adjacency, regression.rows
    # A few steps from a hub show most graphs to have one large component, for a tenth of the cost of a full search.
    reached, frontier = np.zeros(len(regression.spins), dtype=bool), np.argmax(np.diff(adjacency.indptr), keepdims=True)
    for _ in range(_PROBES * (len(rows) > _LARGE)):
        before = reached.copy()
        reached[adjacency[frontier].indices] = True
        if _MANY_CLUSTERS * np.count_nonzero(reached[rows]) ** 2 > len(rows) ** 2:
            return None
        frontier = np.flatnonzero(reached & ~before)
    # In a symmetric graph the strong components are the same, and need no transpose.
    present, codes = np.unique(connected_components(adjacency, connection="strong")[1][rows], return_inverse=True)
    return clusters if are_many(clusters := Groups(codes, len(present))) else None


def refit_draws(
    estimate: Coefficients, shifts: Groups, draws: Array, unbiased: bool, progress: Progress | None
) -> tuple[list[FloatArray], Counter[str]]:
    """Return the estimates, in centred coordinates, from these draws of every node's spin, and the failures."""
    regression, totals = estimate.curvature.regression, estimate.curvature.totals
    groups, centres = regression.groups, estimate.centres
    sizes, levels = groups.sums(np.ones(len(regression.rows))), estimate.intercepts + estimate.slopes @ centres

    def refit(spins: Array) -> FloatArray:
        replicate = dataclasses.replace(regression, spins=spins * (regression.spins != 0))
        sides = constant_sides(groups, replicate.outcome)
        if sides.all():
            raise NoEstimate("The outcome is constant.", "a constant outcome")
        found = (replicate.take(sides[groups.codes] == 0) if sides.any() else replicate).fit(unbiased)
        # A group with one outcome has no finite intercept, and counts as if half a node had the other.
        moved = levels + np.arctanh(sides * (1 - 1 / sizes)) - np.arctanh(groups.sums(regression.outcome) / sizes)
        moved[sides == 0] = found.intercepts + found.slopes @ centres[:, sides == 0]
        return np.append(moved if shifts.size > 1 else np.average(moved, weights=totals), found.slopes)

    return run_replicates(refit, draws, progress)
