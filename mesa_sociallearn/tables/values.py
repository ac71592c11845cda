"""What a column of text holds: numbers, labels or words."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import option, unknown
from ..core.types import Array, BoolArray, FloatArray, IntArray, Label
from .cells import Cells
from .lines import BLOCK, Column, encode, mask, matches

_MISSING = ("", "na", "n/a", "<na>", "nan", "null", ".", "#n/a", "#null!")
#: Among words, these may be answers.
_MISSING_AMONG_NUMBERS = ("none", "-", "--", "?", "n.a.", "missing")
_ANSWERS = {"yes", "no", "true", "false"}
_SPACES = r" \x{a0}\x{202f}'’"
_SPELLINGS = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


def key(name: object) -> str:
    """Return a column's name without regard to case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def column_position(names: Sequence[object], wanted: object) -> int:
    """Return the position of the column with this name: exactly, or else in any case and spacing."""
    for spell in (str, lambda name: str(name).strip().casefold(), key):
        found = [position for position, name in enumerate(names) if spell(name) == spell(wanted)]
        if len(found) == 1:
            return found[0]
    raise unknown("column", wanted, names)


def is_integer(cell: str) -> bool:
    """Return whether a cell is an integer as Python prints it: 7, but not 007, +7 or 7.0."""
    return _CANONICAL_INTEGER.fullmatch(cell) is not None


def as_labels(ids: Sequence[str]) -> list[Label]:
    """Return ints if every id is a canonical integer, and otherwise the text."""
    if all(map(is_integer, ids)):
        return [int(cell) for cell in ids]
    # The apostrophe is how this package and spreadsheets keep a label from running as a formula.
    plain = [cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell for cell in ids]
    return plain if len(set(plain)) == len(set(ids)) else list(ids)


def as_integers(column: Column) -> IntArray | None:
    """Return a column as 64-bit integers if each cell is a canonical one."""
    if len(column) and not is_integer(column[0].as_py()):
        return None
    integers = np.empty(len(column), dtype=np.int64)
    for start in range(0, len(column), BLOCK):
        block = column[start : start + BLOCK]
        try:
            numbers = pc.cast(block, pa.int64())
        except pa.ArrowInvalid:
            return None
        if not pc.cast(numbers, pa.string()).equals(block):
            return None
        integers[start : start + BLOCK] = numbers.to_numpy()
    return integers


def is_missing(cells: Cells, column: Column, more: Sequence[str] = ()) -> BoolArray:
    """Return which cells stand for a missing value."""
    words = [word.casefold() for word in (*_MISSING, *more, *cells.format.missing)]
    return mask(pc.is_in(pc.utf8_lower(column), pa.array(words)))


def as_numbers(cells: Cells, column: Column) -> FloatArray:
    """Return a column of these cells as floats, with NaN for whatever is not a finite number.

    Raises:
        ValueError: If nothing in the table says whether 1,234 or 1.234 is above a thousand.
    """
    if (plain := _plain_numbers(cells, column)) is not None:
        return plain
    distinct, codes = encode(column)
    spelled = pc.replace_substring(distinct, "−", "-")
    mark = cells.format.decimal or _decimal_mark(cells, spelled)
    digits = pc.replace_substring_regex(spelled, f"[{'.' if mark == ',' else ','}{_SPACES}]", "")
    digits = pc.if_else(matches(spelled, _SPELLINGS[mark]), pc.replace_substring(digits, ",", "."), "nan")
    numbers = np.asarray(pc.cast(digits, pa.float64()))
    return np.where(np.isfinite(numbers), numbers, np.nan)[codes]


def _plain_numbers(cells: Cells, column: Column) -> FloatArray | None:
    """Return a column as floats if it holds only finite numbers, whose points cannot set off thousands."""
    if cells.format.decimal == "," or (cells.format.decimal is None and cells.may_have_decimal_commas):
        return None
    try:
        numbers = np.array(pc.cast(column, pa.float64()), dtype=np.float64)
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _evidence(column: Column) -> tuple[int, int, BoolArray]:
    """Count the cells that only a decimal point explains and only a decimal comma, and mark those that both do."""
    point, comma = (matches(column, _SPELLINGS[mark]) for mark in ".,")
    return int((point & ~comma).sum()), int((comma & ~point).sum()), point & comma


def _decimal_mark(cells: Cells, spelled: Column) -> str:
    points, commas, either = _evidence(spelled)
    doubtful = spelled.filter(either & matches(spelled, "[.,]" if cells.may_have_decimal_commas else ","))
    if len(doubtful) and not points and not commas:
        points, commas, _ = _evidence(pa.concat_arrays([column[:1000] for column in cells.columns]))
    if len(doubtful) and bool(points) == bool(commas):
        raise ValueError(
            f"The mark in {doubtful[0].as_py()!r} may set off decimals or thousands. "
            f"Pass {option('decimal', ',')} or {option('decimal', '.')}."
        )
    return "," if commas > points else "."


def as_values(cells: Cells, position: int, name: Label, *, strict: bool = True) -> Array:
    """Return a column as integers, as floats, or as objects that are text; missing values are NaN.

    Raises:
        ValueError: If ``strict``, and a column that is mostly numbers holds something else.
    """
    column = cells.columns[position]
    if "." in column[0].as_py() and not cells.format.missing and (plain := _plain_numbers(cells, column)) is not None:
        return plain
    distinct, codes = encode(column)
    if not cells.format.missing and (integers := as_integers(distinct)) is not None:
        return integers[codes]
    absent = is_missing(cells, distinct, _MISSING_AMONG_NUMBERS)
    numbers = np.where(absent, np.nan, as_numbers(cells, distinct))
    words = np.isnan(numbers) & ~absent
    if not words.any() and (not absent.all() or is_missing(cells, distinct).all()):
        integers = None if absent.any() else as_integers(distinct)
        return (numbers if integers is None else integers)[codes]
    if strict and words[codes].sum() < np.isfinite(numbers)[codes].sum():
        row = int(words[codes].argmax())
        word = distinct[codes[row]].as_py()
        raise ValueError(
            f"Line {cells.lines[row]} has {word[:60]!r} in column {name!r}, which otherwise holds numbers. Mend it, "
            f"name it as a missing value with {option('missing')}, or keep the column as words with "
            f"{option('text')}."
        )
    return _spelled_alike(distinct.to_pylist(), is_missing(cells, distinct))[codes]


def _spelled_alike(words: list[str], absent: BoolArray) -> Array:
    """Return the words, with one spelling for each answer if there are only two answers."""
    spelling = {word.casefold(): word for word, gone in zip(words[::-1], absent[::-1], strict=True) if not gone}
    # Alone, "a" and "A" are two answers.
    if len(spelling) == 2 or spelling.keys() <= _ANSWERS:
        words = [low if (low := word.casefold()) in _ANSWERS else spelling.get(low, word) for word in words]
    values = np.array(words, dtype=object)
    values[absent] = np.nan
    return values
