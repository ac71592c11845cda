"""Centralities and communities of a fitted network, and how well each node is predicted."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from .....core.compiled import kernel
from .....core.errors import listing
from .....core.types import Array, FloatArray, Label
from ..solution import Solution

#: A mapping or Series from node to community, a mapping from community to nodes, lists of nodes, or ``"auto"``.
Communities: TypeAlias = "str | pd.Series | Mapping[Label, object] | Iterable[Collection[Label]] | None"

MEASURES = ("strength", "expected_influence", "closeness", "betweenness")
BRIDGE_MEASURES = ("bridge_strength", "bridge_expected_influence")


def _detect(coupling: FloatArray) -> Array:
    """Return the best of several Louvain partitions of the positive couplings, numbered from 1 in the nodes' order."""
    import networkx as nx

    graph, numbers = nx.from_numpy_array(coupling.clip(min=0)), np.arange(1, len(coupling) + 1)
    if graph.number_of_edges():
        tries = [nx.community.louvain_communities(graph, seed=seed) for seed in range(10)]
        best = max(tries, key=lambda parts: nx.community.modularity(graph, parts))
        for number, members in enumerate(sorted(best, key=min), 1):
            numbers[list(members)] = number
    return numbers


def membership(communities: Communities, nodes: list[Label], coupling: FloatArray) -> pd.Series | None:
    """Return each node's community, matched by label. Labels that are not nodes of the fit are passed over."""
    if communities is None:
        return None
    index = pd.Index(nodes, tupleize_cols=False)
    if isinstance(communities, str) and communities == "auto":
        return pd.Series(_detect(coupling), index, name="community")
    keyed = communities.items() if isinstance(communities, Mapping | pd.Series) else enumerate(communities, 1)
    items: list[tuple[Label, Label]] = list(keyed)
    if all(isinstance(members, Collection) and not isinstance(members, str) for _, members in items):
        items = [(node, name) for name, members in items for node in members]
    elif not isinstance(communities, Mapping | pd.Series):
        raise ValueError("communities must be 'auto', a mapping from node to community, or lists of nodes.")
    found: dict[Label, object] = {}
    for node, name in items:
        if not pd.isna(name) and found.setdefault(node, name) != name:
            raise ValueError(f"Node {node!r} is in the communities {found[node]!r} and {name!r}. Give it one.")
    if absent := [node for node in nodes if node not in found]:
        strangers = [node for node in found if node not in index]
        hint = f" It names {listing(strangers, 4)}, which the fit lacks." if strangers else ""
        raise ValueError(f"communities has no entry for {listing(absent, 4)}. Give every node one.{hint}")
    return pd.Series([found[node] for node in nodes], index, name="community")


@kernel
def _shortest_paths(weights: FloatArray, closeness: FloatArray, betweenness: FloatArray) -> None:
    """Fill in both measures, with an edge's length as 1 / |weight|, by Floyd and Warshall's method."""
    size = len(weights)
    distance, routes = np.empty((size, size)), np.empty((size, size))
    for i in range(size):
        for j in range(size):
            distance[i, j], routes[i, j] = (1 / abs(weights[i, j]) if i != j else np.inf), 1.0
    for via in range(size):
        for i in range(size):
            for j in range(size if distance[i, via] < np.inf else 0):
                length = distance[i, via] + distance[via, j]
                if i != j and length < distance[i, j] * (1 - 1e-9):
                    distance[i, j], routes[i, j] = length, routes[i, via] * routes[via, j]
                elif i != j and length < distance[i, j] * (1 + 1e-9):
                    routes[i, j] += routes[i, via] * routes[via, j]
    reach = np.zeros(size)
    for via in range(size):
        for i in range(size):
            if distance[i, via] < np.inf:
                reach[via] += 1
                closeness[via] += distance[i, via]
                for j in range(i):
                    if distance[i, via] + distance[via, j] < distance[i, j] * (1 + 1e-9):
                        betweenness[via] += routes[i, via] * routes[via, j] / routes[i, j]
    # Sums of distances compare only within one connected part, so the largest is taken.
    largest = reach.max()
    for node in range(size):
        closeness[node] = 1 / closeness[node] if reach[node] == largest and largest > 0 else 0.0


def measure_names(members: pd.Series | None) -> list[str]:
    """Return the measures that ``centralities`` gives, in order."""
    return [*MEASURES, *(() if members is None else BRIDGE_MEASURES)]


def crossing(members: pd.Series | None) -> Array | None:
    """Return which pairs of nodes lie in different communities."""
    return None if members is None else np.asarray(members.to_numpy()[:, None] != members.to_numpy())


def centralities(coupling: FloatArray, crosses: Array | None) -> FloatArray:
    """Return the measures (measures, nodes), on the weights of the 0/1 coding."""
    weights, paths = 4 * coupling, np.zeros((2, len(coupling)))
    _shortest_paths(weights, paths[0], paths[1])
    bridges = () if crosses is None else ((np.abs(weights) * crosses).sum(axis=1), (weights * crosses).sum(axis=1))
    return np.array([np.abs(weights).sum(axis=1), weights.sum(axis=1), *paths, *bridges])


def centrality_table(found: Solution, communities: Communities) -> pd.DataFrame:
    """Return the measures by node, after its community if there are any."""
    nodes = found.sample.names
    members = membership(communities, nodes, found.coupling)
    values = centralities(found.coupling, crossing(members)).T
    table = pd.DataFrame(values, pd.Index(nodes, tupleize_cols=False), measure_names(members))
    if members is not None:
        table.insert(0, "community", members.to_numpy())
    return table


def predictability_table(found: Solution) -> pd.DataFrame:
    """Return how often each node's regression guesses it right, beside always guessing its commoner value."""
    sample, intercepts = found.sample, np.diag(found.nodewise)
    margins = (found.nodewise - np.diag(intercepts)) @ sample.spins + intercepts[:, None]
    # A margin of 0 is a coin's toss.
    accuracy = (1 + np.sign(margins) * sample.spins) @ sample.shares / 2
    baseline = (1 + np.abs(sample.means)) / 2
    gain = np.round((accuracy - baseline) / (1 - baseline), 12) + 0.0
    columns = {"predictability": gain, "accuracy": accuracy, "baseline": baseline}
    return pd.DataFrame(columns, pd.Index(sample.names, tupleize_cols=False))


def correlations(rows: FloatArray, others: FloatArray) -> FloatArray:
    """Return the correlation of each row with its counterpart, or NaN where one is constant."""
    varies = (np.ptp(rows, axis=-1) > 1e-12) & (np.ptp(others, axis=-1) > 1e-12)
    rows, others = rows - rows.mean(axis=-1, keepdims=True), others - others.mean(axis=-1, keepdims=True)
    spread = np.sqrt(np.sum(rows**2, axis=-1) * np.sum(others**2, axis=-1))
    return np.asarray(np.sum(rows * others, axis=-1) / np.where(varies, spread, np.nan))
