"""Reading a study's folder: every run as a tidy table, or a summary of each point."""

import collections
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.limits import require_memory
from ..core.types import FloatArray, IntArray
from ..scenarios.families.readings import mixed_measure
from .store import Store

# Sums are taken over batches of a fixed size, so that they do not depend on how the runs were split into files.
_BATCH_ROWS = 2**14
_CONFIDENCE = 0.95
_KEYS = ("step", "agent")


def load_results(folder: str | os.PathLike[str], *, summary: bool = False) -> pd.DataFrame:
    """Return the results of a study, in the order of its points, then by replicate, step and agent.

    Runs that failed or are not done yet have no rows, and a warning counts them.

    Args:
        folder: What ``run_study`` or ``sociallearn study`` wrote.
        summary: Return one row a point, with means and 95% intervals, in place of one a run.

    Returns:
        A DataFrame with a column for each swept parameter, then ``replicate``, ``seed`` and the measures. If the
        points were a DataFrame, a first column ``point`` holds the label of each one's row.
    """
    store = Store(Path(folder))
    points, replicates = store.manifest["points"], store.manifest["replicates"]
    log = logging.getLogger(__name__)
    if absent := sum(len(gap) for key in points for gap in store.missing(key, replicates)):
        log.warning(f"{folder} lacks {absent:,} of its {len(points) * replicates:,} runs.")
    if store.unchecked & points.keys() and _ran_users_code(store.manifest["study"]):
        log.warning(
            f"{folder} was written by version 0.1.0, which ignored model.running and gave step 0's value for measures "
            "that read the collector. If yours could be affected, run the study again: that checks its runs."
        )
    if summary:
        return summarise(store)
    tables: list[pa.Table] = []
    counts = []
    for key in points:
        parts: list[pa.Table] = []
        for table in store.read(key, range(replicates)):
            if not tables and not parts:
                rows = len(table) // len(np.unique(table["replicate"]))
                size = 16 * table.num_columns * rows * (len(points) * replicates - absent)
                require_memory(
                    size, "A table of every run", "Pass summary=True, or read the files in runs/ one by one."
                )
            parts.append(table)
        tables += parts
        counts.append(sum(map(len, parts)))
    parameters = _parameter_frame(store, counts)
    if not tables:
        return parameters.assign(replicate=0, seed=0)
    return pd.concat([parameters, _joined(tables).to_pandas()], axis=1)


def _ran_users_code(study: dict[str, Any]) -> bool:
    return "values" in study["scenario"] or "function" in (study["measures"] or {}).values()


