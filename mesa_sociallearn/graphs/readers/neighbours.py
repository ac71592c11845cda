"""Files with a node and its neighbours on each line: adjacency lists and Cytoscape's SIF."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ...core.errors import listing, option
from ...tables.documents import Document
from ...tables.layout import Row, split
from ...tables.source import check_size
from .ends import lists_neighbours
from .records import Records

_MEMORY_PER_BYTE = 30
# A header is sought among this many rows.
_TITLE_ROWS = 12
#: NetworkX's form with a line for each neighbour: "ann 2", then "bob {}" and "cy {'weight': 2}".
MULTILINE = r"(?:#.*\n)*+(?:\S+ 0\n)*+\S+ \d+\n\S+ \{.*\}\n"
_WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,})]+)")


def _lines(document: Document) -> Iterator[tuple[int, str]]:
    check_size(len(document.text), _MEMORY_PER_BYTE)
    options = document.format
    skipped = options.skip or 0
    for number, line in enumerate(document.text.split("\n")[skipped:], skipped + 1):
        if line.strip() and (options.comments is False or not line.lstrip().startswith(("#", "%"))):
            yield number, line.strip()


def _rows(document: Document, separators: str) -> Iterator[tuple[int, Row]]:
    """Yield each line's number and cells, cut at whichever of these separators most lines hold, or else at spaces."""
    lines = list(_lines(document))
    used = {mark: count for mark in separators if (count := sum(mark in line for _, line in lines))}
    separator = document.format.separator or max(used, key=used.__getitem__, default=" ")
    for number, line in lines:
        # "ann: bob, cy"
        row = split(re.sub(r"^([^\s,;]+?):(\s|$)", rf"\1{separator}", line), separator)
        if row := list(filter(None, row)):
            yield number, row


def _records(rows: list[Row], weights: list[float] | None, kind: str) -> Records:
    """Return the records of rows that each hold a node and then its neighbours."""
    position = {node: place for place, node in enumerate(dict.fromkeys(itertools.chain.from_iterable(rows)))}
    sources = np.repeat([position[row[0]] for row in rows], [len(row) - 1 for row in rows]).astype(np.int32)
    targets = np.array([position[node] for row in rows for node in row[1:]], dtype=np.int32)
    values = np.array(weights) if weights else np.ones(len(targets))
    return Records(list(position), sources, targets, values, (f"{kind}; u starts the line",))


def _nominations(document: Document) -> list[Row]:
    """Return each node with its neighbours, less those that stand for nobody."""
    options, rows = document.format, list(_rows(document, "\t;,"))
    top = next(
        (at for at, (_, row) in enumerate(rows[:_TITLE_ROWS]) if lists_neighbours(row) and _is_new(at, rows)), None
    )
    if top is not None and options.header is None:
        raise ValueError(
            f"Line {rows[top][0]} ({listing(rows[top][1], 4)}) may be the column names or a node and its neighbours. "
            f"Pass {option('header', True)} or {option('header', False)}."
        )
    rows = rows[(top or 0) + 1 :] if options.header else rows
    # R fills short rows with NA, which has no row of its own as a node would.
    padded = next((number for number, row in rows if "NA" in row), None)
    if padded and not options.missing and all(row[0] != "NA" for _, row in rows):
        raise ValueError(
            f"Line {padded} has 'NA'. If that is nobody, pass {option('missing', ['NA'])}; if it is a node, "
            f"pass {option('missing', [''])}."
        )
    return [[row[0], *(node for node in row[1:] if node not in options.missing)] for _, row in rows]


def _is_new(at: int, rows: list[tuple[int, Row]]) -> bool:
    """Return whether a row's words come in no other, as column names do not and nodes do."""
    words = set(rows[at][1])
    return all(words.isdisjoint(row) for place, (_, row) in enumerate(rows) if place != at)


def read_adjacency_list(document: Document) -> Records:
    """Return the records of lines "u v1 v2 ...", or of NetworkX's form with a line for each neighbour."""
    if not re.match(MULTILINE, document.text):
        return _records(_nominations(document), None, "adjacency list")
    rows, weights, lines = [], [], _lines(document)
    for number, line in lines:
        node, _, count = line.rpartition(" ")
        below = [entry for _, entry in itertools.islice(lines, int(count) if count.isdecimal() else 0)]
        if count != str(len(below)) or not all(entry.endswith("}") for entry in below):
            raise ValueError(f"Line {number} ({line[:60]!r}) is not a node and the number of neighbours below it.")
        rows.append([node, *(entry.partition(" {")[0] for entry in below)])
        weights += [float(found[1]) if (found := _WEIGHT.search(entry)) else 1.0 for entry in below]
    return _records(rows, weights, "adjacency list")


def read_sif(document: Document) -> Records:
    """Return the records of lines "u relation v1 v2 ...". As in Cytoscape, a repeated relation counts once."""
    found: dict[tuple[str, ...], None] = {}
    for number, row in itertools.islice(_rows(document, "\t"), bool(document.format.header), None):
        if len(row) == 2:
            raise ValueError(
                f"Line {number} has two values, where SIF has a node, a relation and its targets. "
                f"If it is an edge list, pass {option('format', 'edges')}."
            )
        found |= dict.fromkeys((*row[:2], target) for target in row[2:]) if row[1:] else {tuple(row): None}
    return _records([list(entry[::2]) for entry in found], None, "SIF")
