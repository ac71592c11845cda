import functools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import mesa_sociallearn as sl
from tests.ising.estimation import literal


@functools.cache
def village():
    """A weighted graph with isolated nodes, and its nodes' features and outcome."""
    generator = np.random.default_rng(0)
    graph = nx.gnm_random_graph(400, 700, seed=0)
    nx.set_edge_attributes(graph, {edge: generator.uniform(0.5, 2) for edge in graph.edges}, "weight")
    people = pd.DataFrame(
        {"age": generator.normal(40, 10, 400), "job": generator.choice(["farm", "mill", "shop"], 400)}
    )
    field = (0.03 * (people["age"] - 40) + 0.4 * (people["job"] == "shop")).to_numpy()
    people["adopts"] = literal.gibbs(0.15 * nx.to_scipy_sparse_array(graph), field, 1, 15, rng=1)[0]
    return graph, people


def design_of(graph, people):
    sums = nx.to_numpy_array(graph) @ people["adopts"].fillna(0)
    return np.c_[np.ones(len(people)), people["age"], people["job"] == "mill", people["job"] == "shop", sums]


def fit_of(graph, people, **options):
    return sl.fit_network_logit(graph, people["adopts"], people[["age", "job"]], **options)


def test_pseudolikelihood_is_half_a_glm_with_the_sandwich():
    graph, people = village()
    fit, design = fit_of(graph, people, adjust=False), design_of(graph, people)
    ones = (people["adopts"] > 0).to_numpy()
    beta, bread = literal.logit(design, ones)
    scores = design * (ones - special.expit(design @ beta))[:, None]
    sandwich = bread @ scores.T @ (np.eye(400) + nx.to_numpy_array(graph, weight=None)) @ scores @ bread
    assert fit.params.index.tolist() == ["intercept", "age", "job[mill]", "job[shop]", "coupling"]
    np.testing.assert_allclose(fit.params, beta / 2, rtol=1e-7)
    np.testing.assert_allclose(fit.covariance, sandwich / 4, rtol=1e-6)
    np.testing.assert_allclose(fit.conf_int(0.1)["high"], fit.params + 1.644854 * fit.bse, rtol=1e-5)
    np.testing.assert_allclose(fit.pvalues, 2 * special.ndtr(-abs(fit.params / fit.bse)))
    assert fit.nobs == 400
    assert f"({nx.number_of_isolates(graph)} isolated)" in fit.summary()
    assert "Baseline of job: farm" in fit.summary()


def test_a_large_graph_gives_the_same_glm():
    generator = np.random.default_rng(0)
    graph, x = sl.torus(160), generator.normal(size=160**2)
    spins = np.where(x + generator.logistic(size=len(x)) > 0, 1, -1)
    beta, _ = literal.logit(np.c_[np.ones(len(x)), x, graph.adjacency @ spins], spins > 0)
    np.testing.assert_allclose(sl.fit_network_logit(graph, spins, x, adjust=False).params, beta / 2, atol=1e-8)


def test_the_independent_set_is_a_plain_glm_on_a_maximal_set():
    graph, people = village()
    fit = fit_of(graph, people, method="independent-set", adjust=False)
    chosen = fit.nodes_used
    assert not graph.subgraph(chosen).edges
    assert nx.is_dominating_set(graph, chosen)
    beta, covariance = literal.logit(design_of(graph, people)[chosen], people["adopts"][chosen] > 0)
    np.testing.assert_allclose(fit.params, beta / 2, rtol=1e-7)
    np.testing.assert_allclose(fit.covariance, covariance / 4, rtol=1e-6)


@pytest.mark.parametrize("column", ["age", "job", "adopts"])
def test_nodes_with_missing_features_still_count_as_neighbours(column):
    graph, people = village()
    holed = people.assign(**{column: people[column][20:]})
    lost = set(range(20)) | (nx.node_boundary(graph, range(20)) if column == "adopts" else set())
    kept = sorted(set(graph) - lost)
    fit = fit_of(graph, holed, adjust=False)
    beta, _ = literal.logit(design_of(graph, people)[kept], people["adopts"][kept] > 0)
    assert fit.nodes_used == kept
    np.testing.assert_allclose(fit.params, beta / 2, rtol=1e-7)
    np.testing.assert_allclose(fit_of(graph, people, subset=kept, adjust=False).params, beta / 2, rtol=1e-7)
    assert fit_of(graph, people, subset=people.index.isin(kept)).nodes_used == kept
    assert "left out: 20 with " in fit.summary()


