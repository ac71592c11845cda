"""``read_graph``: choosing a file's reader, and giving its records a direction."""

import dataclasses
import itertools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ...core.errors import check_choice, listing, option
from ...core.types import Label, Sparse
from ...tables.cells import Document, open_document, read_cells
from ...tables.source import FilePath, naming, read_bytes
from ...tables.values import as_labels, key
from ..graph import Graph
from ..options import DIRECTIONS, GraphFormat
from .edge_list import is_edge_header, read_edge_list, without_dictionaries
from .matrix import is_matrix, read_matrix
from .matrix_market import read_matrix_market
from .node_table import with_node_table
from .pajek import read_pajek
from .records import Records

# Content decides, since KONECT's files and downloads have no usable ending.
_SIGNATURES = {
    "mtx": r"(?i)\A\s*%+MatrixMarket",
    "graphml": r"(?s)\A\s*(?=<).*<(\w+:)?graphml\b",
    "gexf": r"(?s)\A\s*(?=<).*<(\w+:)?gexf\b",
    "gml": r'(?m)^(?:Creator "[^"]*" )?[ \t]*graph\s*\[',
    "pajek": r"(?im)^[ \t]*\*vertices\s",
}
_EDGE_SHEETS = ("edges", "links", "ties")
_OTHER_FORMATS = {
    "XML or HTML": r"\s*<(\?xml|!DOCTYPE|html)",
    "JSON": r'\s*(\{\s*"|\[\s*[\[{])',
    "Graphviz": r"\s*(strict )?(di)?graph\b.*\s*\{",
    "UCINET DL": r"(?i)\s*dl[\s,]+n\s*=",
    "GDF": r"nodedef>",
    "a Git LFS pointer": r"version https://git-lfs",
}


def read_graph(
    path: FilePath,
    direction: str | None = None,
    *,
    nodes: FilePath | None = None,
    drop_negative: bool = False,
    default_direction: str | None = None,
    **options: Any,
) -> Graph:
    """Read an edge list, an adjacency matrix, or a Matrix Market, GML, GraphML, GEXF or Pajek file.

    The file may be compressed, and a table may be an .xlsx workbook. Labels are ints if every id is a canonical
    integer, and otherwise strings. Records repeated in one direction add up.

    Args:
        path: The file.
        direction: What the file's "u v" means: u "listens" to v, u "influences" v, or "both". It is required unless
            the file declares itself undirected. Under "both", "u v" and "v u" count once and must be equal.
        nodes: A table with a header and one node a row, which adds attributes and nodes without edges.
        drop_negative: Whether to leave out records of negative weight, which social learning cannot use.
        default_direction: The direction to take, and to report, if ``direction`` is not given.
        **options: ``source`` and ``target``, the edge list's columns for u and v, by name or counted from 1.
            ``weight``, the column or edge attribute of the weights, or ``False`` to count each record as 1.
            ``format``: "edges", "matrix", "mtx", "gml", "graphml", "gexf" or "pajek"; by default the content decides.
            Also ``read_table``'s options for what cannot be worked out, such as ``separator`` and ``header``.

    Returns:
        The graph, in which u → v means that u influences v. Its ``report`` says what was read.

    Raises:
        ValueError: If the file cannot be read or is ambiguous. The message names the file and the remedy.
    """
    direction = default_direction if direction is None else direction
    if direction is not None:
        check_choice("direction", direction, DIRECTIONS)
    given = GraphFormat(**options)
    if given.format is not None:
        check_choice("format", given.format, ("edges", "matrix", *_SIGNATURES))
    if (given.source is None) != (given.target is None):
        raise ValueError("Name both the source and the target column, or neither.")
    with naming(path):
        # Dropping negative records takes their weights, even if the others then count as 1.
        wanted = dataclasses.replace(given, weight=None) if given.weight is False and drop_negative else given
        records = _read_records(open_document(read_bytes(path), given, _EDGE_SHEETS), wanted)
        if given.weight is False:
            ones = np.where(drop_negative & (records.weights < 0), -1.0, 1.0)
            records = dataclasses.replace(records, weights=ones, notes=(*records.notes, "each record counts as 1"))
        if nodes is not None:
            records = with_node_table(records, nodes, given)
        graph = graph_of_records(records, _direction(records, direction), drop_negative, Path(path).name)
    groups = list(dict.fromkeys(group for group in graph.attributes.get("group", ()) if isinstance(group, str)))
    slips = (*_stray_words(graph.nodes), *_lookalikes("nodes", graph.nodes), *_lookalikes("groups", groups))
    for warning in (*records.warnings, *slips):
        logging.getLogger(__name__).warning("Warning: %s: %s", path, warning)
    return graph


