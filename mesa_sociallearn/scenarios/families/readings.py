"""What a user's measure may give: one value, a value for each agent, or a curve over steps."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from ...core.errors import listing
from ...core.types import Array, IntArray, Label
from ...graphs.labels import node_axis, places

if TYPE_CHECKING:
    import pandas as pd

#: Columns by name. Each broadcasts to (runs, rows of one run).
Columns: TypeAlias = dict[str, Array]

_LABEL_IT = "Return a pandas Series: by node for the agents, or with an index named 'step' for a curve."


class Curve(NamedTuple):
    """A measure's values at some steps."""

    steps: IntArray
    values: Array


def cells(name: str, values: object) -> Array:
    """Return a row of a measure's values as floats, or else as text with ``None`` for gaps."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.astype(float)
    items = np.fromiter(values, object)  # type: ignore[call-overload]
    kinds = set(map(type, items)) - {type(None)}
    texts = {kind for kind in kinds if issubclass(kind, str)}
    for kind in kinds - texts:
        if not issubclass(kind, numbers.Real | np.bool_):
            raise ValueError(f"The measure {name!r} must give numbers or text, not {kind.__name__}.")
    if texts and kinds - texts:
        raise mixed_measure(name)
    return np.asarray(items.astype(float) if kinds - texts else items)


def mixed_measure(name: str) -> ValueError:
    """Return the error for a measure that is sometimes text and sometimes a number."""
    return ValueError(
        f"The measure {name!r} gives both text and numbers, which one column cannot hold. Give None where there is no "
        "number, or text throughout."
    )


def as_series(value: object) -> "pd.Series | None":
    """Return a labelled value as a Series, or ``None`` if it has no labels."""
    import pandas as pd

    if isinstance(value, Mapping):
        return pd.Series(list(value.values()), pd.Index(list(value), tupleize_cols=False), dtype=object)
    if hasattr(value, "to_series") and not isinstance(value, pd.Index) and getattr(value, "ndim", 0) == 1:
        return value.to_series()
    return value if isinstance(value, pd.Series) else None


def has_labels(series: "pd.Series") -> bool:
    """Return whether an index is more than the count from 0 that pandas gives by default."""
    import pandas as pd

    index = series.index
    return not (isinstance(index, pd.RangeIndex) and index.name is None and (index.start, index.step) == (0, 1))


def series_cells(name: str, series: "pd.Series") -> Array:
    """Return the values of a Series, which has several ways to mark a gap."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return cells(name, series.to_numpy())
    return cells(name, series.astype(object).where(series.notna(), None))


def labelled_curve(name: str, series: "pd.Series") -> Curve:
    """Return the curve in a Series whose index holds steps."""
    if not series.index.is_unique or (len(series) and series.index.dtype.kind not in "iu"):
        raise ValueError(f"The steps of the measure {name!r} must be whole numbers, each given once.")
    return Curve(series.index.to_numpy(np.int64), series_cells(name, series))


def in_order(name: str, series: "pd.Series", labels: Sequence[Label], rows: IntArray) -> Array:
    """Return the values of a Series for the agents in these rows."""
    if strangers := set(series.index) - set(labels):
        raise ValueError(f"The measure {name!r} has labels that are no agent's: {listing(strangers)}. {_LABEL_IT}")
    wanted = node_axis([labels[row] for row in rows])
    return series_cells(name, series)[places(f"The measure {name!r}", series.index.tolist(), wanted)]


def unlabelled_steps(
    name: str, count: int, agents: int, timings: Sequence[Sequence[int]], count_at_start: Callable[[], int]
) -> IntArray | None:
    """Return the steps that ``count`` values without labels belong to, or ``None`` if they belong to the agents.

    Args:
        name: The measure's.
        count: How many values it gave.
        agents: How many the model has.
        timings: The steps that a curve could cover.
        count_at_start: Measures a new model. It decides when the count fits both, since only a curve starts short.
    """
    steps = next((np.array(steps, np.int64) for steps in timings if len(steps) == count), None)
    if steps is None and count != agents:
        raise ValueError(
            f"The measure {name!r} gives {count:,} values, but there are {agents:,} agents and {len(timings[0]):,} "
            f"steps. {_LABEL_IT}"
        )
    if steps is None or count != agents:
        return steps
    try:
        return steps if count_at_start() <= 1 < count else None
    except Exception as error:
        raise ValueError(f"The {count:,} values of {name!r} fit both the agents and the steps. {_LABEL_IT}") from error


def along_steps(columns: Mapping[str, Array | Curve]) -> Columns:
    """Return one run's columns. If any is a curve, its rows are repeated for each step."""
    curves = {name: column for name, column in columns.items() if isinstance(column, Curve)}
    others = {name: column for name, column in columns.items() if not isinstance(column, Curve)}
    if not curves:
        return others
    if "step" in columns:
        raise ValueError("With a curve among the measures, 'step' is a column of the results. Rename that measure.")
    steps = np.unique(np.concatenate([curve.steps for curve in curves.values()]))
    if not len(steps):
        raise ValueError(f"The measure {next(iter(curves))!r} is an empty curve. Does the model collect its data?")
    width = max((column.shape[1] for column in others.values()), default=1)
    rows = {name: np.tile(column, len(steps)) if column.shape[1] > 1 else column for name, column in others.items()}
    for name, curve in curves.items():
        values = np.full(len(steps), None, curve.values.dtype)
        values[steps.searchsorted(curve.steps)] = curve.values
        rows[name] = values.repeat(width)[None]
    return {"step": steps.repeat(width)[None]} | {name: rows[name] for name in columns}
