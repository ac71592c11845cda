"""Tables of survey answers, spins, observations and node attributes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from ..core.errors import counted, listing, option
from ..core.types import IntArray, Label
from .cells import Cells, joined, read_cells
from .documents import Document, open_document
from .layout import Row, is_number, is_numbering
from .options import TableFormat
from .source import FilePath, naming
from .values import as_labels, as_numbers, as_values, column_position, is_integer, is_missing, key, without_exponents

if TYPE_CHECKING:
    import pandas as pd

_ROW_NUMBER_NAMES = {"", "index", "unnamed0", "rownames", "row"}
_ID_NAMES = _ROW_NUMBER_NAMES | {
    *("id", "name", "node", "vertex", "agent", "label", "step", "draw", "nr", "pid", "uid", "obs", "seqn"),
    *("respondent", "participant", "subject", "person", "case", "caseid", "nodeid", "userid", "respondentid"),
}
_ID_ENDING = re.compile(r"(?i:[\W_]id)$|[a-z](ID|Id)$")
_TOTAL_NAMES = {"total", "totals", "grandtotal", "sum"}


def read_table(
    path: FilePath, *, index: Label | None = None, text: Sequence[Label] | Literal[False] = (), **table_format: Any
) -> "pd.DataFrame":
    """Read a table from delimited text, an .xlsx workbook, or an SPSS, Stata, SAS or Parquet file, packed or not.

    The separator, the decimal mark, the encoding and the header are worked out. Titles, comments and empty rows are
    left out. A faulty or ambiguous file raises a ``ValueError`` that names it, the cause and the remedy.

    Args:
        path: The file.
        index: The column of ids, or ``False`` for none. By default it is a column of distinct values that is named
            like one (id, name, node, step, user_id), or a first column of distinct words.
        text: Columns to keep letter for letter, or ``False`` to refuse any cell that is not a number.
        **table_format: ``separator``, ``decimal``, ``encoding``, ``header``, ``skip``, ``sheet``, ``comments`` and
            ``missing``, for what cannot be worked out.

    Returns:
        A DataFrame of integers, floats, text and ordered categories, in which NaN is a missing value. Its ids, and its
        column names, are ints if all are canonical integers, as a graph's nodes are. ``attrs["report"]`` says what
        was read, and ``attrs["value_labels"]`` gives the categories' codes as ``{column: {code: label}}``.
    """
    import pandas as pd

    options = TableFormat(**table_format)
    with naming(path):
        names, cells = read_named_cells(open_document(path, options))
        at = find_ids(names, cells) if index is None else None if index is False else column_position(names, index)
        verbatim = {column_position(names, name) for name in ([text] if isinstance(text, str) else text or ())}
        # Beside ids, the row numbers that R and pandas write say nothing.
        is_numbered = bool(at and not names[0] and all(map(is_integer, cells.seen(0))))
        others = [column for column in range(is_numbered, len(names)) if column != at]
        labels, absent = dict(zip(others, as_labels([names[column] for column in others]), strict=True)), 0
        ids = pd.Index(range(len(cells)) if at is None else as_labels(read_ids(cells, at)))
        if others and not verbatim and (digits := _digits(cells, others)) is not None:
            frame = pd.DataFrame(digits, copy=False)
        else:
            converted = {column: name for column, name in labels.items() if column not in verbatim}
            values = dict(zip(converted, as_values(cells, converted, False if text is False else None), strict=True))
            table = pa.table({str(column): values.get(column, cells.columns[column]) for column in others})
            frame, absent = table.to_pandas(use_threads=False), sum(column.null_count for column in table.columns)
            frame = frame.mask(frame.isna()) if absent and pd.__version__ < "3" else frame  # Text has None for NaN.
    frame.index, frame.columns = ids.rename(None if at is None else names[at] or None), list(labels.values())
    notes = [*cells.notes, *([] if at is None else [f"ids in column {names[at] or at + 1!r}"])]
    details = "; ".join(notes + [counted(absent, "missing value")] * (absent > 0))
    frame.attrs["report"] = f"Read {Path(path).name}: {len(frame):,} rows, {len(others):,} columns ({details})."
    if codes := cells.document.labels:
        frame.attrs["value_labels"] = {name: codes[str(name)] for name in frame.select_dtypes("category")}
    return frame


def _digits(cells: Cells, positions: list[int]) -> IntArray | None:
    """Return columns that hold one digit in every cell, as most surveys do. Their bytes are their numbers."""
    if any(cells.document.format.missing) or cells.document.labels or any(len(cells.first[c]) != 1 for c in positions):
        return None
    _, ends, content = (every := joined(cells.columns[at] for at in positions)).buffers()
    digits = np.frombuffer(content, np.uint8)[: len(every)] - np.uint8(ord("0"))
    are_digits = (np.diff(np.frombuffer(ends, np.int32, len(every) + 1)) == 1).all() and digits.max() < 10
    return digits.reshape(len(positions), -1).astype(np.int64).T if are_digits else None


def find_column(frame: "pd.DataFrame", name: Label) -> Label:
    """Return the label of the column that a user means by ``name``, whatever its case and spacing."""
    return (labels := frame.columns.tolist())[column_position(labels, name)]


def read_named_cells(document: Document, has_header: Callable[[Cells], bool] | None = None) -> tuple[Row, Cells]:
    """Return a table's column names, "0", "1", ... if it has none, and the cells below them."""
    cells, header = read_cells(document, _starts_with_id), document.format.header
    if (has_header or _has_header)(cells) if header is None else header:
        names, cells = cells.first, cells.below_header()
        # Under its column names, Qualtrics puts the questions, and in a text file their import ids.
        marks = [row for row, cell in enumerate(cells.table[0][:2].to_pylist(), 1) if re.match(r"\{.ImportId", cell)]
        if marks or ("ResponseId" in names and len(cells) and "Response ID" in cells.first):
            cells = cells.part(max(marks, default=1), None, "Qualtrics' questions left out")
        elif header is None:
            _check_one_header(cells)
    elif header is None and (commented := cells.commented_header()):
        names = commented
    else:
        names, cells = [str(position) for position in range(len(cells.columns))], cells.part(0, None, "no header")
    if not len(cells):
        raise ValueError(f"It has a header but no rows. If that line is data, pass {option('header', False)}.")
    if "" in names[1:]:
        raise ValueError(
            f"Column {names.index('', 1) + 1} has no name. Name it, or find the header with {option('skip')}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The header names {listing(repeated)} more than once. Give each column its own name.")
    return names, cells.part(0, -1, "the row of totals left out") if _ends_in_totals(cells) else cells


