"""Taking links out of a graph and putting others in, many at once. Links are given by the rows of their ends."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.types import FloatArray, IntArray, Sparse
from ..frozen import freeze
from ..graph import Graph
from .moved import MovedGraph


class LinkEnds(NamedTuple):
    """Links, each from a source to a listener."""

    listeners: IntArray
    sources: IntArray

    def weights(self, graph: Graph) -> FloatArray:
        """Return each link's weight in a graph, or 0 where it has none."""
        return np.asarray(graph.by_listener[self.sources, self.listeners]) if len(self.sources) else np.zeros(0)

    def last_of_each(self, graph: Graph) -> IntArray:
        """Return the position at which each distinct link is named last."""
        ends = np.array(self, np.int64) if graph.directed else np.sort(np.array(self, np.int64), axis=0)
        return len(self.sources) - 1 - np.unique((ends[0] * len(graph) + ends[1])[::-1], return_index=True)[1]

    def take(self, positions: IntArray) -> "LinkEnds":
        """Return some of the links."""
        return LinkEnds(self.listeners[positions], self.sources[positions])

    def as_matrix(self, graph: Graph, weights: FloatArray) -> Sparse:
        """Return these links, with those that repeat added up, and their reverses if the graph is undirected."""
        shape, kind = (len(graph), len(graph)), graph.by_listener.indices.dtype
        ends = np.array([self.sources, self.listeners], kind)
        if not graph.directed:
            both = self.sources != self.listeners
            ends, weights = np.hstack([ends, ends[::-1, both]]), np.append(weights, weights[both])
        return sparse.csc_array((weights, ends), shape=shape)

    def describe(self, graph: Graph, position: int) -> str:
        """Return one link as text."""
        source, listener = graph.nodes[self.sources[position]], graph.nodes[self.listeners[position]]
        return f"from {source!r} to its listener {listener!r}" if graph.directed else f"{listener!r} – {source!r}"


def existing_weights(graph: Graph, links: LinkEnds) -> FloatArray:
    """Return the links' weights, or raise an error that names one that the graph lacks."""
    if not (weights := links.weights(graph)).all():
        position = int(np.argmin(weights != 0))
        is_reversed = LinkEnds(*links[::-1]).weights(graph)[position]
        hint = " Its reverse exists: give the listeners first, then their sources." if is_reversed else ""
        raise ValueError(f"The graph has no link {links.describe(graph, position)}, so nothing has been changed.{hint}")
    return weights


def with_changes(graph: Graph, taken: Sparse | None, added: Sparse | None) -> Graph:
    """Return a graph less some of its own entries, and then with others added."""
    matrix = graph.by_listener if taken is None else graph.by_listener - taken
    return MovedGraph.like(graph, [freeze(matrix if added is None else matrix + added)])


def rewired(graph: Graph, old: LinkEnds, new: LinkEnds) -> Graph:
    """Return a graph in which each new link has gained the weight of the old one in its place."""
    weights = existing_weights(graph, old)
    if len(distinct := old.last_of_each(graph)) < len(weights):
        twice = int(np.delete(np.arange(len(weights)), distinct)[0])
        raise ValueError(f"The link {old.describe(graph, twice)} is to be rewired twice. Name each link once.")
    return with_changes(graph, old.as_matrix(graph, weights), new.as_matrix(graph, weights))


def without_links(graph: Graph, links: LinkEnds) -> Graph:
    """Return a graph without these links."""
    links = links.take(links.last_of_each(graph))
    return with_changes(graph, links.as_matrix(graph, existing_weights(graph, links)), None)


def with_links(graph: Graph, links: LinkEnds, weights: FloatArray, replace: bool) -> Graph:
    """Return a graph with these links. Those that it has already keep their weight, unless told to ``replace`` it."""
    distinct = links.last_of_each(graph)
    links, weights = links.take(distinct), weights[distinct]
    present = links.weights(graph)
    if replace:
        return with_changes(graph, links.as_matrix(graph, present), links.as_matrix(graph, weights))
    return with_changes(graph, None, links.as_matrix(graph, np.where(present == 0, weights, 0.0)))
