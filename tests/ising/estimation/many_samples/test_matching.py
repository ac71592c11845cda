import itertools

import numpy as np
import pytest
from scipy import optimize, special

import mesa_sociallearn as sl
from mesa_sociallearn.ising.estimation.many_samples.matching import fields
from mesa_sociallearn.ising.estimation.replicates import NoEstimate
from tests.ising.answers import brute_force, cliques, mixed_system

pytestmark = pytest.mark.filterwarnings("ignore::mesa_sociallearn.MisfitWarning")


def one_factor(rows, nodes, seed=0):
    """Symptoms that share one cause, which no sparse network reproduces."""
    rng = np.random.default_rng(seed)
    return np.where(rng.normal(size=(rows, 1)) + rng.normal(size=(rows, nodes)) > np.linspace(0, 1.5, nodes), 1, -1)


def moments(fit):
    states, chances, _ = brute_force(fit.coupling.to_numpy(), fit.field.to_numpy())
    return chances @ states, (chances * states.T) @ states


@pytest.mark.parametrize("method", ["lasso", "logistic", "sparsitron", "maxent"])
def test_the_fields_give_the_means_of_the_data(method):
    data = one_factor(400, 9)
    fit = sl.fit_ising(data, method)
    np.testing.assert_allclose(moments(fit)[0], data.mean(axis=0), atol=1e-9)
    np.testing.assert_array_equal(fit.distribution.field, fit.node_table["field"])
    np.testing.assert_allclose(sl.IsingDistribution.from_binary(fit.weights01, fit.thresholds01).field, fit.field)


@pytest.mark.parametrize("with_fields", [True, False])
def test_maxent_is_the_maximum_of_the_likelihood(with_fields):
    coupling, field = mixed_system(5, 0, 0.3)
    data = sl.IsingDistribution(coupling, field=field).sample(500, rng=0)
    pairs = list(itertools.combinations(range(5), 2))

    def terms(spins):
        return np.column_stack([spins[:, i] * spins[:, j] for i, j in pairs] + [spins] * with_fields)

    states, observed = terms(brute_force(coupling, field)[0]), terms(data).mean(axis=0)
    best = optimize.minimize(lambda theta: special.logsumexp(states @ theta) - observed @ theta, 0 * observed).x
    fit = sl.fit_ising(data, "maxent", fields=with_fields)
    np.testing.assert_allclose([fit.coupling[i][j] for i, j in pairs], best[:10], atol=1e-4)
    np.testing.assert_allclose(fit.field, best[10:] if with_fields else 0, atol=1e-4)


def test_maxent_on_the_lassos_edges_matches_their_products_and_no_others():
    data = one_factor(400, 9)
    fit, edges = sl.fit_ising(data, "maxent", edges="lasso", gamma=1), sl.fit_ising(data, gamma=1).coupling != 0
    assert (fit.coupling != 0).equals(edges)
    gaps = np.abs(moments(fit)[1] - data.T @ data / 400)
    assert gaps[edges].max() < 1e-9 < 1e-3 < gaps.max()
    with pytest.raises(ValueError, match="need edges='lasso'"):
        sl.fit_ising(data, "maxent", gamma=1)


def test_maxent_stays_finite_when_a_pair_never_occurs_and_says_so():
    data = one_factor(300, 5)
    data[data[:, 0] < 0, 4] = -1
    with pytest.warns(UserWarning, match="0 is never -1 while 4 is \\+1"):
        fit = sl.fit_ising(data, "maxent")
    np.testing.assert_allclose(moments(fit)[1], data.T @ data / 300, atol=2 / 300)


def test_large_fits_reproduce_their_data_on_any_number_of_threads():
    data, steps = one_factor(600, 30), []
    fit = sl.fit_ising(data, "maxent", progress=steps.append)
    draws = fit.distribution.sample(20_000, rng=0)
    assert np.abs(draws.mean(axis=0) - data.mean(axis=0)).max() < 1.5 / np.sqrt(600)
    assert np.std(np.cov(draws.T) - np.cov(data.T)) < 0.4 / np.sqrt(600)
    # A common cause leaves structure beyond pairs, which only the sum shows.
    assert set(fit.check().failures) <= {"sums"}
    assert len(steps) > 100
    with sl.use_threads(1):
        assert sl.fit_ising(data, "maxent").field.equals(fit.field)


@pytest.mark.slow
def test_maxent_does_not_hide_its_mass_in_the_mirror_image_of_rare_events():
    rng = np.random.default_rng(0)
    data = 0.75 * rng.normal(size=(5000, 1)) + rng.normal(size=(5000, 40)) > 2
    draws = sl.fit_ising(data, "maxent").distribution.sample(5000, rng=0)
    assert (draws > 0).sum(axis=1).std() == pytest.approx(data.sum(axis=1).std(), rel=0.15)


def test_fields_are_found_where_the_means_jump_between_two_modes():
    coupling, field, law = cliques(30, 0.06, 0.0, [-0.02])
    means = np.full(30, law @ np.linspace(-1, 1, 31))
    found = fields.matching_fields(coupling, means, start=np.full(30, 0.3))
    assert found.mean() == pytest.approx(field[0], abs=0.003)


def test_ctrl_c_stops_the_work_and_leaves_the_fit_usable():
    def interrupt(_):
        raise KeyboardInterrupt

    data = one_factor(400, 9)
    with pytest.raises(KeyboardInterrupt):
        sl.fit_ising(data, "maxent", progress=interrupt)
    fit = sl.fit_ising(data)
    with pytest.raises(KeyboardInterrupt):
        fit.check(progress=interrupt)
    assert fit.check().means["ok"].all()


def test_the_couplings_are_shown_when_no_fields_are_found(monkeypatch):
    calls = []

    def fail(*arguments):
        calls.append(arguments)
        raise NoEstimate("Its chains stick.")

    monkeypatch.setattr(fields, "matching_fields", fail)
    fit = sl.fit_ising(one_factor(400, 9))
    assert len(fit.edges) == fit.to_networkx().number_of_edges() > 0
    assert "Warning: No fields were found" in fit.summary()
    assert "coupling" in fit.summary()
    for name in ("field", "thresholds01", "distribution", "node_table"):
        with pytest.raises(ValueError, match=r"the data's means\. Its chains stick"):
            getattr(fit, name)
    assert len(calls) == 1
