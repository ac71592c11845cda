"""Figures of fitted networks: one alone, or two groups' in one layout."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform
from numpy.typing import ArrayLike

from ...core.errors import listing
from ...core.types import FloatArray, Label
from ...graphs.graph import Graph, canonical
from ...ising.estimation.many_samples.psychometrics.centrality import Communities, membership
from ..labels import PointLabels
from ..layout import layout
from ..network import MOST_EDGES
from ..style import INK, NEGATIVE, PALETTE, POSITIVE, as_text, axes, colours

if TYPE_CHECKING:
    from ...ising.estimation.many_samples.psychometrics.comparison import IsingComparison
    from ...ising.estimation.many_samples.result import IsingFit

_MOST_PLACED = 150
_MARGIN = 0.16
# The colours that edges do not use come first.
_COMMUNITY_COLOURS = [PALETTE[position] for position in (2, 3, 5, 6, 4, 1, 0, 7)]


def figure_size(nodes: int) -> tuple[float, float]:
    """Return the inches in which a network of this many nodes has room for its labels."""
    side = float(np.clip(1.5 * math.sqrt(nodes), 5.6, 12))
    return side + 1.2, side


def _layout(coupling: FloatArray) -> FloatArray:
    """Place nodes by the strength of their couplings, since the pattern of edges alone is often nearly complete."""
    placed = {}
    if 3 < len(coupling) <= _MOST_PLACED and coupling.any():
        import networkx as nx

        # Uncoupled pairs get a long but finite length, which keeps loose nodes in the picture.
        lengths = 1 / (0.2 + np.sqrt(np.abs(coupling) / np.abs(coupling).max()))
        table = {node: dict(enumerate(row)) for node, row in enumerate(lengths)}
        placed["pos"] = list(nx.kamada_kawai_layout(nx.empty_graph(len(coupling)), dist=table).values())
    return layout(Graph(list(range(len(coupling))), canonical(coupling), directed=False, attributes=placed))


def _points(fit: "IsingFit", positions: Mapping[Label, ArrayLike] | None) -> FloatArray:
    if positions is None:
        return _layout(fit.coupling.to_numpy())
    if absent := [node for node in fit.nodes if node not in positions or np.shape(positions[node]) != (2,)]:
        raise ValueError(f"positions has no pair of coordinates for {listing(absent, 4)}. Give every node one.")
    given = np.array([point for point in positions.values() if np.shape(point) == (2,)], dtype=float)
    low, span = given.min(axis=0), np.ptp(given, axis=0)
    points = np.array([positions[node] for node in fit.nodes], dtype=float)
    return np.where(span > 0, (points - low) / np.where(span > 0, span, 1), 0.5)


def _draw_edges(ax: Axes, coupling: FloatArray, points: FloatArray, strongest: float, widest: float) -> FloatArray:
    """Draw the edges, and return points along the strongest, with weights, for labels to keep off."""
    sources, targets = np.nonzero(np.triu(coupling))
    shown = np.argsort(np.abs(coupling[sources, targets]), kind="stable")[-MOST_EDGES:]
    if len(shown) < len(sources):
        remark = f"the {MOST_EDGES:,} strongest of {len(sources):,} edges drawn"
        ax.text(1, 0, remark, transform=ax.transAxes, ha="right", va="bottom", fontsize=8, color=INK)
    values = coupling[sources, targets][shown]
    share, ink = np.abs(values) / strongest, to_rgba_array([NEGATIVE, POSITIVE])[(values > 0).astype(int)]
    ink[:, 3] = 0.3 + 0.7 * share
    ends = np.stack([points[sources[shown]], points[targets[shown]]], axis=1)
    ax.add_collection(LineCollection(list(ends), colors=ink, linewidths=widest * (0.06 + 0.94 * share), zorder=1))
    along = np.linspace(ends[-60:, 0], ends[-60:, 1], 14).reshape(-1, 2)
    return np.column_stack([along, np.tile(share[-60:], 14)])


def _draw_rings(ax: Axes, points: FloatArray, shares: FloatArray, diameter: float) -> None:
    """Fill each node's rim clockwise from the top, as far as its share."""
    ax.scatter(points[:, 0], points[:, 1], s=diameter**2, c="white", edgecolors=INK, linewidths=0.5, zorder=2)
    filled = shares > 0
    wedges = [Path.wedge(90 - 360 * share, 90) for share in shares[filled]]
    rings = PathCollection(wedges, [diameter**2 / 4], offsets=points[filled], offset_transform=ax.transData, zorder=2.1)
    rings.set(transform=IdentityTransform(), facecolor=INK, linewidth=0, gid="predictability")
    ax.add_collection(rings, autolim=False)


def _key(label: str, **style: object) -> Line2D:
    line = Line2D([], [], label=label)
    line.set(**style)
    return line


