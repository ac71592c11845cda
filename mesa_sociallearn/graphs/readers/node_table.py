"""A table of nodes, which adds attributes and nodes without edges."""

import dataclasses
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ...core.errors import listing, option
from ...core.types import Label
from ...tables.cells import Cells, matches
from ...tables.documents import open_document
from ...tables.layout import Row, is_number, is_numbering
from ...tables.options import TableFormat
from ...tables.reader import find_ids, is_id_name, read_ids, read_named_cells
from ...tables.source import FilePath, naming
from ...tables.values import as_labels, as_values, is_integer, key, without_exponents
from ..options import GraphFormat, without_options
from .records import Records

_NODE_SHEETS = ("nodes", "vertices")
# The other options describe the edges' file alone.
_SHARED_OPTIONS = ("decimal", "encoding", "comments", "missing")
_REMEDY = (
    "A node table does not take that option, so change the file: a sheet named Nodes, or a text file, that starts "
    "with its header and has a column named id."
)


def with_node_table(records: Records, path: FilePath, options: GraphFormat) -> Records:
    """Return the records with the table's attributes, and with its other nodes after their own."""
    shared = TableFormat(**{name: getattr(options, name) for name in _SHARED_OPTIONS})
    every_name = {*map(str, records.ids), *map(str, records.labels or ())}
    with naming(path), without_options(_REMEDY, keep=(*_SHARED_OPTIONS, "node_names")):
        document = open_document(path, shared, _NODE_SHEETS)
        names, cells = read_named_cells(document, lambda cells: _has_header(cells, every_name))
        if is_numbering(names):
            names = ["id", *(f"column {place}" for place in range(2, len(names) + 1))]
        records, position = _matched(records, names, cells, is_settled=options.node_names is not None)
        ids, listed = list(map(str, records.names)), read_ids(cells, position)
        known = set(ids)
        check_accents(ids, listed, " ".join(records.notes + cells.notes))
        if split := next((node for node in listed if node not in known and f"{node}.0" in known), None):
            raise ValueError(f"It has the id {split} where the graph has {split}.0. Write the ids in one way.")
        if known.isdisjoint(listed) and len(records.weights) and len(names) > 1:
            raise ValueError(f"None of its ids ({listing(listed, 3)}) is a node of the graph ({listing(ids, 3)}).")
        others = {place: name for place, name in enumerate(names) if name and place != position}
        columns = {name: _attribute(cells, place, name) for place, name in others.items()}
    added = [node for node in listed if node not in known]
    attributes = {name: values + [None] * len(added) for name, values in records.attributes.items()}
    for name, values in columns.items():
        given = dict(zip(listed, values, strict=True))
        before = attributes.get(name, [None] * (len(ids) + len(added)))
        attributes[name] = [given.get(node, old) for node, old in zip(ids + added, before, strict=True)]
    note = f"{Path(path).name} adds {len(added):,} nodes without edges"
    if absent := len(ids) + len(added) - len(listed):
        note += f" and lacks {absent:,} of the graph's"
    labels, notes = records.labels and ids + added, (*records.notes, note)
    return dataclasses.replace(records, ids=ids + added, labels=labels, attributes=attributes, notes=notes)


def check_accents(nodes: Iterable[Label], ids: Iterable[Label], reports: str) -> None:
    """Refuse to make two nodes of one whose name differs in a graph and a table, if either was read in a code page."""
    if not re.search(r"\bencoding (?!utf)", reports):
        return
    accents, (in_graph, in_table) = re.compile(r"[^\0-\x7f]+"), ({*map(str, names)} for names in (nodes, ids))
    outlines = {accents.sub("?", node): node for node in sorted(in_graph - in_table) if re.search("[A-Za-z]", node)}
    for name in sorted(in_table - in_graph):
        if twin := outlines.get(accents.sub("?", name)):
            raise ValueError(
                f"The table has {name!r} where the graph has {twin!r}, as if the files differed in their encoding. "
                "Save both as UTF-8."
            )


