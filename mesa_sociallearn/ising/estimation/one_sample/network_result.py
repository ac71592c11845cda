"""A fitted network regression, as its user reads it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ....core.types import FloatArray, Label, Progress
from ....graphs.graph import Graph
from ..binary import Table
from ..reporting import Summarised, Summary, normal_quantile, summary
from .fitted import FittedModel
from .network_regression import NetworkRegression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ...distribution import IsingDistribution
    from ...policy.plans import SpinPlan
    from ...policy.treatment import NodeChoice
    from ..checks import FitCheck
    from .effects import Counterfactual


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NetworkLogit(Summarised):
    """The result of ``fit_network_logit``, indexed by ``"intercept"``, the features, ``"degree"`` and ``"coupling"``.

    Attributes:
        params: The estimates on the ±1 scale; twice each is a log odds ratio.
        covariance: Their covariance.
        method: The estimator's name.
        cov_type: Its form, such as ``"clustered by 25 groups"``, ``"expected sandwich"`` or ``"parametric bootstrap"``.
        replicates: The number of bootstrap replicates tried, if any.
        failures: The number that had no estimate, by cause.
        report: Lines that state the graph, the nodes used and the coding.
        notes: Warnings about the fit.
        adjusted: Whether it was fitted with ``adjust=True``.
        group_intercepts: Each group's intercept, if there are groups.
        set_aside: The groups that have one outcome throughout, under the name of their feature.
    """

    params: pd.Series
    covariance: pd.DataFrame
    method: str
    cov_type: str
    replicates: int
    failures: dict[str, int]
    report: list[str]
    notes: list[str]
    _regression: NetworkRegression
    _graph: Graph
    adjusted: bool = False
    group_intercepts: pd.Series | None = None
    set_aside: Mapping[Label, list[Label]] | None = None
    #: The model, its covariance in centred coordinates, and each node's group. A result of version 0.1.0 has none.
    _implied: tuple[FittedModel, FloatArray, pd.Series | None] | None = None

    def __repr__(self) -> str:
        coupling = f"{self.params['coupling']:.4g} ± {self.bse['coupling']:.2g}"
        return f"<Network logit by {self.method} on {self.nobs:,} nodes: coupling {coupling}>"

    @property
    def nobs(self) -> int:
        """The number of nodes whose outcomes were modelled."""
        return len(self._regression.rows)

    @property
    def nodes_used(self) -> list[Label]:
        """Their labels."""
        return [self._graph.nodes[row] for row in self._regression.rows.tolist()]

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(np.sqrt(np.diag(self.covariance)), index=self.params.index, name="se")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided normal p-values against zero."""
        return (abs(self.params / self.bse) / math.sqrt(2)).map(math.erfc).rename("p")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals, ``low`` and ``high``, that miss with probability ``alpha``."""
        reach = normal_quantile(alpha) * self.bse
        return pd.DataFrame({"low": self.params - reach, "high": self.params + reach})

    def to_dataframe(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each term's ``estimate``, ``se``, ``low``, ``high`` and ``p``."""
        return pd.concat([self.params, self.bse, self.conf_int(alpha), self.pvalues], axis=1).rename_axis("term")

    @property
    def _parts(self) -> tuple[FittedModel, FloatArray, pd.Series | None]:
        if self._implied is None:
            raise ValueError("This result is from version 0.1.0, and holds only the estimates. Fit it again.")
        return self._implied

    def check(self) -> "FitCheck":
        """Return the fitted model's take-up beside the observed one, in ``means``, and whether it ``passed``.

        Raises:
            ValueError: If the model has more than one stable state, and so no one take-up.
        """
        return self._parts[0].check

    @property
    def distribution(self) -> "IsingDistribution":
        """The joint distribution of all the outcomes. If it misses the observed take-up, this raises ``ValueError``.

        Nodes outside ``subset``, and groups that were set aside, are clamped.
        """
        return self.check().distribution

    def margins(self, alpha: float = 0.05, *, progress: Progress | None = None) -> pd.DataFrame:
        """Return each feature's effect on take-up, the expected share of all nodes at +1.

        A number's effect is a slope, per unit, and a level's is the change from the baseline level.
        ``reg.margins().loc["income", "total"]`` is how fast take-up rises with everyone's income.

        Args:
            alpha: The chance that an interval misses.
            progress: Called with 1 for each term, and once for the intercepts.

        Returns:
            For each feature: ``direct``, the mean effect of a node's own feature on its own chance; ``total``, the
                effect of everyone's at once; and ``multiplier``, how many times more a push moves take-up when all
                get it. Each has an interval, such as ``total_low`` and ``total_high``.
        """
        from .effects import margins

        return margins(*self._parts[:2], alpha, progress)

    def counterfactual(
        self, features: Table, alpha: float = 0.05, *, progress: Progress | None = None
    ) -> "Counterfactual":
        """Return take-up ``before`` and ``after`` a change of features, with an interval for the ``change``.

        For example, ``reg.counterfactual({"income": people["income"] + 1})``.

        Args:
            features: New values, in any form that the fit takes, or one for everyone, as in ``{"price": 5}``.
                Features, nodes and cells left out keep theirs.
            alpha: The chance that the interval misses.
            progress: As for ``margins``.
        """
        from .effects import changed_features, counterfactual

        model, covariance, groups = self._parts
        return counterfactual(model, covariance, changed_features(model, features, groups), alpha, progress)

    def plan(
        self,
        budget: int,
        features: Table | None = None,
        *,
        audience: "NodeChoice" = None,
        candidates: "NodeChoice" = None,
        draws: int | None = None,
        progress: Progress | None = None,
    ) -> "SpinPlan":
        """Choose whom to seed, or whom to subsidise, so that the most nodes take up.

        ``reg.plan(10).actions`` are ten nodes to hold at +1, and ``reg.plan(10, {"price": people["price"] - 5})``
        gives ten a discount. The choice takes the estimates as true.

        Args:
            budget: The most nodes to treat.
            features: What each node's features would be if it were chosen, as for ``counterfactual``.
            audience: Whose outcomes count, as for ``IsingDistribution.plan``.
            candidates: Who may be chosen.
            draws: How many draws each round of the choice rests on.
            progress: Called with the part of the budget just settled.
        """
        from .effects import changed_features, subsidy

        model, _, groups = self._parts
        shift = None if features is None else subsidy(model, changed_features(model, features, groups))
        hold = 1 if features is None else None
        return self.distribution.plan(
            budget,
            hold,
            shift,
            audience=audience,
            candidates=candidates,
            draws=draws,
            rng=model.seed,
            progress=progress,
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the estimates with their 95% intervals, and return the axes."""
        from ....viz.ising.estimates import plot_coefficients

        return plot_coefficients(self, ax=ax)

    def describe(self, alpha: float = 0.05) -> list[str]:
        """Return lines that state the method, the data used, and how to read the estimates."""
        errors = self.cov_type + f" of {self.replicates:,} replicates" * bool(self.replicates)
        return [
            f"Network logit by {self.method}; standard errors: {errors}; {100 * (1 - alpha):g}% intervals",
            *self.report,
            *["Adjusted for the degree, and for the bias that the other terms give the coupling."] * self.adjusted,
            "Estimates are on the ±1 scale (half a logit's). The coupling does not separate influence from homophily.",
        ]

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the description and the table of estimates, as text."""
        return summary(self.describe(alpha), self.notes, self.to_dataframe(alpha).reset_index())
