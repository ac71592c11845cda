"""A file's cells as columns of text, before anything is known of what they mean."""

import csv
import dataclasses
import re
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..core.types import BoolArray, IntArray
from .layout import SEPARATORS, HeaderTest, Row, TableFormat, find_separator, find_start, is_number, split, usual_width
from .source import decode, is_workbook
from .workbook import sheet_as_csv

#: An Arrow array of strings.
Column: TypeAlias = Any

MAX_COLUMNS = 100_000
_HEAD = 40
# Bare separators are a spreadsheet's empty row, and backticks the fence around a table copied from Markdown.
_EMPTY_LINE = r'^(([\s\x{a0}\x1a,;|]|"")*|```\w*)$'
_SPREADSHEET_ERROR = r"^#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)"


@dataclasses.dataclass(frozen=True)
class Document:
    """A file's text, how to read it, and remarks on where it came from."""

    text: str
    format: TableFormat
    notes: tuple[str, ...] = ()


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


def mask(condition: Any) -> BoolArray:
    """Return an Arrow array of booleans as a NumPy one."""
    return np.asarray(condition.to_numpy(zero_copy_only=False), dtype=bool)


def matches(column: Column, pattern: str) -> BoolArray:
    """Return which cells hold a match of a regular expression."""
    return mask(pc.match_substring_regex(column, pattern))


def split_lines(text: str) -> Column:
    """Return the lines of a text."""
    return pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()


def open_document(data: bytes, options: TableFormat) -> Document:
    """Return a text file's content, or a workbook's sheet as comma-separated text."""
    if is_workbook(data):
        text, sheet = sheet_as_csv(data, options.sheet)
        return Document(text, dataclasses.replace(options, separator=","), (f"sheet {sheet!r}",))
    text, encoding = decode(data, options.encoding)
    return Document(text, options, () if encoding == "utf-8" else (f"encoding {encoding}",))


def read_cells(document: Document, is_header: HeaderTest) -> Cells:
    """Return the table in a document, without its title, comments, empty rows and empty columns."""
    options, notes = document.format, document.notes
    lines = split_lines(document.text)
    kept, marked = _classify(lines, options)
    separator = options.separator
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', document.text):
        separator, kept[0] = separator or declared[1], False
    head = np.flatnonzero(kept)[:_HEAD]
    if not head.size:
        hint = " If its lines that start with # or % are data, pass comments=False (--no-comments)."
        raise ValueError(f"It holds no data.{hint if marked.any() else ''}")
    head_lines = lines.take(head).to_pylist()
    separator = separator or _checked_separator(head_lines)
    rows = [split(line, separator) for line in head_lines]
    if usual_width(rows) > MAX_COLUMNS:
        raise ValueError(f"It has {usual_width(rows):,} columns, more than the limit of {MAX_COLUMNS:,}.")
    if options.comments is None and marked.any():
        _check_comments(lines, marked, rows, separator, is_header)
        above = int(head[0]) - 1
        if above >= 0 and marked[above] and lines[above].as_py().startswith(f"#{separator}") and separator != " ":
            # Forms call their column of ids "#".
            kept[above], marked[above] = True, False
            head, rows = np.r_[above, head], [split(lines[above].as_py(), separator), *rows]
    start = 0 if options.skip is not None else find_start(rows, (head + 1).tolist(), is_header)
    kept[: head[start]] = False
    comments = lines.take(np.flatnonzero(marked[: head[start]])).to_pylist()
    if not document.notes or not document.notes[0].startswith("sheet"):
        notes += (f"{SEPARATORS.get(separator, repr(separator))}-separated",)
    if start:
        notes += (f"the title above line {head[start] + 1} left out",)

    numbers = np.flatnonzero(kept) + 1
    lines = lines[numbers[0] - 1 : numbers[-1]] if numbers[-1] - numbers[0] < len(numbers) else lines.filter(kept)
    width = usual_width(rows[start:])
    if len(rows[start]) != width:
        first = _fitted_header(lines[:2].to_pylist(), rows[start:], separator, is_header)
        lines = pa.concat_arrays([pa.array([first]), lines[1:]])
    columns, numbers = _parse(document.text, lines, numbers, separator, width)
    columns = [column for column in columns if pc.max(pc.binary_length(column)).as_py()]
    if not columns:
        raise ValueError("It holds no data.")
    return Cells(columns, numbers, comments, dataclasses.replace(options, separator=separator), notes)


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


