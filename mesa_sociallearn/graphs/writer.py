"""Writing a graph with results on its nodes, for Gephi and other tools."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.output import atomic_path
from ..core.types import Label
from .graph import Graph, GraphLike, as_graph
from .labels import as_mapping, node_axis, places

if TYPE_CHECKING:
    import networkx as nx

#: The endings that ``write_graph`` knows.
GRAPH_ENDINGS = (".gexf", ".graphml")
# NetworkX's GEXF writer reads these as instructions, and Gephi keeps "id" for itself.
_RESERVED = frozenset({"id", "pid", "start", "end", "viz", "parents", "spells", "slices", "type", "networkx_key"})
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_graph(graph: GraphLike, path: str | os.PathLike[str], *results: object) -> None:
    """Write a graph as GEXF or GraphML, by the file's ending. An edge u → v means that u influences v.

    Each column keeps one type, and a missing value is left out. Lists become text.

    Args:
        graph: The graph, whose node attributes and edge weights are written too.
        path: The file, which is written whole or not at all.
        *results: Columns to add, matched by node: a DataFrame, a named Series, a prediction, or a mapping from names
            to values by node.

    Example:
        >>> sl.write_graph(model.graph, "beliefs.gexf", model.predict(), model.influence())
    """
    import networkx as nx

    if (ending := Path(path).suffix.lower()) not in GRAPH_ENDINGS:
        raise ValueError(f"Cannot tell a graph format from the name {os.fspath(path)}. End it in .gexf or .graphml.")
    graph = as_graph(graph)
    columns: dict[str, list[object]] = {str(name): list(values) for name, values in graph.attributes.items()}
    for result in results:
        columns |= {str(name): _by_node(graph, str(name), values) for name, values in _named_columns(result).items()}
    network = _network(graph, columns)
    with atomic_path(path) as draft:
        (nx.write_gexf if ending == ".gexf" else nx.write_graphml_xml)(network, draft)


def _named_columns(result: object) -> Mapping[Label, object]:
    import pandas as pd

    result = result.to_dataframe() if hasattr(result, "to_dataframe") else result
    if isinstance(result, pd.Series) and result.name is not None:
        return {result.name: result}
    if not isinstance(result, pd.DataFrame | Mapping):
        raise ValueError(f"Each column needs a name. Pass this {type(result).__name__} as {{'name': values}}.")
    return dict(result.items())


def _by_node(graph: Graph, name: str, values: object) -> list[object]:
    """Return a column in the graph's order. One that is labelled may leave nodes out."""
    if (mapping := as_mapping(name, values)) is not None:
        column: list[object] = [None] * len(graph)
        for row, value in zip(
            places("The graph", graph.nodes, node_axis(list(mapping))), mapping.values(), strict=True
        ):
            column[row] = value
        return column
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(graph):
        raise ValueError(f"The column {name!r} must be labelled by node, or have a value for each of {len(graph):,}.")
    return list(values)


def _network(graph: Graph, columns: dict[str, list[object]]) -> "nx.Graph":
    import networkx as nx

    names = [_text(node) for node in graph.nodes]
    if len(set(names)) < len(names):
        raise ValueError("Two nodes have labels that read alike as text, such as 1 and '1'. Relabel one of them.")
    typed = {_text(name) + "_" * (name in _RESERVED): _of_one_type(name, values) for name, values in columns.items()}
    network = nx.DiGraph() if graph.directed else nx.Graph()
    network.add_nodes_from(
        (node, {name: values[row] for name, values in typed.items() if values[row] is not None})
        for row, node in enumerate(names)
    )
    edges = graph.adjacency.tocoo()
    ends = ([names[row] for row in rows.tolist()] for rows in (edges.row, edges.col))
    network.add_weighted_edges_from(zip(*ends, edges.data.tolist(), strict=True))
    return network


def _of_one_type(name: str, values: list[object]) -> list[object]:
    """Return a column as all booleans, whole numbers, finite floats or text, with None for what is missing."""
    import pandas as pd

    plain = [value.tolist() if isinstance(value, np.generic | np.ndarray) else value for value in values]
    plain = [None if value is pd.NA or (isinstance(value, float) and math.isnan(value)) else value for value in plain]
    kinds = {type(value) for value in plain if value is not None}
    if name == "label" or not (kinds == {bool} or kinds <= {int, float}):
        return [None if value is None else _text(value) for value in plain]
    if float in kinds:
        # Gephi cannot read Python's spelling of an infinite number.
        largest = np.finfo(float).max
        return [
            float(max(min(value, largest), -largest)) if isinstance(value, int | float) else None for value in plain
        ]
    return plain


def _text(value: object) -> str:
    return _NOT_XML.sub("\ufffd", ", ".join(map(str, value)) if isinstance(value, list) else str(value))
