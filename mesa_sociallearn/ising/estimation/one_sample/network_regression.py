"""The regression of each spin on its features and its neighbours' sum, and the removal of its first-order bias."""

import dataclasses
from functools import cached_property

import numpy as np
from scipy import sparse

from ....core.errors import listing, option
from ....core.types import Array, BoolArray, FloatArray, IntArray, Label, Sparse
from ..newton import Groups, Separated, dependent_terms, fit_logit, margins_of, variances
from ..replicates import NoEstimate

_MOST_CORRECTIONS = 50
# The correction ends with a step of less than this many standard errors.
_SMALL_STEP = 0.05
# Where every group's summed variance is above this, the bias's slope changes no standard error by as much as 1%.
_LARGE_GROUP = 400
# The standard error of an edge's coupling at which it counts as half known.
_KNOWN_COUPLING = 0.03


def squared(links: Sparse) -> Sparse:
    """Return the square of each weight."""
    if (links.data == 1).all():
        return links
    return sparse.csr_array((links.data**2, links.indices, links.indptr), shape=links.shape)


class SeparatedTerms(NoEstimate):
    """No finite estimate exists, because the terms ``names`` predict some outcomes without error."""

    def __init__(self, names: list[Label]) -> None:
        remedy = "It takes more varied data." if "coupling" in names else "Leave out or merge those features."
        super().__init__(
            f"No finite estimate exists (separation): at some nodes, the terms {listing(names)} predict the "
            f"outcome without error, so they are not identifiable. {remedy}",
            "separation",
        )
        self.names = names


