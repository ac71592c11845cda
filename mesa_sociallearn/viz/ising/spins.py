"""Pictures of Ising models: spins on their graph, the random-cluster view, and magnetisation against coupling."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from ...core.errors import check_count
from ...core.seeds import as_seed
from ...core.types import Array, FloatArray, IntArray, Label, Seed
from ...graphs.graph import Graph, GraphLike
from ...ising.distribution import IsingDistribution
from ...ising.parameters import spin_array
from ..network import draw_network
from ..style import INK, NEGATIVE, PALETTE, POSITIVE, axes, legend

if TYPE_CHECKING:
    from ...ising.model import SpinModel

_SPINS = {"spin +1": POSITIVE, "spin −1": NEGATIVE}
_CLUSTERS = {"largest": PALETTE[4], "2nd": PALETTE[2], "3rd": PALETTE[3], "other +1": "#F7E2B2", "other −1": "#B2D5E8"}
_MOST_FIELDS = 2500


def spin_key(clusters: bool) -> dict[Label, str]:
    """Return the colours of spins, or of their clusters, in the order of their shades."""
    return dict((_CLUSTERS if clusters else _SPINS).items())


def spin_shades(distribution: IsingDistribution, spins: Array, bonds: np.random.Generator | None) -> Array:
    """Return each spin's place in the key: by its sign or, given a generator of ``bonds``, by its cluster."""
    shades = (spins < 0).view(np.uint8)
    if bonds is None:
        return shades
    ranks = distribution.random_cluster(spins, bonds).clusters
    return np.where(ranks < 3, ranks, 3 + shades)


class Pulls(NamedTuple):
    """What acts on spins from outside: the rows that are held, and the rows with a field, if fields differ."""

    held: IntArray
    pulled: IntArray
    #: The field on each of ``pulled``, over the strongest one.
    pull: FloatArray
    remark: str


def pulls(distribution: IsingDistribution) -> Pulls:
    """Return what to mark. Fields that are all the same, or too many to see, get a remark alone."""
    field, held = distribution._field, np.flatnonzero(distribution._clamps)
    low, high = (field.min(), field.max()) if len(field) else (0, 0)
    pulled = np.flatnonzero(field) if low < high and np.count_nonzero(field) <= _MOST_FIELDS else held[:0]
    remarks = [f"□ held ({len(held):,})"] * bool(len(held))
    if len(pulled):
        remarks.append(f"▲ ▼ field toward +1, −1 (largest: {max(high, -low):.2g})")
    elif low or high:
        remarks.append(f"field {low:.3g} on every spin" if low == high else f"fields from {low:.2g} to {high:.2g}")
    return Pulls(held, pulled, field[pulled] / (max(high, -low) or 1), "; ".join(remarks))


def grid_cells(graph: Graph) -> Array | None:
    """Return each node's row and column, if those attributes put the nodes on a grid that is at least half full."""
    places = [graph.attributes.get(name) for name in ("row", "column")]
    if None in places or (cells := np.array(places)).dtype.kind != "i" or not cells.size or cells.min() < 0:
        return None
    height, width = (cells.max(axis=1) + 1).tolist()
    fits = height * width <= 2 * len(graph) and np.bincount(cells[0] * width + cells[1]).max() == 1
    return cells if fits else None


class SpinPanel:
    """Spins, or their Fortuin–Kasteleyn ``clusters``: an image on a lattice, and a network on any other graph."""

    def __init__(
        self,
        source: "SpinModel | IsingDistribution",
        ax: Axes,
        clusters: bool = False,
        *,
        spins: object = None,
        positions: ArrayLike | None = None,
        rng: Seed = 0,
    ) -> None:
        distribution = getattr(source, "distribution", source)
        if not isinstance(distribution, IsingDistribution):
            raise ValueError(f"Expected a SpinModel or an IsingDistribution, not a {type(source).__name__}.")
        graph, key = distribution._edges, spin_key(clusters)
        # Bonds have their own generator, so that looking at a model never changes its course.
        self._generator = np.random.default_rng(as_seed(rng))
        if spins is None:
            spins = source.spins if hasattr(source, "spins") else distribution.sample(1, self._generator)[0]
        spins = spin_array(spins, graph, many=False)
        self._clusters, self._palette = clusters, to_rgba_array(list(key.values()))
        self._cells = grid_cells(graph) if positions is None else None
        self.moving: list[Artist]
        if self._cells is None:
            signs = "sign" if (graph.adjacency.data < 0).any() else None
            self._network = draw_network(graph, ax=ax, positions=positions, edge_colours=signs)
            self.moving = self._network.moving
            self.points, width = self._network.positions, np.sqrt(self._network.nodes.get_sizes()[0])
        else:
            self._pixels = np.zeros((*(self._cells.max(axis=1) + 1), 4), np.uint8)
            # A long strip would be too thin to see with square cells.
            square = max(self._pixels.shape[:2]) <= 20 * min(self._pixels.shape[:2])
            self._image = ax.imshow(self._pixels, interpolation="nearest", aspect="equal" if square else "auto")
            self.moving = [self._image]
            ax.set_axis_off()
            self.points = self._cells[::-1].T
            width = 0.6 * min(ax.bbox.size / self._pixels.shape[1::-1]) * 72 / ax.figure.dpi
        outside = pulls(distribution)
        self.moving += _mark_pulls(ax, outside, self.points, float(np.clip(width, 4, 24)))
        legend(ax, key, title=outside.remark or None)
        self._show(distribution, spins)

    def update(self, model: "SpinModel") -> bool:
        self._show(model.distribution, model.spins)
        return False

    def _show(self, distribution: IsingDistribution, spins: Array) -> None:
        shades = spin_shades(distribution, spins, self._generator if self._clusters else None)
        if self._cells is None:
            self._network.recolour(self._palette[shades])
        else:
            self._pixels[tuple(self._cells)] = (255 * self._palette).round().astype(np.uint8)[shades]
            self._image.set_data(self._pixels)


