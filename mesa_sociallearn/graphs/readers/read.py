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

from ...core.errors import check_choice, listing, option
from ...core.types import Label
from ...tables.documents import Document, open_document
from ...tables.source import FilePath, naming
from ..graph import Graph
from ..options import DIRECTIONS, GraphFormat
from .assembly import graph_of_records
from .edge_list import read_edge_cells, read_edge_list
from .ends import is_edge_header
from .markup import read_gexf, read_graphml
from .matrix import is_matrix, read_matrix
from .matrix_market import read_matrix_market
from .neighbours import MULTILINE, read_adjacency_list, read_sif
from .node_table import with_node_table
from .pajek import read_pajek
from .records import Records

# Content decides, since KONECT's files and downloads have no usable ending.
_SIGNATURES = {
    "mtx": r"(?i)\s*%+MatrixMarket",
    "graphml": r"(?s)\s*(?=<).*<(\w+:)?graphml\b",
    "gexf": r"(?s)\s*(?=<).*<(\w+:)?gexf\b",
    "gml": r'(?:.*\n){0,200}?(?:Creator "[^"]*" )?[ \t]*graph\s*\[',
    "pajek": r"(?i)(?:.*\n){0,200}?[ \t]*\*vertices\s",
    "adjlist": rf"#.*\n# GMT .*\n#|{MULTILINE}",
}
# These have no mark of their own, and can look just like an edge list.
_ENDINGS = {".adjlist": "adjlist", ".sif": "sif"}
_EDGE_SHEETS = ("edges", "links", "ties")
_COMMENTS = r"(?:\s*(?:(?:#|//).*\n|/\*(?s:.*?)\*/))*+\s*"
_OTHER_FORMATS = {
    "XML or HTML": r"<(\?xml|!(?i:DOCTYPE)|html)",
    "Graphviz": r'(?i:(strict\s+)?(di)?graph)\s*("[^"]*"|\w*)\s*\{',
    "UCINET DL": r"(?i:dl[\s,]+n[rcm]?\s*=?\s*\d)",
    "GDF": r"nodedef>",
    "NetDraw's VNA": r"(?i:\*(node|tie) data)",
    "LEDA": r"LEDA\.GRAPH",
    "Tulip": r"\(tlp\b",
    "DIMACS": r"(c( .*)?\n)*p (edge|col|sp|max|min) \d",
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
    """Read an edge list, an adjacency matrix or list, or a SIF, Matrix Market, GML, GraphML, GEXF or Pajek file.

    The file may be compressed, and a table may be any that ``read_table`` reads. Labels are ints if every id is a
    canonical integer, and otherwise strings. Records repeated in one direction add up.

    Args:
        path: The file.
        direction: What the file's "u v" means: u "listens" to v, u "influences" v, or "both". It is required unless
            the file declares itself undirected. Under "both", an edge that is listed both ways counts once, while
            unweighted records that repeat are events, and add up whichever way they point.
        nodes: A table with one node a row, which adds attributes and nodes without edges.
        drop_negative: Whether to leave out records of negative weight, which social learning cannot use.
        default_direction: The direction to take, and to report, if ``direction`` is not given.
        **options: ``source`` and ``target``, the edge list's columns for u and v, by name or counted from 1.
            ``weight``, the column or edge attribute of the weights, or ``False`` to count each record as 1.
            ``combine``: "sum", "mean", "max" or "min", for the weights of "u v" and "v u" under "both".
            ``node_names``: "id" or "label", in a file that gives both. ``drop_self_loops``.
            ``format``: "edges", "matrix", "adjlist", "sif", "mtx", "gml", "graphml", "gexf" or "pajek".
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
    with naming(path):
        # Dropping negative records takes their weights, even if the others then count as 1.
        wanted = dataclasses.replace(given, weight=None) if given.weight is False and drop_negative else given
        records = _read_records(open_document(path, given, _EDGE_SHEETS), Path(path), wanted)
        if given.node_names == "label" and not records.labels:
            raise ValueError("Its nodes do not each have a label of their own, so they can only be named by id.")
        if given.node_names:
            records = dataclasses.replace(records, named_by=given.node_names)
        if given.weight is False:
            ones = np.where(drop_negative & (records.weights < 0), -1.0, 1.0)
            records = dataclasses.replace(records, weights=ones, notes=(*records.notes, "each record counts as 1"))
        if nodes is not None:
            records = with_node_table(records, nodes, given)
        graph = graph_of_records(records, _direction(records, direction), drop_negative, Path(path).name, given)
    groups = list(dict.fromkeys(group for group in graph.attributes.get("group", ()) if isinstance(group, str)))
    slips = (*_stray_words(graph.nodes), *_lookalikes("nodes", graph.nodes), *_lookalikes("groups", groups))
    for warning in (*records.warnings, *slips):
        logging.getLogger(__name__).warning("Warning: %s: %s", path, warning)
    # A model refuses these later, when it is no longer known how its user spells options.
    return graph._with(remedies=tuple((name, option(name, True)) for name in ("drop_negative", "drop_self_loops")))


def _stray_words(labels: list[Label]) -> Iterator[str]:
    """Yield a warning if a word or two, as from a footer or a missing answer, have turned numbers into text."""
    if len(labels) > 10 and isinstance(labels[0], str):
        words = list(itertools.islice((label for label in labels if not label.lstrip("-").isdigit()), 4))
        if 0 < len(words) < 4:
            yield f"All ids are numbers except {listing(words)}, which are read as nodes too."


def _lookalikes(kind: str, labels: list[Label]) -> Iterator[str]:
    """Yield a warning if two labels differ only as typing slips do. They stay apart, since ids may differ so."""
    if labels and isinstance(labels[0], str):
        text = "\0".join([*labels, ""])
        folded = unicodedata.normalize("NFKC", text).casefold().replace(".\0", "\0")
        if folded != text and len(set(plain := folded.split("\0")[:-1])) < len(labels):
            commonest = Counter(plain).most_common(1)[0][0]
            alike = [label for label, spelling in zip(labels, plain, strict=True) if spelling == commonest]
            yield f"{listing(alike)} look alike, and are kept as different {kind}."


def _format(document: Document, path: Path, wanted: GraphFormat) -> str | None:
    """Return the format that a file's start or its ending shows, or refuse one that is not read."""
    if document.labels is not None:
        return None
    start = document.text[:20_000]
    if found := next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start)), None):
        return found
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(f"{_COMMENTS}(?:{pattern})", start):
            raise ValueError(f"It looks like {name}, which is not read. Export an edge list or GraphML.")
    endings = path.suffixes if wanted.source is None else []
    return next((_ENDINGS[ending] for ending in map(str.lower, endings) if ending in _ENDINGS), None)


