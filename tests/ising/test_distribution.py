import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import mesa_sociallearn as sl
from tests.ising.answers import brute_force, cliques, mixed_system

Ising = sl.IsingDistribution


@pytest.mark.parametrize(("nodes", "clamped"), [(1, {}), (2, {0: 1, 1: -1}), (9, {}), (10, {0: -1, 7: 1, 8: 1})])
def test_exact_answers_match_brute_force(nodes, clamped):
    coupling, field = mixed_system(nodes, seed=1)
    states, chances, log_partition = brute_force(coupling, field, 0.8, clamped)
    distribution = Ising(coupling, field=field, temperature=0.8, clamped=clamped)
    exact = distribution.exact()
    assert exact.log_partition == pytest.approx(log_partition)
    assert exact.means.to_numpy() == pytest.approx(chances @ states)
    assert exact.correlations == pytest.approx((chances * states.T) @ states)
    assert exact.probabilities == pytest.approx(chances[chances > 0])
    assert np.array_equal(exact.states, states[chances > 0])
    assert np.exp(-distribution.energy(exact.states) / 0.8 - log_partition) == pytest.approx(exact.probabilities)
    for spins in (distribution.sample(3, rng=0), distribution.evolve(2, 3, rng=0)):
        assert spins.shape == (3, nodes)
        assert all((spins[:, node] == spin).all() for node, spin in clamped.items())


def test_exact_reaches_25_nodes_and_refuses_26():
    coupling, field, law = cliques(25, 0.05, 0, [0.03])
    assert Ising(coupling, field=field).exact().means.to_numpy() == pytest.approx(law @ np.linspace(-1, 1, 26))
    with pytest.raises(ValueError, match=r"limited to 25 free nodes.*has 26.*sample"):
        Ising(nx.path_graph(26)).exact()


def test_exact_survives_a_field_of_800():
    exact = Ising(nx.path_graph(2), 0.5, [800, 0]).exact()
    assert exact.log_partition == pytest.approx(800 + np.log(2 * np.cosh(0.5)), abs=1e-10)
    assert exact.means.to_numpy() == pytest.approx([1, np.tanh(0.5)])


def test_binary_coding_gives_the_same_probabilities_both_ways():
    weights, thresholds = mixed_system(6, seed=2)
    exact = Ising.from_binary(weights, thresholds).exact()
    bits = (exact.states + 1) // 2
    assert exact.probabilities == pytest.approx(special.softmax(bits @ thresholds + (bits @ weights * bits).sum(1) / 2))
    hot = Ising(weights, field=thresholds, temperature=2)
    assert Ising.from_binary(*hot.to_binary()).exact().probabilities == pytest.approx(hot.exact().probabilities)


def test_dobrushins_coefficient():
    star = Ising(sl.star(3), {(0, 1): 0.2, (2, 0): -0.4, (0, 3): 0.6}, temperature=2)
    assert star.dobrushin == pytest.approx(np.tanh([0.1, 0.2, 0.3]).sum())
    assert star.replace(clamped={0: 1}).dobrushin == 0


def weighted(kind, *edges):
    graph = kind()
    graph.add_weighted_edges_from(edges)
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        [[0, 0.4], [0.4, 0]],
        [[0, 0.4], [0.4 + 1e-16, 0]],
        sparse.coo_array([[0, 0.4], [0.4, 0]]),
        pd.DataFrame([[0.4, 0], [0, 0.4]], index=["a", "b"], columns=["b", "a"]),
        weighted(nx.Graph, (0, 1, 0.4)),
        weighted(nx.DiGraph, (0, 1, 0.4)),
        weighted(nx.DiGraph, (0, 1, 0.4), (1, 0, 0.4)),
        weighted(nx.MultiGraph, (0, 1, 0.4), (1, 0, 0.4)),
    ],
)
def test_a_pair_counts_once_however_it_is_given(graph):
    assert Ising(graph).exact().correlations[0, 1] == pytest.approx(np.tanh(0.4))
    assert Ising(graph, -0.7).exact().correlations[0, 1] == pytest.approx(np.tanh(-0.7))


