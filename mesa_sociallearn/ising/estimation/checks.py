"""Setting a fitted distribution beside its data, before anything is simulated from it.

A statistic fails if its gap is both beyond chance and large enough to matter. Chance alone would fail every model of a
large data set, and size alone every model of a small one.
"""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...core.errors import check_count
from ...core.seeds import as_seed
from ...core.threads import one_blas_thread
from ...core.types import Array, FloatArray, Label, Progress, Seed
from ..distribution import IsingDistribution
from ..sampling.exact import EXACT_LIMIT, Enumeration
from .reporting import Summarised, Summary, normal_quantile, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The chance that a true model's own data fail one table, at most.
_FALSE_ALARM = 0.01
# Gaps that never fail: in a share of +1, in a correlation, in a cumulative share, and as a part of the sum's spread.
_SHARE, _CORRELATION, _CUMULATIVE, _SPREAD = 0.01, 0.05, 0.03, 0.05


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FitCheck(Summarised):
    """A fitted distribution beside its data. Each table has ``data``, ``model``, the ``allowed`` gap, and ``ok``.

    Attributes:
        means: The share at +1, by node; from one sample, over all nodes.
        correlations: Pearson's correlation of each pair, ``source`` and ``target``. Empty from one sample.
        sums: By number of nodes at +1, the share of rows with that many or fewer. Empty from one sample.
        spread: The standard deviation of that number. Empty from one sample.
        failures: For each table that fails, its worst gap in words.
        draws: How many draws of the model were used; 0 if it was enumerated.
    """

    means: pd.DataFrame
    correlations: pd.DataFrame
    sums: pd.DataFrame
    spread: pd.DataFrame
    failures: Mapping[str, str]
    draws: int
    _model: IsingDistribution
    _remedy: str
    _needs_means: bool = True

    @property
    def passed(self) -> bool:
        """Whether every gap is within what is allowed."""
        return not self.failures

    @property
    def notes(self) -> list[str]:
        """The warning, if the check failed."""
        text = f"The fitted model does not reproduce its data: {'; '.join(self.failures.values())}. {self._remedy}"
        return [] if self.passed else [text.strip()]

    @property
    def distribution(self) -> IsingDistribution:
        """The distribution, with any failure as its ``caveat``. If it misses the means, this raises ``ValueError``."""
        if self._needs_means and "means" in self.failures:
            raise ValueError(f"Nothing can be simulated from this fit. {self.notes[0]}")
        return self._model.replace(caveat="".join(self.notes))

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each table: how many statistics it has and how many fail, and the largest gap."""
        tables = {name: getattr(self, name) for name in ("means", "correlations", "sums", "spread")}
        rows = [
            (name, len(table), int((~table["ok"]).sum()), float((table["model"] - table["data"]).abs().max()))
            for name, table in tables.items()
            if len(table)
        ]
        return pd.DataFrame(rows, columns=["table", "statistics", "failed", "largest_gap"])

    def describe(self) -> list[str]:
        """Return a line with the verdict."""
        how = f"from {self.draws:,} draws" if self.draws else "exact"
        return [f"Check against the data ({how}): {'passed' if self.passed else 'failed'}"]

    def __repr__(self) -> str:
        return f"<{self.describe()[0]}{' on ' * (not self.passed)}{', '.join(self.failures)}>"

    def summary(self) -> Summary:
        """Return the verdict and a row for each table, as text."""
        return summary(self.describe(), self.notes, self.to_dataframe())

    def plot(self, axes: "list[Axes] | None" = None) -> "Figure":
        """Draw the model against the data, on three axes or in a new figure, and return the figure."""
        from ...viz.ising.checks import plot_check

        return plot_check(self, axes)


def _table(data: FloatArray, model: FloatArray, error: FloatArray, least: float, index: pd.Index) -> pd.DataFrame:
    allowed = np.maximum(normal_quantile(_FALSE_ALARM / max(len(data), 1)) * error, least)
    return pd.DataFrame({"data": data, "model": model, "allowed": allowed, "ok": abs(model - data) <= allowed}, index)


def _worst(table: pd.DataFrame, form: str) -> tuple[Label, str]:
    """Return the label of the gap that most exceeds its allowance, and its two values in words."""
    at = int(np.argmax(((table["model"] - table["data"]).abs() / table["allowed"]).to_numpy()))
    values = f"{table['model'].iloc[at]:{form}} in the model and {table['data'].iloc[at]:{form}} in the data"
    return table.index[at : at + 1].tolist()[0], values


def _moments(spins: Array, shares: FloatArray | None = None) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return E x, E x xᵀ and the law of the number at +1, of rows of spins with these shares, or equal ones."""
    shares = np.full(len(spins), 1 / len(spins)) if shares is None else shares
    means, products = np.zeros(spins.shape[1]), np.zeros((spins.shape[1],) * 2)
    for start in range(0, len(spins), 4096):
        roots = np.sqrt(shares[start : start + 4096])
        block = spins[start : start + 4096] * roots[:, None]
        means += roots @ block
        products += block.T @ block
    return means, products, np.asarray(np.bincount((spins > 0).sum(axis=1), shares, spins.shape[1] + 1), float)


