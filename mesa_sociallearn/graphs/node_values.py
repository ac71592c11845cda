"""A number for each node, given for all at once, in order, or by node and group."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import check_number, listing
from ..core.types import FloatArray
from .graph import Graph
from .labels import as_mapping, labelled


def node_values(name: str, values: Any, graph: Graph, unlisted: float | None = None) -> FloatArray:
    """Return one finite number a node, from one number, a sequence, a Series or a mapping from node or group.

    Nodes that a mapping leaves out get ``unlisted``. A Series has to cover them all.
    """
    chosen = None
    if (mapping := as_mapping(name, values)) is not None:
        chosen = graph.assign(mapping)
        if (missing := np.flatnonzero(chosen < 0)).size and (unlisted is None or not isinstance(values, Mapping)):
            raise ValueError(f"{name} has no value for node {listing([graph.nodes[row] for row in missing])}.")
        values = [*mapping.values(), unlisted or 0.0]
    try:
        numbers = labelled(name, values).values
    except ValueError:
        raise ValueError(f"{name} must be a number, one number a node, or a mapping from nodes to numbers.") from None
    numbers = numbers if chosen is None else numbers[chosen]
    if numbers.shape not in ((), (len(graph),)):
        raise ValueError(f"{name} has shape {numbers.shape}, but the graph has {len(graph):,} nodes: give one each.")
    numbers = np.full(len(graph), numbers)
    if (wrong := np.flatnonzero(~np.isfinite(numbers))).size:
        value = "NaN" if np.isnan(numbers[wrong[0]]) else "infinite"
        raise ValueError(f"{name} is {value} at node {graph.nodes[wrong[0]]!r}. Give it a finite value.")
    return numbers


def node_shares(name: str, values: object, graph: Graph, unlisted: float | None = None) -> FloatArray:
    """Return ``node_values`` that lie from 0 to 1."""
    if np.isscalar(values):
        return np.full(len(graph), check_number(name, values, 0, 1))
    shares = node_values(name, values, graph, unlisted)
    for row in np.flatnonzero((shares < 0) | (shares > 1))[:1]:
        check_number(f"{name} at node {graph.nodes[row]!r}", float(shares[row]), 0, 1)
    return shares
