"""A file's cells as columns of text, cut by Arrow's CSV reader, so that no Python code runs once a line."""

import csv
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..core.errors import counted, option
from ..core.limits import require_memory
from ..core.types import BoolArray
from . import layout
from .documents import Document
from .layout import COMMENT, EMPTY, HeaderTest, Line, Row, is_number, split, usual_width
from .options import SEPARATORS

#: Arrow's strings, in one piece or several.
Column: TypeAlias = pa.Array | pa.ChunkedArray
Result = TypeVar("Result")

MAX_COLUMNS = 100_000
_PADDING = " \t\u00a0\u200b\ufeff"


def matches(column: Column, pattern: str) -> BoolArray:
    """Return which cells hold a match of a regular expression."""
    return np.asarray(pc.match_substring_regex(column, pattern))


def among(column: Column, words: Sequence[str]) -> BoolArray:
    """Return which cells are one of the words."""
    return np.asarray(pc.is_in(column, pa.array(words, pa.string())))


def joined(columns: Iterable[pa.ChunkedArray]) -> pa.Array:
    """Return columns end to end, in one piece."""
    return pa.concat_arrays([chunk for column in columns for chunk in column.chunks])


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    # They are kept, since a new thread's memory is slow at first. A forked process needs its own.
    return ThreadPoolExecutor(pa.cpu_count())


def for_each(convert: Callable[[Column], Result], columns: Sequence[Column]) -> list[Result]:
    """Return a function's result for each column, from several threads if the columns are long."""
    return list((_threads(os.getpid()).map if sum(map(len, columns)) > 400_000 else map)(convert, columns))


@dataclasses.dataclass(frozen=True)
class Cells:
    """A rectangle of trimmed text, cut from a document's text after ``start``, less the rows ``above`` it."""

    document: Document
    start: int
    separator: str
    width: int
    comments: list[str]
    notes: tuple[str, ...]
    table: pa.Table = None
    above: int = 0

    def __len__(self) -> int:
        return len(self.table)

    @functools.cached_property
    def columns(self) -> list[Column]:
        """Each column's cells."""
        return list(self.table.columns)

    @functools.cached_property
    def first(self) -> Row:
        """The first row."""
        return [column[0].as_py() for column in self.columns]

    @functools.cached_property
    def has_plain_points(self) -> bool:
        """Whether nothing suggests a spreadsheet that writes 1234.5 as 1.234,5."""
        if (mark := self.document.format.decimal) or self.separator == ";":
            return mark == "."
        may_hold_commas = self.holds('"' if self.separator == "," else ",")
        return not (may_hold_commas and matches(joined(self.table[:200].columns), r"^[-+]?[\d.]+,\d+$").any())

    def seen(self, position: int, start: int = 0, stop: int = 200) -> set[str]:
        """Return the distinct cells in the first rows of a column."""
        return set(self.columns[position][start:stop].unique().to_pylist())

    def holds(self, characters: str) -> bool:
        """Return whether any of the characters occurs in the text."""
        return any(self.document.text.find(character, self.start) >= 0 for character in characters)

    def line(self, row: int | np.integer) -> int:
        """Return the line of the file on which a row starts. This is slow, and meant for messages."""
        return next(itertools.islice(_row_starts(self), self.above + int(row), None))

    def part(self, start: int, stop: int | None = None, *notes: str) -> "Cells":
        """Return a run of rows, with more notes."""
        table, above = self.table[start:stop], self.above + range(len(self))[start:].start
        return dataclasses.replace(self, table=table, above=above, notes=self.notes + notes)

    def below_header(self) -> "Cells":
        """Return the rows after the first, none of which may repeat it."""
        body, same = self.part(1), np.ones(len(self) - 1, dtype=bool)
        for position, name in enumerate(self.first):
            if not (same := same & among(body.table[position], [name])).any():
                return body
        if all(map(is_number, filter(None, self.first))):
            return body
        raise ValueError(f"Line {body.line(same.argmax())} repeats the header, as in two files joined. Remove it.")

    def commented_header(self) -> Row | None:
        """Return the last comment above the table as column names, if it has a word for each column."""
        names = split(self.comments[-1].lstrip("#% "), self.separator) if self.comments else []
        return names if len(names) == len(self.columns) and not any(map(is_number, names)) else None