def _pearson(means: FloatArray, products: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each pair's correlation, and the variance of the standardised product whose mean it is."""
    first, second = np.triu_indices(len(means), 1)
    scales = np.sqrt(np.maximum(1 - means**2, 1e-12))
    correlation = (products[first, second] - means[first] * means[second]) / (scales[first] * scales[second])
    skews = 2 * means / scales
    return correlation, np.maximum(1 + correlation * skews[first] * skews[second] - correlation**2, 0)


def _spread(law: FloatArray) -> tuple[float, float]:
    """Return a count's standard deviation, and the variance of its estimate from one row."""
    squares = (np.arange(len(law)) - law @ np.arange(len(law))) ** 2
    variance = max(float(law @ squares), 1e-12)
    return variance**0.5, max(float(law @ squares**2) - variance**2, 0.0) / (4 * variance)


@one_blas_thread()
def check_samples(
    model: IsingDistribution,
    spins: Array,
    remedy: str,
    *,
    shares: FloatArray | None = None,
    rows: int | None = None,
    needs_means: bool = True,
    draws: int | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> FitCheck:
    """Check a distribution with no clamps against independent rows of ±1, shaped (rows, nodes).

    With ``shares``, each of them stands for that part of a sample of ``rows``. Without ``needs_means``, a miss of the
    means is one more caveat, and no error. By default the model is enumerated if small, and otherwise drawn four times
    as often as there are rows, within limits.
    """
    rows, nodes = rows or len(spins), spins.shape[1]
    if draws is None and nodes <= EXACT_LIMIT:
        draws, table = 0, Enumeration(model._whole)
        means, products, law = *table.moments(), table.count_law()
    else:
        draws = min(max(4 * rows, 4_000), 50_000) if draws is None else check_count("draws", draws, 2)
        means, products, law = _moments(model._draw(draws, as_seed(rng), progress))
    data_means, data_products, data_law = _moments(spins, shares)
    noise = 1 / rows + (1 / draws if draws else 0)

    def compare(data: FloatArray, fitted: FloatArray, variances: Array, least: float, index: pd.Index) -> pd.DataFrame:
        return _table(data, fitted, np.sqrt(noise * np.max(variances, axis=0)), least, index)

    labels = pd.Index(model.nodes, name="node", tupleize_cols=False)
    ups = ((1 + np.array([data_means, means])) / 2).clip(0, 1)
    by_node = compare(ups[0], ups[1], ups * (1 - ups), _SHARE, labels)
    pearson = np.array([_pearson(data_means, data_products), _pearson(means, products)])
    pairs = pd.MultiIndex([labels, labels], np.triu_indices(nodes, 1), names=["source", "target"])
    by_pair = compare(pearson[0, 0], pearson[1, 0], pearson[:, 1], _CORRELATION, pairs)
    below = np.cumsum([data_law, law], axis=1).clip(0, 1)
    sums = compare(below[0], below[1], below * (1 - below), _CUMULATIVE, pd.RangeIndex(nodes + 1, name="count"))
    widths = np.array([[_spread(data_law)], [_spread(law)]])
    least = _SPREAD * widths[0, 0, 0]
    spread = compare(widths[0, :, 0], widths[1, :, 0], widths[:, :, 1], least, pd.Index(["sd"]))

    failures = {}
    for name, found, form, sentence in (
        ("means", by_node, ".1%", "{0!r} is +1 in {1}"),
        ("correlations", by_pair, ".2f", "the correlation of {0[0]!r} and {0[1]!r} is {1}"),
        ("sums", sums, ".1%", "the share of rows with at most {0} nodes at +1 is {1}"),
        ("spread", spread, ".3g", "the standard deviation of the number at +1 is {1}"),
    ):
        if not found["ok"].all():
            failures[name] = sentence.format(*_worst(found, form))
    return FitCheck(by_node, by_pair, sums, spread, failures, draws, model, remedy, needs_means)


def check_take_up(
    model: IsingDistribution, observed: Array, remedy: str = "", *, draws: int = 512, rng: Seed = 0
) -> FitCheck:
    """Check a distribution against one observed state: ±1 in the order of its nodes, or 0 or NaN where not observed.

    The share at +1 among the observed free nodes is allowed the error of that many independent ones. The model's own
    spread is no guide, since a model that wanders between two modes would excuse any share.
    """
    seen = (np.abs(observed) == 1) & (model._clamps == 0)
    if not seen.any():
        raise ValueError("No free node has an observed spin, so there is nothing to check the model against.")
    if len(model._free) <= EXACT_LIMIT:
        draws, means = 0, model._exact()._means
    else:
        draws = check_count("draws", draws, 2)
        means = model._draw(draws, as_seed(rng)).mean(axis=0)
    data, fitted = (np.array([(1 + values[seen].mean()) / 2]) for values in (observed, means))
    error = np.sqrt(np.maximum(data * (1 - data), fitted * (1 - fitted)) / seen.sum())
    table = _table(data, fitted, error, _SHARE, pd.Index(["all"], name="node"))
    failures = {} if table["ok"].all() else {"means": f"the share of nodes at +1 is {_worst(table, '.1%')[1]}"}
    return FitCheck(table, table[:0], table[:0], table[:0], failures, draws, model, remedy)