def _draw(
    fit: "IsingFit",
    ax: Axes,
    points: FloatArray,
    members: pd.Series | None,
    predictability: bool,
    labels: Mapping[Label, object] | None,
    strongest: float,
) -> None:
    coupling, keys = fit.coupling.to_numpy(), []
    if members is None:
        shades = ScalarMappable(Normalize(0, 1), colormaps["Purples"])
        ax.figure.colorbar(
            shades, ax=ax, shrink=0.3, fraction=0.03, pad=0.01, ticks=[0, 0.5, 1], label="share of rows at +1"
        )
        faces = shades.to_rgba((1 + fit.means.to_numpy()) / 2)
    else:
        names = list(dict.fromkeys(members))
        inks = dict(zip(names, _COMMUNITY_COLOURS if len(names) <= 8 else colours(len(names)), strict=False))
        community = dict(members.items())
        faces = to_rgba_array([inks[community[node]] for node in fit.nodes])
        keys += [
            _key(as_text(name), marker="o", linewidth=0, color=ink, markersize=8, markeredgecolor=INK, mew=0.5)
            for name, ink in inks.items()
        ]
    ax.set(xlim=(-_MARGIN, 1 + _MARGIN), ylim=(-_MARGIN / 2, 1 + _MARGIN / 2))
    ax.set_axis_off()
    area = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
    diameter = float(np.clip(0.3 * math.sqrt(area / len(points)), 2, 26))
    widest = float(np.clip(diameter / 4, 1, 6))
    along_edges = _draw_edges(ax, coupling, points, strongest, widest)
    core = diameter * (0.68 if predictability else 1)
    ax.scatter(points[:, 0], points[:, 1], s=core**2, c=faces, edgecolors=INK, linewidths=0.5, zorder=3)
    for name, extreme, ink in (("positive", coupling.max(), POSITIVE), ("negative", coupling.min(), NEGATIVE)):
        if extreme:
            width = widest * (0.06 + 0.94 * abs(extreme) / strongest)
            keys.append(_key(f"{name}, to J = {extreme:.2g}", color=ink, linewidth=width, solid_capstyle="butt"))
    if predictability:
        _draw_rings(ax, points, fit.predictability()["predictability"].to_numpy(), diameter)
        keys.append(_key("predictability", marker="o", linewidth=0, color=INK, mfc="white", markersize=8, mew=2))
    if len(points) <= _MOST_PLACED:
        PointLabels(
            ax,
            points,
            [node if labels is None else labels.get(node, node) for node in fit.nodes],
            diameter / 2,
            along_edges,
        )
    if keys:
        letters = max(len(str(key.get_label())) for key in keys) + 5
        columns = int(np.clip(ax.bbox.width / ax.figure.dpi * 15 // letters, 1, 5))
        ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, fontsize=9, frameon=False)


def plot_fit(
    fit: "IsingFit",
    ax: Axes | None = None,
    *,
    communities: Communities = None,
    predictability: bool = True,
    labels: Mapping[Label, object] | None = None,
    positions: Mapping[Label, ArrayLike] | None = None,
) -> Axes:
    """Draw a fitted network. An edge's width is the size of its coupling.

    Args:
        fit: The result of ``fit_ising``.
        ax: Where to draw; by default, a new figure that grows with the number of nodes.
        communities: Colours the nodes, given as to ``fit.centrality``. Otherwise a node's shade is its share of +1.
        predictability: Whether each node has a ring that is filled as far as its predictability.
        labels: What to write in place of some nodes' names. Labels are written in full, for up to 150 nodes.
        positions: Each node's coordinates, as NetworkX's layouts give them, in place of the automatic layout.

    Examples:
        >>> fit.plot(communities="auto", labels={"susatt": "Cannot sustain attention"})
    """
    coupling = fit.coupling.to_numpy()
    points, members = _points(fit, positions), membership(communities, fit.nodes, coupling)
    ax = axes(ax, figure_size(len(points)))
    _draw(fit, ax, points, members, predictability, labels, np.abs(coupling).max() or 1.0)
    edges = np.count_nonzero(coupling) // 2
    ax.set_title(f"{edges:,} couplings by {fit.method}, from {fit.rows_used:,} rows", fontsize=11)
    return ax


def plot_comparison(
    comparison: "IsingComparison",
    axes: Sequence[Axes] | None = None,
    *,
    communities: Communities = None,
    predictability: bool = True,
    labels: Mapping[Label, object] | None = None,
) -> Sequence[Axes]:
    """Draw two groups' networks on two axes, with one layout, one scale of widths and one set of communities.

    The keywords are those of ``plot_fit``. The layout, and communities that are ``"auto"``, follow the mean couplings.
    """
    fits = comparison.fits
    nodes = list(dict.fromkeys([*fits[0].nodes, *fits[1].nodes]))
    index = pd.Index(nodes, tupleize_cols=False)
    rows = [index.get_indexer(pd.Index(fit.nodes, tupleize_cols=False)) for fit in fits]
    both = np.zeros((2, len(nodes), len(nodes)))
    for coupling, fit, own in zip(both, fits, rows, strict=True):
        coupling[np.ix_(own, own)] = fit.coupling
    points, members = _layout(np.abs(both).mean(axis=0)), membership(communities, nodes, both.mean(axis=0))
    if axes is None:
        from matplotlib import pyplot

        width, height = figure_size(len(nodes))
        axes = tuple(pyplot.subplots(1, 2, figsize=(2 * width, height), layout="constrained")[1])
    if np.shape(np.asarray(axes, dtype=object)) != (2,):
        raise ValueError("A comparison is drawn on two axes, one for each group, as pyplot.subplots(1, 2) gives.")
    for ax, name, fit, own in zip(axes, comparison.groups, fits, rows, strict=True):
        _draw(fit, ax, points[own], members, predictability, labels, np.abs(both).max() or 1.0)
        ax.set_title(f"{as_text(name)}: {len(fit.edges):,} couplings, from {fit.rows_used:,} rows", fontsize=11)
    return axes
