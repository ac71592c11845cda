"""Edge lists: from a table's cells to nodes and weighted records."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import counted, option
from ...core.types import BoolArray, FloatArray, IntArray
from ...tables.cells import Cells, Column, among, for_each, matches, read_cells
from ...tables.documents import Document
from ...tables.layout import Line, RaggedError, Row, find_separator, first_lines, is_numbering, split
from ...tables.values import as_numbers, cast, is_integer, key, without_exponents
from ..options import GraphFormat
from .ends import choose_columns, has_header, is_edge_header, named_ends
from .records import Records, weight_note

# From seconds to nanoseconds since 1970.
_TIMES = (3e8, 1e19)
_ONE = pa.scalar("1")
_NOBODY = r"(?i)^(na|n/a|nan|null|none|total|\.|-|\?)$"


def read_edge_cells(document: Document, wanted: GraphFormat) -> Cells:
    """Return the cells of an edge list or a matrix. If the ends are named, rows may run on to any length."""
    document = _without_dictionaries(document)
    try:
        return read_cells(document, is_edge_header)
    except RaggedError as error:
        head, _ = first_lines(document.text, wanted.skip or 0, wanted.comments is not False)
        separator = document.format.separator or _ragged_separator(head)
        rows = [split(line[0], separator) for line in head]
        if wanted.source is None:
            if advice := _ragged_advice(rows):
                raise ValueError(f"{str(error).rpartition(' Mend it')[0]} {advice}") from None
            raise
    named = [name for name in (wanted.source, wanted.target, wanted.weight) if name not in (None, False)]
    if not all(str(name).isdigit() for name in named):
        width = len(rows[0])
    else:
        # A third value is never dropped unasked, since it may be a weight.
        is_open = wanted.weight is None and any(cell[-1:].isdigit() for row in rows for cell in row[2:3])
        width = max(2 + is_open, *map(int, map(str, named)))
    mark = r"[ \t]+" if separator == " " else re.escape(separator)
    cell = r'(?:"[^"\n]*"|' + (r"\S+)" if separator == " " else rf"[^{mark}\n]*)")
    text = re.sub(rf"(?m)^([ ]*{cell}(?:{mark}{cell}){{{width - 1}}}){mark}.*", r"\1", document.text)
    options = dataclasses.replace(document.format, separator=separator)
    return read_cells(document._replace(text=text, format=options), is_edge_header)


def _ragged_separator(head: list[Line]) -> str:
    return next((mark for mark in "\t;," if all(mark in line[0] for line in head)), None) or find_separator(head)


def _ragged_advice(rows: list[Row]) -> str:
    """Return the options for rows that seem ragged by design, and not by a slip."""
    if len(set(map(len, rows))) < 2 or is_edge_header(rows[0]):
        return ""
    nodes, tails = {cell for row in rows for cell in row[:2]}, {cell for row in rows for cell in row[2:]}
    relations = [row[1] for row in rows if row[1:]]
    is_related = 2 not in map(len, rows) and len(set(relations)) < len(relations)
    if is_related and (tails | {row[0] for row in rows}).isdisjoint(relations) and not nodes.isdisjoint(tails):
        return f"If each line is a node, a relation and its targets, pass {option('format', 'sif')}."
    if len({row[0] for row in rows}) == len(rows) and len(set(map(len, rows))) > 2:
        return f"If each line is a node and its neighbours, pass {option('format', 'adjlist')}."
    if min(map(len, rows)) > 1 and nodes.isdisjoint(tails) and not any(cell[-1:].isdigit() for cell in tails):
        return f"If only the first two values count, pass {option('source', 1)} and {option('target', 2)}."
    return ""


def _without_dictionaries(document: Document) -> Document:
    """Rewrite the lines "u v {'weight': w}" of NetworkX's ``write_edgelist`` as "u v w"."""
    if not re.match(r"(#.*\n)*+.+[ ,;\t]\{('.*)?\}\n", document.text[:10_000]):
        return document
    text = re.sub(r"\{.*'weight': (?:np\.\w+\()?([^,})]+).*\}\n", r"\1\n", document.text)
    return document._replace(text=re.sub(r"\{('.*)?\}\n", "1\n", text))


