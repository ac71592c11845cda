"""A fit is checked against its data before anything is simulated from it. New fits and new doors join these tables."""

import functools
import pickle
import warnings

import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.ising.estimation.checks import check_samples, check_take_up
from mesa_sociallearn.ising.estimation.many_samples.matching.fields import matching_fields
from tests.ising.answers import brute_force, mixed_system
from tests.ising.estimation.one_sample.test_adjustments import villages

TRUTH = sl.IsingDistribution(sl.torus(3), 0.2, -0.1)
PAIRWISE = TRUTH.sample(5000, rng=0)
# Three columns whose product is always +1 look independent in pairs, so no Ising model gives their sum.
PARITY = np.random.default_rng(0).choice([-1, 1], (5000, 4))
PARITY[:, 2] = PARITY[:, 0] * PARITY[:, 1]
PARITY[:50, 2] *= -1

#: For each kind of fit, one that reproduces its data and one that does not.
FITS = {
    method: (lambda method=method: sl.fit_ising(PAIRWISE, method), lambda method=method: sl.fit_ising(PARITY, method))
    for method in ("lasso", "logistic", "maxent")
} | {
    "no fields": (
        lambda: sl.fit_ising(TRUTH.replace(field=0).sample(5000, rng=0), "maxent", fields=False),
        lambda: sl.fit_ising(PAIRWISE, fields=False),
    )
}


def _regrown(distribution):
    with warnings.catch_warnings(action="ignore"):
        model = sl.SpinModel(distribution)
        model.add_agent("new", [0])
    model.distribution.sample(1)


DOORS = {
    "sample": lambda dist: dist.sample(5),
    "diagnostics": lambda dist: dist.sample_with_diagnostics(5),
    "evolve": lambda dist: dist.evolve(1),
    "exact": lambda dist: dist.exact(),
    "clusters": lambda dist: dist.random_cluster(),
    "interventions": lambda dist: dist.interventions(),
    "plan": lambda dist: dist.plan(1),
    "clamped": lambda dist: dist.replace(clamped={0: 1}).sample(5),
    "recoupled": lambda dist: dist.replace(coupling=0.1).sample(5),
    "pickled": lambda dist: pickle.loads(pickle.dumps(dist)).sample(5),
    "model": sl.SpinModel,
    "assigned": lambda dist: setattr(sl.SpinModel(dist.replace(caveat="")), "distribution", dist),
    "regrown": _regrown,
}


@pytest.mark.parametrize("kind", FITS)
def test_whatever_simulates_from_a_fit_that_fails_its_check_says_so_once(kind):
    for make, passes in zip(FITS[kind], (True, False), strict=True):
        fit = make()
        assert fit.check().passed == passes
        for name, door in DOORS.items():
            with warnings.catch_warnings(record=True, action="always") as caught:
                door(fit.distribution)
            said = [(each.category, str(each.message), each.filename) for each in caught]
            assert [entry[:2] for entry in said] == [(sl.MisfitWarning, note) for note in fit.check().notes], name
            assert all(filename == __file__ for *_, filename in said), name


@functools.cache
def _regression(with_groups):
    """Five villages in which most adopt, and 25 in which few do. Without their intercepts, that passes for coupling."""
    links, people = villages(30, 100, 14, 0.0)
    spins = np.random.default_rng(0).random(3000) < np.where(people["village"] < 5, 0.8, 0.1)
    return sl.fit_network_logit(links, spins, people[["x"]], groups=people["village"] if with_groups else None)


#: A regression is checked on its take-up alone, so it is refused where other fits get a caveat.
REGRESSION_DOORS = {
    "distribution": lambda fit: sl.SpinModel(fit.distribution),
    "margins": lambda fit: fit.margins(),
    "counterfactual": lambda fit: fit.counterfactual({"x": 1}),
    "seeding": lambda fit: fit.plan(1, draws=64),
    "subsidy": lambda fit: fit.plan(1, {"x": 1}, draws=64),
    "pickled": lambda fit: pickle.loads(pickle.dumps(fit)).distribution,
}


@pytest.mark.parametrize("door", REGRESSION_DOORS)
def test_nothing_is_simulated_from_a_regression_that_fails_its_check(door):
    with pytest.raises(ValueError, match=r"Nothing can be simulated.*groups="):
        REGRESSION_DOORS[door](_regression(False))


def test_a_regression_that_passes_its_check_is_simulated_with_no_warning():
    fit = _regression(True)
    with warnings.catch_warnings(action="error"):
        for name in ("sample", "evolve", "clamped", "pickled", "model"):
            DOORS[name](fit.distribution)
    assert fit.check().passed


def test_a_model_that_misses_the_means_is_refused():
    graph = sl.random_graph(2000, degree=4, rng=0)
    right, wrong = (sl.IsingDistribution(graph, 0.1, field) for field in (-0.6, -0.1))
    observed = np.where(np.arange(2000) % 10, right.sample(1, rng=1)[0], np.nan)
    assert check_take_up(right, observed).distribution.caveat == ""
    for check in (check_take_up(wrong, observed), check_samples(TRUTH.replace(field=0.1), PAIRWISE, "")):
        with pytest.raises(ValueError, match=r"Nothing can be simulated.*% in the model and .*% in the data"):
            _ = check.distribution


@pytest.mark.parametrize("draws", [None, 50_000])
def test_the_tables_hold_the_models_and_the_datas_statistics(draws):
    coupling, field = mixed_system(9, 1, 0.3)
    check = check_samples(sl.IsingDistribution(coupling, field=field), PAIRWISE, "", draws=draws)
    states, chances, _ = brute_force(coupling, field)
    for side, rows, weights in (("model", states, chances), ("data", PAIRWISE, np.full(5000, 1 / 5000))):
        close = {"abs": 0.02 if draws and side == "model" else 1e-9}
        covariance, counts = np.cov(rows.T, aweights=weights, ddof=0), (rows > 0).sum(axis=1)
        assert list(check.means[side]) == pytest.approx(weights @ (rows > 0), **close)
        pearson = covariance[2, 7] / np.sqrt(covariance[2, 2] * covariance[7, 7])
        assert check.correlations.loc[(2, 7), side] == pytest.approx(pearson, **close)
        assert list(check.sums[side]) == pytest.approx([weights @ (counts <= most) for most in range(10)], **close)
        assert check.spread[side].item() == pytest.approx(np.sqrt(covariance.sum()) / 2, **close)


def test_a_true_model_seldom_fails():
    truth = TRUTH.replace(field=-0.5)
    data = truth.sample(100 * 300, rng=0).reshape(100, 300, -1)
    assert sum(not check_samples(truth, rows, "").passed for rows in data) <= 5


def test_a_rare_far_mode_fails_though_the_means_are_right():
    data = np.where(np.random.default_rng(0).random((4000, 16)) < 0.1, 1, -1)
    coupling = 0.15 * (1 - np.eye(16))
    check = check_samples(sl.IsingDistribution(coupling, field=matching_fields(coupling, data.mean(axis=0))), data, "")
    assert set(check.failures) == {"correlations", "sums", "spread"}
