"""Where the table is in a file: its separator, its comments, and the title above it."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..core.errors import check_choice, check_count

Row: TypeAlias = list[str]
HeaderTest: TypeAlias = Callable[[Row], bool]

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\u00a0\u202f]*([eE][-+]?\d+)?")


@dataclasses.dataclass(frozen=True)
class TableFormat:
    """What a caller says about a file. Whatever is ``None`` is worked out, or refused if the file is ambiguous.

    Attributes:
        separator: One character, or "comma", "semicolon", "tab", "bar" or "space" (any run of spaces and tabs).
        decimal: "." or ",".
        encoding: A codec's name, for files that are not UTF-8, UTF-16 or Windows-1252.
        header: Whether the first row names the columns.
        skip: The number of lines above the table.
        sheet: The name of a workbook's sheet.
        comments: Whether lines that start with # or % are comments.
        missing: More spellings of a missing value, such as "-99".
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    comments: bool | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            characters = {name: character for character, name in SEPARATORS.items()} | {r"\t": "\t"}
            check_choice("separator", self.separator, characters)
            object.__setattr__(self, "separator", characters[self.separator])
        check_choice("decimal mark", self.decimal, (".", ",", None))
        if not isinstance(self.header, bool | None):
            raise ValueError(f"header must be True or False, not {self.header!r}. To pass over lines, use skip=.")
        if self.skip is not None:
            check_count("skip", self.skip, least=0)
        words = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(str(word) for word in words))


def is_number(cell: str) -> bool:
    """Return whether a cell is a number in any spelling."""
    return _NUMBER.fullmatch(cell) is not None


def split(line: str, separator: str) -> Row:
    """Return the trimmed cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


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
    width = usual_width(rows)
    used = len({column for row in rows if len(row) == width for column, cell in enumerate(row) if cell})

    def is_full(position: int) -> bool:
        row = rows[position]
        # Row names have no heading: pandas leaves that cell empty, and R leaves it out.
        headless = len(row) == width - 1 > 1 and _is_words(row) and all(row) and not is_apart(position + 1)
        if len(row) != width:
            return headless and not (position + 1 < len(rows) and is_heading(position + 1))
        return len(_filled(row)) >= used - (not row[0]) or (2 * len(_filled(row)) > used and not _is_words(row))

    def is_apart(position: int) -> bool:
        return 0 < position < len(rows) and lines[position] > lines[position - 1] + 1

    def is_heading(position: int) -> bool:
        row, below = rows[position], rows[position + 1 :]
        if len(row) != width or len(_filled(row)) < used - 1 or not _is_words(row):
            return is_header(row)
        repeated = any(cell and cell in other for other in below for cell in row)
        return is_header(row) or (not repeated and not all(map(_is_words, below[:1])))

    def is_data(row: Row) -> bool:
        return len(row) == width and used > 1 and all(map(is_number, _filled(row))) and len(_filled(row)) > 1

    start = next((position for position in range(len(rows)) if is_full(position)), 0)
    for position in range(start + 1, min(len(rows), 12)):
        if is_header(rows[start]) or is_data(rows[position - 1]):
            break
        above = rows[start:position]
        is_titled = is_apart(position) and all(_is_words(row) for row in above) and is_heading(position)
        if len(rows[position]) == width and (is_header(rows[position]) or is_titled):
            start = position
    for position, row in enumerate(rows[:start]):
        cells = _filled(row)
        is_title = is_heading(start) or (is_apart(start) and (len(cells) == 1 or len(cells) > width))
        if not is_title or all(map(is_number, cells)):
            raise ValueError(
                f"Line {lines[position]} has {len(cells)} of the {used} values of the rows below it. Complete it, or, "
                f"if it is a title, pass skip={lines[start] - 1} (--skip); if it is not, pass skip=0."
            )
    return start
