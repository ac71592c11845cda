"""What a graph file says, before its arrows are given a meaning."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.errors import listing, option
from ...core.limits import require_memory
from ...core.types import FloatArray, IntArray, Label
from ...tables.values import column_position, key
from ..options import GraphFormat

#: The most nodes that a file may declare.
MAX_NODES = 50_000_000
#: The memory that parsing takes for each byte of GML or XML.
MARKUP_MEMORY = 25
_BYTES_PER_NODE = 100
_BOOKKEEPING = {"id", "key", "networkx_key"}
_WEIGHT_NAMES = {"weights", "w", "value", "strength", "count", "rating", "coupling", "edgeweight", "score", "trust"}


@dataclasses.dataclass(frozen=True)
class Records:
    """A file's records "u v weight", as written.

    Attributes:
        ids: The nodes: all text, or all ints.
        sources: Each record's u, as a position in ``ids``.
        targets: Each record's v.
        weights: Each record's value, 1 if the file has none.
        notes: What the report should say of the reading.
        undirected: Whether the file declares that its records have no direction.
        mixed: Whether it declares that of only some records.
        attributes: For each node attribute, one value a node.
        warnings: Signs that the file is not what its user takes it for.
        labels: A second name for each node, if the file gives each its own.
        named_by: Whether the "id" or the "label" names a node, if that is settled. Otherwise it is the id.
        are_events: Whether the file declares that each record is an event of its own.
    """

    ids: Sequence[Label]
    sources: IntArray
    targets: IntArray
    weights: FloatArray
    notes: tuple[str, ...]
    undirected: bool = False
    mixed: bool = False
    attributes: dict[str, list[object]] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    labels: Sequence[Label] | None = None
    named_by: str | None = None
    are_events: bool = False

    @property
    def names(self) -> Sequence[Label]:
        """The nodes' names in the graph."""
        return self.labels if self.labels and self.named_by == "label" else self.ids


def check_declared_nodes(count: int) -> None:
    """Refuse a header's number of nodes before anything of that size is made."""
    if not 0 < count <= MAX_NODES:
        raise ValueError(f"It declares {count:,} nodes; a graph has from 1 to {MAX_NODES:,}. Check its header.")
    require_memory(count * _BYTES_PER_NODE, f"The {count:,} nodes that it declares", "Check its header.")


def find_weight(names: Sequence[str]) -> int | None:
    """Return the position of the name that means a weight, if there is one."""
    found = [position for position, name in enumerate(names) if key(name) == "weight"]
    found = found or [position for position, name in enumerate(names) if key(name) in _WEIGHT_NAMES]
    if len(found) > 1:
        raise ValueError(
            f"The weights may be {names[found[0]]!r} or {names[found[1]]!r}. "
            f"Choose with {option('weight')}, or pass {option('weight', False)}."
        )
    return found[0] if found else None


def weight_note(used: str | None, unused: Sequence[str]) -> str:
    """Return the report's words on the weights, and on what else the edges carry."""
    note = "no weights" if used is None else f"weights in {used}"
    return f"{note}; not used: {', '.join(unused[:6])}{', ...' if unused[6:] else ''}" if unused else note


Data: TypeAlias = dict[str, object]


class Changing(list[tuple[object, object, object]]):
    """The values of an attribute that changes, each with its start and end."""


class Edge(NamedTuple):
    """An edge of a format that gives it attributes."""

    source: str
    target: str
    undirected: bool
    data: Data


def attributed_records(
    kind: str, nodes: list[tuple[str, Data]], edges: list[Edge], undirected: bool, wanted: GraphFormat
) -> Records:
    """Return the records of listed nodes and edges. If there are no edges, ``undirected`` says what the graph is."""
    row = {node: position for position, (node, _) in enumerate(nodes)}
    if len(row) < len(nodes):
        raise ValueError(f"It lists the node {Counter(n for n, _ in nodes).most_common(1)[0][0]!r} more than once.")
    if unlisted := dict.fromkeys(end for edge in edges for end in edge[:2] if end not in row):
        raise ValueError(f"It has an edge to an unlisted node: {listing(unlisted)}. List it among the nodes.")
    names = [name for name in dict.fromkeys(name for edge in edges for name in edge.data) if name not in _BOOKKEEPING]
    if wanted.weight is None:
        chosen = find_weight(names)
    else:
        chosen = None if wanted.weight is False else column_position(names, wanted.weight)
    weights = np.ones(len(edges)) if chosen is None else np.array([_weight(edge, names[chosen]) for edge in edges])
    sources, targets = np.array([(row[edge.source], row[edge.target]) for edge in edges], np.int32).reshape(-1, 2).T
    attributes = attribute_columns([data for _, data in nodes])
    unused = [repr(name) for position, name in enumerate(names) if position != chosen]
    notes = (kind, weight_note(None if chosen is None else repr(names[chosen]), unused))
    kinds = {edge.undirected for edge in edges} or {undirected}
    labels = own_labels(attributes.get("label") or attributes.get("name") or [])
    return Records(
        list(row), sources, targets, weights, notes, kinds == {True}, len(kinds) > 1, attributes, labels=labels
    )


def attribute_columns(nodes: list[Data]) -> dict[str, list[object]]:
    """Return each attribute's values, with ``None`` for the nodes that lack it."""
    return {name: [data.get(name) for data in nodes] for name in dict.fromkeys(name for data in nodes for name in data)}


def own_labels(values: list[object]) -> list[str] | None:
    """Return an attribute's values as text, if each node has its own."""
    labels = [str(value) for value in values if value not in (None, "")]
    return labels if len(set(labels)) == len(values) > 0 else None


def _weight(edge: Edge, name: str) -> float:
    value = edge.data.get(name, 1.0)
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        fault = "changes over time" if isinstance(value, Changing) else f"is {value!r}, not a number"
        raise ValueError(
            f"The {name} of the edge {edge.source!r} {edge.target!r} {fault}. Give it one value, choose another "
            f"attribute with {option('weight')}, or pass {option('weight', False)}."
        ) from None