def _joined(tables: list[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError:
        kinds = {
            (field.name, pa.types.is_string(field.type))
            for table in tables
            for field in table.schema
            if field.type != pa.null()
        }
        raise mixed_measure(min(name for name, is_text in kinds if (name, not is_text) in kinds)) from None


def _parameter_frame(store: Store, counts: list[int]) -> pd.DataFrame:
    """Return this many rows for each point. Lists and tables become JSON text, so that they can be grouped by."""
    rows = [
        {
            name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            for name, value in point.items()
        }
        for point in store.manifest["points"].values()
    ]
    frame = pd.DataFrame(rows, index=range(len(rows)))
    if (labels := store.manifest["design"]) is not None:
        frame.insert(0, "point", labels)
    return frame.iloc[np.repeat(np.arange(len(rows)), counts)].reset_index(drop=True)


class _Moments:
    """For each row of a summary, a measure's running count, mean and sum of squared deviations, ignoring NaN."""

    def __init__(self) -> None:
        self._sums = np.zeros((4, 0))

    def _up_to(self, rows: int) -> FloatArray:
        """Return the counts, means, squares, and counts of values other than 0 and 1, with room for new rows."""
        if rows > self._sums.shape[1]:
            self._sums = np.hstack([self._sums, np.zeros((4, max(rows, self._sums.shape[1])))])
        return self._sums[:, :rows]

    def add(self, values: FloatArray, rows: IntArray, firsts: IntArray, groups: IntArray) -> None:
        """Take values that belong to ``rows[groups]``. ``firsts`` has the position of each group's first value."""
        sums, seen = self._up_to(rows[-1] + 1), ~np.isnan(values)

        def totals(terms: FloatArray) -> FloatArray:
            return np.asarray(np.bincount(groups, np.where(seen, terms, 0)), float)

        old_count, old_mean, squares, others = sums[:, rows]
        count = np.bincount(groups, seen)
        weight = count / np.maximum(old_count + count, 1)
        # Measuring from the first value keeps the mean of a constant exact.
        origin = np.where(np.isfinite(values[firsts]), values[firsts], 0)
        mean = origin + totals(values - origin[groups]) / np.maximum(count, 1)
        shift = np.where(mean == old_mean, 0, mean - old_mean)
        squares += totals((values - mean[groups]) ** 2) + shift**2 * (old_count * weight)
        sums[:, rows] = (
            old_count + count,
            old_mean + shift * weight,
            squares,
            others + totals((values != 0) & (values != 1)),
        )

    def estimate(self, rows: int, is_share: bool) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the mean and Student's interval for it, or Wilson's for a share whose values were all 0 or 1."""
        from scipy.special import ndtri, stdtrit

        count, mean, squares, others = self._up_to(rows)
        count, mean, level = (
            np.where(count > 0, count, np.nan),
            np.where(count > 0, mean, np.nan),
            (1 + _CONFIDENCE) / 2,
        )
        half = stdtrit(count - 1, level) * np.sqrt(squares / (count - 1) / count)
        if not is_share:
            return mean, mean - half, mean + half
        pad = ndtri(level) ** 2 / count
        centre = np.where(others, mean, (mean + pad / 2) / (1 + pad))
        half = np.where(others, half, np.sqrt(pad * mean * (1 - mean) + pad**2 / 4) / (1 + pad))
        return mean, np.clip(centre - half, 0, mean), np.clip(centre + half, mean, 1)


def _batches(store: Store, key: str) -> Iterator[pa.Table]:
    """Yield a point's rows in batches of a fixed number."""
    waiting: list[pa.Table] = []
    rows = 0
    for table in store.read(key, range(store.manifest["replicates"])):
        waiting.append(table)
        rows += len(table)
        while rows >= _BATCH_ROWS:
            joined = _joined(waiting)
            yield joined.slice(0, _BATCH_ROWS)
            waiting, rows = [joined.slice(_BATCH_ROWS)], rows - _BATCH_ROWS
    if rows:
        yield _joined(waiting)


def _summarise_point(store: Store, key: str) -> dict[str, Any]:
    """Return a point's columns, with a row for each step and agent that any of its runs has."""
    moments: dict[str, _Moments] = collections.defaultdict(_Moments)
    votes: dict[str, collections.Counter[tuple[int, object]]] = collections.defaultdict(collections.Counter)
    runs: collections.Counter[int] = collections.Counter()
    names: dict[str, None] = {}
    places: dict[tuple[Any, Any], int] = {}
    for table in _batches(store, key):
        # A measure that happens to be named "step" holds floats or text.
        keys = [field.name for field in table.schema if field.name == "agent" or field == pa.field("step", pa.int64())]
        if keys:
            pairs = zip(
                *(table[name].to_pylist() if name in keys else [None] * len(table) for name in _KEYS), strict=True
            )
            codes = np.array([places.setdefault(pair, len(places)) for pair in pairs])
        else:
            codes = np.full(len(table), places.setdefault((None, None), len(places)))
        rows, firsts, groups, counts = np.unique(codes, True, True, True)
        runs.update(dict(zip(rows.tolist(), counts.tolist(), strict=True)))
        for name in (name for name in table.column_names[2:] if name not in keys):
            names[name] = None
            if pa.types.is_floating(table[name].type):
                moments[name].add(table[name].to_numpy(), rows, firsts, groups)
            else:
                votes[name].update(zip(codes.tolist(), table[name].to_pylist(), strict=True))
    by_key = dict(zip(_KEYS, zip(*places, strict=True), strict=False))
    columns: dict[str, Any] = {name: found for name, found in by_key.items() if set(found) != {None}}
    columns["replicates"] = [runs[row] for row in range(len(places))]
    for name in names:
        if name not in moments:
            winners = {row: value for (row, value), _ in reversed(votes[name].most_common())}
            columns[name] = [winners.get(row) for row in range(len(places))]
            continue
        is_share = name in ("agreement", "accuracy") or name.startswith("share_")
        columns[name], *interval = moments[name].estimate(len(places), is_share)
        if not name.startswith("predicted") and name != "branching":
            columns[f"{name}_low"], columns[f"{name}_high"] = interval
    order = sorted(range(len(places)), key=lambda row: by_key["step"][row] or 0)
    return {name: [column[row] for row in order] for name, column in columns.items()}


def summarise(store: Store) -> pd.DataFrame:
    """Return a row for each point, and any step or agent of it, reading one batch of runs at a time."""
    records: list[dict[str, Any]] = []
    counts = []
    for key in store.manifest["points"]:
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = _summarise_point(store, key)
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        # A design's summary lines up with it even where every run failed.
        if not rows and store.manifest["design"] is not None:
            rows = [{"replicates": 0}]
        records += rows
        counts.append(len(rows))
    frame = pd.DataFrame(records)
    # The keys come before `replicates`, whichever point is first.
    names = dict.fromkeys([*next((row for row in records if row["replicates"]), ()), *frame])
    return pd.concat([_parameter_frame(store, counts), frame[list(names)]], axis=1)
