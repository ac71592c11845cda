"""Real data, against the answers of R's IsingFit and glm."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
THRESHOLDS = {"wenchuan": 3, "scotus_1994_97": None}


def answers(reference, name):
    return json.loads((reference / "ising" / f"{name}.json").read_text())


def fit_of(reference, name, **options):
    return sl.fit_ising(pd.read_csv(reference / "ising" / f"{name}.csv"), threshold=THRESHOLDS[name], **options)


@pytest.mark.parametrize(
    ("name", "rule", "edges"),
    [("wenchuan", "AND", 68), ("wenchuan", "OR", 80), ("scotus_1994_97", "AND", 13), ("scotus_1994_97", "OR", 19)],
)
def test_the_lasso_matches_isingfit(reference, name, rule, edges):
    fit, expected = fit_of(reference, name, rule=rule), answers(reference, name)[f"isingfit_{rule}_gamma0.25"]
    assert (len(fit.edges), fit.rows_used) == (edges, answers(reference, name)["N"])
    np.testing.assert_array_equal(fit.weights01 != 0, np.array(expected["weiadj01"]) != 0)
    np.testing.assert_allclose(fit.weights01, expected["weiadj01"], atol=0.01)
    np.testing.assert_allclose(np.diag(fit.nodewise01), expected["thresholds01"], atol=0.05)


@pytest.mark.parametrize("method", ["lasso", "maxent"])
@pytest.mark.parametrize(
    ("name", "threshold"), [("adhd", None), ("scotus_1994_97", None), *(("wenchuan", cut) for cut in (2, 3, 4, 5))]
)
def test_the_fitted_distribution_has_the_means_of_real_data(reference, name, threshold, method):
    data = pd.read_csv(reference / "ising" / f"{name}.csv").drop(columns="group", errors="ignore").dropna()
    exact = sl.fit_ising(data, method, threshold=threshold).distribution.exact()
    np.testing.assert_allclose((1 + exact.means) / 2, (data >= (threshold or 1)).mean(), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "least"), [("lasso", 0.9), ("maxent", 0.98)])
def test_the_spikes_are_reproduced(reference, method, least):
    data = pd.read_csv(reference / "ising" / "spikes50.csv.gz")
    draws = sl.fit_ising(data, method).distribution.sample(200_000, rng=5) > 0
    assert np.all(np.abs(draws.mean(axis=0) - data.mean()) < 2.5 * data.sem())
    pairs = np.triu_indices(50, 1)
    assert np.corrcoef(np.cov(draws.T)[pairs], data.cov().to_numpy()[pairs])[0, 1] >= least


def test_logistic_matches_glm_on_wenchuan(reference):
    fit, expected = fit_of(reference, "wenchuan", method="logistic"), answers(reference, "wenchuan")["glm_nodewise"]
    slopes = ~np.eye(17, dtype=bool)
    np.testing.assert_allclose(fit.nodewise01, expected["coef01"], atol=1e-4)
    np.testing.assert_allclose(4 * fit.nodewise_bse.to_numpy()[slopes], np.array(expected["se01"])[slopes], atol=1e-3)


def test_the_supreme_court_has_no_unpenalised_fit(reference):
    with pytest.raises(ValueError, match="'Rehnquist' and 'Stevens' are never both -1"):
        fit_of(reference, "scotus_1994_97", method="logistic")


def test_network_regression_matches_glm_on_endive(reference):
    disease = pd.read_csv(reference / "ising" / "besag.endive.txt", sep="\t", index_col=["row", "col"])["disease"]
    graph, expected = nx.grid_2d_graph(range(1, 15), range(1, 180)), answers(reference, "endive")
    interior = [node for node, degree in graph.degree if degree == 4]
    for name, options in {
        "all": {},
        "interior": {"subset": interior},
        "coding_even_row_plus_col": {"method": "independent-set"},
    }.items():
        fit = sl.fit_network_logit(graph, disease, adjust=False, **options)
        assert fit.nobs == expected[name]["n_used"]
        np.testing.assert_allclose(fit.params, expected[name]["pm1"]["coef"], atol=1e-4)
    np.testing.assert_allclose(fit.bse, expected[name]["pm1"]["naive_se"], atol=1e-4)


@pytest.mark.parametrize(("name", "features"), [("no_covariates", []), ("with_covariates", ["Years", "female"])])
def test_network_regression_matches_glm_on_lazega(reference, name, features):
    lawyers = pd.read_csv(reference / "ising" / "lazega_nodes.csv", index_col=0).eval("female = Gender == 2")
    graph = nx.from_pandas_edgelist(pd.read_csv(reference / "ising" / "lazega_edges.csv"), "V1", "V2")
    graph.add_nodes_from(lawyers.index)
    fit = sl.fit_network_logit(graph, lawyers["Practice"], lawyers[features], adjust=False)
    expected = answers(reference, "lazega")
    assert fit.params.index.tolist() == expected[name]["pm1"]["terms"]
    np.testing.assert_allclose(fit.params, expected[name]["pm1"]["coef"], atol=1e-4)
    assert fit.cov_type == "expected sandwich"
    assert (fit.bse > 0).all()