def _read_records(document: Document, path: Path, wanted: GraphFormat) -> Records:
    text, format = document.text, wanted.format or _format(document, path, wanted)
    if format in (None, "edges", "matrix"):
        cells = read_edge_cells(document, wanted)
        is_open = format is None and wanted.source is None and not (cells.first[0] and is_edge_header(cells.first[:4]))
        if format != "matrix" and not (is_open and is_matrix(cells)):
            return read_edge_list(cells, wanted)
        _check_no_weight_column(wanted)
        return read_matrix(cells)
    if wanted.source is not None:
        raise ValueError("It is not an edge list, so it has no source and target columns to choose.")
    if format == "gml":
        from .gml import read_gml  # NetworkX is slow to import.

        records = read_gml(text, wanted)
    elif format in ("graphml", "gexf"):
        records = (read_graphml if format == "graphml" else read_gexf)(text, wanted)
    else:
        _check_no_weight_column(wanted)
        if format in ("mtx", "pajek"):
            records = (read_matrix_market if format == "mtx" else read_pajek)(text)
        else:
            records = (read_sif if format == "sif" else read_adjacency_list)(document)
    return dataclasses.replace(records, notes=document.notes + records.notes)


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
            example = f", such as {records.names[records.sources[0]]!r} {records.names[records.targets[0]]!r},"
        raise ValueError(
            f'Say what a record "u v"{example} means with {option("direction")}: "listens" if u listens to v, as '
            'a follower, a voter or a citing paper does; "influences" if u influences v; or "both".'
        )
    return direction
