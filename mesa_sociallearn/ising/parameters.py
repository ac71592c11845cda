"""Checking what users give as couplings, fields and spins, and turning it into arrays in the order of the nodes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.errors import check_number, listing
from ..core.types import Array, FloatArray, IntArray, Label, Sparse
from ..graphs.graph import Graph, GraphLike, as_graph, canonical, has_labels
from ..graphs.labels import aligned, as_mapping, node_axis
from ..graphs.node_values import node_values

# Two values for one pair may differ by this share of their size, as rounding leaves them.
_ROUNDING = 1e-9

Edges = tuple[IntArray, IntArray, FloatArray]
Couplings = float | Mapping[tuple[Label, Label], float] | None
NodeValues = ArrayLike | Mapping[Label, float]


def coupling_graph(source: GraphLike, coupling: Couplings = None) -> Graph:
    """Return the undirected graph whose weights are the couplings, with each pair counted once."""
    graph = as_graph(source)
    if (loops := np.flatnonzero(graph.adjacency.diagonal())).size:
        raise ValueError(
            f"A spin cannot be coupled to itself, but there is a self-coupling at node "
            f"{listing([graph.nodes[row] for row in loops])}. Remove the self-loops, which are a matrix's "
            f"diagonal{graph.remedy('drop_self_loops')}."
        )
    if hasattr(source, "is_multigraph") and (graph.directed or source.number_of_edges() != graph.edges):
        # The adjacency has added up repeated edges and dropped those of weight 0.
        edges = _listed_edges(graph, source.edges(data="weight", default=1.0))
        adjacency = _each_pair_once(graph, *edges[:2], edges[2] if coupling is None else np.ones_like(edges[2]))
    elif not graph.directed:
        adjacency = graph.adjacency
    elif graph.is_matrix:
        adjacency = _symmetric(graph)
    else:
        arcs = graph.adjacency.tocoo()
        adjacency = _each_pair_once(graph, arcs.row, arcs.col, arcs.data if coupling is None else np.ones(arcs.nnz))
    if isinstance(coupling, Mapping):
        adjacency = _mapped_couplings(graph, adjacency, coupling)
    elif coupling is not None and np.ndim(coupling):
        raise ValueError("coupling must be None, a number or a mapping from pairs. Pass a matrix as the graph itself.")
    elif coupling is not None:
        adjacency = canonical(check_number("coupling", coupling) * (adjacency != 0))
    unlabelled = graph.is_matrix and not has_labels(source)
    return graph._with(adjacency=adjacency, directed=False, is_matrix=unlabelled)


def _listed_edges(graph: Graph, edges: Iterable[tuple[Label, Label, float]]) -> Edges:
    table = np.array([(graph.row(u), graph.row(v), float(value)) for u, v, value in edges]).reshape(-1, 3)
    return table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), table[:, 2]


def _symmetric(graph: Graph) -> Sparse:
    matrix = graph.adjacency
    if not (gaps := abs(matrix - matrix.T)).nnz:
        return matrix
    excess = (gaps - _ROUNDING * abs(matrix)).tocoo()
    if (wrong := np.flatnonzero(excess.data > _ROUNDING**2)).size:
        u, v = excess.row[wrong[0]], excess.col[wrong[0]]
        raise ValueError(
            f"The coupling matrix is asymmetric: entry ({graph.nodes[u]!r}, {graph.nodes[v]!r}) is {matrix[u, v]:.12g} "
            f"but ({graph.nodes[v]!r}, {graph.nodes[u]!r}) is {matrix[v, u]:.12g}. Make it symmetric: J + J.T if it "
            "holds one triangle, or (J + J.T) / 2 to average."
        )
    return canonical((matrix + matrix.T) / 2)


def _each_pair_once(graph: Graph, first: IntArray, second: IntArray, values: FloatArray) -> Sparse:
    low, high = np.minimum(first, second), np.maximum(first, second)
    _, kept, pair = np.unique(low.astype(np.int64) * len(graph) + high, return_index=True, return_inverse=True)
    if (clashes := np.flatnonzero(~np.isclose(values, values[kept][pair], _ROUNDING, 0))).size:
        at = clashes[0]
        raise ValueError(
            f"The pair ({graph.nodes[low[at]]!r}, {graph.nodes[high[at]]!r}) is given twice with different values, "
            f"{values[kept[pair[at]]]:.12g} and {values[at]:.12g}. Couplings are symmetric: give each pair one value."
        )
    kept = kept[low[kept] != high[kept]]
    upper = sparse.csr_array((values[kept], (low[kept], high[kept])), shape=graph.adjacency.shape)
    return canonical(upper + upper.T)


def _mapped_couplings(graph: Graph, adjacency: Sparse, coupling: Mapping[tuple[Label, Label], float]) -> Sparse:
    for pair in coupling:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"The keys of coupling must be pairs of nodes, not {pair!r}.")
        if pair[0] == pair[1]:
            raise ValueError(f"{pair!r} is a self-coupling, but a spin cannot be coupled to itself. Remove it.")
    checked = ((u, v, check_number(f"The coupling of {(u, v)!r}", value)) for (u, v), value in coupling.items())
    first, second, values = _listed_edges(graph, checked)
    mismatch = (_each_pair_once(graph, first, second, np.ones_like(values)) - (adjacency != 0)).tocoo()
    if mismatch.nnz:
        pair = graph.nodes[mismatch.row[0]], graph.nodes[mismatch.col[0]]
        cause = "has a coupling but is not an edge" if mismatch.data[0] > 0 else "is an edge but has no coupling"
        raise ValueError(f"{pair!r} {cause}. Give one value for each edge of the graph.")
    return _each_pair_once(graph, first, second, values)


def check_spin(value: object, what: str) -> int:
    """Return a spin as the int 1 or −1."""
    if isinstance(value, int | float | np.number) and value in (1, -1):
        return 1 if value == 1 else -1
    raise ValueError(f"{what} must be 1 or -1, not {value!r}.")


def clamp_array(clamped: Mapping[Label, int] | None, graph: Graph) -> Array:
    """Return each node's fixed spin, or 0 where it is free."""
    if clamped is None:
        return np.zeros(len(graph), np.int8)
    if (mapping := as_mapping("clamped", clamped)) is None:
        raise ValueError(f"clamped must map nodes or groups to 1 or -1, not be a {type(clamped).__name__}.")
    spins = {key: check_spin(spin, f"The clamped spin of {key!r}") for key, spin in mapping.items()}
    return node_values("clamped", spins, graph, 0.0).astype(np.int8)


def spin_array(spins: Any, graph: Graph, *, many: bool = True) -> Array:
    """Return ±1 spins as int8, of shape (nodes,) or, if ``many``, (draws, nodes). Labels, if any, are matched."""
    if as_mapping("spins", spins) is not None or np.isscalar(spins):
        spins = node_values("spins", spins, graph)
    elif type(spins) is not np.ndarray:
        spins = aligned("spins", spins, node_axis(graph.nodes))
    array = np.asarray(spins)
    if array.shape[-1:] != (len(graph),) or array.ndim > 1 + many:
        raise ValueError(f"The spins have shape {array.shape}, but the graph has {len(graph):,} nodes: give one each.")
    if (wrong := array[(array != 1) & (array != -1)]).size:
        raise ValueError(f"Spins must be 1 or -1, not {listing(wrong[:1])}. For 0/1 data, pass 2 * data - 1.")
    return np.ascontiguousarray(array, dtype=np.int8)
