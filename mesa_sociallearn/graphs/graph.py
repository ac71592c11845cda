"""The graph that every part of the package takes: node labels beside a sparse adjacency matrix."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy import sparse

from ..core.errors import look_up, unknown
from ..core.public import Public, without_caches
from ..core.types import IntArray, Label, Sparse

if TYPE_CHECKING:
    import networkx as nx
    from numpy.typing import ArrayLike

#: A ``Graph``, a NetworkX graph, a square dense or sparse matrix, or a DataFrame labelled alike on both axes.
GraphLike: TypeAlias = Any


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph(Public):
    """A weighted graph in which an edge u → v means that u influences v. Treat it as read-only.

    Attributes:
        nodes: The labels, in the order of the matrix.
        adjacency: A canonical CSR array of finite, non-zero floats; entry (u, v) is the weight of u → v.
        directed: If false, the matrix is symmetric.
        attributes: For each node attribute, one value a node, ``None`` where a node has none.
        is_matrix: Whether the caller gave a matrix, whose entries are then used as they stand.
        report: What was read, for a graph from a file.
    """

    nodes: list[Label]
    adjacency: Sparse
    directed: bool = True
    attributes: Mapping[str, list[Any]] = dataclasses.field(default_factory=dict)
    is_matrix: bool = False
    report: str = ""

    __getstate__ = without_caches

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        return f"<{'Directed' if self.directed else 'Undirected'} graph: {len(self):,} nodes, {self.edges:,} edges>"

    @property
    def edges(self) -> int:
        """The number of edges; an undirected one counts once."""
        entries = self.adjacency.nnz
        return int(entries if self.directed else (entries + np.count_nonzero(self.adjacency.diagonal())) // 2)

    @cached_property
    def index(self) -> dict[Label, int]:
        """Each label's row."""
        return {node: row for row, node in enumerate(self.nodes)}

    @cached_property
    def groups(self) -> dict[Label, IntArray]:
        """The rows of each value of the ``group`` attribute."""
        members: dict[Label, list[int]] = {}
        for row, group in enumerate(self.attributes.get("group", ())):
            if group is not None:
                members.setdefault(group, []).append(row)
        return {group: np.array(rows) for group, rows in members.items()}

    def row(self, node: Label) -> int:
        """Return a node's row, or raise an error that suggests the nearest label."""
        return look_up("node", node, self.index)

    def rows(self, key: Label) -> IntArray:
        """Return the rows that a node's or a group's label stands for."""
        if key in self.groups:
            if key in self.index:
                raise ValueError(f"{key!r} names both a node and a group. Rename the group.")
            return self.groups[key]
        if key not in self.index:
            raise unknown("node or group", key, [*self.groups, *self.nodes])
        return np.array([self.index[key]])

    def assign(self, keys: Iterable[Label]) -> IntArray:
        """Return, for each node, the position of the key that covers it, or −1. A node's key beats its group's."""
        chosen = np.full(len(self), -1)
        for position, key in sorted(enumerate(keys), key=lambda entry: entry[1] not in self.groups):
            chosen[self.rows(key)] = position
        return chosen

    def take(self, rows: IntArray) -> "Graph":
        """Return the graph among these rows, in their order."""
        kept = rows.tolist()
        return dataclasses.replace(
            self,
            nodes=[self.nodes[row] for row in kept],
            adjacency=canonical(self.adjacency[rows][:, rows]),
            attributes={name: [values[row] for row in kept] for name, values in self.attributes.items()},
            report="",
        )

    def to_networkx(self) -> "nx.Graph":
        """Return a new NetworkX graph with the node attributes and each edge's ``weight``."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(
            (node, {name: values[row] for name, values in self.attributes.items() if values[row] is not None})
            for row, node in enumerate(self.nodes)
        )
        edges = self.adjacency.tocoo()
        graph.add_weighted_edges_from(
            (self.nodes[u], self.nodes[v], weight)
            for u, v, weight in zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)
        )
        return graph


def canonical(matrix: "sparse.sparray | ArrayLike") -> Sparse:
    """Return a sorted CSR copy in floats, with repeated entries added up and zeros left out."""
    adjacency = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    adjacency.sum_duplicates()
    adjacency.eliminate_zeros()
    return adjacency


def as_graph(graph: GraphLike) -> Graph:
    """Return any accepted form of a graph as a ``Graph``, which shares no memory with a caller's matrix."""
    if isinstance(graph, Graph):
        return graph
    converted = _from_networkx(graph) if hasattr(graph, "is_multigraph") else _from_matrix(graph)
    if not converted.nodes:
        raise ValueError("The graph has no nodes.")
    if not np.isfinite(converted.adjacency.data).all():
        edges = converted.adjacency.tocoo()
        first = np.argmin(np.isfinite(edges.data))
        source, target = converted.nodes[edges.row[first]], converted.nodes[edges.col[first]]
        value = "NaN" if np.isnan(edges.data[first]) else "infinite"
        raise ValueError(f"The weight of {source!r} → {target!r} is {value}. Give it a finite weight, or remove it.")
    return converted


def _from_networkx(graph: "nx.Graph") -> Graph:
    nodes = list(graph)
    index = {node: row for row, node in enumerate(nodes)}
    sources, targets, weights = [], [], []
    for source, target, weight in graph.edges(data="weight", default=1.0):
        try:
            weights.append(float(weight))
        except (TypeError, ValueError):
            raise ValueError(f"The weight of {source!r} → {target!r} is {weight!r}; it must be a number.") from None
        sources.append(index[source])
        targets.append(index[target])
    ends = np.array([sources, targets], dtype=np.int32)
    adjacency = sparse.csr_array((weights, ends), shape=(len(nodes), len(nodes)), dtype=np.float64)
    if not graph.is_directed():
        adjacency = adjacency + sparse.triu(adjacency, 1).T + sparse.tril(adjacency, -1).T
    node_data = [data for _, data in graph.nodes(data=True)]
    names = dict.fromkeys(name for data in node_data for name in data)
    attributes = {name: [data.get(name) for data in node_data] for name in names}
    return Graph(nodes, canonical(adjacency), graph.is_directed(), attributes)


def _from_matrix(matrix: GraphLike) -> Graph:
    nodes = None
    if hasattr(matrix, "columns"):
        nodes = matrix.index.tolist()
        if not matrix.index.is_unique or set(nodes) != set(matrix.columns):
            raise ValueError("A DataFrame used as a graph needs the same labels, once each, on its rows and columns.")
        matrix = matrix[nodes]
    if not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix, dtype=np.float64)
        except (TypeError, ValueError):
            raise ValueError(
                f"A graph must be a NetworkX graph or a square matrix of numbers, not this {type(matrix).__name__}. "
                "Read a file with read_graph."
            ) from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A graph's matrix must be square, but its shape is {matrix.shape}.")
    return Graph(nodes or list(range(matrix.shape[0])), canonical(matrix), is_matrix=True)
