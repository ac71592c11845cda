"""A file's cells as columns of text, before anything is known of what they mean."""

import dataclasses
import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import option
from ..core.types import BoolArray, IntArray
from .layout import HeaderTest, Row, find_separator, find_start, is_number, split, usual_width
from .lines import Column, classify, cut, mask, matches, split_lines
from .options import SEPARATORS, TableFormat
from .source import decode, is_workbook
from .workbook import sheet_as_csv

MAX_COLUMNS = 100_000
_HEAD_LINES, _HEAD_BYTES = 40, 400_000


@dataclasses.dataclass(frozen=True)
class Document:
    """A file's text, how to read it, and remarks on where it came from."""

    text: str
    format: TableFormat
    notes: tuple[str, ...] = ()
    is_sheet: bool = False


@dataclasses.dataclass(frozen=True)
class Cells:
    """A rectangle of trimmed text.

    Attributes:
        columns: The cells, a header among them until ``below_header`` takes it off.
        lines: Each row's line in the file.
        comments: The comment lines above the table.
        format: The caller's options, with the separator filled in.
        notes: What the report should say of the reading.
    """

    columns: list[Column]
    lines: IntArray
    comments: list[str]
    format: TableFormat
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def may_have_decimal_commas(self) -> bool:
        """Whether anything suggests a spreadsheet that writes 1234.5 as 1.234,5."""
        first_rows = pa.concat_arrays([column[:200] for column in self.columns])
        return self.format.separator == ";" or bool(matches(first_rows, r"^[-+]?[\d.]+,\d+$").any())

    def row(self, position: int) -> Row:
        """Return one row's cells."""
        return [column[position].as_py() for column in self.columns]

    def part(self, start: int, stop: int | None = None) -> "Cells":
        """Return a run of rows."""
        columns = [column[start:stop] for column in self.columns]
        return dataclasses.replace(self, columns=columns, lines=self.lines[start:stop])

    def below_header(self) -> "Cells":
        """Return the rows after the first, none of which may repeat it."""
        body = self.part(1)
        same = np.ones(len(body), dtype=bool)
        for name, column in zip(self.row(0), body.columns, strict=True):
            same &= mask(pc.equal(column, name))
            if not same.any():
                return body
        if all(map(is_number, self.row(0))):
            return body
        raise ValueError(f"Line {body.lines[same.argmax()]} repeats the header, as in two files joined. Remove it.")

    def commented_header(self) -> Row | None:
        """Return the last comment above the table as column names, if it has a word for each column."""
        names = split(self.comments[-1].lstrip("#% "), self.format.separator or " ") if self.comments else []
        return names if len(names) == len(self.columns) and not any(map(is_number, names)) else None


def open_document(data: bytes, options: TableFormat, usual_sheets: Collection[str] = ()) -> Document:
    """Return a text file's content, or a workbook's sheet as comma-separated text; of several, the usual one."""
    if is_workbook(data):
        text, sheet = sheet_as_csv(data, options.sheet, usual_sheets)
        return Document(text, dataclasses.replace(options, separator=","), (f"sheet {sheet!r}",), is_sheet=True)
    text, encoding = decode(data, options.encoding)
    return Document(text, options, () if encoding == "utf-8" else (f"encoding {encoding}",))


