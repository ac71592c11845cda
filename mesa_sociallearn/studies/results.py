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
from ..core.types import FloatArray
from .store import Store

# Sums are taken over batches of a fixed size, so that they do not depend on how the runs were split into files.
_BATCH_ROWS = 2**14
_CONFIDENCE = 0.95


def load_results(folder: str | os.PathLike[str], *, summary: bool = False) -> pd.DataFrame:
    """Return the results of a study, sorted by its parameters, then by replicate and agent.

    Runs that failed or are not done yet have no rows, and a warning counts them.

    Args:
        folder: What ``run_study`` or ``sociallearn study`` wrote.
        summary: Return one row a point, with means and 95% intervals, in place of one a run.

    Returns:
        A DataFrame with a column for each swept parameter, then ``replicate``, ``seed`` and the measures.
    """
    store = Store(Path(folder))
    manifest = store.manifest()
    points, replicates = manifest["points"], manifest["replicates"]
    if absent := sum(len(gap) for key in points for gap in store.missing(key, replicates)):
        logging.getLogger(__name__).warning(f"{folder} lacks {absent:,} of its {len(points) * replicates:,} runs.")
    if summary:
        return summarise(store)
    tables: list[pa.Table] = []
    counts = []
    for key in points:
        parts: list[pa.Table] = []
        for rows, table in store.read(key, replicates):
            if not tables and not parts:
                size = 16 * table.num_columns * rows * (len(points) * replicates - absent)
                require_memory(
                    size, "A table of every run", "Pass summary=True, or read the files in runs/ one by one."
                )
            parts.append(table)
        tables += parts
        counts.append(sum(map(len, parts)))
    if not tables:
        return _parameter_frame(points).iloc[:0].assign(replicate=0, seed=0)
    parameters = _parameter_frame(points).iloc[np.repeat(np.arange(len(points)), counts)].reset_index(drop=True)
    return pd.concat([parameters, _joined(tables).to_pandas()], axis=1)


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _parameter_frame(points: dict[str, dict[str, object]]) -> pd.DataFrame:
    """Return a row a point. Lists and tables become JSON text, so that they can be grouped by."""
    rows = [
        {
            name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            for name, value in point.items()
        }
        for point in points.values()
    ]
    return pd.DataFrame(rows, index=range(len(rows)))


class _Moments:
    """The running count, mean and sum of squared deviations of each column of an array, ignoring NaN."""

    def __init__(self) -> None:
        self.count: Any = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0
        self.is_binary: Any = True

    def add(self, values: FloatArray) -> None:
        seen = ~np.isnan(values)
        count, total = seen.sum(axis=0), np.maximum(self.count + seen.sum(axis=0), 1)
        # Measuring from the first value keeps the mean of a constant exact.
        origin = np.where(np.isfinite(values[0]), values[0], 0)
        mean = origin + np.where(seen, values - origin, 0).sum(axis=0) / np.maximum(count, 1)
        shift = np.where(mean == self.mean, 0, mean - self.mean)
        self.squares += np.where(seen, (values - mean) ** 2, 0).sum(axis=0) + shift**2 * (self.count * count / total)
        self.mean += shift * (count / total)
        self.count += count
        self.is_binary &= ((values == 0) | (values == 1) | ~seen).all(axis=0)

    def interval(self, is_share: bool) -> tuple[FloatArray, FloatArray]:
        """Return Student's interval for the mean, or Wilson's for a share whose values were all 0 or 1."""
        from scipy.special import ndtri, stdtrit

        count, level = np.where(self.count > 0, self.count, np.nan), (1 + _CONFIDENCE) / 2
        centre, half = self.mean, stdtrit(count - 1, level) * np.sqrt(self.squares / (count - 1) / count)
        if not is_share:
            return centre - half, centre + half
        pad = ndtri(level) ** 2 / count
        wilson_half = np.sqrt(pad * self.mean * (1 - self.mean) + pad**2 / 4) / (1 + pad)
        centre = np.where(self.is_binary, (self.mean + pad / 2) / (1 + pad), centre)
        half = np.where(self.is_binary, wilson_half, half)
        return np.clip(centre - half, 0, self.mean), np.clip(centre + half, self.mean, 1)


def _batches(store: Store, key: str, replicates: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield a point's runs in batches of a fixed number, each with the number of rows that one run has."""
    waiting: list[pa.Table] = []
    rows = 0
    for part_rows, table in store.read(key, replicates):
        if rows not in (0, part_rows):
            raise ValueError("The runs of one point measured different numbers of agents. Leave out by_agent.")
        rows, size = part_rows, max(_BATCH_ROWS // part_rows, 1) * part_rows
        waiting.append(table)
        while sum(map(len, waiting)) >= size:
            joined = _joined(waiting)
            yield rows, joined.slice(0, size)
            waiting = [joined.slice(size)]
    if sum(map(len, waiting)):
        yield rows, _joined(waiting)


def _summarise_point(store: Store, key: str, replicates: int) -> dict[str, Any]:
    """Return a point's columns, each with a value for every row that one run has."""
    moments: dict[str, _Moments] = collections.defaultdict(_Moments)
    votes: dict[str, list[collections.Counter[object]]] = {}
    names: dict[str, None] = {}
    runs = rows = 0
    for rows, table in _batches(store, key, replicates):
        runs += len(table) // rows
        for name in table.column_names[2:]:
            names[name] = None
            if pa.types.is_floating(table[name].type):
                moments[name].add(table[name].to_numpy().reshape(-1, rows))
                continue
            cells = table[name].to_pylist()
            for row, counter in enumerate(votes.setdefault(name, [collections.Counter() for _ in range(rows)])):
                counter.update(cells[row::rows])
    columns: dict[str, Any] = {"agent": None} if "agent" in names else {}
    columns["replicates"] = [runs] * rows
    for name in names:
        if name not in moments:
            columns[name] = [counter.most_common(1)[0][0] for counter in votes[name]]
            continue
        columns[name] = np.where(moments[name].count > 0, moments[name].mean, np.nan)
        if not name.startswith("predicted") and name != "branching":
            is_share = name in ("agreement", "accuracy") or name.startswith("share_")
            columns[f"{name}_low"], columns[f"{name}_high"] = moments[name].interval(is_share)
    return columns


def summarise(store: Store) -> pd.DataFrame:
    """Return a row for each point, or for each agent at each point, reading one batch of runs at a time."""
    manifest = store.manifest()
    records, positions = [], []
    for position, key in enumerate(manifest["points"]):
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = _summarise_point(store, key, manifest["replicates"])
        records += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        positions += [position] * len(columns["replicates"])
    parameters = _parameter_frame(manifest["points"]).iloc[positions].reset_index(drop=True)
    return pd.concat([parameters, pd.DataFrame(records)], axis=1)
