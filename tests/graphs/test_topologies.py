import networkx as nx
import numpy as np
import pytest

import mesa_sociallearn as sl
from tests.ising.answers import assert_mean


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (sl.star(5), nx.star_graph(5)),
        (sl.complete_bipartite(2, 4), nx.complete_bipartite_graph(2, 4)),
        (sl.path_of_cliques(2, 4), nx.barbell_graph(4, 0)),
        (sl.path_of_cliques(5, 1), nx.path_graph(5)),
        (sl.lattice(3, 4), nx.grid_2d_graph(3, 4)),
        (sl.lattice(1), nx.empty_graph(1)),
        (sl.torus(4), nx.grid_2d_graph(4, 4, periodic=True)),
        (sl.torus(2, 5), nx.grid_2d_graph(2, 5, periodic=True)),
        (sl.torus(1, 5), nx.cycle_graph(5)),
        (sl.random_graph(6, 1.0), nx.complete_graph(6)),
        (sl.random_graph(7, degree=6), nx.complete_graph(7)),
        (sl.random_graph(4, 0), nx.empty_graph(4)),
    ],
)
def test_topologies_match_networkx(ours, theirs):
    assert np.array_equal(ours.adjacency.toarray(), nx.to_numpy_array(theirs))
    assert ours.edges == theirs.number_of_edges()


def test_random_edges_are_independent_with_one_probability():
    pairs = np.array(
        [sl.random_graph(6, 0.3, rng=seed).adjacency.toarray()[np.triu_indices(6, 1)] for seed in range(1500)]
    )
    assert_mean(pairs, 0.3)
    assert_mean((pairs.sum(axis=1) - 4.5) ** 2, 15 * 0.3 * 0.7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sl.random_graph(5), "either probability or degree"),
        (lambda: sl.random_graph(5, 3), "probability must be"),
        (lambda: sl.random_graph(5, degree=7), "degree must be"),
        (lambda: sl.torus(0), "rows must be"),
        (lambda: sl.random_graph(10**7, 0.5), "smaller one"),
    ],
)
def test_bad_sizes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