def read_cells(document: Document, is_header: HeaderTest) -> Cells:
    """Return the table in a document, without its title, comments, empty rows and empty columns."""
    options, notes = document.format, document.notes
    lines = split_lines(document.text)
    kept, marked = classify(lines, comments=options.comments is not False)
    kept[: options.skip or 0] = marked[: options.skip or 0] = False
    separator = options.separator
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', document.text):
        separator, kept[0] = separator or declared[1], False
    if not kept.any():
        hint = f" If its lines that start with # or % are data, pass {option('comments', False)}."
        raise ValueError(f"It holds no data.{hint if marked.any() else ''}")
    head = np.flatnonzero(kept)[:_HEAD_LINES].copy()
    head = head[: 3 + np.searchsorted(np.cumsum(pc.binary_length(lines.take(head))), _HEAD_BYTES)]
    separator = separator or _checked_separator(_texts(lines, head))
    rows = [split(line, separator) for line in _texts(lines, head)]
    if usual_width(rows) > MAX_COLUMNS:
        raise ValueError(f"It has {usual_width(rows):,} columns, more than the limit of {MAX_COLUMNS:,}.")
    if options.comments is None and marked.any():
        _check_comments(lines, marked, rows, separator, is_header)
        above = int(head[0]) - 1
        if above >= 0 and marked[above] and separator != " " and lines[above].as_py().startswith(f"#{separator}"):
            # Forms call their column of ids "#".
            kept[above], marked[above] = True, False
            head, rows = np.r_[above, head], [split(lines[above].as_py(), separator), *rows]
    start = 0 if options.skip is not None else find_start(rows, (head + 1).tolist(), is_header)
    kept[: head[start]] = False
    comments = _texts(lines, np.flatnonzero(marked[: head[start]]))
    if not document.is_sheet:
        notes += (f"{SEPARATORS.get(separator, repr(separator))}-separated",)
    if start:
        notes += (f"the title above line {head[start] + 1} left out",)

    numbers = np.arange(1, len(kept) + 1, dtype=np.int32)[kept]
    lines = lines[numbers[0] - 1 : numbers[-1]] if numbers[-1] - numbers[0] < len(numbers) else lines.filter(kept)
    width = usual_width(rows[start:])
    if len(rows[start]) != width:
        first = _fitted_header(_texts(lines, np.arange(2)), rows[start:], separator, is_header)
        lines = pa.concat_arrays([pa.array([f"{first}\n"]), lines[1:]])
    columns, rows_lines = cut(lines, numbers, separator, width)
    columns = [column for column in columns if pc.max(pc.binary_length(column)).as_py()]
    if not columns:
        raise ValueError("It holds no data.")
    return Cells(columns, rows_lines, comments, dataclasses.replace(options, separator=separator), notes)


def _texts(lines: Column, positions: IntArray) -> list[str]:
    return [line.rstrip("\n") for line in lines.take(positions).to_pylist()]


def _fitted_header(lines: list[str], rows: list[Row], separator: str, is_header: HeaderTest) -> str:
    """Return a first line that is not as wide as the rest, mended if the reason is plain."""
    (header, *body), width = rows, usual_width(rows)
    if len(header) > width:
        return lines[0].rstrip(f"{separator} ")
    if not any(any(row[len(header) :]) for row in body):
        return lines[0] + separator * (width - len(header))
    # R writes no heading above its row names.
    labels = [row[0] for row in body]
    is_matrix = header[: len(labels)] == labels[: len(header)]
    is_from_r = lines[1].startswith('"') or (separator == "\t" and not is_header(header))
    if len(header) == width - 1 > 1 and len(set(labels)) == len(labels) and (is_matrix or is_from_r):
        return f'""{separator}{lines[0].lstrip()}'
    return lines[0]


def _checked_separator(lines: list[str]) -> str:
    """Return the separator, unless cutting at it leaves cells that look like several values."""
    separator = find_separator(lines) or " "
    if all(len(line.split()) == 1 for line in lines):
        # If ragged rows hide the separator, the first line shows it.
        separator = separator.strip(" ") or find_separator(lines[:1]) or " "
    rows = [split(re.sub(r'"[^"]*"', "x", line), separator) for line in lines]
    if separator == " ":
        doubtful = 2 * sum(any(re.search("[,;]", c) and not is_number(c) for c in row) for row in rows) > len(rows)
    else:
        doubtful = all(len(row) > 1 and re.search(r"\s-?\d+$", row[0]) and is_number(row[1]) for row in rows)
    if doubtful:
        raise ValueError(
            f"Lines such as {lines[-1][:60]!r} can be cut into columns in more than one way. "
            f"Pass {option('separator')}: comma, semicolon, tab or space."
        )
    return separator


def _check_comments(lines: Column, marked: BoolArray, rows: list[Row], separator: str, is_header: HeaderTest) -> None:
    """Refuse to drop, as comments, lines that may be rows whose first cell is a hashtag or the like."""
    if is_number(rows[-1][0]):
        return
    positions = np.flatnonzero(marked)
    positions = positions[matches(lines.take(positions), r"^\s*[#%][^\s#%,;]")]
    for position in positions[:1000]:
        row = split(lines[position].as_py(), separator)
        if len(row) == usual_width(rows) and not is_header([row[0][1:], *row[1:]]):
            raise ValueError(
                f"Line {position + 1} may be a comment, or a row that starts with {row[0]!r}. "
                f"Pass {option('comments', True)} or {option('comments', False)}."
            )
