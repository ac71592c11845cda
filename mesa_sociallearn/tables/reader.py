"""Tables of survey answers, spins, observations and node attributes."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import listing, option
from ..core.types import Label
from .cells import Cells, open_document, read_cells
from .layout import Row, is_number, is_numbering
from .options import TableFormat
from .source import FilePath, naming, read_bytes
from .values import as_integers, as_labels, as_numbers, as_values, column_position, is_integer, is_missing, key

if TYPE_CHECKING:
    import pandas as pd

_ID_NAMES = {
    *("id", "name", "node", "vertex", "agent", "label", "step", "draw", "nr", "pid", "uid", "obs"),
    *("respondent", "participant", "subject", "person", "case", "caseid", "nodeid", "userid", "respondentid"),
}
_ROW_NUMBER_NAMES = {"", "index", "unnamed0", "rownames", "row"}
_ID_ENDING = re.compile(r"(?i:[\W_]id)$|[a-z](ID|Id)$")
_TOTAL_NAMES = {"total", "totals", "grandtotal", "sum"}


def read_table(
    path: FilePath, *, index: Label | None = None, text: Sequence[Label] = (), **table_format: Any
) -> "pd.DataFrame":
    """Read a table from delimited text or an .xlsx workbook, compressed or not.

    The separator, the decimal mark, the encoding and the header are worked out. Titles, comments and empty rows are
    left out. A file that can be read in two ways is refused, with the option that settles it.

    Args:
        path: The file.
        index: The column of ids, or ``False`` for none. By default it is a column of distinct values that is named
            like one (id, name, node, step, user_id), or a first column of distinct words.
        text: Columns to keep letter for letter.
        **table_format: ``separator``, ``decimal``, ``encoding``, ``header``, ``skip``, ``sheet``, ``comments`` and
            ``missing``, for what cannot be worked out.

    Returns:
        A DataFrame of integers, floats and text, in which NaN is a missing value. Its ids, and its column names, are
        ints if all are canonical integers, as a graph's nodes are. ``attrs["report"]`` says what was read.

    Raises:
        ValueError: If the file cannot be read or is ambiguous. The message names the file and the remedy.
    """
    import pandas as pd

    options = TableFormat(**table_format)
    with naming(path):
        names, cells = read_named_cells(path, options)
        position = (
            find_ids(names, cells) if index is None else None if index is False else column_position(names, index)
        )
        verbatim = {column_position(names, name) for name in ([text] if isinstance(text, str) else text)}
        others = [column for column in range(len(names)) if column != position]
        if position and not names[0] and as_integers(cells.columns[0]) is not None:
            # Beside ids, the row numbers that R and pandas write say nothing.
            others.remove(0)
        labels = as_labels([names[column] for column in others])
        values = {
            label: cells.columns[column].to_pylist() if column in verbatim else as_values(cells, column, label)
            for column, label in zip(others, labels, strict=True)
        }
        ids = None if position is None else pd.Index(as_labels(read_ids(cells, position)), name=names[position] or None)
        frame = pd.DataFrame(values, index=ids)
    notes = [*cells.notes, *([] if position is None else [f"ids in column {names[position] or position + 1!r}"])]
    if absent := int(frame.isna().to_numpy().sum()):
        notes.append(f"{absent:,} missing values")
    frame.attrs["report"] = (
        f"Read {Path(path).name}: {len(frame):,} rows, {len(others):,} columns ({'; '.join(notes)})."
    )
    return frame


def find_column(frame: "pd.DataFrame", name: Label) -> Label:
    """Return the label of the column that a user means by ``name``, whatever its case and spacing."""
    labels = frame.columns.tolist()
    return labels[column_position(labels, name)]


def read_named_cells(path: FilePath, options: TableFormat, usual_sheets: Sequence[str] = ()) -> tuple[Row, Cells]:
    """Return a table's column names, "0", "1", ... if it has none, and the cells below them."""
    cells = read_cells(open_document(read_bytes(path), options, usual_sheets), _starts_with_id)
    if _has_header(cells) if options.header is None else options.header:
        names, header_line, cells = cells.row(0), cells.lines[0], cells.below_header()
        if options.header is None:
            _check_one_header(cells, is_apart=len(cells) > 0 and cells.lines[0] > header_line + 1)
    elif options.header is None and (commented := cells.commented_header()):
        names = commented
    else:
        names = [str(position) for position in range(len(cells.columns))]
        cells = dataclasses.replace(cells, notes=(*cells.notes, "no header"))
    if not len(cells):
        raise ValueError(f"It has a header but no rows. If that line is data, pass {option('header', False)}.")
    if "" in names[1:]:
        raise ValueError(
            f"Column {names.index('', 1) + 1} has no name in the header. Name it, or, if the header is further down, "
            f"pass {option('skip')}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The header names {listing(repeated)} more than once. Give each column its own name.")
    if _ends_in_totals(cells):
        cells = dataclasses.replace(cells.part(0, -1), notes=(*cells.notes, "the row of totals left out"))
    return names, cells


def _is_id_name(name: str) -> bool:
    if not key(name):
        return name in ("", "#")
    return key(name) in _ID_NAMES | _ROW_NUMBER_NAMES or _ID_ENDING.search(name) is not None


