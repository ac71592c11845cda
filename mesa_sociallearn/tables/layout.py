"""Where the table is in a file, judged by its first lines: its separator, its comments, and the title above it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..core.errors import counted, option
from .options import SEPARATORS

Row: TypeAlias = list[str]
Line: TypeAlias = re.Match[str]
HeaderTest: TypeAlias = Callable[[Row], bool]

COMMENT = r"[ \t]*(?!#(?:N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!))[#%].*"
# Bare separators are a spreadsheet's empty row, and backticks the fence around a table copied from Markdown.
EMPTY = r'(?:```\w*|(?:[\0-\t\v- ,;|\xa0\u2000-\u200f\u3000\ufeff]|"")++)'
# A quoted cell may run over several lines.
_LINE = re.compile(
    rf'(?:(?P<comment>{COMMENT})|(?P<empty>{EMPTY}?)|(?:[^"\n]++|(?<![^,;\t\n])"[^"]*"(?=["\n,;\t])|")*+)\n'
)
MAX_LINE_BYTES, _MOST_TITLE_ROWS = 4_000_000, 12
_NUMBER = re.compile(r"[-+−]?((\d{1,3}([.,' \u00a0\u202f]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


class RaggedError(ValueError):
    """Rows that differ in width."""


def is_number(cell: str) -> bool:
    """Return whether a cell is a number in any spelling."""
    return _NUMBER.fullmatch(cell) is not None


def is_numbering(row: Row) -> bool:
    """Return whether a row counts up from 0 or from 1."""
    return any(all(cell == str(number) for number, cell in enumerate(row, start)) for start in (0, 1))


def line_number(line: Line) -> int:
    """Return a line's number, counted from 1."""
    return line.string.count("\n", 0, line.start()) + 1


def checked(line: Line) -> Line:
    """Return a line, unless it is too long."""
    if line.end() - line.start() > MAX_LINE_BYTES:
        raise ValueError(f"Line {line_number(line)} is longer than the limit of {MAX_LINE_BYTES / 1e6:g} MB.")
    return line


def first_lines(text: str, skip: int, has_comments: bool) -> tuple[list[Line], list[Line]]:
    """Return enough rows to tell the layout by, as they are written, and the comments above them."""
    head, comments = list[Line](), list[Line]()
    for line in _LINE.finditer(text, len(text) - len(text.split("\n", skip)[-1])):
        if line["comment"] and has_comments:
            comments += [line] * (not head)
        elif line["empty"] is None:
            head.append(checked(line))
            if len(head) >= (40 if len(line[0]) < 100 else 16 if len(line[0]) < 10_000 else 4):
                break
    if not head:
        hint = f" If its lines that start with # or % are data, pass {option('comments', False)}." if comments else ""
        raise ValueError(f"It holds no data.{hint}")
    return head, comments


def split(line: str, separator: str) -> Row:
    """Return the trimmed cells of one line."""
    if '"' not in line or len(line) > csv.field_size_limit():
        return line.split() if separator == " " else list(map(str.strip, line.split(separator)))
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))


