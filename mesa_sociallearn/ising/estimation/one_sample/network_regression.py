"""The regression of each spin on its features and its neighbours' sum, with the covariance of the estimate."""

import dataclasses
from collections import Counter

import numpy as np
from scipy import sparse

from ....core.errors import listing
from ....core.types import Array, FloatArray, IntArray, Label, Progress, Seed, Sparse
from ....graphs.graph import Graph
from ..newton import Separated, dependent_terms, fit_logit, information, misfits
from ..replicates import NoEstimate, run_replicates

# A sandwich whose middle keeps less than this share of the scores' own variance, in some direction, is mostly noise.
_LEAST_MIDDLE = 0.05
_SPINS_AT_ONCE = 2**25


@dataclasses.dataclass(frozen=True)
class NetworkRegression:
    """P(x_v = 1 | rest) = σ(2(θ·y_v + J Σ_u w_uv x_u)) at some of a graph's nodes.

    Attributes:
        adjacency: The weights w.
        spins: Every node's outcome, 0 where it is missing.
        rows: The nodes whose outcomes are modelled.
        terms: The names of θ's entries, from the intercept on, and then of J.
        features: The values y at those nodes, shaped (terms − 1, rows).
    """

    adjacency: Sparse
    spins: Array
    rows: IntArray
    terms: list[Label]
    features: FloatArray

    def take(self, kept: slice | Array) -> "NetworkRegression":
        """Return the regression on these of its rows."""
        return dataclasses.replace(self, rows=self.rows[kept], features=self.features[:, kept])

    def standardised(self) -> tuple[FloatArray, FloatArray]:
        """Return the design with each term centred and scaled, and the matrix that maps its coefficients back."""
        design = np.vstack([self.features, (self.adjacency @ self.spins)[self.rows]])
        centre = design.mean(axis=1)
        centre[0] = 0.0
        design -= centre[:, None]
        spread = np.sqrt(np.einsum("ij,ij->i", design, design) / len(self.rows))
        constant = spread <= 1e-12 * np.abs(centre)
        design[constant], spread[constant] = 0.0, 1.0
        design /= spread[:, None]
        back = np.diag(1 / spread)
        back[0, 1:] = -centre[1:] / spread[1:]
        return design, back

    def check_features(self, design: FloatArray) -> None:
        """Refuse an outcome that never varies, and features that repeat each other."""
        if abs(self.spins[self.rows].sum()) == len(self.rows):
            raise NoEstimate(
                f"The outcome is the same at all {len(self.rows):,} nodes used, so no finite estimate exists.",
                "a constant outcome",
            )
        if dependent := [self.terms[term] for term in dependent_terms(design[:-1])]:
            cause = "linearly dependent (collinear)" if dependent[1:] else "constant, like the intercept,"
            raise NoEstimate(
                f"The features {listing(dependent)} are {cause} at the {len(self.rows):,} nodes used. Leave one out.",
                "dependent features",
            )

    def variation(self, design: FloatArray, back: FloatArray) -> float:
        """Return the sum of squares of the neighbours' sums that the features leave, in units of the mean degree.

        The coupling is estimated consistently only if this grows with the graph (Ghosal and Mukherjee 2020), and the
        standard error of coupling × degree is at least its inverse square root.
        """
        gram = design @ design.T
        left = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        degree = abs(self.adjacency).sum(axis=1)[self.rows].mean()
        return float(max(left, 0.0) / (back[-1, -1] * degree) ** 2) if degree else 0.0

    def fit(self, design: FloatArray) -> FloatArray:
        """Return the coefficients of the standardised design, or raise ``NoEstimate``."""
        self.check_features(design)
        if len(dependent_terms(design)):
            raise NoEstimate(
                f"The coupling is not identifiable from these {len(self.rows):,} nodes: their neighbours' sums are "
                "constant, or follow from the features.",
                "an unidentifiable coupling",
            )
        try:
            return fit_logit(design, self.spins[self.rows].astype(np.float64))
        except Separated as separation:
            names = [self.terms[term] for term in separation.terms if term]
            remedy = "Leave out or merge those features." if names != ["coupling"] else "It takes more varied data."
            raise NoEstimate(
                f"No finite estimate exists (separation): at some nodes, the terms {listing(names)} predict the "
                f"outcome without error, so they are not identifiable. {remedy}",
                "separation",
            ) from None

    def covariance(self, design: FloatArray, theta: FloatArray, independent: bool) -> FloatArray | None:
        """Return H⁻¹ on an independent set, and otherwise H⁻¹(UᵀU + UᵀAU)H⁻¹ unless that is not safely positive."""
        outcome = self.spins[self.rows]
        misfit = misfits(outcome * (theta @ design))
        bread: Array = np.linalg.inv(information(design, 1.0, misfit))
        if independent:
            return bread
        scores = np.zeros((len(theta), len(self.spins)))
        scores[:, self.rows] = design * (outcome * misfit)
        links = self.adjacency
        pattern = sparse.csr_array((np.ones(links.nnz), links.indices, links.indptr), shape=links.shape)
        own = scores @ scores.T
        # One term at a time stays in the cache, which on a large graph is several times faster than all at once.
        middle = own + np.array([scores @ (pattern @ score) for score in scores])
        return bread @ middle @ bread if np.linalg.eigvalsh(middle - _LEAST_MIDDLE * own)[0] > 0 else None

    def bootstrap(
        self, params: FloatArray, estimated: slice | Array, replicates: int, rng: Seed, progress: Progress | None
    ) -> tuple[list[FloatArray], Counter[str]]:
        """Redraw these rows' outcomes from the model, with all others held, and refit on the rows ``estimated``."""
        from ...distribution import IsingDistribution

        held = self.spins.copy()
        held[self.rows] = 0
        field = params[:-1] @ self.features + params[-1] * (self.adjacency @ held)[self.rows]
        couplings = params[-1] * self.adjacency[self.rows][:, self.rows]
        model = IsingDistribution(Graph(list(range(len(self.rows))), couplings, directed=False), field=field)
        fitted = self.take(estimated)

        def refit(draw: Array) -> FloatArray:
            spins = held.copy()
            spins[self.rows] = draw
            replicate = dataclasses.replace(fitted, spins=spins)
            design, back = replicate.standardised()
            return back @ replicate.fit(design)

        generator, at_once = np.random.default_rng(rng), max(_SPINS_AT_ONCE // len(self.rows), 1)
        estimates: list[FloatArray] = []
        failures: Counter[str] = Counter()
        for start in range(0, replicates, at_once):
            found, causes = run_replicates(refit, model.sample(min(at_once, replicates - start), generator), progress)
            estimates += found
            failures += causes
        return estimates, failures
