import math

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mesa_sociallearn as sl

GRAPH = nx.relabel_nodes(nx.gnm_random_graph(60, 130, 1, directed=True), lambda node: f"n{node}")


@pytest.mark.parametrize("self_weight", [None, 0])
@pytest.mark.parametrize("audience", [None, "n7", ["n3", "n40"]])
@pytest.mark.parametrize(
    ("horizon", "delta"), [(1, 0), (20, 0), (900, 0), (7, 0.2), (None, 0.5), (None, 0.02), (None, 1)]
)
def test_influence_is_the_weight_of_each_agents_evidence_in_the_recursion(horizon, delta, audience, self_weight):
    pool, weight = sl.combination_matrix(GRAPH, self_weight=self_weight).toarray().T, np.zeros((60, 60))
    for _ in range(horizon or 1500):
        weight = pool @ ((1 - delta) * weight + np.eye(60))
    expected = weight[np.isin(list(GRAPH), audience or list(GRAPH))].sum(axis=0)
    found = sl.influence(GRAPH, horizon, forgetting=delta, audience=audience, self_weight=self_weight)
    assert found.index.tolist() == list(GRAPH)
    assert_allclose(found, expected / expected.sum(), atol=1e-11)


@pytest.mark.parametrize("asked", [{"horizon": math.inf}, {"horizon": 10**12}, {"forgetting": 1e-10}])
def test_the_long_run_shares_are_the_limit(asked):
    assert_allclose(sl.influence(GRAPH, **asked), sl.network_limit(GRAPH).to_dataframe()["share"], atol=1e-6)


def test_a_faint_link_takes_the_long_run_and_leaves_the_near_term():
    graph = nx.DiGraph([("leader", fan) for fan in range(9)])
    before = sl.influence(graph)["leader"]
    graph.add_weighted_edges_from([("stranger", "leader", 1e-6), ("leader", "leader", 1)])
    assert sl.influence(graph, math.inf)["leader"] == 0
    assert sl.influence(graph)["leader"] == pytest.approx(before * 10 / 11, rel=1e-4)


def test_a_model_uses_its_own_weights_and_forgetting():
    model = sl.SocialLearningModel(GRAPH, sl.Gaussian([0, 1]), 0, self_weight=0.6, rule=sl.Adaptive(0.1))
    assert_allclose(model.influence(), sl.influence(GRAPH, forgetting=0.1, self_weight=0.6))


@pytest.mark.parametrize("asked", [{"horizon": 0}, {"horizon": 2.5}, {"forgetting": 2}, {"audience": []}])
def test_bad_arguments_are_refused(asked):
    with pytest.raises(ValueError, match=r"horizon|forgetting|at least one"):
        sl.influence(GRAPH, **asked)