@given(st.integers(0, 1000))
def test_relabelling_or_reordering_nodes_changes_nothing(seed):
    graph, people = village()
    generator = np.random.default_rng(seed)
    names = {node: f"p{label}" for node, label in enumerate(generator.permutation(400))}
    moved = nx.empty_graph([names[node] for node in generator.permutation(400)])
    moved.add_edges_from((names[u], names[v], data) for u, v, data in graph.edges(data=True))
    shuffled = people.rename(index=names).sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(fit_of(moved, shuffled).to_dataframe(), fit_of(graph, people).to_dataframe())


def test_every_form_of_input_gives_the_same_fit():
    graph, people = village()
    labelled = graph.to_directed()
    labelled.add_edge(0, 0)
    nx.set_node_attributes(labelled, people.to_dict("index"))
    untidy = people["job"].mask(people.index % 2 == 1, people["job"].str.upper() + " ")
    numbered = people.assign(job=people["job"].map({"farm": 2, "mill": 7, "shop": 10}))
    for fit in (
        sl.fit_network_logit(labelled, "adopts", ["age", "job"]),
        sl.fit_network_logit(nx.to_numpy_array(graph), list(people["adopts"] > 0), design_of(graph, people)[:, 1:4]),
        sl.fit_network_logit(graph, people["adopts"].to_dict(), {"age": people["age"][::-1], "job": list(untidy)}),
        fit_of(graph, numbered, categorical=["job"]),
    ):
        np.testing.assert_allclose(fit.params, fit_of(graph, people).params)


def test_masked_entries_are_missing_and_a_data_array_is_matched_by_label():
    graph, people = village()
    holed = people.assign(adopts=people["adopts"][10:], age=people["age"][:-10])
    expected = sl.fit_network_logit(graph, holed["adopts"], holed[["age"]]).params.to_numpy()
    outcome, age = (np.ma.array(people[name], mask=holed[name].isna()) for name in ("adopts", "age"))
    labelled = [xr.DataArray(holed[name][::-1]) for name in ("adopts", "age")]
    for forms in ((outcome, age), (outcome, {"age": age}), labelled):
        np.testing.assert_allclose(sl.fit_network_logit(graph, *forms).params, expected)


def test_the_units_of_features_and_weights_only_rescale():
    graph, people = village()
    fit = fit_of(graph, people)
    scaled = fit_of(1e-6 * nx.to_scipy_sparse_array(graph), people.assign(age=1e12 + 1e7 * people["age"]))
    np.testing.assert_allclose(scaled.params[1:] * [1e7, 1, 1, 1e-6, 1e-6], fit.params[1:], rtol=1e-6)
    np.testing.assert_allclose(scaled.bse[1:] * [1e7, 1, 1, 1e-6, 1e-6], fit.bse[1:], rtol=1e-6)


@pytest.mark.parametrize("method", ["pseudolikelihood", "independent-set"])
def test_the_parametric_bootstrap_agrees_with_the_formula(method):
    graph, people = village()
    people, steps = people.assign(age=people["age"][20:]), []
    fit = fit_of(graph, people, method=method, bootstrap=300, rng=0, progress=steps.append)
    assert (fit.cov_type, fit.replicates, sum(steps)) == ("parametric bootstrap", 300, 300)
    np.testing.assert_allclose(fit.bse, fit_of(graph, people, method=method).bse, rtol=0.3)


def sandwich_middle(adjacency, spins):
    design = np.c_[np.ones(len(spins)), adjacency @ spins]
    scores = design * ((spins > 0) - special.expit(design @ literal.logit(design, spins > 0)[0]))[:, None]
    return scores.T @ (np.eye(len(spins)) + adjacency) @ scores


