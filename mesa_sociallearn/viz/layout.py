"""Where a graph's nodes are drawn: in the unit square, and in the same place every time."""

import math
import weakref

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..core.types import Array, FloatArray, IntArray, Sparse
from ..graphs.components import structure
from ..graphs.graph import Graph

_RING_NODES = 12
_FORCE_NODES = 400
#: Up to this many sending groups each get a place of their own.
FEW_SENDERS = 6
_known: weakref.WeakKeyDictionary[Graph, FloatArray] = weakref.WeakKeyDictionary()


def layout(graph: Graph) -> FloatArray:
    """Return each node's position.

    Nodes that all have a ``pos`` attribute keep it. A directed graph has its sending groups in a band at the top, and
    each receiver below the senders that sway it. In other graphs, linked nodes are drawn close together.
    """
    if graph not in _known:
        senders = sending_groups(graph)
        if has_positions(graph):
            _known[graph] = _stretched(np.array(graph.attributes["pos"], dtype=float))
        elif senders:
            _known[graph] = _in_bands(graph, senders)
        else:
            _known[graph] = _stretched(_by_closeness(graph.adjacency))
    return _known[graph]


def has_positions(graph: Graph) -> bool:
    """Return whether every node has a pair of coordinates as its ``pos``."""
    return all(np.shape(position) == (2,) for position in graph.attributes.get("pos", [None]))


def sending_groups(graph: Graph) -> list[IntArray]:
    """Return the rows of each sending group, or nothing if nobody receives."""
    if not graph.directed or (graph.adjacency.data < 0).any():
        return []
    roles = structure(graph)
    return [np.array([graph.index[node] for node in group]) for group in roles.senders] if roles.receivers else []


def _stretched(points: FloatArray) -> FloatArray:
    span = np.ptp(points, axis=0)
    return np.where(span > 1e-9, (points - points.min(axis=0)) / np.maximum(span, 1e-9), 0.5)


def _disc(count: int, turn: float = 0.25) -> FloatArray:
    """Return evenly spread points in the unit square: a ring of a few, and a sunflower of more."""
    order = np.arange(count, dtype=float)
    radius: Array
    angle: Array
    if count <= _RING_NODES:
        radius, angle = np.ones(count), 2 * np.pi * (turn + (order + (count % 2 == 0) / 2) / count)
        if count == 2:
            radius, angle = radius / 2, np.pi * order
    else:
        radius, angle = np.sqrt((order + 0.5) / count), order * np.pi * (3 - math.sqrt(5))
    return _stretched(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]))


def _in_order(points: FloatArray, across: FloatArray, up: FloatArray) -> FloatArray:
    """Deal the points out so that they follow ``across`` from left to right, and ``up`` within each column."""
    count = len(points)
    column = np.arange(count) // (1 if count <= _RING_NODES else math.isqrt(count))

    def ranking(x: FloatArray, y: FloatArray) -> IntArray:
        by_x = np.argsort(x, kind="stable")
        return by_x[np.lexsort((y[by_x], column))]

    dealt = np.empty_like(points)
    dealt[ranking(across, up)] = points[ranking(points[:, 0], points[:, 1])]
    return dealt


def _averaging(links: Sparse) -> Sparse:
    """Return the matrix that replaces each node's value by the mean of its own and its sources'."""
    lazy = (abs(links).T + sparse.eye_array(links.shape[0]) * abs(links).max()).tocsr() if links.nnz else links
    return sparse.diags_array(1 / np.maximum(lazy.sum(axis=1), 1e-300)) @ lazy


def _in_bands(graph: Graph, senders: list[IntArray]) -> FloatArray:
    positions = np.full((len(graph), 2), 0.5)
    sending = np.concatenate(senders)
    receiving = np.delete(np.arange(len(graph)), sending)
    height = 0.8 * float(np.clip(len(sending) / len(graph), 0.25, 0.45))

    if len(senders) > FEW_SENDERS:
        kind = graph.assign(graph.groups.keys() - graph.index.keys()) if graph.groups else np.zeros(len(graph))
        first = {value: rank for rank, value in enumerate(dict.fromkeys(kind[sending].tolist()))}
        across = np.array([first[value] for value in kind[sending].tolist()], dtype=float)
        positions[sending] = _in_order(_disc(len(sending)), across, np.zeros(len(sending)))
    else:
        widths = np.sqrt([len(rows) for rows in senders])
        gap = 0.22 / max(len(senders) - 1, 1) * (len(senders) > 1)
        widths *= min((1 - gap * (len(senders) - 1)) / widths.sum(), 0.6 / widths.max())
        left = (1 - widths.sum() - gap * (len(senders) - 1)) / 2
        for rows, width in zip(senders, widths, strict=True):
            positions[rows] = _disc(len(rows)) * (width, 1) + (left, 0)
            left += width + gap
    positions[sending, 1] = 1 - height * (1 - positions[sending, 1])

    averaging, pull = _averaging(graph.adjacency), positions[:, 0].copy()
    for _ in range(30):
        pull[receiving] = (averaging @ pull)[receiving]
    hops = csgraph.dijkstra(graph.adjacency, indices=sending, unweighted=True, min_only=True)
    points = _in_order(_disc(len(receiving), turn=0.75), pull[receiving], -hops[receiving])
    width, depth = (0.7, 0.28) if len(receiving) <= 4 else (1, 0.8 - height)
    positions[receiving] = points * (width, depth) + ((1 - width) / 2, 0)
    return positions


def _by_closeness(adjacency: Sparse) -> FloatArray:
    count = adjacency.shape[0]
    links = (abs(adjacency) + abs(adjacency).T).sign()
    if count <= 3:
        return _disc(count)
    if count <= _FORCE_NODES:
        import networkx as nx

        network = nx.from_scipy_sparse_array(links)
        # Weak springs to an unseen hub keep loose parts from flying off and squeezing the rest.
        network.add_weighted_edges_from((count, node, 0.15) for node in range(count))
        found = nx.spring_layout(network, iterations=100, seed=0)
        return np.array([found[node] for node in range(count)])
    # Averaging noise over neighbours leaves the graph's slowest modes, in which communities lie apart.
    averaging, modes = _averaging(links), np.random.default_rng(0).normal(size=(count, 2))
    for _ in range(60):
        modes = averaging @ modes
        modes = np.linalg.qr(modes - modes.mean(axis=0))[0]
    return _in_order(_disc(count), modes[:, 0], modes[:, 1])