def read_cells(document: Document, is_header: HeaderTest) -> Cells:
    """Return the table in a document, without its title, comments, empty rows and empty columns."""
    text, options, notes, labels = document
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', text)
    head, comments = layout.first_lines(text, options.skip or bool(declared), options.comments is not False)
    separator = options.separator or (declared and declared[1]) or layout.find_separator(head)
    if options.comments is None and separator != " " and comments and comments[-1][0].startswith(f"#{separator}"):
        head.insert(0, comments.pop())  # Forms call their column of ids "#".
    rows = [split(line[0], separator) for line in head]
    if options.comments is None and not is_number(rows[-1][0]) and ("#" in text or "%" in text):
        _check_comments(f"\n{text}", options.skip or 0, usual_width(rows), separator, is_header)
    is_qualtrics = any("ImportId" in line[0] for line in head[1:3])  # Its column names would pass for a title.
    top = 0 if options.skip is not None or is_qualtrics else layout.find_start(rows, head, is_header)
    notes += (f"{SEPARATORS.get(separator, repr(separator))}-separated",) * (labels is None)
    notes += (f"the title above line {layout.line_number(head[top])} left out",) * (top > 0)
    first, rows, width = head[top], rows[top:], usual_width(rows[top:])
    if width > MAX_COLUMNS:
        raise ValueError(f"It has {width:,} columns, more than the limit of {MAX_COLUMNS:,}.")
    if len(rows[0]) != width or first["comment"]:
        text = f"{text[: first.start()]}{_fitted(head[top:], rows, separator, is_header)}\n{text[first.end() :]}"
    cells = Cells(
        document._replace(text=text), first.start(), separator, width, [c[0].strip() for c in comments], notes
    )
    # Most files need no tidying.
    is_untidy = (
        width == 1
        or cells.holds("#%\u00a0" + "\t" * (separator == " "))
        or (cells.holds('"') and cells.holds(" ") and f'{separator} "' in text)
    )
    if is_untidy or not (table := _cut(cells, thorough=False)):
        table = _cut(cells := _tidied(cells), thorough=True)
    blank = [str(at) for at in range(width) if not any(rows[0][at : at + 1]) and among(table[at], [""]).all()]
    if not (table := table.drop_columns(blank)).num_columns:
        raise ValueError("It holds no data.")
    return dataclasses.replace(cells, table=table)


def _fitted(lines: list[Line], rows: list[Row], separator: str, is_header: HeaderTest) -> str:
    """Return a first line that is not like the rest, mended if the reason is plain."""
    (header, *body), width = rows, usual_width(rows)
    line, labels = re.sub(f"^#(?={re.escape(separator)})", '"#"', lines[0][0][:-1]), [row[0] for row in body]
    if len(header) > width or not any(any(row[len(header) :]) for row in body):
        return line.rstrip(f"{separator} ") if len(header) > width else line + separator * (width - len(header))
    # R writes no heading above its row names.
    is_from_r = lines[1][0].startswith('"') or (separator == "\t" and not is_header(header))
    is_named = len(set(labels)) == len(labels) and (is_from_r or header[: len(labels)] == labels[: len(header)])
    return f'""{separator}{line.lstrip()}' if is_named and len(header) == width - 1 > 1 else line


