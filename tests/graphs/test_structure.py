import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mesa_sociallearn as sl


@pytest.mark.parametrize("seed", range(5))
def test_senders_are_the_sources_of_the_condensation(seed):
    graph = nx.gnm_random_graph(200, 280, seed, directed=True)
    parts = nx.condensation(graph)
    expected = sorted(sorted(parts.nodes[part]["members"]) for part, degree in parts.in_degree if not degree)
    found = sl.structure(graph)
    assert found.senders == expected
    assert found.receivers == sorted(set(graph).difference(*expected))
    # The solver relies on this order, which SciPy gives without promising it.
    assert all(found.component[source] <= found.component[target] for source, target in graph.edges)


def test_isolated_agents_send_and_signs_do_not_matter():
    graph = nx.DiGraph([("a", "b", {"weight": -1})])
    graph.add_node(("c", 1))
    assert sl.structure(graph).senders == [["a"], [("c", 1)]]


def test_a_sender_is_named_after_its_group_only_if_no_other_sender_shares_it():
    graph = nx.DiGraph([(0, 1), (1, 0), (2, 4), (3, 4)])
    nx.set_node_attributes(graph, {0: "red", 1: "red", 2: "blue", 3: "blue", 4: "red"}, "group")
    assert sl.structure(graph).names == ["red", 2, 3]


@pytest.mark.parametrize("sources", [1, 3])
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (2, 3, 2, 1), (700, 1, 900, 40)])
def test_a_weak_graph_has_the_groups_and_the_limit_asked_for(sizes, sources):
    red, blue, near, far = sizes
    links = {("red", "near"): 0.1, ("blue", "near"): 0.3, ("near", "far"): 0.5, ("red", "far"): 0.5, ("blue", "far"): 0}
    graph = sl.weak_graph({"red": red, "blue": blue}, {"near": near, "far": far}, links, sources=sources, rng=0)
    assert graph.attributes["group"] == ["red"] * red + ["blue"] * blue + ["near"] * near + ["far"] * far
    assert sl.structure(graph).senders == [list(range(red)), list(range(red, red + blue))]
    weights = sl.network_limit(graph).weights()
    assert list(weights) == ["red", "blue"]
    assert_allclose(weights["red"], np.repeat([0.25, 0.625], [near, far]))


def test_a_seed_fixes_a_weak_graph():
    first, again, other = (sl.weak_graph({"all": 30}, rng=seed).adjacency for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


@pytest.mark.parametrize(
    ("senders", "receivers", "links", "message"),
    [
        ({}, {"r": 1}, {}, "at least one sender"),
        ({"s": 0}, {}, {}, "size of 's'"),
        ({"s": 1}, {"s": 1}, {}, "given as both"),
        ({"s": 1}, {"r": 1}, {("r", "s"): 0.5}, "'s' sends"),
        ({"s": 1}, {"r": 1}, {("s", "r"): 0}, "No sender reaches 'r'"),
        ({"s": 1}, {"q": 1, "r": 1}, {("q", "r"): 0.5, ("r", "q"): 0.5}, "No sender reaches 'q', 'r'"),
        ({"s": 1, "t": 1}, {"r": 1}, {("s", "r"): 0.7, ("t", "r"): 0.7}, "add up to 1.4"),
        ({"media": 1}, {"r": 1}, {("medai", "r"): 0.5}, "Did you mean 'media'"),
        ({"s": 1}, {"r": 1}, {"s": 0.5}, "from_group, to_group"),
        ({"s": 10**12}, {}, {}, "smaller groups"),
    ],
)
def test_an_impossible_weak_graph_is_refused(senders, receivers, links, message):
    with pytest.raises(ValueError, match=message):
        sl.weak_graph(senders, receivers, links)