def is_id_name(name: str) -> bool:
    """Return whether a column is named like one of ids or of row numbers."""
    return key(name) in _ID_NAMES or bool(_ID_ENDING.search(name)) if key(name) else name in ("", "#")


def _starts_with_id(row: Row) -> bool:
    is_id = key(row[0]) in ("id", "node", "nodeid", "startdate") or bool(_ID_ENDING.search(row[0]))
    return is_id and len(row) > 1 and all(row)


def find_ids(names: Row, cells: Cells) -> int | None:
    """Return the position of the column that identifies the rows, if one does."""
    named = [position for position, name in enumerate(names) if is_id_name(name)]
    named.sort(key=lambda at: (key(names[at]) not in ("id", "node", "vertex"), key(names[at]) in _ROW_NUMBER_NAMES))
    # A first column of words will do, if they are more than the two of a yes/no answer. $5 and (0.5) are none.
    are_words = len(cells) > 2 and not any(is_missing(cells, c) or is_number(c.strip("()$€£% ")) for c in cells.seen(0))
    for position in named + [0] * are_words if len(names) > 1 else ():
        distinct = cells.columns[position].unique()
        is_complete = len(distinct) == len(cells) and distinct.index("").as_py() < 0
        if is_complete or (key(names[position]) == "id" and len(distinct) > 2):
            return position
    return None


