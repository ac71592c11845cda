"""The combination matrix A, in which ``A[l, k]`` is the weight that agent k gives agent l."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..core.errors import look_up
from ..core.types import FloatArray, Sparse
from .graph import Graph, GraphLike, as_graph
from .node_values import node_shares

_SUM_TOLERANCE = 1e-9
_ROUNDING_ERROR = 1e-12


def combination_matrix(graph: GraphLike, weights: str | None = None, self_weight: object = None) -> Sparse:
    """Return A, whose column k holds the weights that agent k gives its sources and sums to 1.

    An agent with no sources listens to itself.

    Args:
        graph: Who influences whom.
        weights: ``"edges"`` normalises the edge weights, and an agent with no self-loop gives itself the mean of its
            incoming weights. ``"uniform"`` weighs an agent and each of its sources alike. ``"metropolis"`` gives a
            source 1 / (1 + the larger of the two agents' numbers of sources), and the agent itself the rest. By
            default a matrix is A itself, checked and never altered, and any other graph takes ``"edges"``.
        self_weight: The weight that an agent keeps for itself, for everyone or by node or group. Its sources share the
            rest in proportion.

    Returns:
        A new canonical SciPy ``csc_array``, in the order of the graph's nodes.
    """
    graph = as_graph(graph)
    own = None if self_weight is None else node_shares("self_weight", self_weight, graph)
    if weights is not None and not isinstance(weights, str):
        raise ValueError(f"weights must be one of {', '.join(WEIGHTINGS)}. Pass a matrix of weights as the graph.")
    is_tidy = not graph.is_matrix or graph.by_listener.data.min(initial=0) >= 0
    matrix = graph.by_listener.copy() if is_tidy else sparse.csc_array(without_rounding_errors(graph))
    _refuse_negative(graph, matrix)
    if weights is None and graph.is_matrix:
        _check_sums(graph, matrix)
    else:
        matrix = look_up("weights", "edges" if weights is None else weights, WEIGHTINGS)(matrix)
    if own is not None:
        others = without_self_loops(matrix)
        counts = np.diff(others.indptr)
        matrix = _with_diagonal(_scaled(others, np.repeat(1 - own, counts)), np.where(counts > 0, own, 1.0))
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    return matrix


def without_rounding_errors(graph: Graph) -> Sparse:
    """Return the adjacency, less the tiny negative entries that ``1 - sum(others)`` leaves in a matrix."""
    adjacency = graph.adjacency
    if graph.is_matrix and adjacency.data.min(initial=0) < 0:
        adjacency = adjacency.copy()
        adjacency.data[(adjacency.data < 0) & (adjacency.data > -_ROUNDING_ERROR)] = 0
        adjacency.eliminate_zeros()
    return adjacency


def without_self_loops(matrix: Sparse) -> Sparse:
    """Return a compressed matrix without its diagonal, in the same format."""
    return matrix - sparse.diags_array(matrix.diagonal(), format=matrix.format)


def _refuse_negative(graph: Graph, matrix: Sparse) -> None:
    if count := np.count_nonzero(matrix.data < 0):
        edges = matrix.tocoo()
        first = np.argmax(edges.data < 0)
        raise ValueError(
            f"Learning needs weights of 0 or more, but {count:,} {'is' if count == 1 else 'are'} negative, such as "
            f"{graph.nodes[edges.row[first]]!r} → {graph.nodes[edges.col[first]]!r} ({edges.data[first]:g}). "
            f"Remove them{graph.remedy('drop_negative')}."
        )


def _check_sums(graph: Graph, matrix: Sparse) -> None:
    totals = matrix.sum(axis=0)
    wrong = np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE)
    if wrong.size:
        remedy = (
            "Its rows do sum to 1: pass A.T."
            if np.abs(matrix.sum(axis=1) - 1).max() <= _SUM_TOLERANCE
            else 'To normalise its entries as edge weights, pass weights="edges".'
        )
        raise ValueError(
            f"Columns of the combination matrix must sum to 1, but column {graph.nodes[wrong[0]]!r} sums to "
            f"{totals[wrong[0]]:.12g}. {remedy}"
        )


def _with_data(matrix: Sparse, data: FloatArray) -> Sparse:
    return sparse.csc_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _with_diagonal(matrix: Sparse, added: FloatArray) -> Sparse:
    return matrix + sparse.diags_array(added, format="csc")


def _scaled(matrix: Sparse, total: float | FloatArray = 1.0) -> Sparse:
    """Scale every column that has entries to a sum, given for all or at each entry."""
    return _with_data(matrix, matrix.data / np.repeat(matrix.sum(axis=0), np.diff(matrix.indptr)) * total)


def _edges(matrix: Sparse) -> Sparse:
    if matrix.data.max(initial=0) > 2.0**960:
        # Sums of such weights would overflow; dividing by a power of two is exact.
        matrix = matrix / 2.0**64
    sources = np.diff(matrix.indptr)
    mean = np.divide(matrix.sum(axis=0), sources, out=np.ones(len(sources)), where=sources > 0)
    return _scaled(_with_diagonal(matrix, np.where(matrix.diagonal() > 0, 0.0, mean)))


def _uniform(matrix: Sparse) -> Sparse:
    return _edges(_with_data(matrix, np.ones(matrix.nnz)))


def _metropolis(matrix: Sparse) -> Sparse:
    others = without_self_loops(matrix)
    sources = np.diff(others.indptr)
    others = _with_data(others, 1 / (1 + np.maximum(sources[others.indices], np.repeat(sources, sources))))
    return _with_diagonal(others, 1 - others.sum(axis=0))


#: The names that ``weights`` takes.
WEIGHTINGS: dict[str, Callable[[Sparse], Sparse]] = {"edges": _edges, "uniform": _uniform, "metropolis": _metropolis}
