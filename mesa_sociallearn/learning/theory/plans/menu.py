"""Which actions a plan may take, and what each costs."""

from collections.abc import Iterable, Mapping

import numpy as np

from ....core.errors import check_number, listing
from ....core.types import FloatArray, IntArray, Label
from ....graphs.graph import Graph
from ....graphs.labels import aligned, as_mapping, node_axis
from .actions import ActionKind, Cutting, Recruiting

MOST_ACTIONS = 1000


class Menu:
    """Reads ``candidates`` and ``costs``, each of which is by node or, for links and cuts, by (source, listener).

    Attributes:
        listeners: The rows of the agents that may be acted on.
        is_priced: Whether costs were given.
    """

    def __init__(self, kind: ActionKind, candidates: object, costs: object) -> None:
        graph, self._kind, self.is_priced = kind.process.graph, kind, costs is not None
        prices = None if costs is None else as_mapping("costs", costs)
        priced_pairs = None if prices is None else self._as_pairs(prices)
        if isinstance(candidates, Iterable) and not hasattr(candidates, "__len__"):
            candidates = list(candidates)
        self._pairs = priced_pairs if candidates is None else self._as_pairs(candidates)
        if self._pairs is not None:
            if isinstance(kind, Cutting) and (absent := self._pairs[kind.weights(self._pairs) == 0]).size:
                raise ValueError(
                    f"There is no link to cut at {listing(kind.labels(absent))}. A pair is (source, listener), and a "
                    "stubborn agent listens to nobody."
                )
            self._pairs = np.unique(self._pairs[kind.possible(self._pairs)], axis=0)
            rows = np.unique(self._pairs[:, 1])
        else:
            rows = np.arange(len(graph)) if candidates is None else np.sort(graph.select("candidates", candidates))
        self.listeners: IntArray = rows[~kind.process.stubborn[rows]]

        self._by_listener, self._by_pair = np.ones(len(graph)), dict[int, float]()
        if prices is not None and priced_pairs is not None:
            self._by_pair = dict(zip(kind.keys(priced_pairs).tolist(), _checked(prices), strict=True))
            if self._pairs is None:
                self._pairs = priced_pairs[np.isin(priced_pairs[:, 1], rows) & kind.possible(priced_pairs)]
            missing = kind.labels(self._pairs[~np.isin(kind.keys(self._pairs), list(self._by_pair))])
        else:
            self._by_listener = self._by_listener if costs is None else _by_node(graph, costs, prices)
            missing = [graph.nodes[row] for row in self.listeners[np.isnan(self._by_listener[self.listeners])]]
        if missing:
            raise ValueError(f"costs has no entry for {listing(missing)}. Add them, or leave them out of candidates.")

    def _as_pairs(self, given: object) -> IntArray | None:
        """Return the rows of (source, listener) pairs, or None if these are nodes, groups or a mask."""
        graph = self._kind.process.graph
        if isinstance(self._kind, Recruiting) or isinstance(given, str) or not isinstance(given, Iterable):
            return None
        entries = list(given.itertuples(index=False) if hasattr(given, "itertuples") else given)
        pairs = [tuple(entry) for entry in entries if isinstance(entry, tuple | list | np.ndarray) and len(entry) == 2]
        if len(pairs) < len(entries) or all(pair in graph.index for pair in pairs):
            return None
        return np.array([[graph.row(source), graph.row(listener)] for source, listener in pairs])

    def options(self, standing: FloatArray, listeners: IntArray | None = None) -> IntArray:
        """Return the allowed actions that are worth a look, given each agent's leads; or those on these listeners."""
        if self._pairs is None:
            return self._kind.options(self.listeners if listeners is None else listeners, standing)
        return self._pairs if listeners is None else self._pairs[np.isin(self._pairs[:, 1], listeners)]

    def costs(self, actions: IntArray) -> FloatArray:
        """Return what each action costs."""
        if self._by_pair:
            return np.array([self._by_pair[key] for key in self._kind.keys(actions).tolist()], dtype=float)
        return self._by_listener[actions[:, 1]]


def _checked(prices: Mapping[Label, object]) -> list[float]:
    return [check_number(f"The cost of {key!r}", price, 0, strict=True) for key, price in prices.items()]


def _by_node(graph: Graph, costs: object, prices: Mapping[Label, object] | None) -> FloatArray:
    """Return each node's cost, or NaN where it has none."""
    if prices is None:
        values = aligned("costs", costs, node_axis(graph.nodes))
        if values.shape not in ((), (len(graph),)):
            raise ValueError(f"costs has shape {values.shape}. Give one for each of the {len(graph):,} agents.")
        prices = dict(zip(graph.nodes, np.broadcast_to(values, len(graph)).tolist(), strict=True))
    return np.asarray(np.append(_checked(prices), np.nan)[graph.assign(prices)])
