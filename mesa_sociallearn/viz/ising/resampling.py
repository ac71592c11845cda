"""Figures of how a fitted network holds up in subsamples and in simulated studies."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ...ising.estimation.many_samples.psychometrics.stability import CERTAINTY, CORRELATION
from ..style import GREY, PALETTE, axes

if TYPE_CHECKING:
    from ...ising.estimation.many_samples.psychometrics.recovery import NetworkRecovery
    from ...ising.estimation.many_samples.psychometrics.stability import CentralityStability


def _draw_curves(ax: Axes, table: pd.DataFrame, by: str, names: dict[str, str], tail: float) -> None:
    """Draw each named column's mean against another, in a band that leaves out this share on either side."""
    groups = table.groupby(by)
    for (column, name), ink in zip(names.items(), (PALETTE[at] for at in (0, 1, 2, 3, 4, 5, 7)), strict=False):
        values = groups[column]
        ax.fill_between(
            values.mean().index, values.quantile(tail), values.quantile(1 - tail), color=ink, alpha=0.1, lw=0
        )
        ax.plot(values.mean(), marker="o", markersize=4, color=ink, label=name)
    ax.legend(fontsize=9, frameon=False)


def plot_stability(stability: "CentralityStability", ax: Axes | None = None) -> Axes:
    """Draw each measure's mean correlation with the full sample's. A measure is stable until its band crosses 0.7."""
    ax = axes(ax)
    names = {name: f"{name.replace('_', ' ')}: {value:.2f}" for name, value in stability.coefficients.dropna().items()}
    ax.axhline(CORRELATION, color=GREY, linewidth=0.8, linestyle="--")
    if names:
        _draw_curves(ax, stability.correlations, "dropped", names, 1 - CERTAINTY)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="rows dropped", ylabel="correlation with all rows: mean, and middle 90%", ylim=(-0.1, 1.02))
    return ax


def plot_recovery(recovery: "NetworkRecovery", ax: Axes | None = None) -> Axes:
    """Draw the mean of each score against the size of the study, with a band for the middle 90% of studies."""
    ax, table = axes(ax), recovery.table.dropna(axis=1, how="all")
    _draw_curves(ax, recovery.studies, "size", {name: name.replace("_", " ") for name in table}, 0.05)
    ax.set(xscale="log", xlabel="rows in the study", ylabel="score: mean, and middle 90%", ylim=(-0.02, 1.02))
    ax.set_xticks(table.index, [f"{size:,}" for size in table.index])
    ax.minorticks_off()
    return ax