def _starts_with_id(row: Row) -> bool:
    return len(row) > 1 and all(row) and (key(row[0]) in ("id", "node", "nodeid") or bool(_ID_ENDING.search(row[0])))


def find_ids(names: Row, cells: Cells) -> int | None:
    """Return the position of the column that identifies the rows, if one does."""
    named = [position for position, name in enumerate(names) if _is_id_name(name)]
    named.sort(key=lambda at: (key(names[at]) not in ("id", "node"), key(names[at]) in _ROW_NUMBER_NAMES))
    for position in (*named, 0):
        column = cells.columns[position]
        if key(names[position]) == "id" and len(names) > 1 and pc.count_distinct(column).as_py() > 2:
            return position
        if len(names) == 1 or pc.count_distinct(column).as_py() < len(column):
            continue
        if position in named or _holds_names(cells):
            return position
    return None


def _holds_names(cells: Cells) -> bool:
    """Return whether the first column is of words, more than the two of a yes/no answer."""
    column = cells.columns[0][:100]
    return len(column) > 2 and not is_missing(cells, column).any() and not any(map(is_number, column.to_pylist()))


def read_ids(cells: Cells, position: int) -> list[str]:
    """Return a column's cells, which must be filled and distinct."""
    seen: dict[str, int] = {}
    for cell, line in zip(cells.columns[position].to_pylist(), cells.lines.tolist(), strict=True):
        if not cell or seen.setdefault(cell, line) != line:
            cause = f"repeats the id {cell!r} of line {seen[cell]}" if cell else "has no id"
            raise ValueError(f"Line {line} {cause}. Give each row its own, or name the ids with {option('index')}.")
    return list(seen)


def _has_header(cells: Cells) -> bool:
    """Return whether the first row names the columns, by how it differs from the rows below."""
    first, sample = cells.row(0), cells.part(1, 200)
    below = [set(column.filter(~is_missing(cells, column)).to_pylist()) for column in sample.columns]
    absent = [bool(is_missing(cells, column[:1])[0]) for column in cells.columns]
    pairs = [(cell, others) for cell, others, gone in zip(first, below, absent, strict=True) if not gone]
    words = [(cell, others) for cell, others in pairs if not is_number(cell)]
    numbers = [(cell, others) for cell, others in pairs if is_number(cell)]
    if (first[0] and _is_id_name(first[0])) or any(others and all(map(is_number, others)) for _, others in words):
        return True
    if any(cell and gone for cell, gone in zip(first, absent, strict=True)) and all(
        cell in set().union(*below) for cell, _ in words
    ):
        return False
    if not numbers:
        answers = {answer.casefold() for _, others in words for answer in others}
        known = [cell.casefold() in answers for cell, _ in words]
        return not (all(known) or (len(known) > 2 and all(known[1:])))
    heads = [cell for cell, _ in numbers]
    if len(set(heads)) < len(heads) or not all(map(is_integer, heads)):
        return False
    values = set().union(*(others for _, others in numbers))
    is_binary = len(values) <= 2 and len(sample) > 2
    if is_binary and set(heads) <= values and heads != ["0", "1"]:
        return False
    fractional = len(heads) > 1 and not any(map(is_integer, values))
    stands_out = is_binary and len(values | set(heads)) > 2 and (len(sample) > 20 or heads == sorted(heads, key=int))
    if values and (stands_out or fractional):
        return True
    raise ValueError(
        f"Line {cells.lines[0]} ({listing(first, 4)}) may be the column names or the first row. "
        f"Pass {option('header', True)} or {option('header', False)}."
    )


def _check_one_header(body: Cells, is_apart: bool) -> None:
    """Refuse a first row of question texts, units or column numbers, which would pass for answers."""
    if len(body) < 3 or len(body.columns) < 2:
        return
    first = body.row(0)
    answers = [{cell.casefold() for cell in column[1:200].to_pylist()} for column in body.columns]
    is_closed = [2 * len(seen) < min(len(body), 200) or all(map(is_number, seen)) for seen in answers]
    pairs = [(cell, seen) for cell, seen, closed in zip(first, answers, is_closed, strict=True) if closed]
    words = [cell for cell, seen in pairs if cell and not is_number(cell) and cell.casefold() not in seen]
    is_worded = len(words) == len(pairs) > 1 and not is_missing(body, pa.array(words)).any()
    is_numbered = is_apart and is_numbering(first)
    if is_worded or is_numbered:
        raise ValueError(
            f"Line {body.lines[0]} ({listing([cell[:30] for cell in first], 3)}) looks like a second header. Start it "
            f"with # to leave it out, make it the header with {option('skip', int(body.lines[0]) - 1)}, "
            f"or, if it is data, pass {option('header', True)}."
        )


def _ends_in_totals(cells: Cells) -> bool:
    last = cells.row(-1)
    if len(cells) < 3 or not any(key(cell) in _TOTAL_NAMES for cell in last):
        return False
    sums = [as_numbers(cells, column) for cell, column in zip(last, cells.columns, strict=True) if is_number(cell)]
    return bool(sums) and all(np.isclose(np.nansum(column[:-1]), column[-1]) for column in sums)
