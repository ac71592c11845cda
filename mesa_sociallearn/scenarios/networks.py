"""The graph that a scenario file describes, and the nodes that its keys stand for."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..core.errors import listing, look_up, spelling, unknown
from ..core.types import BoolArray, IntArray, Label
from ..graphs import topologies
from ..graphs.components import largest_component, structure
from ..graphs.graph import Graph
from ..graphs.options import GraphFormat, without_options
from ..graphs.weak import weak_graph
from .schema import OTHERS, GraphTable

if TYPE_CHECKING:
    import pandas as pd

_ROLES = ("senders", "receivers")
Value = TypeVar("Value")


def build_graph(table: GraphTable, folder: Path, given: Graph | None = None) -> Graph:
    """Return the graph of a ``[graph]`` table, whose files are in ``folder``. Its groups are named by text."""
    if table.file:
        graph = _from_file(table, folder / table.file, folder / table.nodes if table.nodes else None)
    elif table.edges:
        graph = _from_edges(table)
    elif table.senders:
        links = {(source, target): value for source, row in table.links.items() for target, value in row.items()}
        graph = weak_graph(table.senders, table.receivers, links, sources=table.sources, rng=table.seed)
    elif table.topology:
        graph = _from_topology(table)
    elif given:
        graph = given
    else:
        raise ValueError("Give one of the keys file, edges, senders and topology.")
    graph = _with_groups(graph, table)
    return largest_component(graph, table.largest) if table.largest else graph


def _from_file(table: GraphTable, path: Path, nodes: Path | None) -> Graph:
    from ..graphs.readers import read_graph

    options = table.options.model_dump(exclude_none=True)
    with spelling(_as_setting):
        return read_graph(path, table.direction, nodes=nodes, drop_negative=table.drop_negative, **options)


def read_numbers(path: Path) -> "pd.DataFrame":
    """Return a table of numbers that a scenario names, which takes no options."""
    from ..tables.reader import read_table

    with without_options("A scenario gives no options for this table, so change the file."):
        return read_table(path, text=False)


def _as_setting(name: str, value: object) -> str:
    """Return one of the reader's options as it is written in the ``[graph]`` table."""
    key = name if name in GraphTable.model_fields else f"options.{name}"
    return f"the key {key}" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _from_edges(table: GraphTable) -> Graph:
    from ..graphs.readers.assembly import graph_of_records
    from ..graphs.readers.records import Records

    edges = table.edges or []
    for edge in edges:
        if any(isinstance(end, float) for end in edge[:2]) or any(isinstance(weight, str) for weight in edge[2:]):
            raise ValueError(f"An edge is [u, v] or [u, v, weight], with names or whole numbers as nodes, not {edge}.")
    if table.direction is None:
        raise ValueError('Say what an edge [u, v] means, with direction = "listens", "influences" or "both".')
    named: list[Label] = list(dict.fromkeys(end for edge in edges for end in edge[:2]))
    ids = sorted(named) if all(isinstance(node, int) for node in named) else list(dict.fromkeys(map(str, named)))
    rows = {str(node): row for row, node in enumerate(ids)}
    sources, targets = np.array([[rows[str(end)] for end in edge[:2]] for edge in edges]).T
    weights = np.array([(*edge, 1)[2] for edge in edges], dtype=float)
    with spelling(_as_setting), without_options("That needs the edges in a file. Here, give each pair one weight."):
        records = Records(ids, sources, targets, weights, ())
        return graph_of_records(records, table.direction, False, "edges", GraphFormat())


def _from_topology(table: GraphTable) -> Graph:
    builders: dict[str, tuple[Callable[..., Graph], tuple[int, ...], str]] = {
        "lattice": (topologies.lattice, (1, 2), "the side, or [rows, columns]"),
        "torus": (topologies.torus, (1, 2), "the side, or [rows, columns]"),
        "random": (topologies.random_graph, (1,), "the number of nodes"),
        "star": (topologies.star, (1,), "the number of leaves"),
        "complete-bipartite": (topologies.complete_bipartite, (2,), "[left, right]"),
        "path-of-cliques": (topologies.path_of_cliques, (2,), "[cliques, nodes in each]"),
    }
    build, lengths, meaning = builders[str(table.topology)]
    size = [table.size] if isinstance(table.size, int) else table.size or []
    if len(size) not in lengths:
        raise ValueError(f"The topology {table.topology!r} needs size: {meaning}.")
    if table.topology == "random":
        return build(*size, table.probability, degree=table.degree, rng=table.seed)
    if table.degree is not None or table.probability is not None:
        raise ValueError('Only topology = "random" takes a degree or a probability.')
    return build(*size)


