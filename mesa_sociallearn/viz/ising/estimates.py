"""Figures of estimates with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from ...core.errors import check_count
from ..style import GREY, NEGATIVE, POSITIVE, as_text, axes

if TYPE_CHECKING:
    from ...ising.estimation.many_samples.bootstrap import IsingBootstrap
    from ...ising.estimation.one_sample.network_result import NetworkLogit


def _draw_intervals(ax: Axes | None, labels: list[str], middle: Any, low: Any, high: Any) -> Axes:
    ax = axes(ax, (6.4, 1.2 + 0.22 * len(labels)))
    rows = np.arange(len(labels))
    ink = [POSITIVE if value > 0 else NEGATIVE if value < 0 else GREY for value in middle]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(rows, low, high, colors=ink, linewidth=2)
    ax.scatter(middle, rows, c=ink, s=28, zorder=3)
    ax.set_yticks(rows, labels, fontsize=9)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def plot_edge_intervals(bootstrap: "IsingBootstrap", ax: Axes | None = None, most: int = 30) -> Axes:
    """Draw the ``most`` strongest edges with their bootstrap intervals, and how often each was chosen."""
    edges = bootstrap.edges.head(check_count("most", most))
    labels = [f"{as_text(u, 28)} – {as_text(v, 28)}" for u, v in zip(edges["source"], edges["target"], strict=True)]
    ax = _draw_intervals(ax, labels, edges["coupling"], edges["low"], edges["high"])
    ax.set_xlabel(f"coupling, with {100 * (1 - bootstrap.alpha):g}% bootstrap interval")
    if (bootstrap.edges["stability"] < 1).any():
        side = ax.secondary_yaxis("right")
        side.set_yticks(range(len(edges)), [f"{share:.0%}" for share in edges["stability"]], fontsize=9)
        side.set_ylabel("replicates with the edge")
    return ax


def plot_coefficients(fit: "NetworkLogit", ax: Axes | None = None) -> Axes:
    """Draw a network regression's estimates with their 95% intervals."""
    table = fit.to_dataframe()
    ax = _draw_intervals(
        ax, [as_text(term, 28) for term in table.index], table["estimate"], table["low"], table["high"]
    )
    ax.set_xlabel(f"estimate on the ±1 scale, with 95% interval\n({fit.cov_type})")
    return ax
