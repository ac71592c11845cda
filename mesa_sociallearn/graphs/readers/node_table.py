"""A table of nodes, which adds attributes and nodes without edges."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

from ...core.errors import listing, spelling
from ...tables.cells import Cells
from ...tables.lines import matches
from ...tables.options import TableFormat
from ...tables.reader import find_ids, read_ids, read_named_cells
from ...tables.source import FilePath, naming
from ...tables.values import as_labels, as_values, key
from .records import Records

_NODE_SHEETS = ("nodes", "vertices")
# The other options describe the edges' file alone.
_SHARED_OPTIONS = ("decimal", "encoding", "comments", "missing")


@contextlib.contextmanager
def _without_layout_advice() -> Iterator[None]:
    """Say so if an error suggests an option that does not reach a node table."""
    try:
        with spelling() as advised:
            yield
    except ValueError as error:
        if all(name in _SHARED_OPTIONS for name, _ in advised):
            raise
        raise ValueError(
            f"{error} A node table does not take that option, so change the file: a sheet named Nodes, or a text "
            "file, that starts with its header and has a column named id."
        ) from error


def with_node_table(records: Records, path: FilePath, options: TableFormat) -> Records:
    """Return the records with the table's attributes, and with its other nodes after their own."""
    ids = [str(node) for node in records.ids]
    known = set(ids)
    with naming(path), _without_layout_advice():
        shared = TableFormat(header=True, **{name: getattr(options, name) for name in _SHARED_OPTIONS})
        names, cells = read_named_cells(path, shared, _NODE_SHEETS)
        if names[0] in known and key(names[0]) not in ("id", "name", "node"):
            raise ValueError(f"It starts with the node {names[0]!r}. Put a header above it, such as 'id,group'.")
        position = _id_column(names, cells, known)
        listed = read_ids(cells, position)
        if known.isdisjoint(listed) and len(records.weights) and len(names) > 1:
            raise ValueError(f"None of its ids ({listing(listed, 3)}) is a node of the graph ({listing(ids, 3)}).")
        columns = {
            name: _attribute(cells, place, name) for place, name in enumerate(names) if name and place != position
        }
    added = [node for node in listed if node not in known]
    attributes = {name: values + [None] * len(added) for name, values in records.attributes.items()}
    for name, values in columns.items():
        given = dict(zip(listed, values, strict=True))
        before = attributes.get(name, [None] * (len(ids) + len(added)))
        attributes[name] = [given.get(node, old) for node, old in zip(ids + added, before, strict=True)]
    note = f"{Path(path).name} adds {len(added):,} nodes without edges"
    if absent := len(ids) + len(added) - len(listed):
        note += f" and lacks {absent:,} of the graph's"
    return dataclasses.replace(records, ids=ids + added, attributes=attributes, notes=(*records.notes, note))


def _id_column(names: list[str], cells: Cells, known: set[str]) -> int:
    """Return the column that is named like ids, unless only another holds the graph's."""
    named = find_ids(names, cells) or 0
    if not known.isdisjoint(cells.columns[named].to_pylist()):
        return named
    distinct = (set(column.to_pylist()) for column in cells.columns)
    return next((place for place, ids in enumerate(distinct) if len(ids) == len(cells) and ids >= known), named)


def _attribute(cells: Cells, position: int, name: str) -> list[object]:
    column = cells.columns[position]
    if key(name) == "group" or matches(column, r"^0\d+$").any():
        # These are labels, in which NA and 007 mean what they say.
        words = column.to_pylist()
        distinct = list(set(words) - {""})
        return list(map(dict(zip(distinct, as_labels(distinct), strict=True)).get, words))
    values = as_values(cells, position, name, strict=False).tolist()
    return [None if isinstance(value, float) and math.isnan(value) else value for value in values]
