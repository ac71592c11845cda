"""The degree, the groups, the standard errors and the missing outcomes, against literal formulas and known truths."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import mesa_sociallearn as sl
from tests.ising.estimation import literal


def villages(count, size, degree, coupling, seed=0, level=-0.3):
    """Separate random graphs, each with an intercept of its own, in which people respond to how many adopt."""
    generator, nodes = np.random.default_rng(seed), count * size
    first = generator.integers(nodes, size=nodes * degree // 2)
    second = first // size * size + (first + generator.integers(1, size, len(first))) % size
    links = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(nodes, nodes))
    links = ((links + links.T) > 0).astype(float)
    people = pd.DataFrame({"village": np.arange(nodes) // size, "x": generator.normal(size=nodes)})
    field = generator.normal(level, 0.3, count)[people["village"]] + 0.4 * people["x"].to_numpy()
    field += coupling * (links.sum(axis=1) - degree)
    return links, people.assign(adopts=sl.IsingDistribution(links, coupling, field).evolve(60, rng=seed)[0])


def fit_of(links, people, **options):
    return sl.fit_network_logit(links, people["adopts"], people[["x"]], **options)


def assert_near(fit, **truth):
    for term, value in truth.items():
        assert abs(fit.params[term] - value) < 3 * fit.bse[term], term


def test_responding_to_the_number_of_adopters_is_found_at_low_take_up():
    links = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(20_000, 3, seed=0))
    spins = sl.IsingDistribution(links, 0.05, -1.3 + 0.05 * links.sum(axis=1)).evolve(40, rng=0)[0]
    fit = sl.fit_network_logit(links, spins)
    assert_near(fit, coupling=0.05, degree=0.05)
    assert (
        fit.conf_int().loc["coupling", "low"] > 0 > sl.fit_network_logit(links, spins, adjust=False).params["coupling"]
    )


def test_a_degree_of_the_users_own_takes_the_place_of_ours():
    links, people = villages(20, 40, 5, 0.1)
    ours = fit_of(links, people)
    theirs = sl.fit_network_logit(links, people["adopts"], people[["x"]].assign(degree=links.sum(axis=1)))
    pd.testing.assert_frame_equal(theirs.to_dataframe()[1:], ours.to_dataframe()[1:])
    schooling = sl.fit_network_logit(links, people["adopts"], people["x"].rename("degree"))
    assert schooling.params.index.tolist() == ["intercept", "degree", "degree in the graph", "coupling"]


def test_a_degree_that_separates_is_left_out_with_a_warning():
    graph, spins = nx.cycle_graph(300), np.random.default_rng(0).choice([-1, 1], 300)
    graph.add_edge(*np.flatnonzero(spins > 0)[[0, 50]].tolist())
    with pytest.warns(UserWarning, match="degree is not controlled for"):
        assert sl.fit_network_logit(graph, spins).params.index.tolist() == ["intercept", "coupling"]


def test_without_adjustment_groups_are_a_glm_with_dummies():
    links, people = villages(12, 60, 4, 0.05)
    design = np.c_[np.ones(720), np.eye(12)[people["village"], 1:], people["x"], links @ people["adopts"]]
    ones = (people["adopts"] > 0).to_numpy()
    beta, bread = literal.logit(design, ones)
    scores = design * (ones - special.expit(design @ beta))[:, None]
    fit = sl.fit_network_logit(links, people["adopts"], people[["village", "x"]], categorical="village", adjust=False)
    np.testing.assert_allclose(fit.params, beta / 2, atol=1e-8)
    np.testing.assert_allclose(fit.covariance, bread @ scores.T @ (scores + links @ scores) @ bread / 4, atol=1e-8)
    named = fit_of(links, people, groups=people["village"], adjust=False)
    np.testing.assert_allclose(named.params[1:], beta[-2:] / 2, atol=1e-8)
    np.testing.assert_allclose(named.group_intercepts, (beta[0] + np.append(0, beta[1:12])) / 2, atol=1e-8)


@pytest.mark.parametrize("coupling", [0.0, 0.1])
def test_thousands_of_small_groups_leave_no_bias(coupling):
    links, people = villages(3000, 12, 3, coupling)
    fit = sl.fit_network_logit(links, people["adopts"], people[["x", "village"]], categorical=["village"])
    assert fit.params.index.tolist() == ["intercept", "x", "degree", "coupling"]
    assert_near(fit, coupling=coupling, x=0.4)
    plain = fit_of(links, people, groups=people["village"], adjust=False)
    assert plain.params["coupling"] < coupling - 10 * plain.bse["coupling"]


@pytest.mark.parametrize("count", [4, 30])
def test_a_group_with_one_outcome_is_set_aside_and_counted(count):
    links, people = villages(count, 80, 4, 0.05)
    people.loc[people["village"] == 0, "adopts"] = -1
    fit = sl.fit_network_logit(links, people["adopts"], people[["x", "village"]], categorical=["village"])
    rest = people[80:].reset_index(drop=True)
    without = sl.fit_network_logit(links[80:, 80:], rest["adopts"], rest[["x", "village"]], categorical=["village"])
    pd.testing.assert_frame_equal(fit.to_dataframe(), without.to_dataframe())
    assert fit.set_aside == {"village": ["0"]}
    assert "80 in a group with one outcome" in fit.summary()
    assert fit.distribution.clamped == dict.fromkeys(range(80), -1)


def test_a_feature_of_the_group_itself_is_named():
    links, people = villages(12, 40, 4, 0.05)
    with pytest.raises(ValueError, match="'x' are constant within each group"):
        fit_of(links, people.assign(x=people["village"] ** 2), groups=people["village"])


def test_errors_by_component_are_the_spread_of_the_components_scores():
    links, people = villages(300, 25, 6, 0.03)
    fit, degrees = fit_of(links, people), links.sum(axis=1)
    count, parts = sparse.csgraph.connected_components(links)
    design = np.c_[np.ones(7500), people["x"], degrees - degrees.mean(), links @ people["adopts"]]
    means = np.tanh(design @ fit.params)
    bread = np.linalg.inv(design.T * (1 - means**2) @ design)
    scores = pd.DataFrame(design * (people["adopts"].to_numpy() - means)[:, None]).groupby(parts).sum().to_numpy()
    assert fit.cov_type == f"clustered by {count} components"
    np.testing.assert_allclose(fit.bse, np.sqrt(np.diag(bread @ scores.T @ scores @ bread)), rtol=0.01)


@pytest.mark.filterwarnings("ignore:The coupling is barely")
def test_every_single_village_has_errors_that_match_the_spread():
    scores = []
    for seed in range(120):
        fit = fit_of(*villages(1, 230, 9, 0.04, seed, level=-0.5))
        assert fit.cov_type == "expected sandwich"
        scores.append((fit.params["coupling"] - 0.04) / fit.bse["coupling"])
    # Three standard errors of a mean and of a standard deviation.
    assert abs(np.mean(scores)) < 3 / 120**0.5
    assert abs(np.std(scores) - 1) < 3 / 240**0.5


@pytest.mark.slow
@pytest.mark.parametrize(("size", "level"), [(12, -0.3), (40, -1.5)])
def test_intervals_cover_in_small_groups_and_at_low_take_up(size, level):
    hits = []
    for seed in range(600):
        links, people = villages(2400 // size, size, 4, 0.08, seed, level)
        low, high = fit_of(links, people, groups=people["village"]).conf_int().loc["coupling"]
        hits.append(low < 0.08 < high)
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_only_the_nodes_with_no_outcome_are_left_out(share):
    links, people = villages(600, 40, 8, 0.08)
    lost = np.random.default_rng(1).random(len(people)) < share
    fit = fit_of(links, people.assign(adopts=people["adopts"].mask(lost)), groups=people["village"])
    varied = people[~lost].groupby("village")["adopts"].transform("nunique") == 2
    assert fit.nodes_used == varied.index[varied].tolist()
    assert_near(fit, coupling=0.08, x=0.4)


def test_neighbours_means_are_the_same_as_a_column_made_by_hand():
    links, people = villages(10, 50, 2, 0.05)
    graph = nx.from_scipy_sparse_array(links)
    means = [people["x"][list(graph[node]) or people.index].mean() for node in graph]
    by_hand = sl.fit_network_logit(links, people["adopts"], people[["x"]].assign(**{"neighbours' x": means}))
    fit = fit_of(links, people, neighbour_means=["x"])
    pd.testing.assert_frame_equal(fit.to_dataframe(), by_hand.to_dataframe())


def test_the_bootstrap_agrees_with_the_formula_where_groups_lose_an_outcome():
    links, people = villages(60, 15, 3, 0.05, level=-0.6)
    fits = [fit_of(links, people, groups=people["village"], bootstrap=count) for count in (200, None)]
    assert (fits[0].cov_type, fits[0].failures) == ("parametric bootstrap", {})
    np.testing.assert_allclose(fits[0].bse, fits[1].bse, rtol=0.3)


def test_the_korean_villages_are_clustered_and_pass_the_check(reference):
    women = pd.read_csv(reference / "ising" / "korea_nodes.csv", index_col="id")
    graph = nx.from_pandas_edgelist(pd.read_csv(reference / "ising" / "korea_edges.csv"))
    fit = sl.fit_network_logit(graph, women["adopted"], women[["sons", "age"]], groups=women["village"])
    assert (fit.nobs, fit.cov_type) == (1046, "clustered by 25 groups")
    assert fit.check().passed
