"""The one drawing of a network: a scatter of nodes over a single collection of edges."""

import dataclasses
import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.text import Text
from numpy.typing import ArrayLike

from ..core.errors import check_choice
from ..core.types import FloatArray
from ..graphs.graph import Graph, GraphLike, as_graph
from ..graphs.labels import aligned, as_mapping, node_axis, places
from .layout import layout
from .style import GREY, INK, NEGATIVE, POSITIVE, as_text, axes

#: More edges than this are a solid block of ink, so a sample of them is drawn.
MOST_EDGES = 3000
_MOST_ARROWS = 600
_MOST_LABELS = 40
_MARGIN = 0.09
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}


@dataclasses.dataclass
class NetworkDrawing:
    """A drawn network, whose nodes can change colour without anything else being drawn again."""

    ax: Axes
    positions: FloatArray
    nodes: PathCollection
    #: The labels that are written inside their nodes.
    labels: list[Text]

    @property
    def moving(self) -> list[Artist]:
        """The artists that ``recolour`` changes."""
        return [self.nodes, *self.labels]

    def recolour(self, node_colours: Any) -> None:
        """Give the nodes one colour, or one each."""
        faces = to_rgba_array(node_colours)
        if len(faces) not in (1, len(self.positions)):
            raise ValueError(f"There are {len(faces):,} colours for {len(self.positions):,} nodes. Give one each.")
        self.nodes.set_facecolor(faces)  # type: ignore[arg-type]
        dark = np.resize(faces[:, :3] @ (0.299, 0.587, 0.114) < 0.55, len(self.labels))
        for label, on_dark in zip(self.labels, dark, strict=True):
            label.set_color("white" if on_dark else "black")


def draw_network(
    graph: GraphLike,
    node_colours: Any = GREY,
    ax: Axes | None = None,
    *,
    positions: ArrayLike | None = None,
    edge_colours: str | None = None,
    labels: bool | None = None,
) -> NetworkDrawing:
    """Draw a graph, with arrows from each agent to those it influences.

    Args:
        graph: The graph. Self-loops are left out, and of more than 3,000 edges a sample is drawn.
        node_colours: One Matplotlib colour, or one for each node.
        ax: Where to draw; a new figure by default.
        positions: An array (nodes, 2) in the unit square, in place of the automatic layout.
        edge_colours: ``"sign"`` colours edges by the sign of their weight. They are grey by default.
        labels: Whether to write the nodes' labels. By default they are written for up to 40 nodes.
    """
    graph = as_graph(graph)
    check_choice("edge_colours", edge_colours, (None, "sign"))
    points = layout(graph) if positions is None else aligned("positions", positions, node_axis(graph.nodes), None)
    if points.shape != (len(graph), 2):
        raise ValueError(f"positions must have shape ({len(graph)}, 2), one row a node, not {points.shape}.")
    ax = axes(ax, (5.6, 5.0))
    ax.set(xlim=(-_MARGIN, 1 + _MARGIN), ylim=(-_MARGIN, 1 + _MARGIN))
    ax.set_axis_off()

    # Points of type for one unit of the layout, along each axis.
    scale = np.array(ax.bbox.size) * 72 / ax.figure.dpi / (1 + 2 * _MARGIN)
    diameter = float(np.clip((0.36 if len(graph) <= 400 else 0.62) * math.sqrt(scale.prod() / len(graph)), 1, 24))
    _draw_edges(ax, graph, points, scale, diameter, signed=edge_colours == "sign")
    (x, y), outline = points.T, 0.6 if diameter > 6 else 0
    nodes = ax.scatter(x, y, s=diameter**2, edgecolors=INK, linewidths=outline, zorder=2, clip_on=False)
    wanted = len(graph) <= _MOST_LABELS if labels is None else labels
    drawing = NetworkDrawing(ax, points, nodes, _write_labels(ax, graph, points, scale, diameter) if wanted else [])
    if (by_node := as_mapping("node_colours", node_colours)) is not None:
        listed = list(by_node.values())
        node_colours = [listed[place] for place in places("node_colours", list(by_node), node_axis(graph.nodes))]
    drawing.recolour(node_colours)
    return drawing


def _draw_edges(ax: Axes, graph: Graph, points: FloatArray, scale: FloatArray, diameter: float, signed: bool) -> None:
    edges = graph.adjacency.tocoo()
    shown = np.flatnonzero(edges.row != edges.col if graph.directed else edges.row < edges.col)
    if (total := len(shown)) == 0:
        return
    if total > MOST_EDGES:
        shown = np.random.default_rng(0).choice(shown, MOST_EDGES, replace=False)
        remark = f"{MOST_EDGES:,} of {total:,} links drawn"
        ax.text(1, 0, remark, transform=ax.transAxes, ha="right", va="bottom", fontsize=8, color=INK)
    start, end, weights = points[edges.row[shown]], points[edges.col[shown]], edges.data[shown]
    strength = np.abs(weights) / np.abs(weights).max()
    ink = to_rgba_array([NEGATIVE, POSITIVE] if signed else [INK, INK])[(weights > 0).astype(int)]
    ink[:, 3] = np.clip((30 if signed else 14) / len(shown) ** 0.7, 0.04, 0.9)
    if graph.directed and len(shown) <= _MOST_ARROWS:
        # Arrows stop at the rims of their nodes, so that the heads show.
        length = np.maximum(np.hypot(*((end - start) * scale).T), 1e-9)
        rim = (end - start) * np.minimum((diameter / 2 + 1) / length, 0.45)[:, None]
        ink[:, 3] *= 0.4 + 0.6 * strength
        arrows = (*(start + rim).T, *(end - start - 2 * rim).T)
        shaft = np.clip(diameter / 18, 0.6, 1.3) / 72
        ax.quiver(*arrows, color=ink, angles="xy", scale_units="xy", scale=1, units="inches", width=shaft, headwidth=5)
    else:
        widths = (0.25 + 0.75 * strength) * np.clip(diameter / (6 if signed else 14), 0.5, 4)
        ax.add_collection(LineCollection(list(np.stack([start, end], 1)), colors=ink, linewidths=widths, zorder=1))


def _write_labels(ax: Axes, graph: Graph, points: FloatArray, scale: FloatArray, diameter: float) -> list[Text]:
    """Write labels inside the nodes if all fit, and otherwise under them. Return those that are inside."""
    size = float(np.clip(diameter / 2.2, 7, 11))
    inside = max(len(str(node)) for node in graph.nodes) * 0.62 * size <= diameter
    drop, align = (0, "center_baseline") if inside else ((diameter / 2 + 1.5) / scale[1], "top")
    style: dict[str, Any] = {"fontsize": size} if inside else {"fontsize": 8, "bbox": _BACKING}
    texts = [
        ax.text(x, y - drop, as_text(node, 16), ha="center", va=align, zorder=3, **style)
        for node, (x, y) in zip(graph.nodes, points, strict=True)
    ]
    return texts if inside else []
