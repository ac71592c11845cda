"""Figures of a fitted distribution: how it compares with its data, and what interventions would do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.errors import check_count
from ..style import GREY, INK, NEGATIVE, PALETTE, POSITIVE, as_text
from ..style import axes as styled

if TYPE_CHECKING:
    import pandas as pd

    from ...ising.estimation.checks import FitCheck

_WITHIN, _BEYOND = PALETTE[0], PALETTE[4]


def _against_data(ax: Axes, table: "pd.DataFrame", what: str) -> None:
    ends = [table[["data", "model"]].to_numpy().min() - 0.02, table[["data", "model"]].to_numpy().max() + 0.02]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    size = 24 if len(table) < 60 else 8
    for ok, colour, marker in ((True, _WITHIN, "o"), (False, _BEYOND, "x")):
        part = table[table["ok"] == ok]
        ax.scatter(
            part["data"], part["model"], size, colour, marker=marker, linewidths=1 - ok, rasterized=len(part) > 5000
        )
    failed = int((~table["ok"]).sum())
    ax.set(xlabel="data", ylabel="model", xlim=ends, ylim=ends)
    ax.set_title(
        f"{what}\n{f'{failed:,} of {len(table):,} too far (×)' if failed else 'all close enough'}", fontsize=10
    )


def _counts(ax: Axes, check: "FitCheck") -> None:
    data, model = (np.diff(check.sums[side], prepend=0) for side in ("data", "model"))
    counts = np.arange(np.flatnonzero((data > 0) | (model > 1e-4))[-1] + 1)
    ax.bar(counts, data[counts], color="#CCCCCC", label="data")
    failed = {"sums", "spread"} & check.failures.keys()
    ax.plot(counts, model[counts], ".-", color=_BEYOND if failed else _WITHIN, label="model")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="nodes at +1", ylabel="share of rows")
    ax.set_title(f"Distribution of the sum\n{'too far' if failed else 'close enough'}", fontsize=10)
    ax.legend(frameon=False, fontsize=9)


def plot_check(check: "FitCheck", axes: Sequence[Axes] | None = None) -> Figure:
    """Draw a model's means, correlations and distribution of the sum against its data's: ``plot_check(fit.check())``.

    It needs three axes, or one for a check against one sample, and makes a figure if given none.
    """
    panels = 3 if len(check.sums) else 1
    if axes is None:
        from matplotlib import pyplot

        axes = list(pyplot.subplots(1, panels, figsize=(3.7 * panels, 3.7), layout="constrained", squeeze=False)[1][0])
    if len(axes) != panels:
        raise ValueError(f"This check is drawn on {panels} axes, but {len(axes)} were given.")
    _against_data(styled(axes[0]), check.means, "Share at +1")
    if panels > 1:
        _against_data(styled(axes[1]), check.correlations, "Correlations")
        _counts(styled(axes[2]), check)
    figure = axes[0].figure.figure
    assert isinstance(figure, Figure)
    return figure


def plot_interventions(table: "pd.DataFrame", ax: Axes | None = None, most: int = 30) -> Axes:
    """Draw the ``most`` largest effects on other nodes, with 95% intervals, from ``dist.interventions()``."""
    shown = table.iloc[np.argsort(-table["others"].abs().to_numpy(), kind="stable")[: check_count("most", most)]]
    ax, rows = styled(ax, (6.4, 1.2 + 0.22 * len(shown))), np.arange(len(shown))
    errors = 1.96 * shown["others_se"] if shown["others_se"].any() else None
    colours = [POSITIVE if effect > 0 else NEGATIVE for effect in shown["others"]]
    ax.barh(rows, shown["others"], xerr=errors, color=colours, ecolor=INK)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(rows, [as_text(node) for node in shown.index], fontsize=9)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel("change in the expected number of other nodes at +1")
    ax.set_title(f"Each node {table.attrs.get('treatment', 'treated')}, one at a time", fontsize=11)
    return ax
