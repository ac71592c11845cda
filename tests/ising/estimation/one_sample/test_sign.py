import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mesa_sociallearn as sl


@pytest.mark.parametrize(("ups", "nodes"), [(50, 100), (60, 100), (39, 100), (3, 17), (9, 17), (40, 40)])
def test_the_magnetisation_test_is_the_binomial_test(ups, nodes):
    test = sl.sign_test(np.arange(nodes) < ups, assume="no-field")
    assert test.p_value == pytest.approx(stats.binomtest(ups, nodes).pvalue)
    assert test.sign == (test.p_value <= 0.05)
    assert test.expected == pytest.approx(stats.binom(nodes, 0.5).expect(lambda count: abs(2 * count - nodes)))


def test_a_small_sum_is_negative_only_under_the_strong_assumption():
    balanced = [1, -1] * 50
    weak, strong = (sl.sign_test(balanced, assume=assume) for assume in ("no-field", "strong"))
    assert (weak.sign, strong.sign) == (0, -1)
    assert "inconclusive" in str(weak)
    assert "no external field" in str(weak)
    assert "past the transition" in str(strong)
    assert sl.sign_test([1, 1, 1], assume="strong").sign == 0
    with pytest.raises(ValueError, match=r"assume='no-field'.*assume='strong'"):
        sl.sign_test(balanced)


@pytest.mark.parametrize("assume", [None, "no-field"])
@pytest.mark.parametrize("weighted", [False, True])
def test_p_values_match_enumeration(assume, weighted):
    weights = nx.to_numpy_array(nx.gnm_random_graph(10, 18, seed=0))
    weights *= np.add.outer(*[np.linspace(-0.1, 0.8, 10)] * 2) if weighted else 1
    spins = np.array([1, 1, 1, -1, -1, 1, -1, -1, -1, -1])
    states = np.array([state for state in itertools.product((-1, 1), repeat=10) if assume or sum(state) == -2])
    null, observed = np.sum(states @ weights * states, axis=1) / 2, spins @ weights @ spins / 2
    exact = 2 * min(np.mean(null >= observed - 1e-9), np.mean(null <= observed + 1e-9))
    test = sl.sign_test(spins, weights, assume, rng=0, permutations=200_000, adjust=False)
    assert (test.statistic, test.expected) == pytest.approx((observed, null.mean()))
    assert test.p_value == pytest.approx(min(exact, 1), abs=0.01)


def test_stripes_are_positive_and_a_chequerboard_negative():
    graph = nx.grid_2d_graph(10, 10)
    assert sl.sign_test({(i, j): i < 5 for i, j in graph}, graph, rng=0).sign == 1
    assert sl.sign_test({(i, j): (i + j) % 2 for i, j in graph}, graph, rng=0).sign == -1
    assert sl.sign_test(np.ones(100), graph, rng=0).conclusion == "inconclusive"


def test_spins_are_matched_by_label_and_missing_ones_left_out():
    graph = nx.relabel_nodes(nx.cycle_graph(30), lambda node: f"n{node}")
    spins = pd.Series(np.where(np.arange(30) % 6 < 3, "yes", "no"), index=list(graph))
    assert sl.sign_test(spins.sample(frac=1, random_state=0), graph, rng=0, adjust=False).statistic == 20 - 10
    holed = sl.sign_test(spins.drop("n1").reindex(spins.index), graph, rng=0, adjust=False)
    assert holed.statistic == 18 - 10
    assert "Spins used: 29 of 30" in holed.summary()


def test_the_p_value_does_not_depend_on_threads():
    spins, results = np.random.default_rng(0).choice([-1, 1], 200), []
    for threads in (1, 3):
        with sl.use_threads(threads):
            results.append(sl.sign_test(spins, nx.cycle_graph(200), rng=5))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("spins", "options", "message"),
    [
        ([1, -1, 1], {}, "3 values of the sample for 4 nodes"),
        ([1, 2, 3, 1], {}, "not binary"),
        (np.ones((2, 4)), {}, "one value a node"),
        ([1, np.nan, np.nan, np.nan], {}, "at least two spins"),
        ([1, -1, 1, 1], {"alpha": 5}, "alpha must be"),
        ([1, -1, 1, 1], {"alpha": 1e-9}, "past the limit"),
        ([1, -1, 1, 1], {"permutations": 10}, "cannot give"),
        ([1, -1, 1, 1], {"assume": "nofield"}, "Did you mean 'no-field'"),
        ([1, -1, 1, 1], {"groups": [0, 0, 1, 1], "assume": "no-field"}, "allows each group a field"),
        ([1, -1, 1, 1], {"graph": nx.empty_graph(4)}, "no edges"),
    ],
)
def test_bad_input_is_refused(spins, options, message):
    with pytest.raises(ValueError, match=message):
        sl.sign_test(spins, **{"graph": nx.path_graph(4), **options})


def test_the_observed_arrangement_counts_as_one_of_the_permutations():
    # Only 2 of the 10¹⁷ arrangements agree as much as two solid halves, so each tail holds the observed one alone.
    test = sl.sign_test(np.arange(60) < 30, nx.path_graph(60), permutations=99, rng=0)
    assert test.p_value == pytest.approx(2 * 1 / 100)


@pytest.mark.parametrize("groups", [None, np.arange(11) % 3])
def test_centred_p_values_match_enumeration(groups):
    weights = nx.to_numpy_array(nx.gnm_random_graph(11, 24, seed=1)) * np.add.outer(*[np.linspace(0.1, 0.8, 11)] * 2)
    spins = np.array([1, 1, 1, -1, -1, 1, -1, -1, -1, -1, -1])
    members = np.ones((11, 1)) if groups is None else np.eye(3)[groups]
    states = np.array(list(itertools.product((-1, 1), repeat=11)))
    means = members @ (spins @ members / members.sum(axis=0))
    centred = states[(states @ members == spins @ members).all(axis=1)] - means
    null, observed = np.sum(centred @ weights * centred, axis=1) / 2, (spins - means) @ weights @ (spins - means) / 2
    exact = 2 * min(np.mean(null >= observed - 1e-9), np.mean(null <= observed + 1e-9))
    test = sl.sign_test(spins, weights, rng=0, permutations=200_000, groups=groups)
    assert (test.statistic, test.expected) == pytest.approx((observed, null.mean()))
    assert test.p_value == pytest.approx(min(exact, 1), abs=0.01)


@pytest.mark.parametrize(("coupling", "counts"), [(0.08, True), (-0.1, False)])
def test_hubs_do_not_reverse_the_sign_at_low_take_up(coupling, counts):
    links = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(8000, 3, seed=0))
    field = -1.1 + coupling * links.sum(axis=1) if counts else -1.5
    spins = sl.IsingDistribution(links, coupling, field).evolve(50, rng=0)[0]
    assert sl.sign_test(spins, links, rng=0, permutations=199).sign == np.sign(coupling)
    assert sl.sign_test(spins, links, rng=0, permutations=199, adjust=False).sign == -1


def test_groups_with_fields_of_their_own_are_no_coupling():
    graph, village = nx.disjoint_union_all([nx.cycle_graph(40)] * 20), np.arange(800) // 40
    spins = np.random.default_rng(0).random(800) < np.where(village % 2, 0.2, 0.8)
    assert sl.sign_test(spins, graph, rng=0).sign == 1
    assert sl.sign_test(spins, graph, rng=0, groups=village, alpha=0.001).sign == 0
