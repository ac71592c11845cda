"""Changing a model's links, many at once."""

from collections.abc import Iterable, Iterator

import numpy as np
from mesa.agent import AgentSet
from numpy.typing import ArrayLike

from ..core.errors import listing
from ..core.types import Array, FloatArray, IntArray
from ..graphs.graph import Graph
from ..graphs.labels import labelled
from ..graphs.links.edits import LinkEnds, rewired, with_links, without_links
from .agent import NodeAgent
from .checkpoint import Checkpointed


class Linked(Checkpointed):
    """Edits of links. Each argument is a node or an agent, a sequence of them, or a mask; one node stands for all."""

    _graph: Graph

    def rewire(self, listeners: object, old: object, new: object) -> None:
        """Have each listener give the new source, all at once, the weight of its link from the old one.

        Where it hears the new source already, the two weights add up. On an undirected graph, links run both ways.

        Example:
            >>> model.rewire(["ann", "bob"], old="tv", new=["cy", "radio"])
        """
        moves = self._link_ends(listeners=listeners, old=old, new=new)
        if moves.size and not self._rewire_in_place(moves):
            self._relink(rewired(self._graph, LinkEnds(*moves[:2]), LinkEnds(*moves[::2])))

    def add_links(self, listeners: object, sources: object, weights: ArrayLike | None = None) -> None:
        """Have each listener hear its source. On an undirected graph, links run both ways.

        Args:
            listeners: Nodes.
            sources: A node for each listener.
            weights: The edges' weights, or their couplings, which replace those of links that exist. By default those
                stay, and a new link weighs 1; or what an average source does, in a matrix that is used as it stands;
                or the one coupling that all spins were given.

        Example:
            >>> model.add_links(listeners=["ann", "bob"], sources="radio")
        """
        links = LinkEnds(*self._link_ends(weights, listeners=listeners, sources=sources))
        if len(links.sources):
            values = self._new_weights(links, None if weights is None else _link_weights(weights, len(links.sources)))
            self._relink(with_links(self._graph, links, values, replace=weights is not None))

    def remove_links(self, listeners: object, sources: object) -> None:
        """Have each listener stop hearing its source. A link that does not exist is an error.

        Example:
            >>> model.remove_links(listeners=["ann", "bob"], sources="tv")
        """
        links = LinkEnds(*self._link_ends(listeners=listeners, sources=sources))
        if len(links.sources):
            self._relink(without_links(self._graph, links))

    def _relink(self, graph: Graph) -> None:
        """Switch to a graph that has the same nodes and has had some links edited."""
        raise NotImplementedError

    def _rewire_in_place(self, moves: Array) -> bool:
        """Make the moves at a cost that depends on their number alone, or return False and change nothing."""
        return False

    def _new_weights(self, links: LinkEnds, given: FloatArray | None) -> FloatArray:
        return np.ones(len(links.sources)) if given is None else given

    def _link_ends(self, weights: object = None, **ends: object) -> Array:
        """Return a row of positions among the nodes for each argument."""
        graph, columns = self._graph, list(ends.values())
        plain = [each for each in columns if type(each) is np.ndarray and each.dtype.kind == "i" and each.ndim == 1]
        if graph._is_numbered and len(plain) == len(columns) and len(set(map(len, plain))) == 1:
            table = np.array(plain, np.int64)
            # As unsigned numbers, negative ones are out of range too.
            if table.view(np.uint64).max(initial=0) < len(graph):
                return table.astype(np.uint32)
        indexes = [each.index for each in (*columns, weights) if hasattr(each, "iloc") and each.dtype != bool]  # type: ignore[attr-defined]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError("These Series have different indexes, so their rows may not belong together. Align them.")
        rows = [self._end_rows(name, each) for name, each in ends.items()]
        if len(sizes := {each.size for each in rows if each.ndim}) > 1:
            raise ValueError(f"{listing(ends)} need one node for each link, but their lengths are {listing(sizes)}.")
        return np.array(np.broadcast_arrays(*rows), np.uint32).reshape(len(rows), -1)

    def _end_rows(self, name: str, ends: object) -> IntArray:
        graph = self._graph
        if isinstance(ends, NodeAgent):
            return np.array(ends.row)
        if graph._is_key(ends) or isinstance(ends, str) or not isinstance(ends, Iterable):
            rows = graph.select(name, ends)
            return rows.reshape(()) if ends in graph.index else rows
        if isinstance(ends, set | frozenset) or getattr(ends, "ndim", 1) != 1:
            raise ValueError(f"{name} must be a flat sequence of nodes, in the order of the links.")
        return graph.rows_of(name, self._as_nodes(list(ends) if isinstance(ends, tuple) else ends))  # type: ignore[arg-type]

    def _as_nodes(self, chosen: object) -> object:
        """Return a choice of nodes with each agent in it replaced by its node."""
        if not isinstance(chosen, NodeAgent | AgentSet | Iterator | list | set):
            return chosen
        listed = [chosen] if isinstance(chosen, NodeAgent) else chosen
        return [self._graph.nodes[each.row] if isinstance(each, NodeAgent) else each for each in listed]


def _link_weights(weights: object, count: int) -> FloatArray:
    values = labelled("weights", weights).values
    if values.shape not in ((), (count,)) or not np.isfinite(values).all():
        raise ValueError(f"weights must be one finite number, or one for each of the {count:,} links.")
    return np.broadcast_to(values, count)
