"""Reading users' two-valued data as spins of ±1, and saying how it was read."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...core.errors import check_number, counted, listing, option, unknown
from ...core.types import Array, Label
from .codes import lone_code, numeric_codes, worded_codes
from .columns import Column, as_columns, history_notes, id_columns, labelled
from .columns import Table as Table
from .missing import check_policy, usable_rows

Threshold: TypeAlias = float | str | None
Thresholds: TypeAlias = Threshold | Mapping[Label, float | str]

_WORDS = {**dict.fromkeys(("yes", "y", "true", "t"), 1.0), **dict.fromkeys(("no", "n", "false", "f"), 0.0)}
_BLANKS = frozenset(("", "na", "n/a", "nan", "null", ".", "#n/a", "#null!"))


@dataclasses.dataclass(frozen=True)
class BinaryData:
    """The rows and columns of a table that a fit uses, as spins.

    Attributes:
        names: The columns used.
        spins: ±1, shaped (columns, rows), or 0 for an answer that is to be imputed.
        coding: For each column, which values became +1 and −1.
        rows_given: The number of rows before incomplete ones were dropped.
        ids: The columns set aside because they identify rows.
        notes: Warnings about the rows and columns that were left out.
    """

    names: list[Label]
    spins: Array
    coding: dict[Label, str]
    rows_given: int
    ids: list[Label]
    notes: tuple[str, ...] = ()

    def report(self) -> list[str]:
        """Return lines that state the rows used and the coding."""
        used = self.spins.shape[1]
        dropped = f" ({self.rows_given - used:,} dropped for missing values)" if used < self.rows_given else ""
        lines = [f"Rows used: {used:,} of {self.rows_given:,}{dropped}"]
        if gaps := self.spins.size - np.count_nonzero(self.spins):
            lines.append(f"Imputed: {counted(gaps, 'answer')} in {counted(np.sum(~self.spins.all(axis=0)), 'row')}")
        columns: dict[str, list[Label]] = {}
        for name, coding in self.coding.items():
            columns.setdefault(coding, []).append(name)
        for coding, names in columns.items():
            lines.append(f"Coding: {coding}" + (f" in {listing(names, 4)}" if len(columns) > 1 else ""))
        if self.ids:
            lines.append(f"Set aside as row labels: {listing(self.ids)}")
        return lines

    def without_rare_columns(self, constant_too: bool = False) -> "BinaryData":
        """Leave out the columns whose rarer value occurs once, as IsingFit does, with a note."""
        counts = rarer_counts(self.spins)
        rare = counts <= 1 if constant_too else counts == 1
        if not rare.any():
            return self
        gone, names = ([name for name, out in zip(self.names, rare, strict=True) if out == side] for side in (1, 0))
        note = (
            f"Left out {listing(gone)}, whose rarer value occurs {'at most' if constant_too else 'only'} once in the "
            f"{self.spins.shape[1]:,} rows used."
        )
        if len(names) < 2:
            raise ValueError(f"{note} A fit needs at least two columns that vary more.")
        coding = {name: self.coding[name] for name in names}
        return BinaryData(names, self.spins[~rare], coding, self.rows_given, self.ids, (*self.notes, note))


class UndeclaredCodes(ValueError):
    """A column holds what look like codes for no answer, which would count as answers."""

    def __init__(self, cause: str, codes: Collection[float | str] = ()) -> None:
        super().__init__(
            f"{cause} Mark them as missing or, if they are answers, list every value that means +1 in positive."
        )
        self.cause, self.codes = cause, codes


def rarer_counts(spins: Array) -> Array:
    """Return how often each column's rarer value occurs, given spins (columns, rows) in which 0 is missing."""
    return np.asarray((np.count_nonzero(spins, axis=1) - np.abs(spins.sum(axis=1, dtype=np.int64))) // 2)


def tidy(value: object) -> float | str | None:
    """Return a cell as a number, as a word without case or stray spaces, or as None if it is blank."""
    word = " ".join(str(value).split()).casefold()
    if word in _BLANKS:
        return None
    try:
        return float(word)
    except ValueError:
        return word


def _plain(levels: Iterable[object]) -> list[object]:
    return [int(level) if isinstance(level, float) and level.is_integer() else level for level in levels]


def _shown(levels: Iterable[object]) -> str:
    return listing(_plain(levels), 6)


def _refuse_codes(name: str, codes: Collection[float | str]) -> None:
    if codes:
        raise UndeclaredCodes(
            f"{name} holds {_shown(codes)}, set apart from its scale like codes for no answer.", codes
        )


def _code_numbers(values: Array, name: str, threshold: Threshold, check: bool) -> tuple[Array, str]:
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        raise ValueError(f"{name} is empty. Leave it out.")
    if np.isinf(low) or np.isinf(high):
        raise ValueError(f"{name} holds an infinite value. Correct it, or mark it as missing.")
    _refuse_codes(name, lone_code(values, low, high) if check else ())
    if threshold is not None:
        threshold = check_number(f"{name} holds numbers, so its threshold", threshold)
        _refuse_codes(name, numeric_codes(values) if check else ())
        coding = f"+1 is {threshold:g} or more, on scores from {low:g} to {high:g}"
        return (values >= threshold).view(np.int8) - (values < threshold).view(np.int8), coding
    if ((values > low) & (values < high)).any():
        levels = np.unique(values[~np.isnan(values)]).tolist()
        raise ValueError(
            f"{name} is not binary: it holds {_shown(levels)}. Cut scores with threshold (that score and above "
            "become +1), mark codes for no answer as missing, or leave it out."
        )
    if low == high:
        return (values == high).view(np.int8) * np.int8(1 if high > 0 else -1), f"every value is {high:g}"
    coding = "+1 is True, −1 is False" if values.dtype.kind == "b" else f"+1 is {high:g}, −1 is {low:g}"
    return (values == high).view(np.int8) - (values == low).view(np.int8), coding


def _levels(given: object) -> set[float | str | None]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return set(map(tidy, given))
    return set() if given is None else {tidy(given)}


def _from_level(order: list[float | str], name: str, threshold: float | str) -> list[float | str]:
    """Return the ordered categories from the threshold up."""
    if (level := tidy(threshold)) is None or level not in order:
        raise ValueError(
            f"{name} has the ordered categories {_shown(order)}, and {threshold!r} is not one of them. As its "
            "threshold, name the lowest that means +1."
        )
    return order[order.index(level) :]


def _labelled_numbers(column: Column) -> dict[float | str | None, float]:
    """Return the number behind each label, if ``read_table`` found them in an SPSS or Stata file."""
    labels = column.attrs.get("value_labels", {}).get(column.name, {}) if isinstance(column, pd.Series) else {}
    return {tidy(label): float(number) for number, label in labels.items()}


def code_column(
    column: Column, name: str, threshold: Threshold = None, positive: object = None, missing_values: object = None
) -> tuple[Array, str]:
    """Return a Series or array as int8 spins, 0 where missing, and a description of the coding.

    The larger number, True or yes is +1, unless ``positive`` names one of the column's values.

    Raises:
        UndeclaredCodes: If values look like codes for no answer, unless ``missing_values`` is empty.
    """
    declared = _levels(missing_values)
    check = missing_values is None or bool(declared)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf" and positive is None and not declared:
        return _code_numbers(np.ascontiguousarray(column), name, threshold, check)
    codes, uniques = pd.factorize(column)
    # Code −1, a missing cell, picks the last entry.
    numbers = _labelled_numbers(column)
    cells = [None if {cell, numbers.get(cell, cell)} & declared else cell for cell in (*map(tidy, uniques), None)]
    levels = sorted({cell for cell in cells if cell is not None}, key=str)
    ups = _levels(positive).intersection(levels)
    numeric = not any(isinstance(level, str) for level in levels)
    if numeric and (threshold is not None or not ups):
        return _code_numbers(np.array(cells, dtype=np.float64)[codes], name, threshold, check)
    is_ordered = getattr(column.dtype, "ordered", False)
    order = [level for level in map(tidy, column.dtype.categories) if level is not None] if is_ordered else []  # type: ignore[union-attr]
    scale = [level for level in order if level in levels]
    if check and len(levels) > 2 and (ups or threshold is not None):
        # Whatever its language, a label is a code if the number behind it is.
        behind = {level: level if isinstance(level, float) else numbers.get(level, np.nan) for level in levels}
        far = numeric_codes(np.array([np.nan if cell is None else behind[cell] for cell in cells])[codes])
        apart = {level for level in levels if behind[level] in far} | {*worded_codes(levels, scale[:1] + scale[-1:])}
        _refuse_codes(name, [level for level in levels if level in apart - ups])
    is_yes_no = all(level in _WORDS or level in (0.0, 1.0) for level in levels)
    is_cut = threshold is not None and not ups and not is_yes_no
    if is_cut and not isinstance(threshold, str) and numbers.keys() >= set(levels):
        return _code_numbers(np.array(list(map(numbers.get, cells)), dtype=np.float64)[codes], name, threshold, check)
    if threshold is not None and is_cut and is_ordered:
        ups, levels = set(_from_level(order, name, threshold)), scale
    elif not ups and is_yes_no:
        ups = {level for level in levels if _WORDS.get(str(level), level) == 1.0}
    elif len(levels) > 2 and len(ups) < 2:
        raise ValueError(
            f"{name} is not binary: it holds {_shown(levels)}. Correct stray values or mark them as missing, "
            "list all the values that mean +1 in positive, or leave it out."
            + " A threshold cuts words only in an ordered Categorical."
            * (threshold is not None)
        )
    elif not ups and len(levels) == 2:
        raise ValueError(f"{name} holds {_shown(levels)}. Say which of them is +1 with positive.")
    spins = np.array([0 if cell is None else 1 if cell in ups else -1 for cell in cells], dtype=np.int8)
    up, down = (_shown([level for level in levels if (level in ups) == side]) or "absent" for side in (True, False))
    return spins[codes], f"+1 is {up}, −1 is {down}"


def check_positive(positive: object, columns: list[Column]) -> None:
    """Refuse a ``positive`` that no column holds, since the default coding would silently apply instead."""
    absent = _levels(positive)
    for column in columns:
        if absent:
            absent -= set(map(tidy, pd.unique(column)))
    if absent:
        raise ValueError(f"positive names {_shown(sorted(absent, key=str))}, which the data do not hold.")


def _by_column(setting: object, columns: Collection[Label]) -> dict[Label, Any]:
    if not isinstance(setting, Mapping):
        return dict.fromkeys(columns, setting)
    for name in setting:
        if name not in columns:
            raise unknown("column", name, columns)
    return {name: setting.get(name) for name in columns}


def code_columns(
    columns: Mapping[Label, Column], ids: list[Label], threshold: Thresholds, positive: object, missing_values: object
) -> BinaryData:
    """Return every row as spins, 0 where missing. Each setting may be a mapping from column."""
    thresholds, positives, declared = (_by_column(each, columns) for each in (threshold, positive, missing_values))
    names = [name for name in columns if name not in ids]
    rows = len(columns[names[0]]) if names else 0
    if len(names) < 2 or rows < 2:
        raise ValueError(f"A fit needs at least two columns and two rows, but the data have {len(names)} and {rows}.")
    if not isinstance(positive, Mapping):
        check_positive(positive, [columns[name] for name in names])
    spins, coding, undeclared = np.empty((len(names), rows), dtype=np.int8), {}, {}
    for position, name in enumerate(names):
        if isinstance(positive, Mapping):
            check_positive(positives[name], [columns[name]])
        try:
            spins[position], coding[name] = code_column(
                columns[name], f"Column {name!r}", thresholds[name], positives[name], declared[name]
            )
        except UndeclaredCodes as refusal:
            undeclared[name] = refusal
    if undeclared:
        # One message for all columns, so that the user need not find the codes one refusal at a time.
        (_, first), *others = undeclared.items()
        codes = {code for name, each in undeclared.items() for code in (*each.codes, *_levels(declared[name]))}
        alike = f" So {'do' if others[1:] else 'does'} {listing([name for name, _ in others], 4)}." if others else ""
        raise ValueError(
            f"{first.cause}{alike} Declare them with {option('missing_values', _plain(sorted(codes, key=str)))} or, if "
            f"they are real answers, pass {option('missing_values', [])}."
        )
    return BinaryData(names, spins, coding, rows, ids)


def code_table(
    data: Table,
    threshold: Thresholds = None,
    positive: object = None,
    missing: str | None = None,
    missing_values: object = None,
) -> BinaryData:
    """Return the rows and columns of a table that a fit can use."""
    check_policy(missing)
    data = labelled(data)
    columns = as_columns(data)
    table = code_columns(columns, id_columns(columns, threshold), threshold, positive, missing_values)
    used, notes = usable_rows(table.spins, table.names, missing)
    spins = table.spins if used.all() else np.compress(used, table.spins, axis=1)
    return dataclasses.replace(table, spins=spins, notes=(*notes, *history_notes(data, spins))).without_rare_columns()
