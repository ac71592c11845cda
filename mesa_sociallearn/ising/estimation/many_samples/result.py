"""A fitted Ising model, as its user reads it."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ....core.errors import look_up
from ....core.public import without_caches
from ....core.threads import one_blas_thread, parallel_map
from ....core.types import FloatArray, Label, Progress, Seed
from ..binary import BinaryData
from ..replicates import NoEstimate
from ..reporting import Summary, normal_quantile, summary
from .bootstrap import IsingBootstrap, bootstrap_fit, pair_table
from .curvature import NodeLikelihood, StandardErrors, node_likelihood, standard_errors
from .methods import Method
from .psychometrics.centrality import Communities, centrality_table, predictability_table
from .psychometrics.recovery import NetworkRecovery, simulate_studies
from .psychometrics.stability import CentralityStability, drop_cases
from .solution import Solution

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from ...distribution import IsingDistribution
    from ..checks import FitCheck


class IsingFit:
    """The result of ``fit_ising``. Parameters are on the ±1 scale, with each edge counted once, unless named ``…01``.

    Attributes:
        nodes: The columns used.
        method: The method's name.
        coding: For each column, which values became +1 and −1.
        rows_used: The number of rows fitted.
        rows_dropped: The number of rows left out for missing values.
        has_standard_errors: Whether the fit is unpenalised and nothing is imputed, as ``bse`` and ``conf_int`` need.
        notes: Warnings about the fit.
    """

    def __init__(self, data: BinaryData, method: Method, found: Solution, notes: list[str]) -> None:
        self._data, self._method, self._found = data, method, found
        self.nodes, self.method, self.coding, self.notes = data.names, method.name, data.coding, notes
        self.rows_used = found.sample.size
        self.rows_dropped = data.rows_given - self.rows_used
        self.has_standard_errors = found.free is not None
        detail = ", ".join(filter(None, [method.describe(found.sample), "" if method.fields else "no fields"]))
        self._title = f"{method.name} ({detail})" if detail else method.name

    # The matched fields, or why there are none, and the check, once they have been worked out.
    _matched: FloatArray | str | None = None
    _checked: "FitCheck | None" = None

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self) | {"_checked": None}

    def __repr__(self) -> str:
        return f"<{self.describe()[0]}, from {self.rows_used:,} of {self._data.rows_given:,} rows>"

    def _square(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values, index=self.nodes, columns=self.nodes, copy=True)

    def _series(self, values: FloatArray, name: str) -> pd.Series:
        return pd.Series(values, index=self.nodes, name=name, copy=True)

    @property
    def coupling(self) -> pd.DataFrame:
        """The symmetric couplings J, zero on the diagonal."""
        return self._square(self._found.coupling)

    def _field(self, progress: Progress | None = None) -> FloatArray:
        from .matching.fields import matching_fields

        found, sample = self._found, self._found.sample
        if not self._method.fields:
            return np.zeros(len(self.nodes))
        if self._matched is None:
            try:
                seed = self._method.seed
                self._matched = matching_fields(found.coupling, sample.means, found.field, seed, progress, sample.size)
            except NoEstimate as failure:
                self._matched = f"No fields were found that give this model the data's means. {failure}"
        if isinstance(self._matched, str):
            raise ValueError(f"{self._matched} The couplings can still be read. {self._method.remedy()}")
        return self._matched

    @property
    def field(self) -> pd.Series:
        """The fields h with which these couplings give the data's means, worked out on first use.

        If none are found, this raises ``ValueError``, as does all that needs them.
        """
        return self._series(self._field(), "field")

    @property
    def means(self) -> pd.Series:
        """Each node's mean spin in the rows used."""
        return self._series(self._found.sample.means, "mean")

    @property
    def edges(self) -> pd.DataFrame:
        """The edges, strongest first: ``source``, ``target``, ``coupling``, ``weight01``; if unpenalised, ``se``."""
        pairs = np.triu_indices(len(self.nodes), 1)
        errors = {"se": self._errors.coupling[pairs]} if self.has_standard_errors else {}
        coupling = self._found.coupling[pairs]
        return pair_table(self.nodes, False, coupling, weight01=4 * coupling, **errors)

    def check(self, draws: int | None = None, *, rng: Seed = None, progress: Progress | None = None) -> "FitCheck":
        """Set the model's means, correlations and distribution of the sum beside the data's: ``fit.check().passed``.

        Args:
            draws: How many draws of the model to use. By default up to 25 nodes are enumerated, and more get four
                draws for each row of data, from 4,000 to 50,000.
            rng: A seed or generator; by default, the fit's own seed.
            progress: Called with 1 after each step toward the fields, and then with the number of draws just made.
        """
        from ...distribution import IsingDistribution
        from ..checks import check_samples

        if (usual := draws is None and rng is None) and self._checked:
            return self._checked
        check = check_samples(
            IsingDistribution(self.coupling, field=self._field(progress)),
            self._found.sample.spins.T,
            self._method.remedy(),
            shares=self._found.sample.shares,
            rows=self.rows_used,
            needs_means=self._method.fields,
            draws=draws,
            # The fields were matched on the seed's own draws, and a check needs others.
            rng=[self._method.seed, 1] if rng is None else rng,
            progress=progress,
        )
        self._checked = check if usual else self._checked
        return check

    @property
    def distribution(self) -> "IsingDistribution":
        """The fitted distribution, to sample from, intervene on or pass to ``SpinModel``.

        It has the data's means, or this raises ``ValueError``. If it fails the rest of ``check``, whatever simulates
        from it gives a ``MisfitWarning``.
        """
        return self.check().distribution

    @property
    def weights01(self) -> pd.DataFrame:
        """The couplings for data coded 0/1, 4J: each is a log odds ratio. This is IsingFit's ``weiadj``."""
        return 4 * self.coupling

    @property
    def thresholds01(self) -> pd.Series:
        """The thresholds that, with ``weights01``, give the fitted distribution on data coded 0/1."""
        return self._series(2 * (self._field() - self._found.coupling.sum(axis=1)), "threshold01")

    @property
    def nodewise(self) -> pd.DataFrame:
        """The regressions before averaging: row i is node i's, with its intercept on the diagonal."""
        return self._square(self._found.nodewise)

    @property
    def nodewise01(self) -> pd.DataFrame:
        """The same as logit coefficients on 0/1 data. The diagonal is what IsingFit reports as its thresholds."""
        theta = self._found.nodewise
        logits = 4 * theta
        np.fill_diagonal(logits, 4 * np.diag(theta) - 2 * theta.sum(axis=1))
        return self._square(logits)

    @property
    def penalties(self) -> pd.Series | None:
        """Each node's chosen λ on glmnet's scale, or None unless the method is the lasso."""
        return None if self._found.penalties is None else self._series(self._found.penalties, "penalty")

    @cached_property
    def _errors(self) -> StandardErrors:
        if self._found.sample.answers is not None:
            raise ValueError("Standard errors would count the imputed answers as seen. Use bootstrap().")
        if self._found.free is None:
            raise ValueError(
                f"Standard errors need an unpenalised fit, but this one is by {self._title}. Use bootstrap(), "
                "method='logistic' with no penalty, or refit=True."
            )
        return standard_errors(self._found, self._found.free)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors of ``coupling``. After a lasso's refit they take the chosen edges as given."""
        return self._square(self._errors.coupling)

    @property
    def field_bse(self) -> pd.Series:
        """The standard errors of ``field``, if the model is right.

        They are worked out for the pseudo-likelihood's fields, which then vary as much as the matched ones.
        """
        return self._series(self._errors.field, "se")

    @property
    def nodewise_bse(self) -> pd.DataFrame:
        """The standard errors of ``nodewise``, as any logistic regression reports them."""
        return self._square(self._errors.nodewise)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the edges with normal intervals, ``low`` and ``high``, that miss with probability ``alpha``."""
        pairs = np.triu_indices(len(self.nodes), 1)
        coupling, reach = self._found.coupling[pairs], normal_quantile(alpha) * self._errors.coupling[pairs]
        return pair_table(self.nodes, False, coupling, low=coupling - reach, high=coupling + reach)

    def likelihood(self, node: Label) -> NodeLikelihood:
        """Return a node's negative log-likelihood, with ``objective``, ``gradient`` and ``hessian``."""
        position = look_up("node", node, {name: position for position, name in enumerate(self.nodes)})
        return node_likelihood(self._found, position, self._method.fields)

    @cached_property
    def hessian_eigenvalues(self) -> pd.DataFrame:
        """The ``smallest`` and ``largest`` eigenvalue of each node's Hessian at its fit, per row of data.

        They are the local constants of strong convexity and of smoothness.
        """
        with one_blas_thread():
            extremes = parallel_map(
                lambda node: np.linalg.eigvalsh(self.likelihood(node).hessian())[[0, -1]], self.nodes
            )
        return pd.DataFrame(np.array(extremes) / self.rows_used, index=self.nodes, columns=["smallest", "largest"])

    @property
    def node_table(self) -> pd.DataFrame:
        """Each node's mean, field, 0/1 threshold, degree and strength Σ|J|; for ``logistic``, its eigenvalues too."""
        return self._node_table(with_fields=True)

    def _node_table(self, with_fields: bool) -> pd.DataFrame:
        table = pd.DataFrame({"node": self.nodes}, index=self.nodes).assign(mean=self.means)
        if with_fields:
            table["field"] = self.field
            if self.has_standard_errors:
                table["se"] = self.field_bse
            table["threshold01"] = self.thresholds01
        table["degree"] = np.count_nonzero(self._found.coupling, axis=1)
        table["strength"] = np.abs(self._found.coupling).sum(axis=1)
        if self._method.shows_curvature:
            table[["hessian_min", "hessian_max"]] = self.hessian_eigenvalues.to_numpy()
        return table.reset_index(drop=True)

    def report_nodes(self, progress: Progress | None = None) -> tuple[pd.DataFrame, list[str]]:
        """Return ``node_table`` with no warning or, if no fields are found, the rest of it with a warning of why."""
        try:
            self._field(progress)
        except ValueError as failure:
            return self._node_table(with_fields=False), [str(failure)]
        return self.node_table, []

    def bootstrap(
        self, replicates: int = 1000, *, alpha: float = 0.05, rng: Seed = None, progress: Progress | None = None
    ) -> IsingBootstrap:
        """Return percentile intervals and edge stability, from refits on resampled rows, run on all cores.

        Args:
            replicates: The number of refits. Those with no estimate are counted and reported.
            alpha: One minus the intervals' level.
            rng: A seed or generator. The result does not depend on the number of threads.
            progress: Called with 1 after each replicate, such as a ``tqdm`` bar's ``update``.
        """
        return bootstrap_fit(self, replicates, alpha, rng, progress)

    def centrality(self, communities: Communities = None) -> pd.DataFrame:
        """Return each node's ``strength``, ``expected_influence``, ``closeness`` and ``betweenness``, on ``weights01``.

        Args:
            communities: A mapping from node to community or from community to nodes, lists of nodes, or ``"auto"`` to
                detect them. This adds ``community``, ``bridge_strength`` and ``bridge_expected_influence``.

        Examples:
            >>> fit.centrality({"sleep": ["insomnia", "fatigue"], "anxiety": ["worry", "panic"]})
        """
        return centrality_table(self._found, communities)

    def predictability(self) -> pd.DataFrame:
        """Return each node's ``predictability``, (accuracy − baseline) / (1 − baseline), in the rows used.

        ``accuracy`` is how often its own regression guesses it right, and ``baseline`` the share of its commoner value.
        """
        return predictability_table(self._found)

    def stability(
        self,
        replicates: int = 1000,
        *,
        communities: Communities = None,
        rng: Seed = None,
        progress: Progress | None = None,
    ) -> CentralityStability:
        """Return how many rows can be dropped before the centralities change, from refits on subsamples.

        The subsamples drop 5% to 75% of the rows, in ten steps. The keywords are those of ``centrality`` and
        ``bootstrap``.

        Examples:
            >>> fit.stability(rng=0).coefficients["strength"]
        """
        return drop_cases(self._data, self._method, self._found.coupling, replicates, communities, rng, progress)

    def recovery(
        self, sizes: int | Iterable[int], replicates: int = 100, *, rng: Seed = None, progress: Progress | None = None
    ) -> NetworkRecovery:
        """Return ``ising_recovery`` for this fit's distribution and method: what studies of these sizes would find."""
        return simulate_studies(self.distribution, self._method, sizes, replicates, rng, progress)

    def to_networkx(self) -> "nx.Graph":
        """Return a NetworkX graph with each coupling as its edge's ``weight``, and each node's ``field`` if found."""
        import networkx as nx

        graph = nx.from_pandas_adjacency(self.coupling)
        with contextlib.suppress(ValueError):
            nx.set_node_attributes(graph, self.field.to_dict(), "field")
        return graph

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the network with the options of ``viz.plot_fit``, and return the axes."""
        from ....viz.ising.networks import plot_fit

        return plot_fit(self, ax, **options)

    def describe(self) -> list[str]:
        """Return lines that state the method, the size of the network, the rows used and the coding."""
        edges = int(np.count_nonzero(self._found.coupling)) // 2
        size = f"{len(self.nodes):,} nodes, {edges:,} edge{'s' * (edges != 1)}"
        return [f"Ising fit by {self._title}: {size}", *self._data.report()]

    def summary(self, most: int = 20) -> Summary:
        """Return the description, the nodes and the ``most`` strongest edges, as text."""
        edges, (nodes, warnings) = self.edges, self.report_nodes()
        rest = f"… and {len(edges) - most:,} weaker edges, in .edges" * (len(edges) > most)
        return summary(self.describe(), self.notes + warnings, nodes, edges.head(most), footer=rest)

    def _repr_html_(self) -> str:
        # The fields and the standard errors can take long, so only summary() shows them.
        coupling = self._found.coupling[np.triu_indices(len(self.nodes), 1)]
        edges = pair_table(self.nodes, False, coupling, weight01=4 * coupling)
        return summary(self.describe(), self.notes, edges)._repr_html_()