def _with_groups(graph: Graph, table: GraphTable) -> Graph:
    if table.groups:
        names: list[str | None] = [None] * len(graph)
        rows = {str(node): row for row, node in enumerate(graph.nodes)}
        for group, members in table.groups.items():
            for member in members:
                row = look_up("node", str(member), rows)
                if names[row] not in (None, group):
                    raise ValueError(f"The node {member!r} is in two groups, {names[row]!r} and {group!r}.")
                names[row] = group
    elif table.group_by or "group" in graph.attributes:
        names = [None if value is None else as_key(value) for value in attribute(graph, table.group_by or "group")]
    else:
        return graph
    return dataclasses.replace(graph, attributes={**graph.attributes, "group": names})


def attribute(graph: Graph, name: str) -> list[Label]:
    """Return a node attribute's values, or raise an error that suggests the nearest name."""
    if not graph.attributes:
        raise ValueError(f"The graph's nodes have no attributes, so none is named {name!r}. Add a node table.")
    return look_up("node attribute", name, graph.attributes)


def as_key(value: object) -> str:
    """Return a label as a TOML key spells it. A column of whole numbers with gaps is read as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclasses.dataclass
class Names:
    """Reads the keys of a table by node or group. TOML keys are text, so "7" stands for the node 7.

    Attributes:
        graph: Whose nodes and groups they name.
        groups_first: Whether a key that names both a group and a node means the group, as it does with ``group_by``.
    """

    graph: Graph
    groups_first: bool = False

    @cached_property
    def _nodes(self) -> dict[str, int]:
        return {str(node): row for row, node in enumerate(self.graph.nodes)}

    def _find(self, key: str) -> tuple[int, IntArray]:
        """Return how specific a key is, and its rows."""
        if key in self.graph.groups:
            if key in self._nodes and not self.groups_first:
                raise ValueError(f'{key!r} names both a node and a group. For the group, set graph.group_by = "group".')
            return 2, self.graph.groups[key]
        if key in self._nodes:
            return 3, np.array([self._nodes[key]])
        if key in _ROLES:
            return 1, np.flatnonzero(structure(self.graph).sends == (key == "senders"))
        if key == OTHERS:
            return 0, np.arange(len(self.graph))
        raise unknown("node or group", key, [*self.graph.groups, *_ROLES, OTHERS, *self._nodes])

    def assign(self, keys: Iterable[object]) -> IntArray:
        """Return, for each node, the position of the most specific key that covers it, or −1."""
        chosen = np.full(len(self.graph), -1)
        found = [self._find(str(key)) for key in keys]
        for position in sorted(range(len(found)), key=lambda position: found[position][0]):
            chosen[found[position][1]] = position
        return chosen

    def rows(self, keys: Iterable[object]) -> IntArray:
        """Return the rows that any of the keys covers."""
        return np.flatnonzero(self.assign(keys) >= 0)

    def spread(self, table: Mapping[str, Value], complete: bool = False) -> dict[Label, Value]:
        """Return a table as the models take it, keyed by whole groups where it can be and otherwise by nodes."""
        chosen, values = self.assign(table), list(table.values())
        if complete:
            self.require_everyone(chosen >= 0)
        spread = {}
        for group, rows in self.graph.groups.items():
            if chosen[rows[0]] >= 0 and (chosen[rows] == chosen[rows[0]]).all() and group not in self.graph.index:
                spread[group] = values[chosen[rows[0]]]
                chosen[rows] = -1
        return spread | {self.graph.nodes[row]: values[chosen[row]] for row in np.flatnonzero(chosen >= 0)}

    def require_everyone(self, covered: BoolArray, remedy: str = f"Name them, or add the key {OTHERS}.") -> None:
        """Refuse a table that leaves nodes out."""
        if len(missing := np.flatnonzero(~covered)):
            nodes = listing([self.graph.nodes[row] for row in missing])
            raise ValueError(f"Nothing is given for {nodes}. {remedy}")
