"""Where the table is in a file: its separator, its comments, and the title above it."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

from ..core.errors import option
from .options import SEPARATORS

Row: TypeAlias = list[str]
HeaderTest: TypeAlias = Callable[[Row], bool]

_MOST_TITLE_ROWS = 12
_NUMBER = re.compile(r"[-+−]?((\d{1,3}([.,' \u00a0\u202f]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    """Return whether a cell is a number in any spelling."""
    return _NUMBER.fullmatch(cell) is not None


def is_numbering(row: Row) -> bool:
    """Return whether a row counts up from 0 or from 1."""
    return any(row == [str(start + position) for position in range(len(row))] for start in (0, 1))


def split(line: str, separator: str) -> Row:
    """Return the trimmed cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        raise ValueError(f"A cell has more than {csv.field_size_limit():,} characters: {line[:40]!r}.") from None


def find_separator(lines: Sequence[str]) -> str | None:
    """Return the separator of a file's first lines, or ``None`` if they agree on none."""
    # Quoted text and padding say nothing about the separator, and mislead the sniffer.
    bare = [re.sub(r" *([\t;,| ]) *", r"\1", re.sub(r"\"[^\"]*\"|['\"]", "x", line.strip(" "))) for line in lines]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    # The lower lines are asked when a title spoils the whole.
    for first in (0, len(bare) // 2, max(len(bare) - 2, 0)):
        try:
            return sniffer.sniff("\n".join(bare[first:]), "".join(SEPARATORS)).delimiter
        except csv.Error:
            continue
    return None


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells; of two, the later."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def _filled(row: Row) -> Row:
    return [cell for cell in row if cell]


def _is_words(row: Row) -> bool:
    cells = _filled(row)
    return len(set(cells)) == len(cells) and not any(map(is_number, cells))


def find_start(rows: Sequence[Row], lines: Sequence[int], is_header: HeaderTest) -> int:
    """Return the position of the table's first row, below any title. A row that may be data is never passed over.

    Args:
        rows: The first rows of the file, without empty ones and comments.
        lines: Their line numbers.
        is_header: Recognises a header by the names in it.
    """
    head = _Head(rows, lines, is_header, usual_width(rows))
    start = next((position for position in range(len(rows)) if head.is_full(position)), 0)
    # A title can be as wide as the table, and then only the header below it gives it away.
    for position in range(start + 1, min(len(rows), _MOST_TITLE_ROWS)):
        if is_header(rows[start]):
            break
        if len(rows[position]) == head.width and head.is_below_wide_title(position, start):
            start = position
    for position, row in enumerate(rows[:start]):
        cells = _filled(row)
        is_title = head.is_heading(start) or (head.is_apart(start) and not 1 < len(cells) <= head.width)
        if not is_title or all(map(is_number, cells)):
            raise ValueError(
                f"Line {lines[position]} has {len(cells)} values where the rows below it have {head.used}. Mend it, "
                f"or, if it is a title, pass {option('skip', int(lines[start]) - 1)}; "
                f"if it is not, pass {option('skip', 0)}."
            )
    return start


@dataclasses.dataclass(frozen=True)
class _Head:
    """Questions about the first rows of a file."""

    rows: Sequence[Row]
    lines: Sequence[int]
    is_header: HeaderTest
    width: int

    @cached_property
    def used(self) -> int:
        """The number of columns that hold anything."""
        return len({column for row in self.rows if len(row) == self.width for column, cell in enumerate(row) if cell})

    def is_apart(self, position: int) -> bool:
        """Return whether an empty line or a comment lies just above a row."""
        return 0 < position < len(self.rows) and self.lines[position] > self.lines[position - 1] + 1

    def is_full(self, position: int) -> bool:
        """Return whether a row is as wide as the table. Above row names, pandas leaves a cell empty and R one out."""
        row, filled = self.rows[position], len(_filled(self.rows[position]))
        if len(row) == self.width:
            return filled >= self.used - (not row[0]) or (2 * filled > self.used and not _is_words(row))
        if filled == self.used > 1 and all(row[:filled]) and not any(map(is_number, row[:1])):
            # Only the separators at the end differ.
            return True
        labels = [other[0] for other in self.rows[position + 1 :]]
        if filled != self.width - 1 or filled < 2 or not labels:
            return False
        is_matrix = row[: len(labels)] == labels[:filled]
        return is_matrix or (_is_words(row) and not self.is_apart(position + 1) and not self.is_heading(position + 1))

    def recurs(self, cells: Row, below: int) -> bool:
        """Return whether any of the cells comes again under a row, as data does and names do not."""
        return not {cell for row in self.rows[below + 1 :] for cell in row}.isdisjoint(_filled(cells))

    def is_heading(self, position: int) -> bool:
        """Return whether a row reads as column names."""
        row = self.rows[position]
        if self.is_header(row):
            return True
        named = row[1:] if not row[0] else row
        is_new = _is_words(row) and (not row[0] or not self.recurs(row, position))
        return len(row) == self.width and len(_filled(named)) >= self.used - 1 and is_new

    def is_below_wide_title(self, position: int, start: int) -> bool:
        """Return whether the rows from ``start`` are a title or an export's details, and this row is the header."""
        above, below = self.rows[start:position], self.rows[position + 1 :]
        if any(all(map(is_number, _filled(row))) or self.recurs(row[:1], position) for row in above):
            return False
        if self.is_header(self.rows[position]):
            return not self.recurs(self.rows[position], position)
        columns = list(zip(*below, strict=False))
        has_numbers = any(2 * sum(map(is_number, column)) > len(column) > 1 for column in columns)
        has_answers = len(below) > 4 and all(len(set(column)) < 4 for column in columns[1:])
        is_table = has_numbers or (has_answers and not self.recurs([cell for row in above for cell in row], position))
        return self.is_apart(position) and is_table and all(map(_is_words, above)) and self.is_heading(position)
