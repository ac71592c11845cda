"""Who sends and who receives."""

import dataclasses
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.errors import check_choice
from ..core.types import BoolArray, IntArray, Label, Sparse
from .graph import Graph, GraphLike, as_graph
from .weights import without_rounding_errors


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A graph's split into senders, the strong components that listen to nobody outside, and receivers.

    Attributes:
        graph: The graph that was split.
        sender_of: For each node, the position of its sender in ``senders``, or −1 for a receiver.
        component: For each node, its strong component; influence runs only from lower numbers to higher.
    """

    graph: Graph
    sender_of: IntArray
    component: IntArray

    def __repr__(self) -> str:
        sending = int(self.sizes.sum())
        return f"<Senders: {len(self.sizes):,}, of {sending:,} agents. Receivers: {len(self.graph) - sending:,}>"

    @cached_property
    def sends(self) -> BoolArray:
        """Whether each node is in a sender."""
        return self.sender_of >= 0

    @cached_property
    def sizes(self) -> IntArray:
        """The number of agents in each sender."""
        return np.bincount(self.sender_of[self.sends])

    @cached_property
    def first_rows(self) -> IntArray:
        """The row of each sender's first member."""
        rows = np.flatnonzero(self.sends)
        return rows[np.unique(self.sender_of[rows], return_index=True)[1]]

    @cached_property
    def senders(self) -> list[list[Label]]:
        """Each sender's node labels, senders in the order of their first members."""
        members: list[list[Label]] = [[] for _ in self.sizes]
        for node, sender in zip(self.graph.nodes, self.sender_of.tolist(), strict=True):
            if sender >= 0:
                members[sender].append(node)
        return members

    @cached_property
    def receivers(self) -> list[Label]:
        """The labels of all other nodes."""
        return [self.graph.nodes[row] for row in np.flatnonzero(~self.sends).tolist()]

    @cached_property
    def names(self) -> list[Label]:
        """A name for each sender: the ``group`` that it alone makes up, or else its first member's label."""
        names = [self.graph.nodes[row] for row in self.first_rows.tolist()]
        for group, rows in self.graph.groups.items():
            senders = self.sender_of[rows]
            senders = senders[senders >= 0]
            whole = senders.size > 0 and (senders == senders[0]).all() and senders.size == self.sizes[senders[0]]
            if whole and group not in self.graph.index:
                names[senders[0]] = group
        return names


def structure(graph: GraphLike) -> Structure:
    """Split a graph into its senders and its receivers, whatever the size and sign of its weights.

    A sender is a strong component that listens to nobody outside it, such as one agent with no sources.
    """
    graph = as_graph(graph)
    return split(graph, without_rounding_errors(graph).tocsc())


def largest_component(graph: GraphLike, kind: str = "strong") -> Graph:
    """Return the largest part of a graph that hangs together, with its nodes' order and attributes.

    In a "strong" component everyone reaches everyone along the edges, so it has no dead ends. In a "weak" one the
    edges may be followed either way. Weights are normalised afresh when a model is built on it.

    Example:
        >>> sl.largest_component(nx.DiGraph([(0, 1), (1, 0), (1, 2)])).nodes
        [0, 1]
    """
    from scipy.sparse import csgraph

    check_choice("kind of component", kind, ("strong", "weak"))
    whole = as_graph(graph)
    component = csgraph.connected_components(without_rounding_errors(whole), connection=kind)[1]
    # Of several that are equally large, the one whose first node comes first.
    rows = np.flatnonzero(component == component[np.bincount(component)[component].argmax()])
    return whole if len(rows) == len(whole) else whole.take(rows)._with(is_matrix=False)


def split(graph: Graph, matrix: Sparse) -> Structure:
    """Return the structure of ``graph`` under a CSC matrix whose column k holds agent k's sources."""
    component = strong_components(matrix.T)
    listener = np.repeat(component, np.diff(matrix.indptr))
    receives = np.zeros(component.max() + 1, dtype=bool)
    receives[listener[component[matrix.indices] != listener]] = True
    first_rows = np.sort(np.unique(component, return_index=True)[1][~receives])
    position = np.full(len(receives), -1)
    position[component[first_rows]] = np.arange(len(first_rows))
    return Structure(graph, position[component], component)


def strong_components(sources: Sparse) -> IntArray:
    """Number the strong components of a CSR matrix so that no row refers to a later one."""
    from scipy.sparse import csgraph

    # SciPy numbers a component when its depth-first search leaves it, which is this order.
    component: IntArray = csgraph.connected_components(sources, connection="strong")[1]
    return component


def periods(matrix: Sparse, component: IntArray) -> IntArray:
    """Return the greatest common divisor of the lengths of each strong component's cycles, or 0 if it has none."""
    from scipy.sparse import csgraph

    period = np.zeros(component.max() + 1, dtype=np.int64)
    period[component[matrix.diagonal() > 0]] = 1
    if period.all():
        return period
    edges = matrix.tocoo()
    inside = (component[edges.row] == component[edges.col]) & (period[component[edges.row]] == 0)
    first, second = edges.row[inside], edges.col[inside]
    if first.size:
        roots = first[np.unique(component[first], return_index=True)[1]]
        cycles = sparse.csr_array((edges.data[inside], (first, second)), matrix.shape)
        depth = csgraph.dijkstra(cycles, indices=roots, unweighted=True, min_only=True)
        np.gcd.at(period, component[first], (depth[first] + 1 - depth[second]).astype(np.int64))
    return period