def _has_header(cells: Cells, nodes: set[str]) -> bool:
    """Return whether the first row is not a node's: one of the graph, or one like the rows below it."""
    first = cells.first
    if key(first[0]) in ("id", "name", "node") or not first[0]:
        return True
    if first[0] in nodes or is_number(first[0]):
        return is_numbering(first) and _are_column_numbers(cells, nodes)
    return is_id_name(first[0]) or not any(cell in cells.seen(at, 1) for at, cell in enumerate(first) if at and cell)


def _are_column_numbers(cells: Cells, nodes: set[str]) -> bool:
    """Return whether a first row that counts up is the header that pandas gives unnamed columns."""
    first, below = cells.first, [cells.seen(at, 1) for at in range(1, len(cells.columns))]
    if first[0] in cells.seen(0, 1, len(cells)):
        return True
    if first[0] != "0" or not below or len(cells) < 2:
        return False
    if any(not any(map(is_number, column)) for column in below):
        return True
    if "0" not in nodes:
        raise ValueError(
            f"Line {cells.line(0)} ({listing(first, 4)}) may be the column numbers that pandas writes, or a node "
            "without edges. Give the file a header in words, such as id,group."
        )
    return False


def _matched(records: Records, names: Row, cells: Cells, is_settled: bool) -> tuple[Records, int]:
    """Return the records, named by id or by label as the table names them, and the table's column of those names."""
    position, shared = _id_column(names, cells, set(map(str, records.names)))
    if records.labels is None or is_settled:
        return records, position
    other = dataclasses.replace(records, named_by="id" if records.named_by == "label" else "label")
    other_position, other_shared = _id_column(names, cells, set(map(str, other.names)))
    if other_shared and not shared:
        return other, other_position
    is_tied = records.named_by is None and position == other_position and other_shared >= shared > 0
    if is_tied and list(map(str, records.labels)) != list(map(str, records.ids)):
        raise ValueError(
            f"Its ids fit both the ids and the labels of the graph's nodes. "
            f"Pass {option('node_names', 'id')} or {option('node_names', 'label')}."
        )
    return records, position


def _id_column(names: Row, cells: Cells, nodes: Collection[str]) -> tuple[int, int]:
    """Return the column that holds the graph's nodes, and how many. Of several, it is the one named like ids."""
    # Netzschleuder's edges use the column "index", whatever else its nodes are called.
    usual = 0 if names[0] == "index" and cells.commented_header() == names else find_ids(names, cells) or 0
    shared = {}
    if usual == 0 and not names[0] and len(names) > 1:
        usual = _beside_row_numbers(names, cells, nodes)
    for position in dict.fromkeys([usual, *range(len(names))]):
        ids = set(without_exponents(cells.columns[position].unique().to_pylist()))
        count = len(ids.intersection(nodes))
        if position == usual or (len(ids) == len(cells) and count == len(nodes)):
            shared[position] = count
        if shared[usual] == len(nodes):
            break
    # Row numbers and measurements can cover the nodes by chance.
    fitting = [at for at in shared if at == usual or not shared[usual] or (names[at] and is_id_name(names[at]))]
    best = max(fitting, key=shared.__getitem__)
    return best, shared[best]


def _beside_row_numbers(names: Row, cells: Cells, nodes: Collection[str]) -> int:
    """Return which holds the ids: an unnamed first column, where R and pandas number the rows, or the next."""
    numbers, beside = (without_exponents(column.to_pylist()) for column in cells.columns[:2])
    if not any(map(is_integer, numbers)) or len(set(beside)) < len(beside):
        return 0
    by_number, by_column = (len(set(ids).intersection(nodes)) for ids in (numbers, beside))
    if by_column == by_number > 0 and numbers != beside:
        raise ValueError(
            f"Both its unnamed first column and {names[1]!r} may hold the nodes. Name the one that does 'id'."
        )
    return int(by_column > by_number)


def _attribute(cells: Cells, position: int, name: str) -> list[object]:
    column = cells.columns[position]
    if not (cells.document.labels or {}).get(name) and (key(name) == "group" or matches(column, r"^0\d+$").any()):
        # These are labels, in which NA and 007 mean what they say.
        words = column.to_pylist()
        distinct = list(set(words) - {"", *cells.document.format.missing})
        return list(map(dict(zip(distinct, as_labels(distinct), strict=True)).get, words))
    return list(as_values(cells, {position: name}, words=True)[0].to_pylist())
