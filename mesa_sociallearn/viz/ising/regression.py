"""Figures of what a network regression implies."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..style import GREY, INK, PALETTE, as_text, axes
from .estimates import plot_coefficients

if TYPE_CHECKING:
    from ...ising.estimation.one_sample.effects import Counterfactual
    from ...ising.estimation.one_sample.network_result import NetworkLogit

_MOST_DOTS = 5000


def plot_margins(margins: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each feature's direct and total effect on take-up, as in ``plot_margins(regression.margins())``."""
    ax = axes(ax, (6.4, 1.6 + 0.4 * len(margins)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(margins)), [as_text(label, 28) for label in margins.index], fontsize=9)
    ax.set_ylim(len(margins) - 0.4, -0.6)
    for name, offset, colour in (("direct", -0.14, GREY), ("total", 0.14, PALETTE[2])):
        rows = np.arange(len(margins)) + offset
        ax.hlines(rows, 100 * margins[f"{name}_low"], 100 * margins[f"{name}_high"], colors=colour, linewidth=2)
        ax.scatter(100 * margins[name], rows, color=colour, s=28, zorder=3, label=name)
    ax.legend(frameon=False, fontsize=9)
    ax.set_xlabel("points of take-up, per unit or against the baseline level")
    middle, low, high = margins.iloc[0][["multiplier", "multiplier_low", "multiplier_high"]]
    ax.set_title(f"Social multiplier {middle:.2f} ({low:.2f} to {high:.2f})", fontsize=11)
    return ax


def plot_counterfactual(outlook: "Counterfactual", ax: Axes | None = None) -> Axes:
    """Draw each node's chance after a change against before, as in ``plot_counterfactual(reg.counterfactual(new))``."""
    ax, nodes = axes(ax, (4.6, 4.2)), outlook.nodes.iloc[:: -(-len(outlook.nodes) // _MOST_DOTS)]
    ax.axline((0, 0), slope=1, color=INK, linewidth=0.8)
    ax.scatter(nodes["before"], nodes["after"], s=8, color=PALETTE[2], alpha=0.4, linewidths=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="a node's chance of taking up, before", ylabel="after")
    interval = f"{100 * outlook.change:+.1f} points ({100 * outlook.low:+.1f} to {100 * outlook.high:+.1f})"
    ax.set_title(f"Take-up from {outlook.before:.1%} to {outlook.after:.1%}\n{interval}", fontsize=11)
    return ax


def plot_regression(fit: "NetworkLogit", margins: pd.DataFrame | None, outlook: "Counterfactual | None") -> Figure:
    """Return the estimates, with any margins and counterfactual beside them."""
    count = 1 + (margins is not None) + (outlook is not None)
    height = max(1.6 + 0.3 * len(fit.params), 3.8 * (count > 1))
    figure = Figure(figsize=(2.2 + 4.2 * count, height), layout="constrained")
    panels = iter(figure.subplots(1, count, squeeze=False)[0])
    plot_coefficients(fit, next(panels))
    if margins is not None:
        plot_margins(margins, next(panels))
    if outlook is not None:
        plot_counterfactual(outlook, next(panels))
    return figure
