"""One sample on a network: matching what is known of the nodes to the rows of the graph."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ....core.errors import listing, look_up
from ....core.types import Array, Label
from ....graphs.graph import Graph, GraphLike, as_graph, canonical
from ...parameters import coupling_graph
from ..binary import check_positive, code_column


def neighbour_graph(source: GraphLike) -> tuple[Graph, str]:
    """Return the graph without directions or self-loops, and a line that describes it."""
    graph = as_graph(source)
    changes = ", directions ignored" * (graph.directed and not graph.is_matrix)
    if loops := np.count_nonzero(diagonal := graph.adjacency.diagonal()):
        graph = dataclasses.replace(graph, adjacency=canonical(graph.adjacency - sparse.diags_array(diagonal)))
        changes += f", {loops:,} self-loops ignored"
    graph = coupling_graph(graph)
    if not graph.adjacency.nnz:
        raise ValueError("The graph has no edges, so there is no coupling to learn about.")
    isolated = np.count_nonzero(np.diff(graph.adjacency.indptr) == 0)
    weighted = "weighted " * bool((graph.adjacency.data != 1).any())
    return graph, f"Graph: {len(graph):,} nodes ({isolated:,} isolated), {graph.edges:,} {weighted}edges{changes}"


def attribute(graph: Graph, name: Label) -> pd.Series:
    """Return a node attribute's values in the order of the nodes."""
    return pd.Series(look_up("node attribute", name, graph.attributes), name=name)


def in_node_order(table: pd.Series | pd.DataFrame, graph: Graph, what: str, *, exact: bool) -> pd.Series | pd.DataFrame:
    """Return a Series or DataFrame with a row for each node, matched by its index.

    If ``exact``, the labels must be the nodes. Otherwise they may be fewer, which leaves gaps, or more.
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
    if exact and foreign:
        raise ValueError(
            f"The index of {what} has {listing(foreign, 4)}, which the graph lacks. Add them to the graph if they are "
            "isolated nodes, and otherwise drop their rows."
        )
    return table.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def node_spins(
    values: Any, graph: Graph | None, what: str, threshold: float | None, positive: object
) -> tuple[Array, str]:
    """Return one spin a node, 0 where it is missing, and the coding. Text names a node attribute."""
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
