"""Turning nodes' features into the columns of a regression."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....core.errors import listing, unknown
from ....core.limits import require_memory
from ....core.types import BoolArray, FloatArray, Label
from ....graphs.graph import Graph
from ..binary import Table, tidy
from .nodes import attribute, in_node_order

_MOST_LEVELS = 200


def feature_table(features: Table | None, graph: Graph, categorical: Collection[Label]) -> pd.DataFrame:
    """Return the features in the order of the nodes, each as floats or as a categorical, with NaN where missing."""
    features = [features] if isinstance(features, str) else features
    if features is None:
        table = pd.DataFrame(index=range(len(graph)))
    elif isinstance(features, list | tuple) and all(isinstance(name, str) for name in features):
        table = pd.DataFrame({name: attribute(graph, name) for name in features}, index=range(len(graph)))
    elif isinstance(features, pd.Series | pd.DataFrame):
        frame = features.to_frame(features.name or "x1") if isinstance(features, pd.Series) else features
        table = in_node_order(frame, graph, "the features", exact=False)
    elif isinstance(features, Mapping):
        columns = {name: _one_feature(name, values, graph) for name, values in features.items()}
        table = pd.DataFrame(columns, index=range(len(graph)))
    else:
        array = np.asarray(features)
        if array.ndim not in (1, 2) or len(array) != len(graph):
            raise ValueError(f"The features have shape {array.shape}, but need a row for each of {len(graph):,} nodes.")
        table = pd.DataFrame(array).rename(columns=lambda column: f"x{column + 1}")
    names = pd.Index(["intercept", "coupling", *table.columns])
    if not names.is_unique:
        raise ValueError(
            f"More than one term would be named {listing(list(names[names.duplicated()]))}. Rename or drop that "
            "feature; 'intercept' and 'coupling' are always added."
        )
    for name in categorical:
        if name not in table.columns:
            raise unknown("feature", name, list(table.columns))
    return pd.DataFrame({name: _typed(table[name], name in categorical) for name in table}, index=table.index)


def _one_feature(name: Label, values: ArrayLike | Mapping[Label, object], graph: Graph) -> pd.Series:
    if isinstance(values, pd.Series | Mapping):
        return in_node_order(pd.Series(values), graph, f"the feature {name!r}", exact=False)
    if np.shape(values) != (len(graph),):
        raise ValueError(f"The feature {name!r} needs one value for each of the {len(graph):,} nodes.")
    return pd.Series(values)


def _typed(column: pd.Series, categorical: bool) -> pd.Series | pd.Categorical | FloatArray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if column.dtype.kind in "biuf" and not categorical:
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, uniques = pd.factorize(column)
    cells = [*map(tidy, uniques), None]
    numbers = [cell for cell in cells if isinstance(cell, float)]
    words = [str(value) for value, cell in zip(uniques, cells, strict=False) if isinstance(cell, str)]
    if not words and not categorical:
        return np.array(cells, dtype=np.float64)[codes]
    if len(numbers) > max(len(words), 2) and not categorical:
        raise ValueError(
            f"The feature {column.name!r} is mostly numbers, but also holds {listing(words, 4)}. Correct those or mark "
            "them as missing, or list the feature as categorical."
        )
    # Spellings that differ in case or spaces alone are one level, shown as it is first written.
    shown: dict[float | str | None, str] = {}
    for value, cell in zip(uniques, cells, strict=False):
        if cell is not None:
            shown.setdefault(cell, f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(value).split()))
    levels = sorted(shown, key=lambda cell: (isinstance(cell, str), cell))
    position = {level: rank for rank, level in enumerate(levels)}
    ranks = np.array([position.get(cell, -1) for cell in cells])
    return pd.Categorical.from_codes(ranks[codes], [shown[level] for level in levels])


def feature_columns(table: pd.DataFrame, used: BoolArray) -> tuple[dict[Label, FloatArray], list[str]]:
    """Return each term's values at the used nodes, and a line for each categorical that names its baseline level."""
    terms, lines = {}, []
    for name in table:
        column = table[name][used]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
            levels, codes = column.cat.categories, column.cat.codes.to_numpy()
            if not 1 < len(levels) <= min(_MOST_LEVELS, max(len(column) // 2, 2)):
                raise ValueError(
                    f"The feature {name!r} has {len(levels):,} distinct values at {len(column):,} nodes. A categorical "
                    f"needs from 2 to {_MOST_LEVELS} levels, shared among nodes. Leave it out, or merge levels."
                )
            require_memory(40.0 * len(levels) * len(column), f"The levels of {name!r}", "Merge some of them.")
            terms.update({f"{name}[{levels[code]}]": 1.0 * (codes == code) for code in range(1, len(levels))})
            lines.append(f"Baseline of {name}: {levels[0]}")
        elif np.isinf(column).any():
            raise ValueError(f"The feature {name!r} holds an infinite value. Correct it, or mark it as missing.")
        else:
            terms[name] = column.to_numpy()
    return terms, lines
