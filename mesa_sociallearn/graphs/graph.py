"""The graph that every part of the package takes: node labels beside a sparse adjacency matrix."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from ..core.errors import listing, look_up, unknown
from ..core.public import Public, without_caches
from ..core.types import Array, BoolArray, IntArray, Label, Saved, Sparse
from .frozen import FrozenDict, freeze
from .labels import Axis, aligned, as_mapping, labelled, unmasked

if TYPE_CHECKING:
    import networkx as nx
    from numpy.typing import ArrayLike

#: A ``Graph``, a NetworkX graph, a square dense or sparse matrix, or a DataFrame labelled alike on both axes.
GraphLike: TypeAlias = Any


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph(Public):
    """A weighted graph in which an edge u → v means that u influences v. It is read-only, and checked when built.

    Attributes:
        nodes: The labels, in the order of the matrix.
        adjacency: A canonical CSR array of finite, non-zero floats; entry (u, v) is the weight of u → v.
        directed: If false, the matrix is symmetric.
        attributes: For each node attribute, one value a node, ``None`` where a node has none.
        is_matrix: Whether the caller gave a matrix, whose entries are then used as they stand.
        report: What was read, for a graph from a file.
        remedies: For a graph from a file, the reader's options that mend it, each as its user would type it.
    """

    nodes: list[Label]
    adjacency: Sparse
    directed: bool = True
    attributes: Mapping[str, list[Any]] = dataclasses.field(default_factory=dict)
    is_matrix: bool = False
    report: str = ""
    remedies: tuple[tuple[str, str], ...] = ()

    __getstate__ = without_caches

    def __post_init__(self) -> None:
        nodes, adjacency = _as_list(self.nodes), self.adjacency
        if len(set(nodes)) < len(nodes):
            raise ValueError(f"A graph's nodes must differ, but some of {listing(nodes)} repeat.")
        if not sparse.issparse(adjacency):
            adjacency = aligned("adjacency", adjacency, Axis("nodes", nodes), Axis("nodes", nodes))
        elif adjacency.format in ("csr", "csc"):
            adjacency = adjacency.copy()
            adjacency.check_format(full_check=True)
        if adjacency.shape != (len(nodes), len(nodes)):
            raise ValueError(f"The graph has {len(nodes):,} nodes, but its adjacency has shape {adjacency.shape}.")
        attributes = {name: _by_node(name, values, nodes) for name, values in self.attributes.items()}
        self.__setstate__({"nodes": nodes, "adjacency": canonical(adjacency), "attributes": attributes})
        _refuse_non_finite(self)
        if not self.directed and (differs := (self.adjacency != self.adjacency.T).tocoo()).nnz:
            u, v = nodes[differs.row[0]], nodes[differs.col[0]]
            raise ValueError(
                f"An undirected graph needs a symmetric adjacency, but {u!r} → {v!r} differs from its reverse."
            )

    def __setstate__(self, state: Saved) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})

    @staticmethod
    def _of(nodes: list[Label], adjacency: Sparse, **others: object) -> "Graph":
        """Build a graph, unchecked, from parts that the package made as the class describes and hands over."""
        graph = object.__new__(Graph)
        defaults = {"directed": True, "attributes": {}, "is_matrix": False, "report": ""}
        graph.__setstate__(defaults | others | {"nodes": nodes, "adjacency": adjacency})
        return graph

    def _with(self, **changes: object) -> "Graph":
        """The same as ``dataclasses.replace``, for such parts."""
        kept = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name not in changes
        }
        graph = self._of(**cast(Saved, kept | changes))
        if graph.nodes is self.nodes and "index" in vars(self):
            vars(graph)["index"] = self.index
        return graph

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
        return FrozenDict(zip(self.nodes, range(len(self)), strict=True))

    @property
    def _entries(self) -> int:
        """About how many entries the adjacency has, without working it out."""
        return int(self.adjacency.nnz)

    @cached_property
    def _is_numbered(self) -> bool:
        return self.nodes == list(range(len(self)))

    @cached_property
    def by_listener(self) -> Sparse:
        """The adjacency as a CSC array, whose column v holds the sources of v."""
        return freeze(sparse.csc_array(self.adjacency) if self.directed else self.adjacency.T)

    @cached_property
    def groups(self) -> dict[Label, IntArray]:
        """The rows of each value of the ``group`` attribute."""
        members: dict[Label, list[int]] = {}
        for row, group in enumerate(self.attributes.get("group", ())):
            if group is not None:
                members.setdefault(group, []).append(row)
        return freeze({group: np.array(rows) for group, rows in members.items()})

    def remedy(self, option: str) -> str:
        """Return a clause that advises one of the reader's options, if the graph is from a file."""
        return "".join(f", or read its file with {typed}" for name, typed in self.remedies if name == option)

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

    def select(self, name: str, chosen: object) -> IntArray:
        """Return the rows that a mask picks, or those of one or several nodes or groups, each once and in that order.

        A mask holds booleans, or 0 and 1: one for each node, or by node or group in a mapping or a Series.
        """
        if self._is_key(chosen) or isinstance(chosen, str) or not isinstance(chosen, Iterable):
            keys = [chosen]
        elif (mask := self._as_mask(name, chosen := chosen if hasattr(chosen, "__len__") else list(chosen))) is None:
            keys = _as_list(chosen)
        else:
            return np.flatnonzero(mask)
        if any(isinstance(key, bool | np.bool_) and key not in self.groups for key in keys):
            raise ValueError(
                f"{name} must name nodes or groups, or be a mask with a boolean for each of the {len(self):,} nodes."
            )
        if not self.groups.keys().isdisjoint(keys) or not all(map(self.index.__contains__, keys)):
            return np.array(list(dict.fromkeys(row for key in keys for row in self.rows(key).tolist())), np.intp)
        return np.array([self.index[key] for key in dict.fromkeys(keys)], np.intp)

    def rows_of(self, name: str, nodes: Iterable[Label]) -> IntArray:
        """Return the row of each node of a sequence, in which they may repeat; or the rows that booleans pick."""
        listed = list(nodes.values()) if isinstance(nodes, Mapping) else _as_list(nodes)
        if isinstance(nodes, Mapping) or not {bool, np.bool_}.isdisjoint(map(type, listed)):
            return self.select(name, nodes)
        try:
            return np.fromiter(map(self.index.__getitem__, listed), np.intp, len(listed))
        except (KeyError, TypeError):
            return np.array([self.row(node) for node in listed], np.intp)

    def mask(self, name: str, chosen: object) -> BoolArray:
        """Return what ``select`` does as one boolean a node."""
        mask = np.zeros(len(self), bool)
        mask[self.select(name, chosen)] = True
        return mask

    def chosen(self, name: str, chosen: object) -> list[Label]:
        """Return what ``select`` does as nodes."""
        return [self.nodes[row] for row in self.select(name, chosen).tolist()]

    def _is_key(self, value: object) -> bool:
        try:
            return value in self.index or value in self.groups
        except TypeError:
            return False

    def _as_mask(self, name: str, chosen: Iterable[object]) -> BoolArray | None:
        if getattr(chosen, "ndim", 1) != 1:
            raise ValueError(f"{name} must name nodes or groups, or be a mask with one dimension.")
        is_mapping = isinstance(chosen, Mapping)
        entries = list(chosen.values()) if isinstance(chosen, Mapping) else _as_list(chosen)
        kinds = set(map(type, entries))
        if not all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds) or set(entries) - {0, 1}:
            if is_mapping:
                raise ValueError(f"As a mapping, {name} must give True or False for each node or group in it.")
            return None
        # Up to two zeros and ones may be the nodes 0 and 1 themselves.
        may_be_keys = not is_mapping and len(set(entries)) == len(entries) and all(map(self._is_key, entries))
        is_boolean = bool(kinds) and kinds <= {bool, np.bool_}
        by_label = as_mapping(name, chosen)
        if may_be_keys and not is_boolean:
            if by_label is not None and list(by_label) not in (entries, list(range(len(entries)))):
                raise ValueError(f"{name} could be a mask or the nodes {listing(entries)}. Pass booleans, or a list.")
            return None
        if by_label is not None:
            return np.asarray(np.array([*by_label.values(), False], bool)[self.assign(by_label)])
        if len(entries) == len(self):
            return np.array(entries, bool)
        if may_be_keys and all(entry in self.groups for entry in entries):
            return None
        raise ValueError(
            f"As a mask, {name} needs a boolean for each of the {len(self):,} nodes, not {len(entries):,}."
        )

    def take(self, rows: IntArray) -> "Graph":
        """Return the graph among these rows, in their order."""
        kept = rows.tolist()
        return self._with(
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


def edgeless(nodes: list[Label]) -> Graph:
    """Return these nodes as a graph without edges."""
    return Graph._of(nodes, sparse.csr_array((len(nodes), len(nodes))))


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
    _refuse_non_finite(converted)
    return converted


def _refuse_non_finite(graph: Graph) -> None:
    if not np.isfinite(graph.adjacency.data).all():
        edges = graph.adjacency.tocoo()
        first = np.argmin(np.isfinite(edges.data))
        source, target = graph.nodes[edges.row[first]], graph.nodes[edges.col[first]]
        value = "NaN" if np.isnan(edges.data[first]) else "infinite"
        raise ValueError(f"The weight of {source!r} → {target!r} is {value}. Give it a finite weight, or remove it.")


def _as_list(values: Iterable[object]) -> list[Label]:
    """Return the entries as Python's own objects, with None or NaN for masked ones."""
    plain = unmasked(values.values if hasattr(values, "indexes") else values)  # type: ignore[attr-defined]
    return list(cast("Array", plain).tolist() if hasattr(plain, "tolist") else cast(Iterable[object], plain))


def _by_node(name: str, values: Iterable[object], nodes: list[Label]) -> list[object]:
    if (mapping := as_mapping(f"the attribute {name!r}", values)) is not None:
        if mapping and mapping.keys().isdisjoint(nodes):
            raise ValueError(f"The attribute {name!r} is labelled {listing(mapping)}, none of which is a node.")
        return [mapping.get(node) for node in nodes]
    if len(listed := _as_list(values)) != len(nodes):
        raise ValueError(f"The attribute {name!r} has {len(listed):,} values, but there are {len(nodes):,} nodes.")
    return listed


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
    return Graph._of(nodes, canonical(adjacency), directed=graph.is_directed(), attributes=attributes)


def has_labels(graph: GraphLike) -> bool:
    """Whether a graph in the form of a matrix names its nodes."""
    return hasattr(graph, "columns") or bool(getattr(graph, "indexes", ())) or isinstance(graph, Mapping)


def _from_matrix(matrix: GraphLike) -> Graph:
    nodes = None
    if not sparse.issparse(matrix):
        try:
            table = labelled("A graph", matrix)
        except ValueError:
            raise ValueError(
                f"A graph must be a NetworkX graph or a square matrix of numbers, not this {type(matrix).__name__}. "
                "Read a file with read_graph."
            ) from None
        matrix = table.values
        if matrix.ndim == 2 and any(table.labels):
            nodes, columns = table.labels
            if nodes is None or columns is None or len(set(nodes)) < len(columns) or set(nodes) != set(columns):
                raise ValueError("A table used as a graph needs the same labels, once each, on its rows and columns.")
            matrix = table.ordered("the graph", Axis("nodes", nodes), Axis("nodes", nodes))
    elif matrix.format in ("csr", "csc"):
        # SciPy builds these from any indices at all.
        matrix = matrix.copy()
        matrix.check_format(full_check=True)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A graph's matrix must be square, but its shape is {matrix.shape}.")
    return Graph._of(nodes or list(range(matrix.shape[0])), canonical(matrix), is_matrix=True)
