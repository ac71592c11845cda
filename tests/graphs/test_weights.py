import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mesa_sociallearn as sl

A = np.array([[0.5, 0.1], [0.5, 0.9]])


def weighted(*edges):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(edges)
    return graph


def dense(*arguments, **options):
    return sl.combination_matrix(*arguments, **options).toarray()


@pytest.mark.parametrize("form", [np.array, sparse.csc_array, sparse.csr_matrix])
def test_a_matrix_is_used_as_it_stands(form):
    almost = A + np.diag([0, 3e-10])
    assert_array_equal(dense(form(almost)), almost)


def test_an_agent_without_a_self_loop_gives_itself_the_mean_of_its_incoming_weights():
    graph = weighted(("a", "c", 1), ("b", "c", 5), ("a", "d", 1), ("d", "d", 3))
    assert list(graph) == ["a", "c", "b", "d"]
    assert_allclose(dense(graph).T, [[1, 0, 0, 0], [1 / 9, 3 / 9, 5 / 9, 0], [0, 0, 1, 0], [0.25, 0, 0, 0.75]])


def test_uniform_weights_ignore_edge_weights_and_count_the_agent_once():
    assert_allclose(dense(weighted((0, 1, 7), (1, 1, 2), (2, 1, 1)), "uniform")[:, 1], 1 / 3)


def test_metropolis_weights_on_a_star():
    assert_allclose(dense(nx.star_graph(2), "metropolis") * 3, [[1, 1, 1], [1, 2, 0], [1, 0, 2]])


@pytest.mark.parametrize("own", [0, 0.2, 1])
def test_a_fixed_self_weight_leaves_the_rest_in_proportion(own):
    matrix = sl.combination_matrix(weighted((0, 1, 1), (2, 1, 3), (1, 1, 9)), self_weight=own)
    assert_allclose(matrix.toarray().T, [[1, 0, 0], [(1 - own) / 4, own, 3 * (1 - own) / 4], [0, 0, 1]])
    assert matrix.data.all()


def test_weights_near_the_largest_float_do_not_overflow():
    assert_allclose(dense(weighted((0, 1, 1e308), (2, 1, 1e308)))[:, 1], 1 / 3)


def test_a_rounding_error_below_zero_is_no_edge():
    matrix = np.array([[1, 0.5], [-1e-16, 0.5]])
    assert dense(matrix)[1, 0] == 0
    assert sl.structure(matrix).senders == [[0]]
    assert matrix[1, 0] < 0


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (A.T, {}, r"column 0 sums to 0.6. Its rows do sum to 1: pass A\.T"),
        (A.T, {"self_weight": 0.5}, r"pass A\.T"),
        (2 * A, {}, 'weights="edges"'),
        (weighted((0, 1, -1), (1, 0, -2)), {"weights": "uniform"}, "2 are negative.*Remove them"),
        (weighted((0, 1, np.nan)), {}, "NaN"),
        (A, {"weights": "metropolys"}, "Did you mean 'metropolis'"),
        (A, {"weights": A}, "Pass a matrix of weights as the graph"),
        (A, {"self_weight": 1.5}, "self_weight"),
    ],
)
def test_bad_weights_are_refused_with_the_remedy(graph, options, message):
    with pytest.raises(ValueError, match=message):
        sl.combination_matrix(graph, **options)
