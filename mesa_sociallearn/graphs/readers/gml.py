"""GML, through NetworkX.

It is read as a directed multigraph, so that repeated records and their directions reach ``read_graph`` as written.
"""

import dataclasses
import re

import networkx as nx

from ...tables.source import check_size
from ...tables.values import is_integer
from ..options import GraphFormat
from .records import MARKUP_MEMORY, Edge, Records, attributed_records

_TOKENS = re.compile(
    r'"[^"]*"|#.*|\b(?:(?P<kind>directed|multigraph)(?=\s+\d)|(?P<graph>graph\s*\[)|(?P<bare>-?\d+)(?=[eE][-+]?\d))'
)


def _rewritten(token: re.Match[str]) -> str:
    if token["kind"]:
        return f"declared_{token[0]}"
    if token["bare"] and token.string[token.start() - 1] in " \t-":
        # NetworkX reads 1e-05 as the number 1 and a key e.
        return f"{token[0]}.0"
    return f"{token[0]} directed 1 multigraph 1 " if token["graph"] else token[0]


def read_gml(text: str, wanted: GraphFormat) -> Records:
    """Return the records of a GML file. An edge may declare its own direction, as Gephi's do."""
    check_size(len(text), MARKUP_MEMORY)
    try:
        graph = nx.parse_gml(_TOKENS.sub(_rewritten, text), label="id")
    except nx.NetworkXError as error:
        raise ValueError(f"It is not well formed: {str(error)[:200]}.") from None
    usual = graph.graph.get("declared_directed", 0)
    edges = [Edge(str(u), str(v), not data.pop("declared_directed", usual), data) for u, v, data in graph.edges.data()]
    records = attributed_records(
        "GML", [(str(node), data) for node, data in graph.nodes.data()], edges, not usual, wanted
    )
    # NetworkX signs no file, counts the nodes from 0, and keeps their true ids as labels.
    is_counted = list(graph) == list(range(len(graph))) and not re.search(r"\bCreator\b", text[:1000])
    if is_counted and records.labels and any(is_integer(str(label)) for label in records.labels):
        return dataclasses.replace(records, named_by="label")
    return records
