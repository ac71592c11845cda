import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mesa_sociallearn as sl
from mesa_sociallearn.graphs.limit import blocks as limit_blocks


def by_squaring(matrix, times=80):
    """The limit of the lazy chain's powers, which is Cesàro's limit; it subtracts nothing, so weak links survive."""
    power = (matrix.toarray() + np.eye(matrix.shape[0])) / 2
    for _ in range(times):
        power, last = power @ power, power
        power /= power.sum(axis=0)
        power[power < 1e-100] = 0
        if np.allclose(power, last, rtol=1e-9, atol=1e-40):
            break
    return power


def assert_matches_powers(matrix):
    limit, expected = sl.network_limit(matrix), by_squaring(matrix)
    size = len(expected)
    values = np.random.default_rng(0).random((size, 2))
    by_sender = np.array([expected[members].sum(axis=0) for members in limit.structure.senders]).T
    assert_allclose(limit.average(values), expected.T @ values, atol=1e-9)
    assert_allclose(limit.perron, expected.diagonal(), atol=1e-9)
    assert_allclose(limit.shares()["share"], by_sender.mean(axis=0), atol=1e-9)
    assert_allclose(limit.to_dataframe()["share"], expected.mean(axis=1), atol=1e-9)
    assert_allclose(limit.weights([size - 1]), by_sender[-1:], atol=1e-9)
    assert_allclose(limit.weights(range(size)), by_sender, atol=1e-9)


def test_word_takes_a_geometric_wait_at_each_link_of_a_chain():
    # Each listener takes a quarter from the agent before it, and so waits four steps on average.
    limit = sl.network_limit(nx.path_graph(4, nx.DiGraph), self_weight=0.75)
    assert_allclose(limit.delay, [0, 4, 8, 12])


def randomly_weighted(graph, seed=0):
    matrix = nx.to_scipy_sparse_array(graph, dtype=float)
    matrix.data = np.random.default_rng(seed).uniform(0.2, 1, matrix.nnz)
    return matrix