@pytest.mark.filterwarnings("ignore:The coupling is barely")
def test_a_sandwich_that_is_not_positive_definite_gives_way_to_its_mean():
    adjacency = nx.to_numpy_array(nx.gnm_random_graph(30, 60, seed=0))
    samples = np.random.default_rng(0).choice([-1, 1], (200, 30))
    spins = next(spins for spins in samples if np.linalg.eigvalsh(sandwich_middle(adjacency, spins))[0] < 0)
    with pytest.warns(UserWarning, match="its mean under the model"):
        fit = sl.fit_network_logit(adjacency, spins, adjust=False)
    assert "not positive definite" in fit.summary()
    assert fit.cov_type == "expected sandwich"
    assert (fit.bse > 0).all()


def test_failed_replicates_of_the_parametric_bootstrap_are_counted():
    graph, people = village()
    # With one node of each outcome, about half of all redraws give both the same, and then the feature separates.
    pair = people.index.isin([people["adopts"].idxmax(), people["adopts"].idxmin()])
    with pytest.warns(UserWarning, match="of 100 bootstrap replicates failed"):
        fit = sl.fit_network_logit(graph, people["adopts"], pair, bootstrap=100)
    assert 20 < fit.failures["separation"] < 80


@pytest.mark.parametrize("method", ["pseudolikelihood", "independent-set"])
@pytest.mark.parametrize(
    "graph", [nx.complete_graph(200), nx.gnp_random_graph(200, 0.6, seed=0), nx.star_graph(199)], ids=str
)
def test_an_unidentifiable_coupling_is_refused(graph, method):
    spins = np.random.default_rng(0).choice([-1, 1], 200, p=[0.4, 0.6])
    with pytest.raises(ValueError, match="not identifiable"):
        sl.fit_network_logit(graph, spins, method=method)


def test_a_barely_identifiable_coupling_is_a_warning():
    spins = np.random.default_rng(0).choice([-1, 1], 300)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        sl.fit_network_logit(nx.gnp_random_graph(300, 0.2, seed=0), spins, bootstrap=20)
    assert "barely identifiable" in str(caught[0].message)


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (lambda people: 3.0, "'extra' are constant"),
        (lambda people: 2 * people["age"] + 1, "'age', 'extra' are linearly dependent"),
        (lambda people: (people["adopts"] > 0) & (people.index < 30), r"separation.*terms 'extra' predict"),
        (lambda people: people["adopts"] * people["age"], "separation"),
        (lambda people: people.index.map("p{}".format), "'extra' has 400 distinct values"),
        (lambda people: people["age"].astype(object).mask(people.index == 3, "4o"), "mostly numbers.*'4o'"),
        (lambda people: people["age"].mask(people.index == 3, np.inf), "infinite"),
        (lambda people: np.nan, "Only 0 of 400 nodes"),
    ],
)
def test_a_bad_feature_is_named(feature, message):
    graph, people = village()
    with pytest.raises(ValueError, match=message):
        sl.fit_network_logit(graph, people["adopts"], people[["age"]].assign(extra=feature(people)))


def test_outcomes_that_do_not_match_the_graph_are_refused():
    graph, people = village()
    outcome = people["adopts"]
    for wrong, message in (
        (outcome.set_axis(outcome.index + 1), "lacks the nodes 0 and has 400.*count from 1"),
        (outcome[1:], "no row of the outcome for the nodes 0"),
        (outcome.set_axis(outcome.index + 300), "Only 100 of its 400 ids"),
        (outcome.set_axis(outcome.index // 2), "repeats"),
        (outcome.abs(), "same at all 400 nodes"),
        ("adopts", "Unknown node attribute"),
    ):
        with pytest.raises(ValueError, match=message):
            sl.fit_network_logit(graph, wrong)
    with pytest.raises(ValueError, match="named 'coupling'"):
        sl.fit_network_logit(graph, outcome, people["age"].rename("coupling"))
    with pytest.raises(ValueError, match="matrix without labels"):
        sl.fit_network_logit(nx.to_numpy_array(graph), outcome.reindex(range(401), fill_value=1))


def test_rows_that_the_graph_lacks_are_isolated_nodes():
    graph, people = village()
    ties = nx.Graph(graph.edges(data=True))
    assert len(ties) < len(graph)
    pd.testing.assert_frame_equal(fit_of(ties, people).to_dataframe(), fit_of(graph, people).to_dataframe())
    tests = [sl.sign_test(people["adopts"], each, rng=0) for each in (ties, graph)]
    assert tests[0].statistic == pytest.approx(tests[1].statistic)
