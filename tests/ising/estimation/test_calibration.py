"""Seeded simulations of the error rates that the estimators claim."""

import networkx as nx
import numpy as np
import pytest

import mesa_sociallearn as sl
from tests.ising.estimation import literal

pytestmark = pytest.mark.slow


def test_intervals_for_couplings_and_fields_cover_95_percent(truth):
    coupling, field = truth
    pairs, edges_hit, fields_hit = np.triu_indices(6, 1), [], []
    for data in literal.draw(coupling, field, (400, 1000), rng=0):
        fit = sl.fit_ising(data, "logistic")
        edges_hit.append((abs(fit.coupling - coupling) < 1.96 * fit.bse).to_numpy()[pairs])
        fields_hit.append(abs(fit.field - field) < 1.96 * fit.field_bse)
    assert 0.92 <= np.mean(edges_hit) <= 0.98
    assert 0.92 <= np.mean(fields_hit) <= 0.98


@pytest.mark.parametrize(("graph", "coupling"), [(nx.complete_graph(8), 0.25), (nx.cycle_graph(8), 0.7)])
def test_the_errors_of_matched_fields_hold_at_strong_couplings(graph, coupling):
    samples = literal.draw(coupling * nx.to_numpy_array(graph), np.full(8, -0.03), (200, 2000), rng=0)
    fits = [sl.fit_ising(data, "logistic") for data in samples]
    assert 0.92 <= np.mean([abs(fit.field + 0.03) < 1.96 * fit.field_bse for fit in fits]) <= 0.98


def test_bootstrap_intervals_cover_95_percent(truth):
    hits = []
    for seed, data in enumerate(literal.draw(*truth, (50, 1000), rng=0)):
        edges = sl.fit_ising(data, "logistic").bootstrap(200, rng=seed).edges
        true = truth[0][edges["source"], edges["target"]]
        hits.append((edges["low"] < true) & (true < edges["high"]))
    assert 0.92 <= np.mean(hits) <= 0.98


def test_symmetric_kl_at_high_temperature_is_near_parameters_over_rows():
    model = literal.random_model(8, 0.15, seed=0)
    _, p = literal.enumerate_model(*model)
    divergences = []
    for data in literal.draw(*model, (60, 2000), rng=1):
        fit = sl.fit_ising(data, "logistic")
        _, q = literal.enumerate_model(fit.coupling.to_numpy(), fit.field.to_numpy())
        divergences.append((p - q) @ np.log(p / q))
    assert 1 / 1.5 < np.mean(divergences) / ((8 + 28) / 2000) < 1.5


@pytest.mark.parametrize("field", [0.0, 0.2, 0.8])
def test_the_sign_test_keeps_its_level_under_a_constant_field(field):
    graph, generator = sl.torus(15), np.random.default_rng(0)
    samples = generator.random((1500, 225)) < (1 + np.tanh(field)) / 2
    signs = np.array([sl.sign_test(spins, graph, rng=generator, permutations=399).sign for spins in samples])
    # Each sign has half the level, and 0.012 is three standard errors.
    assert 0.005 < np.mean(signs == 1) < 0.025 + 0.012
    assert 0.005 < np.mean(signs == -1) < 0.025 + 0.012


@pytest.mark.parametrize("method", ["pseudolikelihood", "independent-set"])
@pytest.mark.parametrize(
    ("graph", "coupling"), [(nx.grid_2d_graph(14, 100), 0.2), (nx.gnm_random_graph(1400, 4200, seed=0), 0.08)]
)
def test_network_intervals_cover_95_percent(graph, coupling, method):
    adjacency, x = nx.to_scipy_sparse_array(graph), np.random.default_rng(0).normal(size=1400)
    hits = []
    for spins in literal.gibbs(coupling * adjacency, -0.3 + 0.4 * x, 600, 25, rng=1):
        interval = sl.fit_network_logit(adjacency, spins, x, method).conf_int().loc[["intercept", "x1", "coupling"]]
        hits.append((interval["low"] < [-0.3, 0.4, coupling]) & (interval["high"] > [-0.3, 0.4, coupling]))
    coverage = np.mean(hits, axis=0)
    assert (coverage >= 0.92).all(), coverage
    assert (coverage <= 0.98).all(), coverage
