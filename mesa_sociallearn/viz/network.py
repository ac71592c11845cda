"""The one drawing of a network: a scatter of nodes over a single collection of edges."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.text import Text
from numpy.typing import ArrayLike

from ..core.errors import check_choice
from ..core.types import FloatArray, IntArray, Sparse
from ..graphs.graph import Graph, GraphLike, as_graph
from ..graphs.labels import aligned, as_mapping, node_axis, places
from .labels import PointLabels
from .layout import layout
from .names import names
from .style import GREY, INK, NEGATIVE, POSITIVE, as_text, axes, text_width

#: More edges than this are a solid block of ink, so a sample of them is drawn.
MOST_EDGES = 3000
_MOST_ARROWS = 600
#: Up to this many nodes are named in the picture.
MOST_LABELS = 40
_MARGIN = 0.09


class DrawnLinks(NamedTuple):
    """The links that a picture shows: the rows at their ends, their weights, and how they look."""

    sources: IntArray
    listeners: IntArray
    weights: FloatArray
    strength: FloatArray
    opacity: FloatArray
    arrows: bool
    remark: str


def drawn_links(graph: Graph, signed: bool = False, used: Sparse | None = None) -> DrawnLinks:
    """Return a graph's links, or a sample of many. With ``used``, only those whose weight there is not 0."""
    edges = graph.adjacency.tocoo()
    shown = np.flatnonzero(edges.row != edges.col if graph.directed else edges.row < edges.col)
    arrows, remarks = graph.directed and len(shown) <= _MOST_ARROWS, []
    ink = np.clip((30 if signed else 14) / np.clip(len(shown), 1, MOST_EDGES) ** 0.7, 0.04, 0.9)
    if used is not None and (every := len(shown)):
        heard = np.asarray(used[edges.row[shown], edges.col[shown]]) != 0
        shown = shown[heard if graph.directed else heard | (used[edges.col[shown], edges.row[shown]] != 0)]
        remarks.append(f"{len(shown):,} of {every:,} links in use")
    if (total := len(shown)) > MOST_EDGES:
        # A link's ends decide whether it is sampled, so that the rest stay in the picture when some come or go.
        lots = (edges.row[shown] * 0.7548776662466927 + edges.col[shown] * 0.5698402909980532) * 1021 % 1
        shown = shown[np.sort(np.argpartition(lots, MOST_EDGES)[:MOST_EDGES])]
        remarks.append(f"{MOST_EDGES:,} drawn" if remarks else f"{MOST_EDGES:,} of {total:,} links drawn")
    weights = edges.data[shown]
    strength = np.abs(weights) / np.abs(weights).max(initial=1e-300)
    opacity = ink * (0.4 + 0.6 * strength if arrows else np.ones(len(shown)))
    return DrawnLinks(edges.row[shown], edges.col[shown], weights, strength, opacity, arrows, ", ".join(remarks))


def node_size(count: int) -> float:
    """Return the diameter of each of so many nodes, as a share of the picture's side."""
    return (0.36 if count <= 400 else 0.62) / math.sqrt(max(count, 1))


@dataclasses.dataclass
class NetworkDrawing:
    """A drawn network, whose nodes can change colour without anything else being drawn again."""

    ax: Axes
    positions: FloatArray
    nodes: PathCollection
    #: The labels that are written inside their nodes.
    labels: list[Text]
    _draw_links: Callable[[Graph, Sparse | None], list[Artist]]
    _links: list[Artist]

    @property
    def moving(self) -> list[Artist]:
        """The artists that ``recolour`` changes."""
        return [self.nodes, *self.labels]

    def relink(self, graph: Graph, used: Sparse | None = None) -> None:
        """Draw other links among the same nodes."""
        for artist in self._links:
            artist.remove()
        self._links = self._draw_links(graph, used)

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
    used: Sparse | None = None,
) -> NetworkDrawing:
    """Draw a graph, with arrows from each agent to those it influences.

    Args:
        graph: The graph. Self-loops are left out, and of more than 3,000 edges a sample is drawn.
        node_colours: One Matplotlib colour, or one for each node.
        ax: Where to draw; a new figure by default.
        positions: An array (nodes, 2) in the unit square, in place of the automatic layout.
        edge_colours: ``"sign"`` colours edges by the sign of their weight. They are grey by default.
        labels: Whether to write the nodes' labels. By default they are written for up to 40 nodes.
        used: A matrix such as ``model.heard_matrix()``. Links whose weight in it is 0 are left out.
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
    diameter = float(np.clip(node_size(len(graph)) * math.sqrt(scale.prod()), 1, 24))
    signed = edge_colours == "sign"

    def draw_links(graph: Graph, used: Sparse | None) -> list[Artist]:
        return _draw_edges(ax, drawn_links(graph, signed, used), points, scale, diameter, signed)

    links = draw_links(graph, used)
    (x, y), outline = points.T, 0.6 if diameter > 6 else 0
    nodes = ax.scatter(x, y, s=diameter**2, edgecolors=INK, linewidths=outline, zorder=2, clip_on=False)
    wanted = len(graph) <= MOST_LABELS if labels is None else labels
    inside = _write_labels(ax, graph, points, diameter) if wanted else []
    drawing = NetworkDrawing(ax, points, nodes, inside, draw_links, links)
    if (by_node := as_mapping("node_colours", node_colours)) is not None:
        listed = list(by_node.values())
        node_colours = [listed[place] for place in places("node_colours", list(by_node), node_axis(graph.nodes))]
    drawing.recolour(node_colours)
    return drawing


def _draw_edges(
    ax: Axes, links: DrawnLinks, points: FloatArray, scale: FloatArray, diameter: float, signed: bool
) -> list[Artist]:
    style: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "bottom", "fontsize": 8, "color": INK}
    remarks: list[Artist] = [ax.text(1, 0, links.remark, **style)] if links.remark else []
    if not len(links.sources):
        return remarks
    start, end = points[links.sources], points[links.listeners]
    ink = to_rgba_array([NEGATIVE, POSITIVE] if signed else [INK, INK])[(links.weights > 0).astype(int)]
    ink[:, 3] = links.opacity
    if links.arrows:
        # Arrows stop at the rims of their nodes, so that the heads show.
        length = np.maximum(np.hypot(*((end - start) * scale).T), 1e-9)
        rim = (end - start) * np.minimum((diameter / 2 + 1) / length, 0.45)[:, None]
        arrows = (*(start + rim).T, *(end - start - 2 * rim).T)
        shaft = np.clip(diameter / 18, 0.6, 1.3) / 72
        style = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches", "headwidth": 5}
        return [*remarks, ax.quiver(*arrows, color=ink, width=shaft, **style)]
    widths = (0.25 + 0.75 * links.strength) * np.clip(diameter / (6 if signed else 14), 0.5, 4)
    lines = LineCollection(list(np.stack([start, end], 1)), colors=ink, linewidths=widths, zorder=1)
    return [*remarks, ax.add_collection(lines)]


def _write_labels(ax: Axes, graph: Graph, points: FloatArray, diameter: float) -> list[Text]:
    """Write names inside the nodes if all fit, and otherwise beside them. Return those that are inside."""
    size, texts = float(np.clip(diameter / 2.2, 7, 11)), names(graph)
    if max(map(text_width, texts), default=0) * 0.62 * size > diameter:
        PointLabels(ax, points, texts, 0.7 * diameter, np.empty((0, 3)))
        return []
    return [
        ax.text(x, y, as_text(text), ha="center", va="center_baseline", zorder=3, fontsize=size)
        for text, (x, y) in zip(texts, points, strict=True)
    ]