def find_separator(head: Sequence[Line]) -> str:
    """Return the separator of a file's first lines, unless cutting at it leaves cells that look like several values."""

    def agreed(lines: list[str]) -> str | None:
        counts = {mark: Counter([line.count(mark) for line in lines]) for mark in SEPARATORS if mark in text}
        most = {mark: max(seen[count] * bool(count) for count in seen) for mark, seen in counts.items()}
        return next((mark for mark in most if most[mark] == max(most.values()) >= 0.9 * len(lines)), None)

    # Quoted text and padding say nothing about the separator.
    text = re.sub(r'"[^"]*"', "x", "".join(line[0] for line in head))
    bare = re.sub(r" +(?=[\t;,|\n ])|(?<=[\t;,|\n]) +", "", text).strip(" \n").split("\n")
    # The lower lines are asked when a title spoils the whole, and the first if ragged rows hide the separator.
    separator = agreed(bare) or agreed(bare[len(bare) // 2 :]) or agreed(bare[-2:])
    separator = separator or (all(len(line.split()) == 1 for line in bare) and agreed(bare[:1])) or " "
    rows = (split(line, separator) for line in bare)
    if separator != " ":
        doubtful = all(len(row) > 1 and re.search(r"\s-?\d+$", row[0]) and is_number(row[1]) for row in rows)
    elif doubtful := ("," in text or ";" in text) and not (re.fullmatch(r"[\w ]+", bare[0]) and agreed(bare) == " "):
        doubtful = 2 * sum(any(re.search("[,;]", c) and not is_number(c) for c in row) for row in rows) > len(bare)
    if doubtful:
        raise ValueError(
            f"Lines such as {head[-1][0].strip()[:60]!r} can be cut into columns in more than one way. "
            f"Pass {option('separator')}: comma, semicolon, tab or space."
        )
    return separator


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells; of two, the later."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _is_words(row: Row) -> bool:
    return len(set(cells := list(filter(None, row)))) == len(cells) and not any(map(is_number, cells))


def find_start(rows: Sequence[Row], lines: Sequence[Line], is_header: HeaderTest) -> int:
    """Return the position of the table's first row, below any title. A row that may be data is never passed over."""
    width, filled = usual_width(rows), [len(row) - row.count("") for row in rows]
    used = sum(map(any, zip(*(row for row in rows if len(row) == width), strict=True)))
    is_apart = [0 < at < len(lines) and lines[at].start() > lines[at - 1].end() for at in range(len(lines) + 1)]

    def recurs(cells: Row, below: int) -> bool:  # As data does, and names do not.
        return any(not set(filter(None, cells)).isdisjoint(row) for row in rows[below + 1 :])

    def is_heading(at: int) -> bool:
        is_new = _is_words(row := rows[at]) and (not row[0] or not recurs(row, at))
        return is_header(row) or (len(row) == width and filled[at] >= used - 1 and is_new)

    def is_full(at: int) -> bool:  # Above row names, pandas leaves a cell empty and R one out.
        row, count, labels = rows[at], filled[at], [other[0] for other in rows[at + 1 :]]
        if len(row) == width:
            return count >= used - (not row[0]) or (2 * count > used and not _is_words(row))
        if count == width - 1 > 1 and labels and count != used:
            return row[: len(labels)] == labels[:count] or (
                _is_words(row) and not (is_apart[at + 1] or is_heading(at + 1))
            )
        return count == used > 1 and all(row[:count]) and not is_number(row[0])

    def ends_wide_title(at: int, above: Sequence[Row]) -> bool:  # Only the header below gives such a title away.
        if not (is_apart[at] or is_header(rows[at])) or any(recurs(row[:1], at) for row in above):
            return False
        if is_header(rows[at]):
            return not recurs(rows[at], at)
        columns = list(zip(*rows[at + 1 :], strict=False))
        has_numbers = any(2 * sum(map(is_number, column)) > len(column) > 1 for column in columns)
        has_answers = len(rows) > at + 5 and all(len(set(column)) < 4 for column in columns[1:])
        is_table = has_numbers or (has_answers and not any(recurs(row, at) for row in above))
        return is_table and all(map(_is_words, above)) and is_heading(at)

    start = next(filter(is_full, range(len(rows))), 0)
    for at in range(start + 1, min(len(rows), _MOST_TITLE_ROWS)):
        if all(map(is_number, filter(None, rows[at - 1]))) or is_header(rows[start]):
            break
        start = at if len(rows[at]) == width and ends_wide_title(at, rows[start:at]) else start
    for at in range(start):
        is_title = is_heading(start) or (is_apart[start] and not 1 < filled[at] <= width)
        is_data = 2 * sum(recurs([cell], at) for cell in rows[at]) > filled[at] > 1 and not is_header(rows[start])
        if not is_title or is_data or all(map(is_number, filter(None, rows[at]))):
            raise RaggedError(
                f"Line {line_number(lines[at])} has {counted(filled[at], 'value')} where the rows below have {used}. "
                f"Mend it, or, if it is a title, pass {option('skip', line_number(lines[start]) - 1)}."
            )
    return start