def _classify(lines: Column, options: TableFormat) -> tuple[BoolArray, BoolArray]:
    """Return which lines hold cells, and which are comments."""
    # Most lines start with a letter or a digit, and need no closer look.
    offsets = np.frombuffer(lines.buffers()[1], np.int32)[: len(lines) + 1]
    content = np.frombuffer(lines.buffers()[2] if offsets[-1] else b"\0", np.uint8)
    first = np.where(np.diff(offsets), content.take(offsets[:-1], mode="clip"), 0)
    doubtful = np.flatnonzero((first < ord("0")) | (first == ord(";")) | (first == ord("`")) | (first > ord("z")))
    few = lines.take(doubtful)
    kept, marked = np.ones(len(lines), dtype=bool), np.zeros(len(lines), dtype=bool)
    if options.comments is not False:
        marked[doubtful] = matches(few, r"^\s*[#%]") & ~matches(few, _SPREADSHEET_ERROR)
    kept[doubtful] = ~marked[doubtful] & ~matches(few, _EMPTY_LINE)
    kept[: options.skip or 0] = marked[: options.skip or 0] = False
    return kept, marked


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
            "Pass separator= (--separator): comma, semicolon, tab or space."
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
                "Pass comments=True (--comments) or comments=False (--no-comments)."
            )


def _parse(text: str, lines: Column, numbers: IntArray, separator: str, width: int) -> tuple[list[Column], IntArray]:
    """Cut lines into trimmed columns, and return them with the line on which each row starts."""
    if separator == " ":
        lines = pc.ascii_trim_whitespace(lines)
        if "\t" in text or "  " in text:
            lines = pc.binary_join(pc.ascii_split_whitespace(lines), " ")
    elif f"{separator} " in text and ' "' in text:
        lines = pc.replace_substring_regex(lines, f'({re.escape(separator)}) +"', r'\1"')
    if separator != " " and "\u00a0" in text:
        lines = pc.replace_substring(lines, "\u00a0", " ")
    content = pc.binary_join(
        pa.ListArray.from_arrays([0, len(lines) + 1], pa.concat_arrays([lines, pa.array([""])])), "\n"
    )
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content[0].as_buffer()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**20 * max(1, width // 16)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        _row_starts(lines, numbers, separator, width)
        raise
    if len(table) != len(numbers) or table.column(-1)[-1].as_py().endswith("\n"):
        numbers = _row_starts(lines, numbers, separator, width)
    return [pc.utf8_trim(column, " \t\u00a0\u200b\ufeff").combine_chunks() for column in table.columns], numbers


def _row_starts(lines: Column, numbers: IntArray, separator: str, width: int) -> IntArray:
    """Go through the rows one by one, to find where each starts and to name a faulty one."""
    batches = (lines[start : start + 2**16].to_pylist() for start in range(0, len(lines), 2**16))
    reader = csv.reader((line for batch in batches for line in batch), delimiter=separator, strict=True)
    starts = [0]
    try:
        for row in reader:
            if len(row) != width:
                raise ValueError(
                    f"Line {numbers[starts[-1]]} has {len(row)} values where other lines have {width}: "
                    f"{lines[starts[-1]].as_py()[:60]!r}. Mend it, or start it with # to leave it out. "
                    f"If {separator!r} is not the separator, pass separator= (--separator)."
                )
            starts.append(reader.line_num)
    except csv.Error:
        raise ValueError(f"Line {numbers[starts[-1]]} opens a quotation mark that is not closed.") from None
    return numbers[starts[:-1]]
