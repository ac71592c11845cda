"""What a column of text holds: numbers, labels or words."""

import functools
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import option, unknown
from ..core.types import Array, FloatArray, Label
from .cells import Cells, Column, among, for_each, joined, matches
from .layout import is_number

_MISSING = {"", "na", "n/a", "<na>", "nan", "null", ".", "#n/a", "#null!"}
#: Among words, these may be answers.
_MISSING_AMONG_NUMBERS = ("none", "-", "--", "?", "n.a.", "missing")
_MISSING_CODES = {-99, -999, -9999, 999, 9999, 99999}
_ANSWERS = {"yes", "no", "true", "false"}
_SPACES = r" \x{a0}\x{202f}'’"
_SPELLINGS = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
#: Matches an integer as Python prints it: 7, but not 007, +7 or 7.0.
is_integer = re.compile(r"0|-?[1-9][0-9]{0,99}").fullmatch


@functools.lru_cache(4096, typed=True)
def key(name: object) -> str:
    """Return a column's name without regard to case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def column_position(names: Sequence[object], wanted: object) -> int:
    """Return the position of the column with this name: exactly, or else in any case and spacing."""
    for spell in (str, lambda name: str(name).strip().casefold(), key):
        if len(found := [position for position, name in enumerate(names) if spell(name) == spell(wanted)]) == 1:
            return found[0]
    raise unknown("column", wanted, names)


def without_exponents(ids: list[str]) -> list[str]:
    """Return whole numbers in digits, where R has written 100000 as 1e+05. Among other text, such an id is a word."""
    if "e+" not in "".join(ids):
        return ids
    plain = [f"{Decimal(c).normalize():f}" if re.fullmatch(r"-?\d(\.\d+)?e\+(0\d|1[0-4])", c) else c for c in ids]
    return plain if all(map(is_integer, plain)) else ids


def as_labels(ids: Sequence[str]) -> list[Label]:
    """Return ints if every id is a canonical integer, and otherwise the text."""
    if (are_integers := all(map(is_integer, ids))) or "'" not in "".join(ids):
        return list(map(int, ids) if are_integers else ids)
    # The apostrophe is how this package and spreadsheets keep a label from running as a formula.
    plain = [cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell for cell in ids]
    return list(plain if len(set(plain)) == len(set(ids)) else ids)


def is_missing(cells: Cells, cell: str) -> bool:
    """Return whether a cell stands for a missing value."""
    return cell.casefold() in _MISSING or cell.casefold() in map(str.casefold, cells.document.format.missing)


def cast(column: Column, kind: pa.DataType) -> Column | None:
    """Return a column as finite numbers of this type, if Arrow can read each cell as one."""
    try:
        # A cast that fails is slow, so the first cells go ahead.
        numbers = (len(column) < 2000 or column[:50].cast(kind)) and column.cast(kind)
    except pa.ArrowInvalid:
        return None
    return numbers if kind == pa.int64() or np.isfinite(pc.sum(numbers, min_count=0).as_py()) else None


def as_numbers(cells: Cells, column: Column) -> FloatArray:
    """Return a column as floats, with NaN for whatever is no finite number, or refuse a 1,234 that nothing settles."""
    if cells.has_plain_points and (plain := cast(column, pa.float64())) is not None:
        return np.asarray(plain)
    spelled = pc.replace_substring(distinct := column.unique(), "−", "-")
    mark = cells.document.format.decimal or _decimal_mark(cells, spelled)
    digits = pc.replace_substring_regex(spelled, f"[{'.' if mark == ',' else ','}{_SPACES}]", "")
    digits = pc.if_else(matches(spelled, _SPELLINGS[mark]), pc.replace_substring(digits, ",", "."), "nan")
    numbers = np.asarray(digits.cast(pa.float64()).take(pc.index_in(column, distinct)))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _decimal_mark(cells: Cells, spelled: Column) -> str:
    """Return the mark that alone explains some cells: of this column, or else of the table."""
    point, comma = (matches(spelled, _SPELLINGS[mark]) for mark in ".,")
    doubtful = spelled.filter(point & comma & matches(spelled, "," if cells.has_plain_points else "[.,]"))
    if len(doubtful) and (point == comma).all():
        point, comma = (matches(joined(cells.table[:1000].columns), _SPELLINGS[mark]) for mark in ".,")
    if len(doubtful) and (point > comma).any() == (comma > point).any():
        raise ValueError(
            f"The mark in {doubtful[0].as_py()!r} may set off decimals or thousands. "
            f"Pass {option('decimal', ',')} or {option('decimal', '.')}."
        )
    return "," if comma.sum() > point.sum() else "."


def as_values(cells: Cells, names: Mapping[int, Label], words: bool | None = None) -> list[Column]:
    """Return the columns at these positions as integers, floats, ordered categories or text, with nulls for gaps.

    ``words`` says whether a column may hold any. By default it may, unless it is mostly numbers.
    """

    def scan(column: Column) -> Column:
        numbers = None
        if not (any(cells.document.format.missing) or cells.document.labels) and is_number(column[0].as_py()):
            numbers = cast(column, pa.int64()) if is_integer(column[0].as_py()) else None
            numbers = cast(column, pa.float64()) if numbers is None and cells.has_plain_points else numbers
        return column.combine_chunks().dictionary_encode() if numbers is None else numbers

    values = for_each(scan, [cells.columns[at] for at in names])
    for place, ((at, name), found) in enumerate(zip(names.items(), values, strict=True)):
        if isinstance(found, pa.DictionaryArray):
            meanings = _meanings(cells, name, found, words)
            values[place] = cells.columns[at] if meanings.equals(found.dictionary) else meanings.take(found.indices)
        if values[place].type in (pa.int64(), pa.float64()) and "" not in cells.document.format.missing:
            _check_codes(cells, name, np.asarray(values[place]))
    return values


def _check_codes(cells: Cells, name: Label, numbers: Array) -> None:
    """Refuse a code for no answer, such as −99, that has not the sign or the size of a column's other numbers."""
    for code in {np.fmin.reduce(numbers), np.fmax.reduce(numbers)} & _MISSING_CODES:
        others = numbers[np.isfinite(numbers) & (numbers != code)]
        if len(others) and (code < 0 <= others.min() or 4 * np.abs(others).max() < abs(code)):
            gap, value = (option("missing", [*cells.document.format.missing, word]) for word in (f"{code:g}", ""))
            raise ValueError(
                f"Line {cells.line(np.argmax(numbers == code))} has {code:g} in column {name!r}, far from the rest. "
                f"If it means no answer, pass {gap}; if it is a value, {value}."
            )