def read_ids(cells: Cells, position: int) -> list[str]:
    """Return a column's cells, which must be filled and distinct."""
    ids, seen = without_exponents(cells.columns[position].to_pylist()), dict[str, int]()
    for row, cell in enumerate(ids if "" in ids or len(set(ids)) < len(ids) else ()):
        if not cell or seen.setdefault(cell, row) != row:
            cause = f"repeats the id {cell!r} of line {cells.line(seen[cell])}" if cell else "has no id"
            raise ValueError(
                f"Line {cells.line(row)} {cause}. Give each row its own, or pass {option('index', False)}."
            )
    return ids


def _has_header(cells: Cells) -> bool:
    """Return whether the first row names the columns, by how it differs from the rows below."""
    if (first := cells.first)[0] and is_id_name(first[0]):
        return True
    words, heads, answers, values = list[str](), list[str](), set[str](), set[str]()
    for position, cell in enumerate(first):
        below = {other for other in cells.seen(position, 1) if not is_missing(cells, other)}
        if not is_missing(cells, cell) and not is_number(cell) and below and all(map(is_number, below)):
            return True
        (values if is_number(cell) else answers).update(map(str.casefold, below))
        (heads if is_number(cell) else words).extend([cell.casefold()] * (not is_missing(cells, cell)))
    known = [word in answers for word in words]
    if all(known) and any(cell and is_missing(cells, cell) for cell in first):
        return False
    if not heads:
        return not (all(known) or (len(known) > 2 and all(known[1:])))
    is_binary = len(values) <= 2 and len(cells) > 3
    is_answers = is_binary and set(heads) <= values and heads != ["0", "1"]
    if is_answers or len(set(heads)) < len(heads) or not all(map(is_integer, heads)):
        return False
    stands_out = is_binary and len(values | set(heads)) > 2 and (len(cells) > 21 or heads == sorted(heads, key=int))
    if values and (stands_out or (len(heads) > 1 and not any(map(is_integer, values)))):
        return True
    raise ValueError(
        f"Line {cells.line(0)} ({listing(first, 4)}) may be the column names or the first row. "
        f"Pass {option('header', True)} or {option('header', False)}."
    )


def _check_one_header(body: Cells) -> None:
    """Refuse a first row of question texts, units or column numbers, which would pass for answers."""
    if len(body) < 3 or len(body.columns) < 2:
        return
    answers = ((cell, set(map(str.casefold, body.seen(at, 1)))) for at, cell in enumerate(body.first))
    closed = (pair for pair in answers if 2 * len(pair[1]) < min(len(body), 200) or all(map(is_number, pair[1])))
    odd = (not (is_missing(body, cell) or is_number(cell) or cell.casefold() in seen) for cell, seen in closed)
    is_worded = next(odd, False) and next(odd, False) and all(odd)
    if is_worded or (is_numbering(body.first) and body.line(0) > body.line(-1) + 1):
        raise ValueError(
            f"Line {body.line(0)} ({listing([cell[:30] for cell in body.first], 3)}) looks like a second header. Start "
            f"it with # to leave it out, make it the header with {option('skip', body.line(0) - 1)}, "
            f"or, if it is data, pass {option('header', True)}."
        )


def _ends_in_totals(cells: Cells) -> bool:
    last = cells.part(-1).first
    if len(cells) < 3 or _TOTAL_NAMES.isdisjoint(map(key, last)):
        return False
    sums = [as_numbers(cells, column) for cell, column in zip(last, cells.columns, strict=True) if is_number(cell)]
    return bool(sums) and all(np.isclose(np.nansum(column[:-1]), column[-1]) for column in sums)