def _check_comments(text: str, skip: int, width: int, separator: str, is_header: HeaderTest) -> None:
    """Refuse to drop, as comments, lines that may be rows whose first cell is a hashtag or the like."""
    for found in itertools.islice(re.finditer(rf"\n[ \t]*(?={COMMENT})([#%][^\s#%,;].*)", text), 1000):
        row = split(found[1], separator)
        if len(row) == width and not is_header([row[0][1:], *row[1:]]) and layout.line_number(found) > skip:
            raise ValueError(
                f"Line {layout.line_number(found)} may be a comment, or a row that starts with {row[0]!r}. "
                f"Pass {option('comments', True)} or {option('comments', False)}."
            )


def _tidied(cells: Cells) -> Cells:
    """Blank the comments and empty rows, and take out the spaces that Arrow would take for cells."""
    whole, no_row = cells.document.text, EMPTY if cells.document.format.comments is False else f"{COMMENT}|{EMPTY}"
    text = re.sub(f"\n(?:{no_row})(?=\n)", "\n", f"\n{whole[cells.start :]}".replace("\u00a0", " "))
    if cells.separator == " ":
        text = re.sub("  +", " ", text.replace("\t", " ")).replace("\n ", "\n").replace(" \n", "\n")
    elif ' "' in text:
        text = re.sub(f'([\n{re.escape(cells.separator)}]) +"', r'\1"', text)
    return dataclasses.replace(cells, document=cells.document._replace(text=whole[: cells.start] + text[1:]))


def _cut(cells: Cells, thorough: bool) -> pa.Table:
    """Return the table, or None unless each line is a row. If ``thorough``, name the fault instead."""
    text, names = cells.document.text, list(map(str, range(cells.width)))
    is_quoted = text.find('"', text.index("\n", cells.start)) > 0
    require_memory(40 * text.count("\n") if len(text) > 2**25 else 0, "Its lines", "Read a part of it.")
    # A copy, since Arrow's threads must hold no Python object: releasing one while Python exits aborts the process.
    content = pa.scalar(text, pa.large_string()).as_buffer().slice(len(text[: cells.start].encode()))
    block = max(layout.MAX_LINE_BYTES if thorough else 2**20, min(1000 * cells.width, 2**26))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=content.size > block, block_size=block),
            pyarrow.csv.ParseOptions(delimiter=cells.separator, newlines_in_values=thorough and is_quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        table = None
    # Arrow does not say where a fault is, and lets a stray quotation mark swallow rows.
    pieces = (chunk.buffers()[2] for column in table.columns for chunk in column.chunks) if table else ()
    is_doubtful = not table or (is_quoted and any(b"\n" in piece.to_pybytes() for piece in pieces if piece))
    if is_doubtful and thorough and sum(1 for _ in _row_starts(cells)) != len(table or ()):
        raise ValueError("Its rows cannot be cut into columns. Look for a stray quotation mark.")
    if table and cells.holds(_PADDING if cells.holds('"') else _PADDING.replace(cells.separator, "")):
        table = pa.table(for_each(lambda column: pc.utf8_trim(column, _PADDING), table.columns), names)
    # Stray spaces and empty rows show as empty cells.
    checked = () if is_doubtful or thorough else table.columns if cells.separator == " " else [table[0][1:]]
    has_gaps = any(not np.asarray(pc.binary_length(column)).all() for column in checked)
    return None if (is_doubtful and not thorough) or has_gaps else table


def _row_starts(cells: Cells) -> Iterator[int]:
    """Go through the rows one by one, to find the line on which each starts and to name a faulty one."""
    text, number = cells.document.text, (first := cells.document.text.count("\n", 0, cells.start) + 1)
    lines = (layout.checked(line)[0] for line in re.compile(".*\n").finditer(text, cells.start))
    try:
        for row in (reader := csv.reader(lines, delimiter=cells.separator, strict=True)):
            if row and len(row) != cells.width:
                fault = f"Line {number} has {counted(len(row), 'value')} where other lines have {cells.width}"
                raise layout.RaggedError(f"{fault}: {cells.separator.join(row)[:60]!r}. Mend it, or start it with #.")
            yield from [number] * bool(row)
            number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"Line {number} has a stray quotation mark, or a very long cell ({error}).") from None