def behind_three_senders(matrix, leak):
    size = matrix.shape[0]
    heard = sparse.csr_array(([leak, 2 * leak, 3 * leak], ([0, 1, 2], [0, size // 3, size - 1])), (3, size))
    return sparse.block_array([[sparse.eye_array(3), heard], [None, matrix]])


def two_communities(link):
    halves = sparse.block_diag([randomly_weighted(nx.random_regular_graph(6, 220, seed)) for seed in (1, 2)]).tolil()
    halves[5, 300], halves[310, 9] = link, 3 * link
    return halves.tocsr()


SHAPES = {
    "random": lambda: randomly_weighted(nx.gnm_random_graph(450, 4000, 0, directed=True)),
    "ring": lambda: randomly_weighted(nx.cycle_graph(450, nx.DiGraph)),
    "tree": lambda: randomly_weighted(nx.balanced_tree(2, 8)),
    "lattice": lambda: randomly_weighted(nx.grid_2d_graph(21, 21, periodic=True)),
    "lollipop": lambda: randomly_weighted(
        nx.compose(nx.gnm_random_graph(420, 3000, 0), nx.path_graph(range(419, 480)))
    ),
    "communities": lambda: two_communities(1e-9),
}


@pytest.mark.parametrize("self_weight", [None, 0])
@pytest.mark.parametrize("seed", range(6))
def test_small_graphs_match_the_powers_of_their_matrix(seed, self_weight):
    graph = randomly_weighted(nx.gnm_random_graph(40, 40 + 15 * seed, seed, directed=True))
    assert_matches_powers(sl.combination_matrix(graph, "edges", self_weight))


@pytest.mark.parametrize("leak", [None, 1, 1e-13])
@pytest.mark.parametrize("shape", SHAPES)
def test_large_components_match_as_senders_and_behind_any_leak(shape, leak, monkeypatch):
    # Without the last resort, each shape must be solved by the method that would serve it at any size.
    monkeypatch.setattr(limit_blocks, "_LARGEST_DENSE", 0)
    matrix = SHAPES[shape]()
    assert_matches_powers(
        sl.combination_matrix(matrix if leak is None else behind_three_senders(matrix, leak), "edges")
    )


def test_a_community_behind_a_bottleneck_takes_the_values_of_its_own_weak_links():
    matrix = behind_three_senders(two_communities(1e-11), 1).tolil()
    matrix[2, -1] = 1e-11
    assert_matches_powers(sl.combination_matrix(matrix, "edges"))


def slow_small_world(size):
    agents = np.repeat(np.arange(size), 4)
    sources = (agents - np.tile([1, 2, 3, 4], size)) % size
    generator = np.random.default_rng(0)
    sources = np.where(generator.random(len(agents)) < 0.02, generator.integers(size, size=len(agents)), sources)
    matrix = sparse.csr_array((np.ones(len(agents)), (sources, agents)), (size, size))
    return sl.combination_matrix(behind_three_senders(matrix, 1), "edges")


def test_a_slowly_mixing_small_world_matches_a_direct_solve(monkeypatch):
    monkeypatch.setattr(limit_blocks, "_WIDEST_FACTORISED", 0)
    matrix = slow_small_world(6000)
    expected = sparse.linalg.splu(sparse.eye_array(6000, format="csc") - matrix[3:, 3:]).solve(
        matrix[:3, 3:].T.toarray(), "T"
    )
    limit = sl.network_limit(matrix)
    assert_allclose(limit.weights(), expected, atol=1e-9)
    assert_allclose(limit.shares()["share"], (1 + expected.sum(axis=0)) / 6003, atol=1e-9)
    with sl.use_threads(1):
        alone = sl.network_limit(matrix).weights()
    assert_array_equal(alone, limit.weights())


def test_a_solution_that_cannot_be_verified_is_refused(monkeypatch):
    monkeypatch.setattr(limit_blocks, "_WIDEST_FACTORISED", 0)
    monkeypatch.setattr(limit_blocks.linalg, "bicgstab", lambda matrix, column, start, **options: (column, 0))
    with pytest.raises(ValueError, match="cannot be computed accurately"):
        sl.network_limit(slow_small_world(6000)).weights()


def test_a_long_path_between_two_senders_interpolates():
    size = 30_000
    path = sparse.diags_array([np.r_[np.ones(size - 2), 0], np.r_[0, np.ones(size - 2)]], offsets=[1, -1])
    assert_allclose(sl.network_limit(path, "uniform").weights()[size - 1], np.arange(1, size - 1) / (size - 1))


def test_a_perron_vector_may_span_more_than_the_range_of_floats():
    drifting = sparse.diags_array([np.ones(2999), np.full(2999, 3.0)], offsets=[1, -1])
    perron = sl.network_limit(drifting, "edges", self_weight=0.5).perron
    assert perron.sum() == pytest.approx(1)
    assert_allclose(perron[-200:-2] / perron[-201:-3], 3)


def test_periods_are_those_of_the_cycles():
    graph = nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3), (3, 4), (4, 5), (5, 3), (5, 6), (6, 7), (7, 8), (8, 6), (7, 6)])
    assert sl.network_limit(graph, self_weight=0).periods.tolist() == [2, 2, 0, 3, 3, 3, 1, 1, 1]


def test_a_dense_table_of_many_senders_is_refused_but_chosen_receivers_are_answered():
    size = 200_000
    matrix = sparse.csr_array((np.ones(size), (np.arange(size), size + np.arange(size) // 2)), (2 * size, 2 * size))
    limit = sl.network_limit(matrix, "uniform")
    with pytest.raises(ValueError, match="Name fewer receivers"):
        limit.weights()
    assert limit.weights(size).iloc[0, :3].tolist() == [0.5, 0.5, 0]


def test_the_political_blogs(reference):
    graph = sl.read_graph(reference / "graphs/polblogs.mtx", direction="listens")
    limit, matrix = sl.network_limit(graph), sl.combination_matrix(graph)
    share = np.full(len(graph), 1 / len(graph))
    for _ in range(3000):
        share = matrix @ share
    assert len(limit.shares()) == 427
    assert_allclose(limit.to_dataframe()["share"], share, atol=1e-10)