def read_edge_list(cells: Cells, wanted: GraphFormat) -> Records:
    """Return the records of a table with one edge a row."""
    if len(cells.columns) < 2:
        raise ValueError(
            f"An edge list needs two columns, but line {cells.line(0)} has only {cells.first[0][:60]!r}. "
            f"If it has more, pass {option('separator')}."
        )
    names, cells = _header(cells, wanted)
    if not len(cells):
        raise ValueError(f"It has a header but no edges. If that line is an edge, pass {option('header', False)}.")
    source, target, weight = choose_columns(cells, names, wanted)
    titles = [repr(name) for name in names] if names else [f"column {n + 1}" for n in range(len(cells.columns))]
    ids, ends = _number_nodes(cells, source, target)
    is_edge = (ends[0] >= 0) & (ends[1] >= 0) if cells.document.format.missing else slice(None)
    weights = np.ones(len(cells)) if weight is None else _weights(cells, weight, titles[weight], is_edge)
    if weight is not None and wanted.weight is None and not names and _are_times(weights):
        raise ValueError(
            f"Column 3 looks like times ({weights[0]:.0f}), not weights. "
            f"Pass {option('weight', False)}, or {option('weight', 3)}."
        )
    unused = [title for position, title in enumerate(titles) if position not in (source, target, weight)]
    notes = [*cells.notes, f"u in {titles[source]}, v in {titles[target]}"]
    notes.append(weight_note(None if weight is None else titles[weight], unused))
    if lacking := len(cells) - len(weights := weights[is_edge]):
        notes.append(f"{counted(lacking, 'row')} with a missing end left out")
    records = Records(ids, ends[0][is_edge], ends[1][is_edge], weights, tuple(notes))
    return _as_declared(records, cells, names or [])


def _header(cells: Cells, wanted: GraphFormat) -> tuple[Row | None, Cells]:
    """Return the column names, if it has any but the numbers that pandas gives, and the cells below them."""
    if not (has_header(cells, wanted) if cells.document.format.header is None else cells.document.format.header):
        commented = cells.commented_header()
        return commented if commented and named_ends(commented) else None, cells
    names, cells = cells.first, cells.below_header()
    if not names[0] and len(names) > 2 and is_numbering(names[1:]) and wanted.source is None:
        return None, dataclasses.replace(cells, table=cells.table.remove_column(0))
    return None if is_numbering(names) else names, cells


def _are_times(values: FloatArray) -> bool:
    """Return whether numbers read as Unix times, as years, or as a clock that only goes forward."""
    low, high = values.min(), values.max()
    if _TIMES[0] < low < _TIMES[1]:
        return True
    is_clock = high >= 20 and values[0] == low and (steps := np.diff(values)).min(initial=0) >= 0
    is_clock = is_clock and np.count_nonzero(steps) >= (4 if low >= 20 else 20)
    return bool((is_clock or (low >= 1900 and high <= 2100)) and not (values % 1).any())


def _weights(cells: Cells, position: int, title: str, is_edge: BoolArray | slice) -> FloatArray:
    column = cells.columns[position]
    weights, faulty = as_numbers(cells, column), np.zeros(len(cells), dtype=bool)
    faulty[is_edge] = (
        np.isnan(weights) | (bool(cells.document.format.missing) and among(column, cells.document.format.missing))
    )[is_edge]
    if faulty.any():
        row = int(faulty.argmax())
        raise ValueError(
            f"Line {cells.line(row)} has the weight {column[row].as_py()[:60]!r} in {title}, which is missing or not "
            f"a finite number. Mend it, choose another column with {option('weight')}, or pass "
            f"{option('weight', False)}."
        )
    return weights