PAIR = nx.Graph([("a", "b")])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Ising([[0, 1], [0, 0]]), r"asymmetric: entry \(0, 1\) is 1 but \(1, 0\) is 0"),
        (lambda: Ising([[0, 1], [2, 0]], 0.3), "asymmetric"),
        (lambda: Ising(weighted(nx.DiGraph, ("a", "b", 1), ("b", "a", 2))), r"\('a', 'b'\) is given twice.*1 and 2"),
        (lambda: Ising(weighted(nx.DiGraph, ("a", "b", 1), ("b", "a", 0))), "given twice"),
        (lambda: Ising(weighted(nx.MultiGraph, ("a", "b", 1), ("a", "b", -1))), "given twice"),
        (lambda: Ising(PAIR, {("a", "b"): 1, ("b", "a"): 2}), "given twice"),
        (lambda: Ising(nx.Graph([("a", "b"), ("b", "b")]), 0.3), "self-coupling at node 'b'"),
        (lambda: Ising([[0, np.nan], [np.nan, 0]]), "0 → 1 is NaN"),
        (lambda: Ising(PAIR, np.nan), "coupling must be a finite number"),
        (lambda: Ising(PAIR, np.ones((2, 2))), "Pass a matrix as the graph"),
        (lambda: Ising(PAIR, {}), r"\('a', 'b'\) is an edge but has no coupling"),
        (lambda: Ising(nx.empty_graph(2), {(0, 1): 1}), "not an edge"),
        (lambda: Ising(PAIR, field=[0, np.nan]), "field is NaN at node 'b'"),
        (lambda: Ising(PAIR, field=[1, 2, 3]), r"shape \(3,\), but the graph has 2 nodes"),
        (lambda: Ising(PAIR, field={"c": 1}), "Unknown node or group 'c'"),
        (lambda: Ising(PAIR, field=pd.Series({"a": 1.0})), "no value for node 'b'"),
        (lambda: Ising(PAIR, field=1e200), "limited to"),
        (lambda: Ising(PAIR, temperature=0), "temperature must be a finite number above 0"),
        (lambda: Ising(PAIR, clamped={"a": 0}), "clamped spin of 'a' must be 1 or -1"),
        (lambda: Ising(PAIR).replace(temprature=2), "Did you mean 'temperature'"),
        (lambda: Ising(PAIR).energy([0, 1]), r"2 \* data - 1"),
        (lambda: Ising(PAIR).sample(0), "draws must be a whole number"),
        (lambda: Ising(PAIR).sample(10**13), "Ask for fewer draws"),
        (lambda: Ising(PAIR).evolve(1, method="wolf"), "Did you mean 'wolff'"),
        (lambda: Ising(PAIR).evolve(1, 3, start=[[1, 1], [1, 1]]), "start has 2 states"),
        (lambda: sl.symmetric_kl(Ising(PAIR), Ising(nx.path_graph(2))), "same nodes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_fields_and_spins_are_matched_by_label():
    assert Ising(PAIR, field=pd.Series({"b": 2.0, "a": 1.0})).field.tolist() == [1, 2]
    assert Ising(sl.complete_bipartite(1, 3), field={2: 5, "right": 1}).field.tolist() == [0, 1, 5, 1]
    assert Ising(PAIR, 0.5, [1, 2]).local_fields(pd.DataFrame({"b": [-1], "a": [1]})).tolist() == [[0.5, 2.5]]


def test_replace_leaves_the_original_and_keeps_the_edges_through_zero():
    field = np.array([0.3, 0.0])
    original = Ising(PAIR, 0.0, field)
    field[0] = 9
    before = original.exact().means.to_numpy()
    changed = original.replace(temperature=2).replace(coupling=1.0)
    assert changed.exact().means.to_numpy() == pytest.approx([np.tanh(0.15), np.tanh(0.15) * np.tanh(0.5)])
    assert pickle.loads(pickle.dumps(original)).exact().means.to_numpy() == pytest.approx(before)
    assert before == pytest.approx([np.tanh(0.3), 0])


@pytest.mark.parametrize(("first", "second"), [({}, {}), ({2: 1}, {2: 1}), ({2: 1}, {3: -1}), ({2: 1}, {2: -1})])
def test_distances_match_their_definitions_whatever_the_node_order(first, second):
    (one, one_field), (other, other_field) = mixed_system(7, 0), mixed_system(7, 1)
    p_chances, q_chances = brute_force(one, one_field, 1, first)[1], brute_force(other, other_field, 2, second)[1]
    p = Ising(one, field=one_field, clamped=first)
    q = Ising(pd.DataFrame(other).iloc[::-1], field=pd.Series(other_field), temperature=2, clamped=second)
    assert sl.total_variation(p, q) == pytest.approx(np.abs(p_chances - q_chances).sum() / 2)
    divergence = sl.symmetric_kl(p, q)
    assert divergence == pytest.approx(
        (special.rel_entr(p_chances, q_chances) + special.rel_entr(q_chances, p_chances)).sum()
    )
    assert divergence.standard_error == 0


def test_a_sampled_symmetric_kl_has_an_honest_standard_error():
    # On a ring this long the edges' products are independent, with mean tanh J.
    p, q = Ising(sl.torus(1, 300), 0.5), Ising(sl.torus(1, 300), 0.4)
    estimate = pickle.loads(pickle.dumps(sl.symmetric_kl(p, q, draws=2000, rng=0)))
    error = 0.1 * np.sqrt(300 * (2 - np.tanh(0.5) ** 2 - np.tanh(0.4) ** 2) / 2000)
    assert estimate.standard_error == pytest.approx(error, rel=0.06)
    assert estimate == pytest.approx(300 * 0.1 * (np.tanh(0.5) - np.tanh(0.4)), abs=4 * error)
