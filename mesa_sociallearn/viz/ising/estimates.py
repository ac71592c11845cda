"""Figures of fitted Ising models and network regressions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ...core.errors import check_count
from ...core.types import FloatArray
from ...graphs.graph import Graph, canonical
from ..network import draw_network
from ..style import GREY, NEGATIVE, POSITIVE, as_text, axes, legend

if TYPE_CHECKING:
    from ...ising.estimation.many_samples.bootstrap import IsingBootstrap
    from ...ising.estimation.many_samples.result import IsingFit
    from ...ising.estimation.one_sample.network_result import NetworkLogit


_MOST_PLACED = 150


def _positions(coupling: FloatArray) -> dict[str, list[FloatArray]]:
    """Place nodes by the strength of their couplings, since the pattern of edges alone is often nearly complete."""
    if not 3 < len(coupling) <= _MOST_PLACED or not coupling.any():
        return {}
    import networkx as nx

    # Uncoupled pairs get a long but finite length, which keeps loose nodes in the picture.
    lengths = 1 / (0.2 + np.sqrt(np.abs(coupling) / np.abs(coupling).max()))
    table = {node: dict(enumerate(row)) for node, row in enumerate(lengths)}
    return {"pos": list(nx.kamada_kawai_layout(nx.empty_graph(len(coupling)), dist=table).values())}


def plot_fit(fit: "IsingFit", ax: Axes | None = None) -> Axes:
    """Draw a fitted network. An edge's width is the size of its coupling, and a node's shade its share of +1."""
    shades = ScalarMappable(Normalize(0, 1), colormaps["Greys"])
    ax = axes(ax, (6.8, 5.6))
    ax.figure.colorbar(
        shades, ax=ax, shrink=0.4, fraction=0.04, pad=0.01, ticks=[0, 0.5, 1], label="share of rows at +1"
    )
    values = fit.coupling.to_numpy()
    graph = Graph(fit.nodes, canonical(values), directed=False, attributes=_positions(values))
    draw_network(graph, shades.to_rgba((1 + fit.means.to_numpy()) / 2), ax, edge_colours="sign")
    sides = (("positive", values.max(), POSITIVE), ("negative", values.min(), NEGATIVE))
    if key := {f"{name}, to {extreme:.2g}": colour for name, extreme, colour in sides if extreme}:
        legend(ax, key)
    ax.set_title(
        f"{np.count_nonzero(values) // 2:,} couplings by {fit.method}, from {fit.rows_used:,} rows", fontsize=11
    )
    return ax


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
    labels = [f"{as_text(u, 16)} – {as_text(v, 16)}" for u, v in zip(edges["source"], edges["target"], strict=True)]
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