def _number_nodes(cells: Cells, *positions: int) -> tuple[Sequence[str] | Sequence[int], list[IntArray]]:
    """Return the ids, ascending if they are integers and else as they first appear, and each end's position.

    A missing end has the position −1.
    """
    columns = [cells.columns[position] for position in positions]
    first, second = (None, None) if cells.document.format.missing else for_each(_as_integers, columns)
    if first is not None and second is not None:
        return _ranked(first, second)
    apart = for_each(lambda column: column.combine_chunks().dictionary_encode(), columns)
    encoded = pa.chunked_array(apart).unify_dictionaries().chunks
    distinct, ends = encoded[0].dictionary, [np.asarray(chunk.indices) for chunk in encoded]
    appearance = np.full(len(distinct), 2 * len(cells), dtype=np.int32)
    for side, codes in enumerate(ends):
        np.minimum.at(appearance, codes, np.arange(side, 2 * len(cells), 2, dtype=np.int32))
    order = np.argsort(appearance)
    if cells.document.format.missing:
        order = order[~among(distinct, cells.document.format.missing)[order]]
    _check_ids(cells, distinct.take(order), appearance[order] // 2)
    ids, rank = without_exponents(distinct.take(order).to_pylist()), np.full(len(distinct), -1, dtype=np.int32)
    if ids and is_integer(ids[0]) and (numbers := _as_integers(pa.array(ids))) is not None:
        ascending, rank[order] = np.unique(numbers, return_inverse=True)
        return ascending.tolist(), [rank.take(codes) for codes in ends]
    rank[order] = np.arange(len(order))
    return ids, [rank.take(codes) for codes in ends]


def _as_integers(column: Column) -> IntArray | None:
    """Return a column as 64-bit integers if each cell is a canonical one."""
    if not is_integer(column[0].as_py()) or (numbers := cast(column, pa.int64())) is None:
        return None
    # Arrow also takes 007, -0 and 0x10, all of which sort before "1".
    doubtful = column.filter(pc.less(column, _ONE)).unique()
    return np.asarray(numbers) if all(map(is_integer, doubtful.to_pylist())) else None


def _ranked(first: IntArray, second: IntArray) -> tuple[list[int], list[IntArray]]:
    low, high = int(min(first.min(), second.min())), int(max(first.max(), second.max()))
    if low >= 0 and high < 8 * len(first):
        present = np.zeros(high + 1, dtype=bool)
        present[first] = present[second] = True
        rank = np.cumsum(present, dtype=np.int32) - 1
        return np.flatnonzero(present).tolist(), [rank.take(first), rank.take(second)]
    encoded = pa.array(np.concatenate([first, second])).dictionary_encode()
    ids, order = np.unique(encoded.dictionary, return_inverse=True)
    return ids.tolist(), np.split(order.astype(np.int32)[encoded.indices], 2)


def _check_ids(cells: Cells, ids: pa.Array, rows: IntArray) -> None:
    """Refuse ids, which first appear in these rows, that show that one node was split in two, or several merged."""
    faults = {
        r"^$": "an edge with an empty end. Mend or remove it, or, if that node names nobody, pass {missing}",
        r"\n": "an id that runs over several lines, {id}. Look for a stray quotation mark",
        r"^\d[.,]\d{1,16}[eE]\+(1[1-9]|2\d)$": "the id {id}, which a spreadsheet has rounded. Export the ids as text",
        r"^-?\d+\s+[#%]": "the id {id}, which seems to end in a comment. Give the comment its own line",
        r"^#(N/A|VALUE!|REF!|NAME\?)$": "the spreadsheet error {id} as an id. Mend it",
        r"^-?\d+\.0$": "the id {id}, which is also written without its decimal. Write it in one way",
        _NOBODY: "{id} among numbers. If that is nobody, pass {missing}; if it is a node, pass {node}",
    }
    suspects = np.flatnonzero(matches(ids, "|".join(f"(?:{pattern})" for pattern in faults)))
    for pattern, fault in faults.items() if len(suspects) else ():
        found = matches(few := ids.take(suspects), pattern)
        if "decimal" in fault:
            found = found & np.asarray(pc.is_in(pc.utf8_slice_codeunits(few, 0, -2), ids))
        if pattern == _NOBODY and (
            cells.document.format.missing or matches(ids, r"^-?\d+$").sum() < max(len(ids) - len(few), 3)
        ):
            continue
        if found.any():
            node, line = few[found.argmax()].as_py()[:60], cells.line(rows[suspects[found.argmax()]])
            options = {"missing": [*cells.document.format.missing, node], "node": [""]}
            spelled = {name: option("missing", words) for name, words in options.items() if f"{{{name}}}" in fault}
            raise ValueError(f"Line {line} has {fault.format(id=repr(node), **spelled)}.")


def _as_declared(records: Records, cells: Cells, names: Row) -> Records:
    """Apply what SNAP's or KONECT's comments, or Gephi's Type column, say of the edges' kind and number."""
    comments = "\n".join(cells.comments)
    if re.search(r"(?m)^%\s*bip\s", comments):
        raise ValueError(
            "It is a bipartite KONECT file, in which one number names a different node in each column. "
            "Give one column's ids a prefix, and remove the comment '% bip'."
        )
    undirected = np.array([bool(re.search(r"(?m)^(%\s*sym\s|#\s*Undirected graph\b)", comments))])
    if "type" in (keys := list(map(key, names))):
        typed = matches(cells.columns[keys.index("type")], "(?i)^(undirected|mutual)$")
        undirected = typed if typed.any() else undirected
    warnings = []
    found = re.search(r"(?m)^#\s*Nodes: (?P<nodes>\d+) Edges: (?P<edges>\d+)", comments)
    found = found or re.search(r"(?m)^%\s*(?P<edges>\d+) (?P<nodes>\d+) \d+$", comments)
    if found and (int(found["edges"]) > len(cells) or int(found["nodes"]) > len(records.ids)):
        warnings.append(
            f"It has {len(records.ids):,} nodes and {len(cells):,} records, but its comment counts "
            f"{int(found['nodes']):,} and {int(found['edges']):,}. It may have been cut short."
        )
    return dataclasses.replace(
        records,
        undirected=bool(undirected.all()),
        mixed=bool(undirected.any() and not undirected.all()),
        are_events=bool(re.search(r"(?m)^%\s*sym\s+(positive|multi)", comments)),
        warnings=tuple(warnings),
    )