def _mark_pulls(ax: Axes, outside: Pulls, points: FloatArray, width: float) -> list[Artist]:
    """Put a square round each held spin, and at the corner of each that has a field a triangle of its size."""
    marks: list[Artist] = []
    if len(outside.held):
        x, y = points[outside.held].T
        marks.append(ax.scatter(x, y, (width + 4) ** 2, "none", marker="s", edgecolors="black"))
    corner = offset_copy(ax.transData, ax.get_figure(), 0.55 * width, 0.55 * width, "points")  # type: ignore[arg-type]
    for marker, chosen in (("^", outside.pull > 0), ("v", outside.pull < 0)):
        if chosen.any():
            areas = (width * (0.25 + 0.35 * np.abs(outside.pull[chosen]))) ** 2
            x, y = points[outside.pulled[chosen]].T
            marks.append(ax.scatter(x, y, areas, INK, marker=marker, transform=corner))
    for mark in marks:
        mark.set_zorder(5)
    return marks


def plot_spins(
    source: "SpinModel | IsingDistribution",
    spins: object = None,
    ax: Axes | None = None,
    *,
    positions: ArrayLike | None = None,
    rng: Seed = None,
) -> Axes:
    """Draw spins on their graph. A graph whose nodes have a ``row`` and a ``column`` is drawn as an image.

    Args:
        source: A ``SpinModel`` or an ``IsingDistribution``.
        spins: The state to draw; by default the model's, or a new draw from the distribution.
        ax: Where to draw; a new figure by default.
        positions: An array (nodes, 2) in the unit square, in place of the automatic layout.
        rng: A seed or a NumPy generator, for the new draw.
    """
    ax = axes(ax, (5.0, 5.0))
    SpinPanel(source, ax, spins=spins, positions=positions, rng=rng)
    return ax


def plot_random_cluster(
    source: "SpinModel | IsingDistribution",
    spins: object = None,
    ax: Axes | None = None,
    *,
    positions: ArrayLike | None = None,
    rng: Seed = None,
) -> Axes:
    """Draw bonds on the spins, and colour the three largest clusters. The arguments are those of ``plot_spins``."""
    ax = axes(ax, (5.0, 5.0))
    SpinPanel(source, ax, clusters=True, spins=spins, positions=positions, rng=rng)
    return ax


def plot_magnetisation_curve(
    graph: GraphLike,
    couplings: Sequence[float],
    field: ArrayLike = 0.0,
    draws: int = 200,
    rng: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the absolute mean spin, and the largest cluster's share of the nodes, against the coupling.

    Each line is a mean over independent draws, and its band holds the middle 80% of them.

    Args:
        graph: The graph; its weights are not used.
        couplings: The values to put on every edge, in turn.
        field: As for ``IsingDistribution``.
        draws: How many draws to make at each coupling.
        rng: A seed or a NumPy generator.
        ax: Where to draw; a new figure by default.
    """
    if np.ndim(couplings) != 1 or not len(couplings):
        raise ValueError("couplings must be a list of numbers, such as numpy.linspace(0, 1, 11).")
    values, generator = np.sort(couplings), np.random.default_rng(as_seed(rng))
    base = IsingDistribution(graph, 1.0, field)
    shares = np.empty((2, len(values), check_count("draws", draws)))
    for position, coupling in enumerate(values):
        distribution = base.replace(coupling=coupling)
        spins = distribution.sample(draws, generator)
        shares[0, position] = np.abs(spins.mean(axis=1))
        shares[1, position] = [np.mean(distribution.random_cluster(row, generator).clusters == 0) for row in spins]
    ax = axes(ax)
    key = {"|magnetisation|": PALETTE[2], "largest cluster": PALETTE[4]}
    for share, colour, style in zip(shares, key.values(), ("o-", "--"), strict=True):
        ax.fill_between(values, *np.quantile(share, (0.1, 0.9), axis=1), color=colour, alpha=0.15, linewidth=0)
        ax.plot(values, share.mean(axis=1), style, color=colour, markersize=3.5)
    ax.set(xlabel="coupling", ylabel="share of the nodes", ylim=(0, 1.02))
    legend(ax, key, above=True)
    return ax