def _stray_words(labels: list[Label]) -> Iterator[str]:
    """Yield a warning if a word or two, as from a footer or a missing answer, have turned numbers into text."""
    if len(labels) > 10 and isinstance(labels[0], str):
        words = list(itertools.islice((label for label in labels if not label.lstrip("-").isdigit()), 4))
        if 0 < len(words) < 4:
            yield f"All ids are numbers except {listing(words)}, which are read as nodes too."


def _lookalikes(kind: str, labels: list[Label]) -> Iterator[str]:
    """Yield a warning if two labels differ only as typing slips do. They stay apart, since ids may differ so."""
    if labels and isinstance(labels[0], str):
        plain = [unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels]
        if len(set(plain)) < len(plain):
            commonest = Counter(plain).most_common(1)[0][0]
            alike = [label for label, spelling in zip(labels, plain, strict=True) if spelling == commonest]
            yield f"{listing(alike)} look alike, and are kept as different {kind}."


def _read_records(document: Document, wanted: GraphFormat) -> Records:
    text, start = document.text, document.text[:20_000]
    format = wanted.format or next((name for name, pattern in _SIGNATURES.items() if re.search(pattern, start)), None)
    if format in _SIGNATURES and wanted.source is not None:
        raise ValueError("It is not an edge list, so it has no source and target columns to choose.")
    if format in ("gml", "graphml", "gexf"):
        from .markup import read_gml, read_xml  # NetworkX is slow to import.

        kind = "GraphML" if format == "graphml" else "GEXF"
        records = read_gml(text, wanted) if format == "gml" else read_xml(text, wanted, kind)
    elif format in ("mtx", "pajek"):
        _check_no_weight_column(wanted)
        records = read_matrix_market(text) if format == "mtx" else read_pajek(text)
    else:
        return _read_table_records(document, format, wanted)
    return dataclasses.replace(records, notes=document.notes + records.notes)


def _read_table_records(document: Document, format: str | None, wanted: GraphFormat) -> Records:
    for name, pattern in _OTHER_FORMATS.items():
        if format is None and re.match(pattern, document.text[:1000]):
            raise ValueError(f"It looks like {name}, which is not read. Export an edge list or GraphML.")
    cells = read_cells(without_dictionaries(document), is_edge_header)
    is_open = format is None and wanted.source is None and not (cells.row(0)[0] and is_edge_header(cells.row(0)[:4]))
    if format == "matrix" or (is_open and is_matrix(cells)):
        _check_no_weight_column(wanted)
        return read_matrix(cells)
    return read_edge_list(cells, wanted)


def _check_no_weight_column(wanted: GraphFormat) -> None:
    if wanted.weight is not None and wanted.weight is not False:
        raise ValueError("Its format has one value an edge, so there is no weight column to choose.")


def _direction(records: Records, direction: str | None) -> str:
    if records.undirected:
        return "both"
    if records.mixed and direction != "both":
        raise ValueError(
            "It has both directed and undirected edges. Write each undirected one as two directed ones, or pass "
            f"{option('direction', 'both')}."
        )
    if direction is None:
        example = ""
        if len(records.sources):
            example = f", such as {records.ids[records.sources[0]]!r} {records.ids[records.targets[0]]!r},"
        raise ValueError(
            f'Say what a record "u v"{example} means with {option("direction")}: "listens" if u listens to v, as '
            'a follower, a voter or a citing paper does; "influences" if u influences v; or "both".'
        )
    return direction


