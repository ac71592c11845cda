"""GML, GraphML and GEXF, through NetworkX.

Each is read as a directed multigraph, so that repeated records and their directions reach ``read_graph`` as written.
"""

import contextlib
import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from ...core.errors import option
from ...tables.source import check_size
from ...tables.values import column_position
from ..options import GraphFormat
from .records import Records, find_weight, weight_note

_MEMORY_PER_BYTE = 25
_GML_TOKENS = re.compile(r'"[^"]*"|#.*|\b(?:(directed|multigraph)\s+(\d)|(graph\s*\[)|(?P<bare>-?\d+)(?=[eE][-+]?\d))')
_BOOKKEEPING = {"id", "key", "networkx_key"}


@contextlib.contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (nx.NetworkXError, ElementTree.ParseError) as error:
        raise ValueError(f"It is not well formed: {str(error)[:200]}.") from error


@_parsing()
def read_gml(text: str, wanted: GraphFormat) -> Records:
    """Return the records of a GML file, whose nodes are named by ``id``."""
    check_size(len(text), _MEMORY_PER_BYTE)
    declared = {}

    def rewrite(token: re.Match[str]) -> str:
        if token[1]:
            declared[token[1]] = token[2]
            return ""
        if token["bare"] and text[token.start() - 1] in " \t-":
            # NetworkX reads 1e-05 as the number 1 and a key e.
            return f"{token[0]}.0"
        return f"{token[0]} directed 1 multigraph 1 " if token[3] else token[0]

    graph = nx.parse_gml(_GML_TOKENS.sub(rewrite, text), label="id")
    return _records(graph, wanted, "GML", {declared.get("directed", "0") == "0"})


@_parsing()
def read_xml(text: str, wanted: GraphFormat, kind: str) -> Records:
    """Return the records of a GraphML or GEXF file."""
    check_size(len(text), _MEMORY_PER_BYTE)
    if "<!ENTITY" in text:
        raise ValueError("It defines XML entities, which can expand without limit. Save it without them.")
    root = ElementTree.fromstring(text.lstrip())
    graphs, edges = root.findall("{*}graph"), root.findall(".//{*}edge")
    if len(graphs) != 1:
        raise ValueError(f"It holds {len(graphs)} graphs. Save one graph a file.")
    default_name, own_name = ("edgedefault", "directed") if kind == "GraphML" else ("defaultedgetype", "type")
    # GEXF's default is undirected, and GraphML has none.
    default = graphs[0].get(default_name, "directed" if kind == "GraphML" else "undirected")
    undirected = {edge.attrib.pop(own_name, default) in ("undirected", "mutual", "false") for edge in edges}
    graphs[0].set(default_name, "directed")
    for number, edge in enumerate(edges):
        # Edges that share an id would replace each other.
        edge.set("id", str(number))
    content = io.BytesIO(ElementTree.tostring(root))
    graph = nx.read_graphml(content, force_multigraph=True) if kind == "GraphML" else nx.read_gexf(content)
    nodes = len(root.findall(".//{*}node"))
    if (len(graph), graph.number_of_edges()) != (nodes, len(edges)):
        raise ValueError(
            f"It lists {nodes:,} nodes and {len(edges):,} edges, but they make a graph of {len(graph):,} and "
            f"{graph.number_of_edges():,}. Look for a repeated id, an edge to an unlisted node, or a nested graph."
        )
    return _records(graph, wanted, kind, undirected or {default != "directed"})


def _records(graph: nx.Graph, wanted: GraphFormat, kind: str, undirected: set[bool]) -> Records:
    edges = list(graph.edges(data=True))
    edge_default, node_default = graph.graph.get("edge_default", {}), graph.graph.get("node_default", {})
    found = dict.fromkeys([*edge_default, *(name for _, _, data in edges for name in data)])
    names = [name for name in found if name not in _BOOKKEEPING]
    if wanted.weight is None:
        chosen = find_weight(names)
    else:
        chosen = None if wanted.weight is False else column_position(names, wanted.weight)
    weights = np.ones(len(edges))
    if chosen is not None:
        name = names[chosen]
        for position, (source, target, data) in enumerate(edges):
            value = data.get(name, edge_default.get(name, 1.0))
            try:
                weights[position] = float(value)
            except (TypeError, ValueError):
                raise ValueError(
                    f"The {name} of the edge {source!r} {target!r} is {value!r}, not a number. "
                    f"Choose another attribute with {option('weight')}, or pass {option('weight', False)}."
                ) from None
    row = {node: position for position, node in enumerate(graph)}
    sources, targets = (np.array([row[edge[end]] for edge in edges], dtype=np.int32) for end in (0, 1))
    node_data = [node_default | data for _, data in graph.nodes(data=True)]
    attribute_names = dict.fromkeys(name for data in node_data for name in data)
    attributes = {name: [data.get(name) for data in node_data] for name in attribute_names}
    unused = [repr(name) for position, name in enumerate(names) if position != chosen]
    notes = (kind, weight_note(None if chosen is None else repr(names[chosen]), unused))
    ids = [str(node) for node in graph]
    return Records(ids, sources, targets, weights, notes, undirected == {True}, len(undirected) > 1, attributes)
