"""One sample on a network: matching what is known of the nodes to the rows of the graph."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ....core.errors import listing, look_up
from ....core.types import Array, Label
from ....graphs.graph import Graph, GraphLike, as_graph, canonical
from ....graphs.labels import unmasked
from ...parameters import coupling_graph
from ..binary import check_positive, code_column

Given = TypeVar("Given")
#: One value a node: a sequence, a Series or mapping matched by node, or the name of a node attribute.
NodeLabels: TypeAlias = ArrayLike | Mapping[Label, object]


def as_pandas_or_plain(values: Given) -> Given:
    """Return a DataArray with labelled rows as pandas, and a masked array with its masked entries missing."""
    if hasattr(values, "to_pandas") and (dims := getattr(values, "dims", ())):
        return cast(Given, values.to_pandas() if dims[0] in getattr(values, "coords", ()) else np.asarray(values))
    return cast(Given, unmasked(values))


def neighbour_graph(source: GraphLike, outcome: object) -> tuple[Graph, str]:
    """Return the graph without directions or self-loops, and a line that describes it.

    Labels of the outcome that the graph lacks join it as isolated nodes.
    """
    graph = as_graph(source)
    changes = ", directions ignored" * (graph.directed and not graph.is_matrix)
    if loops := np.count_nonzero(diagonal := graph.adjacency.diagonal()):
        graph = dataclasses.replace(graph, adjacency=canonical(graph.adjacency - sparse.diags_array(diagonal)))
        changes += f", {loops:,} self-loops ignored"
    graph = coupling_graph(graph)
    if not graph.adjacency.nnz:
        raise ValueError("The graph has no edges, so there is no coupling to learn about.")
    if isinstance(outcome := as_pandas_or_plain(outcome), Mapping | pd.Series | pd.DataFrame):
        ids = pd.Index(list(outcome), tupleize_cols=False) if isinstance(outcome, Mapping) else outcome.index
        graph = with_isolated(graph, ids.to_flat_index(), "the outcome")
    isolated = np.count_nonzero(np.diff(graph.adjacency.indptr) == 0)
    weighted = "weighted " * bool((graph.adjacency.data != 1).any())
    return graph, f"Graph: {len(graph):,} nodes ({isolated:,} isolated), {graph.edges:,} {weighted}edges{changes}"


def extra_ids(nodes: pd.Index, ids: pd.Index, what: str, is_matrix: bool = False) -> pd.Index:
    """Return the ids that are not nodes, unless they look like another numbering of the same nodes."""
    if ids.equals(nodes) or not len(extra := ids[~ids.isin(nodes)].unique()):
        return ids[:0]
    absent, cause = nodes[~nodes.isin(ids)], ""
    if len(absent) and _is_shifted(nodes, ids):
        cause = f"Its ids count from {ids.min()}, and the graph's from {nodes.min()}."
    elif is_matrix:
        cause = "A matrix without labels has a row for every node, counted from 0."
    elif len(absent) and 2 * (len(nodes) - len(absent)) < max(len(nodes), len(ids)):
        cause = f"Only {len(nodes) - len(absent):,} of its {len(ids):,} ids are among the {len(nodes):,} nodes."
    if cause:
        lacks = f"lacks the nodes {listing(list(absent), 4)} and " * bool(len(absent))
        raise ValueError(
            f"Rows are matched to nodes by id, but {what} {lacks}has {listing(list(extra), 4)}, which the graph lacks. "
            f"{cause} Use the same ids in both."
        )
    return extra


def with_isolated(graph: Graph, ids: pd.Index, what: str) -> Graph:
    """Return the graph with the ids that it lacks as isolated nodes."""
    if not len(extra := extra_ids(pd.Index(graph.nodes, tupleize_cols=False), ids, what, graph.is_matrix)):
        return graph
    adjacency = graph.adjacency.copy()
    adjacency.resize((len(graph) + len(extra),) * 2)
    attributes = {name: [*values, *[None] * len(extra)] for name, values in graph.attributes.items()}
    return dataclasses.replace(graph, nodes=[*graph.nodes, *extra.tolist()], adjacency=adjacency, attributes=attributes)


def _is_shifted(nodes: pd.Index, ids: pd.Index) -> bool:
    """Return whether one numbering starts a step after the other, and otherwise fits it."""
    if nodes.dtype.kind not in "iuf" or ids.dtype.kind not in "iuf" or abs(shift := ids.min() - nodes.min()) != 1:
        return False
    return bool(ids.max() - nodes.max() == shift or (nodes + shift).isin(ids).all() or ids.isin(nodes + shift).all())


def attribute(graph: Graph, name: Label) -> pd.Series:
    """Return a node attribute's values in the order of the nodes."""
    return pd.Series(look_up("node attribute", name, graph.attributes), name=name)


def in_node_order(table: pd.Series | pd.DataFrame, graph: Graph, what: str, *, exact: bool) -> pd.Series | pd.DataFrame:
    """Return a Series or DataFrame with a row for each node, matched by its index.

    If ``exact``, every node needs a row. Otherwise the labels may be fewer, which leaves gaps, or more.
    """
    nodes = pd.Index(graph.nodes, tupleize_cols=False)
    if table.index.equals(nodes):
        return table.reset_index(drop=True)
    labels = table.index.to_flat_index()
    if not labels.is_unique:
        raise ValueError(
            f"The index of {what} repeats {listing(list(labels[labels.duplicated()]))}. Give one row a node."
        )
    rows = labels.get_indexer(nodes)
    absent, foreign = list(nodes[rows < 0]), list(labels[nodes.get_indexer(labels) < 0])
    if absent and foreign:
        raise ValueError(
            f"Rows of {what} are matched to nodes by index, but it lacks the nodes {listing(absent, 4)} and has "
            f"{listing(foreign, 4)} instead. Index it by node label, or pass an array in the order of the nodes."
        )
    if exact and absent:
        raise ValueError(f"There is no row of {what} for the nodes {listing(absent, 4)}. Give NaN where it is unknown.")
    return table.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def node_spins(
    values: Any, graph: Graph | None, what: str, threshold: float | None, positive: object
) -> tuple[Array, str]:
    """Return one spin a node, 0 where it is missing, and the coding. Text names a node attribute."""
    values = as_pandas_or_plain(values)
    if isinstance(values, str) and graph is not None:
        values = attribute(graph, values)
    elif isinstance(values, Mapping | pd.Series) or (isinstance(values, pd.DataFrame) and values.shape[1] == 1):
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else pd.Series(values)
        values = values if graph is None else in_node_order(values, graph, what, exact=True)
    else:
        # A list that mixes words with NaN would otherwise become text throughout.
        values = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
        if values.ndim == 0 or values.size == 0 or values.size != max(values.shape):
            raise ValueError(f"Give {what} as one value a node, not as an array of shape {values.shape}.")
        values = values.ravel()
    if graph is not None and len(values) != len(graph):
        raise ValueError(f"There are {len(values):,} values of {what} for {len(graph):,} nodes. Give one each.")
    check_positive(positive, [values])
    return code_column(values, what.capitalize(), threshold, positive)
