"""Reading users' two-valued data as spins of ±1, and saying how it was read."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.errors import check_choice, check_number, listing, unknown
from ...core.types import Array, Label

Table: TypeAlias = pd.DataFrame | Mapping[Label, ArrayLike] | ArrayLike
Thresholds: TypeAlias = float | Mapping[Label, float] | None

_WORDS = {**dict.fromkeys(("yes", "y", "true", "t"), 1.0), **dict.fromkeys(("no", "n", "false", "f"), 0.0)}
_BLANKS = frozenset(("", "na", "n/a", "nan", "null", ".", "#n/a", "#null!"))
_ID_NAME = re.compile(r"(.*[\W_])?id|unnamed: 0|(subject|participant|respondent|response|case|person|user)(id)?")
# With fewer rows than this, distinct whole numbers could as well be scores.
_FEWEST_IDS = 12


@dataclasses.dataclass(frozen=True)
class BinaryData:
    """A table's complete rows as spins.

    Attributes:
        names: The columns used.
        spins: ±1, shaped (columns, rows).
        coding: For each column, which values became +1 and −1.
        rows_given: The number of rows before incomplete ones were dropped.
        ids: The columns set aside because they identify rows.
    """

    names: list[Label]
    spins: Array
    coding: dict[Label, str]
    rows_given: int
    ids: list[Label]

    def report(self) -> list[str]:
        """Return lines that state the rows used and the coding."""
        used = self.spins.shape[1]
        dropped = f" ({self.rows_given - used:,} dropped for missing values)" if used < self.rows_given else ""
        lines = [f"Rows used: {used:,} of {self.rows_given:,}{dropped}"]
        columns: dict[str, list[Label]] = {}
        for name, coding in self.coding.items():
            columns.setdefault(coding, []).append(name)
        for coding, names in columns.items():
            lines.append(f"Coding: {coding}" + (f" in {listing(names, 4)}" if len(columns) > 1 else ""))
        if self.ids:
            lines.append(f"Set aside as row labels: {listing(self.ids)}")
        return lines


def tidy(value: object) -> float | str | None:
    """Return a cell as a number, as a word without case or stray spaces, or as None if it is blank."""
    word = " ".join(str(value).split()).casefold()
    if word in _BLANKS:
        return None
    try:
        return float(word)
    except ValueError:
        return word


def _shown(levels: Iterable[object]) -> str:
    return listing([int(level) if isinstance(level, float) and level.is_integer() else level for level in levels], 6)


def _code_numbers(values: Array, name: str, threshold: float | None) -> tuple[Array, str]:
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        raise ValueError(f"{name} is empty. Leave it out.")
    if np.isinf(low) or np.isinf(high):
        raise ValueError(f"{name} holds an infinite value. Correct it, or mark it as missing.")
    if threshold is not None:
        threshold = check_number("threshold", threshold)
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


def _positive_levels(positive: object) -> set[float | str | None]:
    if isinstance(positive, list | tuple | set | frozenset):
        return set(map(tidy, positive))
    return set() if positive is None else {tidy(positive)}


def code_column(
    column: pd.Series | Array, name: str, threshold: float | None = None, positive: object = None
) -> tuple[Array, str]:
    """Return a Series or array as int8 spins, 0 where missing, and a description of the coding.

    The larger number, True or yes is +1, unless ``positive`` names one of the column's values.
    """
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf" and positive is None:
        return _code_numbers(np.ascontiguousarray(column), name, threshold)
    codes, uniques = pd.factorize(column)
    # Code −1, a missing cell, picks the last entry.
    cells = [*map(tidy, uniques), None]
    levels = sorted({cell for cell in cells if cell is not None}, key=str)
    ups = _positive_levels(positive).intersection(levels)
    if not any(isinstance(level, str) for level in levels) and (threshold is not None or not ups):
        return _code_numbers(np.array(cells, dtype=np.float64)[codes], name, threshold)
    if not ups and all(level in _WORDS or level in (0.0, 1.0) for level in levels):
        ups = {level for level in levels if _WORDS.get(str(level), level) == 1.0}
    elif len(levels) > 2 and len(ups) < 2:
        raise ValueError(
            f"{name} is not binary: it holds {_shown(levels)}. Correct stray values or mark them as missing, "
            "list all the values that mean +1 in positive, or leave it out."
        )
    elif not ups and len(levels) == 2:
        raise ValueError(f"{name} holds {_shown(levels)}. Say which of them is +1 with positive.")
    spins = np.array([0 if cell is None else 1 if cell in ups else -1 for cell in cells], dtype=np.int8)
    up, down = (_shown([level for level in levels if (level in ups) == side]) or "absent" for side in (True, False))
    return spins[codes], f"+1 is {up}, −1 is {down}"


def check_positive(positive: object, columns: list[pd.Series | Array]) -> None:
    """Refuse a ``positive`` that no column holds, since the default coding would silently apply instead."""
    absent = _positive_levels(positive)
    for column in columns:
        if absent:
            absent -= set(map(tidy, pd.unique(column)))
    if absent:
        raise ValueError(f"positive names {_shown(sorted(absent, key=str))}, which the data do not hold.")


def _is_id(column: pd.Series | Array, name: Label, first: bool) -> bool:
    if isinstance(name, str) and _ID_NAME.fullmatch(name.strip().casefold()):
        # A score may be called "case" too, but it has few values.
        return len(pd.unique(column)) > max(2, min(len(column) // 2, _FEWEST_IDS))
    if not first or len(column) < _FEWEST_IDS or len(pd.unique(column[:_FEWEST_IDS])) < _FEWEST_IDS:
        return False
    whole = column.dtype.kind != "f" or not (column % 1).any()
    return whole and len(pd.unique(column)) == len(column)


def _columns(data: Table) -> dict[Label, pd.Series | Array]:
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        if not data.columns.is_unique:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise ValueError(f"More than one column is named {listing(list(repeated))}. Rename or drop the repeats.")
        return dict(data.items())
    table = np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    if table.ndim != 2:
        raise ValueError(
            "data must be a DataFrame or a 2-D array, with a row for each sample and a column for each node, not "
            f"this {type(data).__name__} of shape {table.shape}. Read a file with read_table."
        )
    return dict(enumerate(np.ascontiguousarray(table.T)))


def _by_column(setting: object, columns: Collection[Label]) -> dict[Label, Any]:
    if not isinstance(setting, Mapping):
        return dict.fromkeys(columns, setting)
    for name in setting:
        if name not in columns:
            raise unknown("column", name, columns)
    return {name: setting.get(name) for name in columns}


def code_table(data: Table, threshold: Thresholds = None, positive: object = None, missing: str = "drop") -> BinaryData:
    """Return a table's complete rows as spins. ``threshold`` and ``positive`` may be mappings from column."""
    check_choice("policy for missing values", missing, ("drop", "error"))
    columns = _columns(data)
    thresholds, positives = _by_column(threshold, columns), _by_column(positive, columns)
    scores = threshold if isinstance(threshold, Mapping) else ()
    ids = [
        name
        for position, (name, column) in enumerate(columns.items())
        if name not in scores and _is_id(column, name, position == 0)
    ]
    names = [name for name in columns if name not in ids]
    rows = len(columns[names[0]]) if names else 0
    if len(names) < 2 or rows < 2:
        raise ValueError(f"A fit needs at least two columns and two rows, but the data have {len(names)} and {rows}.")
    if not isinstance(positive, Mapping):
        check_positive(positive, [columns[name] for name in names])
    spins, coding = np.empty((len(names), rows), dtype=np.int8), {}
    for position, name in enumerate(names):
        if isinstance(positive, Mapping):
            check_positive(positives[name], [columns[name]])
        spins[position], coding[name] = code_column(
            columns[name], f"Column {name!r}", thresholds[name], positives[name]
        )
    return BinaryData(names, _complete_rows(spins, names, missing), coding, rows, ids)


def _complete_rows(spins: Array, names: list[Label], missing: str) -> Array:
    complete = spins.all(axis=0)
    if complete.all():
        return spins
    if missing == "error" or complete.sum() < 2:
        gaps = (spins == 0).sum(axis=1)
        worst = [names[column] for column in np.argsort(-gaps, kind="stable") if gaps[column]]
        raise ValueError(
            f"{np.sum(~complete):,} of {complete.size:,} rows have missing values, most of all in {listing(worst, 4)}. "
            "Fill them in or leave those columns out" + (", or set missing to 'drop'." if missing == "error" else ".")
        )
    return np.compress(complete, spins, axis=1)
