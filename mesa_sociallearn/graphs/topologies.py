"""Standard undirected graphs with unit weights and nodes 0 to n − 1, built without a loop over edges."""

import math

import numpy as np
from scipy import sparse

from ..core.errors import check_count, check_number
from ..core.limits import require_memory
from ..core.seeds import as_seed
from ..core.types import IntArray, Label, Seed
from .graph import Graph, canonical


def random_graph(
    nodes: int, probability: float | None = None, *, degree: float | None = None, rng: Seed = None
) -> Graph:
    """Return a draw of G(n, p), in which each pair is an edge independently with the same probability.

    Args:
        nodes: The number of nodes, n.
        probability: The probability p of each edge.
        degree: The expected degree (n − 1)p, in place of ``probability``.
        rng: A seed or a NumPy generator.
    """
    nodes = check_count("nodes", nodes)
    if (probability is None) == (degree is None):
        raise ValueError("Give a random graph either probability or degree, and not both.")
    if degree is not None:
        probability = check_number("degree", degree, 0, nodes - 1) / max(nodes - 1, 1)
    probability = check_number("probability", probability, 0, 1)
    pairs = nodes * (nodes - 1) // 2
    _check_size(nodes, pairs * probability)
    generator = np.random.default_rng(as_seed(rng))
    chosen = generator.choice(pairs, generator.binomial(pairs, probability), replace=False, shuffle=False)
    # Pairs are numbered around a circle, n at each distance, which counts every pair once.
    distance, first = np.divmod(chosen, nodes)
    return _from_edges(nodes, first, (first + distance + 1) % nodes)


def star(leaves: int) -> Graph:
    """Return K(1, n): node 0 joined to each of ``leaves`` others."""
    return complete_bipartite(1, check_count("leaves", leaves))


def complete_bipartite(left: int, right: int) -> Graph:
    """Return K(left, right), whose sides are the groups ``"left"`` and ``"right"``."""
    left, right = check_count("left", left), check_count("right", right)
    _check_size(left + right, left * right)
    first, second = np.divmod(np.arange(left * right), right)
    return _from_edges(left + right, first, left + second, group=["left"] * left + ["right"] * right)


def path_of_cliques(cliques: int, size: int) -> Graph:
    """Return cliques in a row, the last node of each joined to the first of the next.

    They are the groups ``"clique 0"``, ``"clique 1"`` and so on.
    """
    cliques, size = check_count("cliques", cliques), check_count("size", size)
    _check_size(cliques * size, cliques * size * size / 2)
    starts = size * np.arange(cliques)
    first, second = ((starts[:, None] + ends).ravel() for ends in np.triu_indices(size, 1))
    groups = [f"clique {clique}" for clique in range(cliques) for _ in range(size)]
    return _from_edges(cliques * size, np.append(first, starts[1:] - 1), np.append(second, starts[1:]), group=groups)


def lattice(rows: int, columns: int | None = None) -> Graph:
    """Return a grid with open borders, square by default. Nodes run row by row, and have a ``row`` and a ``column``."""
    return _grid(rows, columns, wrap=False)


def torus(rows: int, columns: int | None = None) -> Graph:
    """Return a ``lattice`` whose opposite borders are joined."""
    return _grid(rows, columns, wrap=True)


def _grid(rows: int, columns: int | None, wrap: bool) -> Graph:
    shape = check_count("rows", rows), check_count("columns", rows if columns is None else columns)
    count = math.prod(shape)
    _check_size(count, 2 * count)
    cells = np.arange(count).reshape(shape)
    first, second = [], []
    for lines in (cells, cells.T):
        # Wrapping a side of one or two would add a self-loop or repeat an edge.
        joined = len(lines) if wrap and len(lines) > 2 else len(lines) - 1
        first.append(lines[:joined].ravel())
        second.append(np.roll(lines, -1, axis=0)[:joined].ravel())
    row, column = np.divmod(cells.ravel(), shape[1])
    return _from_edges(count, np.concatenate(first), np.concatenate(second), row=row.tolist(), column=column.tolist())


def _check_size(nodes: int, edges: float) -> None:
    require_memory(
        100 * (nodes + edges), f"A graph of {nodes:,} nodes and {edges:,.0f} edges", "Ask for a smaller one."
    )


def _from_edges(count: int, first: IntArray, second: IntArray, **attributes: list[Label]) -> Graph:
    ends = first.astype(np.int32), second.astype(np.int32)
    one_way = sparse.csr_array((np.ones(len(first)), ends), shape=(count, count))
    return Graph._of(list(range(count)), canonical(one_way + one_way.T), directed=False, attributes=attributes)