def _meanings(cells: Cells, name: Label, column: pa.DictionaryArray, words: bool | None) -> pa.Array:
    """Return the value of each of a column's distinct cells."""
    distinct, declared = column.dictionary, cells.document.format.missing
    if (labels := (cells.document.labels or {}).get(str(name))) == {} and words is not False:
        return pa.array(distinct.to_pylist(), mask=among(distinct, ["", *declared]))
    absent = among(lower := pc.utf8_lower(distinct), [*_MISSING, *map(str.lower, declared)])
    blank, numbers = absent | among(lower, _MISSING_AMONG_NUMBERS), np.full(len(distinct), np.nan)
    if not blank.all() and not pc.all(pc.utf8_is_alpha(filled := distinct.filter(~blank))).as_py():
        numbers[~blank] = as_numbers(cells, filled)
    codes: list[float | str] = [float(code) for code in declared if re.fullmatch(r"-?\d+(\.\d+)?", code)]
    codes += [code for code, label in (labels or {}).items() if key(label) in map(key, declared) and code != label]
    blank |= bool(codes) and np.isin(numbers, codes)
    numbers[blank] = np.nan
    if labels:
        levels = pa.array(
            dict.fromkeys(v for c, v in labels.items() if c not in codes and c not in declared), pa.string()
        )
        found = pa.array(
            [labels.get(text, labels.get(code)) for text, code in zip(distinct.to_pylist(), numbers, strict=True)],
            pa.string(),
        )
        if (np.asarray((places := pc.index_in(found, levels)).is_valid()) | blank).all():
            return pa.DictionaryArray.from_arrays(places, levels, ordered=True)
    if not (is_word := np.isnan(numbers) & ~blank).any() and (not blank.all() or absent.all()):
        integers = None if blank.any() else cast(distinct, pa.int64())
        return pa.array(numbers, from_pandas=True) if integers is None else integers
    texts = distinct.to_pylist()
    # An accountant's (0.5) is meant as a number.
    is_prose = is_word & [not (text[:1] == "(" and is_number(text.strip("()"))) for text in texts]
    counts = np.ones(len(texts)) if (is_prose | blank).all() else np.bincount(column.indices)
    if is_word.any() and not words and (words is False or counts[is_prose].sum() < counts[~is_prose & ~blank].sum()):
        word, row = texts[first := is_word.argmax()], np.argmax(np.asarray(column.indices) == first)
        remedy = (
            f"Mend it, or pass {option('missing', [*declared, word])} or {option('text', [name])}"
            if is_prose[first]
            else ""
        )
        place = f"Line {cells.line(row)} has {word[:60]!r} in column {name!r}, where a number belongs"
        raise ValueError(f"{place}. {remedy or 'Write a negative number with a minus sign'}.")
    spelling = {text.casefold(): text for text, gone in zip(texts[::-1], absent[::-1], strict=True) if not gone}
    # Two answers get one spelling each. Alone, "a" and "A" are two answers.
    if len(spelling) == 2 or spelling.keys() <= _ANSWERS:
        texts = [low if (low := text.casefold()) in _ANSWERS else spelling.get(low, text) for text in texts]
    return pa.array(texts, mask=absent)
