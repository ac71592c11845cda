"""Reading nodes' features as a table of numbers and categories."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ....core.errors import listing, option, unknown
from ....core.types import FloatArray, Label
from ....graphs.graph import Graph
from ..binary import Table, tidy
from .nodes import NodeLabels, as_pandas_or_plain, attribute, in_node_order


def feature_table(
    features: Table | None, graph: Graph, categorical: Collection[Label], all_present: bool = True
) -> pd.DataFrame:
    """Return the features in the order of the nodes, each as floats or as a categorical, with NaN where missing.

    If ``all_present``, each name in ``categorical`` must be a feature.
    """
    features = [features] if isinstance(features, str) else as_pandas_or_plain(features)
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
        if all_present and name not in table.columns:
            raise unknown("feature", name, list(table.columns))
    return pd.DataFrame({name: _typed(table[name], name in categorical) for name in table}, index=table.index)


def group_labels(groups: NodeLabels, graph: Graph) -> pd.Series:
    """Return each node's group as a categorical, with NaN where it has none. Text names a node attribute."""
    if isinstance(groups, pd.DataFrame) and groups.shape[1] == 1:
        groups = groups.iloc[:, 0]
    labels = attribute(graph, groups) if isinstance(groups, str) else _one_feature("groups", groups, graph)
    return pd.Series(_typed(labels, True), name="group" if labels.name is None else labels.name)


def _one_feature(name: Label, values: NodeLabels, graph: Graph) -> pd.Series:
    if isinstance(values := as_pandas_or_plain(values), pd.Series | Mapping):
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
            f"them as missing, or pass {option('categorical', column.name)}."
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