def graph_of_records(records: Records, direction: str, drop_negative: bool, name: str) -> Graph:
    """Return the graph that records make under a direction, with a report that calls their source ``name``."""
    if not len(records.ids):
        raise ValueError("It has no nodes.")
    labels = as_labels(records.ids) if isinstance(records.ids[0], str) else list(records.ids)
    if isinstance(records.ids[0], str) and len(set(labels)) < len(labels):
        raise ValueError("Two of its nodes have the same id.")
    sources, targets, weights = records.sources, records.targets, records.weights
    counts = [f"{len(weights):,} records"]
    if negative := int(np.count_nonzero(weights < 0)):
        counts.append(f"{negative:,} negative" + (" and dropped" if drop_negative else ""))
        if drop_negative:
            kept = ~(weights < 0)
            sources, targets, weights = sources[kept], targets[kept], weights[kept]
    if direction == "listens":
        sources, targets = targets, sources
    adjacency = sparse.csr_array((weights, (sources, targets)), shape=(len(labels), len(labels)))
    if repeats := len(weights) - adjacency.nnz:
        counts.append(f"{repeats:,} repeats added up")
    if not np.isfinite(adjacency.data).all():
        edges = adjacency.tocoo()
        first = np.isfinite(edges.data).argmin()
        pair = listing([labels[edges.row[first]], labels[edges.col[first]]])
        raise ValueError(f"The weight of the edge between {pair} is not finite. Mend it, or remove the edge.")
    if zeros := adjacency.nnz - int(np.count_nonzero(adjacency.data)):
        counts.append(f"{zeros:,} of weight 0 left out")
    if direction == "both":
        adjacency = _symmetric(adjacency, labels)
    adjacency.eliminate_zeros()
    attributes = {"group" if key(title) == "group" else title: values for title, values in records.attributes.items()}
    graph = Graph(labels, adjacency, direction != "both", attributes)
    meaning = "the file declares it undirected" if records.undirected else f'"u v" means {DIRECTIONS[direction]}'
    notes = [", ".join(counts), *records.notes, *([f"node attributes {listing(attributes)}"] if attributes else [])]
    report = f"Read {name}: {len(graph):,} nodes, {graph.edges:,} edges; direction {direction}: {meaning}.\n"
    return dataclasses.replace(graph, report=f"{report}  ({'; '.join(notes)})")


def _symmetric(adjacency: Sparse, labels: list[Label]) -> Sparse:
    """Return the matrix with each entry mirrored. An entry given both ways counts once, and must agree."""
    # The imaginary part counts the directions given, and keeps a stated weight of 0 from vanishing.
    given = sparse.csr_array((adjacency.data + 1j, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
    total = given + given.T
    difference = (given - given.T).tocoo()
    unequal = difference.data.imag == 0
    if unequal.any():
        rows, columns = difference.row[unequal], difference.col[unequal]
        # Sums of repeated records differ in their last digits with the order of adding.
        differs = ~np.isclose(adjacency[rows, columns], adjacency[columns, rows], rtol=1e-12, atol=0)
        if differs.any():
            u, v = rows[differs][0], columns[differs][0]
            raise ValueError(
                f"{labels[u]!r} {labels[v]!r} has the weight {adjacency[u, v]:.12g} but {labels[v]!r} {labels[u]!r} "
                f"has {adjacency[v, u]:.12g}, so they are not one undirected edge ({differs.sum() // 2:,} pairs "
                "differ). Make them equal, or read a directed file with direction 'listens' or 'influences'."
            )
    return sparse.csr_array((total.data.real / total.data.imag, total.indices, total.indptr), shape=total.shape)
