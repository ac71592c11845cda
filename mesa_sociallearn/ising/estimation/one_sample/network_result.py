"""A fitted network regression, as its user reads it."""

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ....core.types import Label
from ....graphs.graph import Graph
from ..reporting import Summary, normal_quantile, summary
from .network_regression import NetworkRegression

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NetworkLogit:
    """The result of ``fit_network_logit``, indexed by ``"intercept"``, the features and ``"coupling"``.

    Attributes:
        params: The estimates on the ±1 scale; twice each is a log odds ratio.
        covariance: Their covariance.
        method: The estimator's name.
        cov_type: ``"sandwich"``, ``"inverse Hessian"`` or ``"parametric bootstrap"``.
        replicates: The number of bootstrap replicates tried, if any.
        failures: The number that had no estimate, by cause.
        report: Lines that state the graph, the nodes used and the coding.
        notes: Warnings about the fit.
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
            "Estimates are on the ±1 scale (half a logit's). The coupling does not separate influence from homophily.",
        ]

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the description and the table of estimates, as text."""
        return summary(self.describe(alpha), self.notes, self.to_dataframe(alpha).reset_index())
