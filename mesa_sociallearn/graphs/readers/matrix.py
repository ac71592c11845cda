"""Adjacency matrices in a table. The entry in row u and column v is the record "u v"."""

import numpy as np

from ...core.errors import listing, option
from ...tables.cells import Cells, among, joined
from ...tables.layout import Row, is_number, is_numbering
from ...tables.values import as_numbers, is_integer, key, without_exponents
from .records import Records

# What people write on the diagonal.
_STRUCK_OUT = ["-", "—", "x", "X", "NA"]


def _spelled_as(across: Row, down: Row) -> Row:
    """Return the header's labels as the rows spell them: R writes V1 or X1 for 1, and Bob.Ray for Bob Ray."""
    if (exact := set(down)).issuperset(across):
        return across
    spelling = {f"{prefix}{key(label)}": label for prefix in ("v", "x", "") for label in down}
    return [label if label in exact else spelling.get(key(label), label) for label in across]


def _is_frame(cells: Cells) -> bool:
    """Return whether a table has row names and a few numbered columns, as R and pandas write by default."""
    corner, *across = cells.first
    return not corner and 1 < len(across) < 5 and is_numbering([label.lstrip("VX") for label in across])


def _frame_is_matrix(cells: Cells) -> bool:
    rows = [cells.part(position).first[1:] for position in range(1, min(len(cells), 10))]
    entries = set().union(*rows) - {*_STRUCK_OUT, ""}
    if entries <= {"0", "1"} and len(cells) >= len(cells.columns):
        return True
    if len(cells) != len(cells.columns) or not all(map(is_number, entries)):
        return False
    no_loops = all(set(row[position]) <= set("0.,") for position, row in enumerate(rows))
    if no_loops or not all(is_integer(cell) for row in rows for cell in row[:2]):
        return True
    raise _doubt(len(rows))


def _doubt(size: int) -> ValueError:
    return ValueError(
        f"Its {size} rows of {size} numbers may be a matrix or an edge list. "
        f"Pass {option('format', 'matrix')} or {option('format', 'edges')}."
    )


def _labels_both_axes(cells: Cells) -> bool:
    """Return whether the first row and the first column hold mostly the same labels."""
    corner, *across = cells.first
    if len(cells) > 2 * len(across) + 1 or (is_number(corner) and (corner != "0" or len(across) < 4)):
        return False
    down = cells.columns[0][1:].to_pylist()
    across = _spelled_as(across, down)
    shared = len(set(across) & set(down))
    if corner and len(across) < 4:
        # The first rows of a short edge list can look like this too.
        entries = [cell for column in cells.columns[1:] for cell in column[1:].to_pylist() if cell]
        return shared == len(across) == len(down) > 1 and all(
            is_number(cell) or cell in _STRUCK_OUT for cell in entries
        )
    return 2 * shared > len(across) == len(set(across)) and len(down) == len(set(down))


def is_matrix(cells: Cells) -> bool:
    """Return whether a table is an adjacency matrix, or refuse a small one that may be an edge list."""
    size = len(cells.columns)
    if _is_frame(cells):
        return _frame_is_matrix(cells)
    if size > 1 and _labels_both_axes(cells):
        return True
    is_headed = len(cells) == size + 1 and (is_numbering(cells.first) or not any(map(is_number, cells.first)))
    # Numbers too may head the columns.
    may_be_headed = len(cells) == size + 1 > 3 and len(set(filter(is_integer, cells.first))) == size
    body = cells.part(1) if is_headed or may_be_headed else cells
    if len(body) != size or size < 2 or not all(map(is_number, body.first + body.part(-1).first)):
        return False
    if size > 4 and may_be_headed and not is_headed:
        raise _doubt(size)
    if size > 4:
        return True
    rows = [body.part(position).first for position in range(size)]
    no_loops = all(set(row[position]) <= set("0.,") for position, row in enumerate(rows))
    binary = {cell for row in rows for cell in row} <= {"0", "1"}
    symmetric = rows == [column.to_pylist() for column in body.columns]
    fractions = any(is_number(cell) and not cell.lstrip("-").isdigit() for row in rows for cell in row[:2])
    if fractions or (size > 2 and (no_loops or binary or symmetric)):
        raise _doubt(size)
    return False


def read_matrix(cells: Cells) -> Records:
    """Return the non-zero entries of a matrix with labels on both axes, above its columns, or nowhere."""
    columns, width = cells.columns, len(cells.columns)
    if _labels_both_axes(cells) or not is_number(cells.part(-1).first[0] or "0"):
        across, cells = cells.first[1:], cells.part(1)
        down, columns, note = cells.columns[0].to_pylist(), cells.columns[1:], "labelled matrix"
        across = _spelled_as(across, down)
    elif len(cells) == width + 1:
        across, cells = cells.first, cells.part(1)
        down, columns, note = across, cells.columns, "matrix with labels above its columns"
    else:
        across, down = [str(node) for node in range(width)], [str(node) for node in range(len(cells))]
        note = "matrix without labels, nodes counted from 0"
    if len(set(across)) < len(across) or sorted(across) != sorted(down):
        odd = sorted(set(across) ^ set(down))
        raise ValueError(
            f"A matrix needs the same labels, once each, on its {len(down):,} rows and {len(across):,} columns."
            + (f" These are on one axis only: {listing(odd)}." if odd else "")
        )
    entries = joined(columns)
    filled = np.flatnonzero(~among(entries, ["", "0", "0.0"]))
    column, row = np.divmod(filled, len(down))
    weights = as_numbers(cells, entries.take(filled))
    position = {label: place for place, label in enumerate(down)}
    targets = np.array([position[label] for label in across])[column]
    struck = (row == targets) & among(entries.take(filled), _STRUCK_OUT)
    if (faulty := np.isnan(weights) & ~struck).any():
        first = faulty.argmax()
        raise ValueError(
            f"Line {cells.line(row[first])} has {entries[filled[first]].as_py()[:60]!r} under "
            f"{across[column[first]]!r}, which is not a finite number. Write 0 or nothing where there is no edge."
        )
    kept = ~struck & (weights != 0)
    return Records(
        without_exponents(down), row[kept], targets[kept], weights[kept], (*cells.notes, f"{note}; u is the row")
    )