@dataclasses.dataclass(frozen=True)
class NetworkRegression:
    """P(x_v = 1 | rest) = σ(2(α_g + θ·y_v + J Σ_u w_uv x_u)) at some of a graph's nodes, with v in the group g.

    Attributes:
        adjacency: The weights w.
        spins: Every node's outcome, 0 where it is missing.
        rows: The nodes whose outcomes are modelled.
        terms: The names of θ's entries, and then of J.
        features: The values y at those nodes, shaped (terms − 1, rows).
        groups: Which of the rows share an intercept.
        unseen: What neighbours with no outcome are expected to add to each row's sum.
        relays: For rows and such neighbours in their group, the weight times the neighbour's standard deviation.
    """

    adjacency: Sparse
    spins: Array
    rows: IntArray
    terms: list[Label]
    features: FloatArray
    groups: Groups
    unseen: FloatArray
    relays: Sparse | None = None

    def take(self, kept: BoolArray) -> "NetworkRegression":
        """Return the regression on these of its rows, with the groups that remain."""
        present, codes = np.unique(self.groups.codes[kept], return_inverse=True)
        groups, features = Groups(codes, len(present)), self.features[:, kept]
        relays = None if self.relays is None else self.relays[np.flatnonzero(kept)]
        return dataclasses.replace(
            self, rows=self.rows[kept], features=features, groups=groups, unseen=self.unseen[kept], relays=relays
        )

    @cached_property
    def outcome(self) -> FloatArray:
        """The rows' spins."""
        return self.spins[self.rows].astype(np.float64)

    @cached_property
    def links(self) -> Sparse:
        """The weights among the rows."""
        return self.adjacency if len(self.rows) == len(self.spins) else self.adjacency[self.rows][:, self.rows]

    @cached_property
    def links_within(self) -> Sparse:
        """The weights among rows of the same group."""
        links, codes = self.links, self.groups.codes.astype(np.min_scalar_type(self.groups.size))
        if self.groups.size == 1 or (same := codes.take(links.indices) == codes.repeat(np.diff(links.indptr))).all():
            return links
        kept = np.flatnonzero(same)
        return sparse.csr_array((links.data[kept], links.indices[kept], kept.searchsorted(links.indptr)), links.shape)

    @cached_property
    def standardised(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The design with each term centred in its group and scaled; the centres, by term and group; the scales."""
        design = np.vstack([self.features, (self.adjacency @ self.spins)[self.rows] + self.unseen])
        centres = self.groups.sums(design) / self.groups.sums(np.ones(len(self.rows)))
        design -= self.groups.spread(centres)
        scales = np.sqrt(np.einsum("ij,ij->i", design, design) / len(self.rows))
        constant = scales <= 1e-12 * np.abs(centres).max(axis=1)
        design[constant], scales[constant] = 0.0, 1.0
        design /= scales[:, None]
        return design, centres, scales

    def dependent_features(self) -> list[Label]:
        """Return features that follow from each other and the intercepts, if there are any."""
        design = self.standardised[0][:-1]
        return [self.terms[term] for term in dependent_terms(design)] if len(design) else []

    def check_features(self) -> None:
        """Refuse features that repeat each other or the intercepts."""
        if dependent := self.dependent_features():
            constant = "constant, like the intercept," if self.groups.size == 1 else "constant within each group"
            cause = "linearly dependent (collinear)" if dependent[1:] else constant
            raise NoEstimate(
                f"The features {listing(dependent)} are {cause} at the {len(self.rows):,} nodes used. Leave one out.",
                "dependent features",
            )

    def variation(self) -> float:
        """Return the sum of squares of the neighbours' sums that the features leave, in units of the mean degree.

        The coupling is estimated consistently only if this grows with the graph (Ghosal and Mukherjee 2020), and the
        standard error of coupling × degree is at least its inverse square root.
        """
        design, _, scales = self.standardised
        gram = design @ design.T
        left = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        weights = self.adjacency if len(self.rows) == len(self.spins) else self.adjacency[self.rows]
        degree = np.abs(weights.data).sum() / len(self.rows)
        return float(max(left, 0.0) * (scales[-1] / degree) ** 2) if degree else 0.0

    def fit(self, unbiased: bool) -> "Coefficients":
        """Return the estimate of greatest pseudo-likelihood, less its bias if ``unbiased``, or raise ``NoEstimate``."""
        self.check_features()
        design = self.standardised[0]
        if len(dependent_terms(design)):
            raise NoEstimate(
                f"The coupling is not identifiable from these {len(self.rows):,} nodes: their neighbours' sums are "
                "constant, or follow from the features.",
                "an unidentifiable coupling",
            )
        try:
            theta = fit_logit(design, self.outcome, groups=self.groups)
        except Separated as separation:
            raise SeparatedTerms([self.terms[term] for term in separation.terms]) from None
        return _without_bias(Curvature(self, theta)) if unbiased else Coefficients(theta, Curvature(self, theta))


class Curvature:
    """The pseudo-likelihood around some standardised coefficients θ, which end in the groups' intercepts.

    Attributes:
        means: Each row's expected spin given the rest, t.
        variances: Its variance, w = 1 − t².
        totals: Each group's sum of w.
        centres: The standardised terms' means in each group, weighted by w.
        design: The terms less those means, Z, which makes the intercepts' errors orthogonal to the slopes'.
        hessian: Z diag(w) Zᵀ.
    """

    def __init__(self, regression: NetworkRegression, theta: FloatArray) -> None:
        design, _, scales = regression.standardised
        self.regression, self.theta, groups = regression, theta, regression.groups
        self.coupling = float(theta[len(design) - 1] / scales[-1])
        self.means: FloatArray = np.tanh(margins_of(design, theta, groups))
        self.variances = variances(1 - np.abs(self.means))
        self.totals = groups.sums(self.variances)
        self.centres = groups.sums(design * self.variances) / self.totals
        self.design = design - groups.spread(self.centres)
        self.weighted = self.design * self.variances
        self.hessian = self.weighted @ self.design.T

    @cached_property
    def partialled(self) -> FloatArray:
        """The step in the slopes that raises the coupling by 1, and leaves the other terms' scores as they are."""
        return np.append(-np.linalg.solve(self.hessian[:-1, :-1], self.hessian[:-1, -1]), 1.0)

    @cached_property
    def peers(self) -> FloatArray:
        """Each row's weighted sum of w over its neighbours in its own group."""
        peers, w = self.regression.links_within @ self.variances, self.variances
        if (relays := self.regression.relays) is not None:
            # Two rows also meet in the prediction of a common neighbour's missing outcome.
            peers += self.coupling * (relays @ (w @ relays) - w * squared(relays).sum(axis=1))
        return np.asarray(peers)

    @cached_property
    def passed_on(self) -> FloatArray:
        """The neighbours' sums of w Z, shaped like the design."""
        # One term at a time stays in the cache, which on a large graph is several times faster than all at once.
        return np.array([self.regression.links @ term for term in self.weighted])

    def group_bias(self) -> FloatArray:
        """Return the mean of the slopes' score that comes from estimating the groups' intercepts.

        An intercept absorbs part of each outcome, and that part returns through the neighbours' sums. It also bends
        the other slopes, as in any logit with fixed effects.
        """
        groups, w, coupling = self.regression.groups, self.variances, self.coupling
        # Each of two neighbours' variances depends on the other's spin, and should be averaged over it. That
        # multiplies the error in the coupling, so it is phased in as the coupling becomes known.
        skews, weights = w * self.means, self.regression.adjacency.data
        per_edge = np.sqrt(weights @ weights / len(weights)) / self.regression.standardised[2][-1]
        doubt = (per_edge / _KNOWN_COUPLING) ** 2 / (self.hessian[-1] @ self.partialled)
        averaging = 4 * coupling / (1 + doubt) * skews * (squared(self.regression.links_within) @ skews)
        echo = groups.sums(w * self.peers + averaging) / self.totals
        bend = (groups.spread(1 - coupling * echo) + 2 * coupling * self.peers) / groups.spread(self.totals)
        bias = self.weighted @ (self.means * bend)
        # As in a sample variance, a group of k equal rows has k − 1 degrees of freedom.
        freedom = np.maximum(1 - groups.sums(w * w) / self.totals**2, 0.5)
        bias[-1] -= np.sum(echo / freedom) / self.regression.standardised[2][-1]
        return np.asarray(bias)

    def bias_slope(self) -> FloatArray:
        """Return how fast ``group_bias`` rises along ``partialled``. It falls, which weakens the corrected score."""
        if self.totals.min() > _LARGE_GROUP or len(self.totals) == 1:
            return np.zeros(len(self.design))
        step = 1e-5 * np.append(self.partialled, -self.partialled @ self.centres)
        return (Curvature(self.regression, self.theta + step).group_bias() - self.group_bias()) / 1e-5

    def feature_bias(self) -> FloatArray:
        """Return the mean of the score that comes from estimating the other terms: −tr((XᵀB)⁻¹BᵀAB), with B = w X."""
        echo = np.linalg.solve(self.hessian[:-1, :-1], self.weighted[:-1] @ self.passed_on[:-1].T)
        return np.append(np.zeros(len(echo)), -np.trace(echo) / self.regression.standardised[2][-1])

    def step(self, bias: FloatArray) -> FloatArray:
        """Return Newton's step toward where the slopes' score equals ``bias``, and each intercept's is 0."""
        residuals = self.regression.outcome - self.means
        slopes = np.linalg.solve(self.hessian, self.design @ residuals - bias)
        return np.append(slopes, self.regression.groups.sums(residuals) / self.totals - slopes @ self.centres)


@dataclasses.dataclass(frozen=True)
class Coefficients:
    """Standardised coefficients, which end in the groups' intercepts, and the curvature at or very near them."""

    theta: FloatArray
    curvature: Curvature

    @property
    def slopes(self) -> FloatArray:
        """The terms' coefficients in their own units, with the coupling last."""
        scales = self.curvature.regression.standardised[2]
        return self.theta[: len(scales)] / scales

    @property
    def intercepts(self) -> FloatArray:
        """Each group's α."""
        return self.theta[len(self.slopes) :] - self.slopes @ self.curvature.regression.standardised[1]

    @property
    def centres(self) -> FloatArray:
        """The terms' weighted means in their own units, shaped (terms, groups)."""
        _, centres, scales = self.curvature.regression.standardised
        return centres + scales[:, None] * self.curvature.centres


def _without_bias(at: Curvature) -> Coefficients:
    """Solve for the coefficients at which the score equals its own mean."""
    regression, terms = at.regression, len(at.design)
    for _ in range(_MOST_CORRECTIONS):
        step = at.step(bias := at.group_bias())
        reach = np.abs(margins_of(regression.standardised[0], step, regression.groups)).max()
        if step[:terms] @ at.hessian @ step[:terms] < _SMALL_STEP**2 or reach < 0.02:
            return Coefficients(at.theta + at.step(bias + at.feature_bias()), at)
        at = Curvature(regression, at.theta + step / max(reach, 1))
    raise NoEstimate(
        f"The groups are too small for the bias of their intercepts to be removed: {len(regression.rows):,} nodes "
        f"share {regression.groups.size:,}. Merge them, or pass {option('adjust', False)} to keep the bias.",
        "groups too small",
    )
