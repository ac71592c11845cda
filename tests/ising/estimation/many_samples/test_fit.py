import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import mesa_sociallearn as sl
from tests.ising.estimation import literal
from tests.ising.estimation.literal import draw, random_model

FITS = [
    {"method": "lasso"},
    {"method": "lasso", "rule": "or", "refit": True},
    {"method": "logistic"},
    {"method": "logistic", "penalty": "l1"},
    {"method": "logistic", "penalty": "l2", "strength": 0.05},
    {"method": "sparsitron"},
]


@pytest.mark.parametrize(("nodes", "rows"), [(6, 600), (70, 2500)])
def test_logistic_is_a_glm_for_each_node(nodes, rows):
    data = np.hstack([draw(*random_model(nodes // 10 or nodes, 0.5, part), rows, part) for part in range(10)])[
        :, :nodes
    ]
    fit = sl.fit_ising(data, "logistic")
    for node in range(0, nodes, 5):
        beta, covariance = literal.logit(literal.with_intercept_at(data, node), data[:, node] > 0)
        np.testing.assert_allclose(fit.nodewise.loc[node], beta / 2, atol=1e-6)
        np.testing.assert_allclose(fit.nodewise_bse.loc[node], np.sqrt(np.diag(covariance)) / 2, rtol=1e-5)
    assert fit.coupling.loc[0, 1] == pytest.approx((fit.nodewise.loc[0, 1] + fit.nodewise.loc[1, 0]) / 2)


def test_logistic_without_fields_has_no_intercept(survey):
    fit = sl.fit_ising(survey, "logistic", fields=False)
    beta, _ = literal.logit(survey.to_numpy()[:, 1:], survey["sad"] > 0)
    np.testing.assert_allclose(fit.nodewise.loc["sad"], [0, *beta / 2], atol=1e-6)
    assert fit.likelihood("sad").terms == list(survey.columns[1:])


@pytest.mark.parametrize("options", FITS)
def test_no_fields_means_zero_fields(survey, options):
    fit = sl.fit_ising(survey, fields=False, **options)
    assert not fit.field.any()
    assert not np.diag(fit.nodewise).any()


def test_two_columns_give_the_log_odds_ratio_and_woolfs_error():
    counts = np.array([40, 15, 10, 35])
    data = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], counts, axis=0)
    fit = sl.fit_ising(data, "logistic")
    assert fit.weights01.loc[0, 1] == pytest.approx(np.log(40 * 35 / (15 * 10)))
    assert fit.thresholds01.tolist() == pytest.approx(np.log([15 / 35, 10 / 35]), abs=1e-6)
    assert 4 * fit.bse.loc[0, 1] == pytest.approx(np.sqrt(np.sum(1 / counts)))
    assert 4 * fit.field_bse[0] == pytest.approx(np.sqrt(np.sum(1 / counts)))
    for method in ("lasso", "sparsitron"):
        assert sl.fit_ising(data, method).coupling.loc[0, 1] > 0


def test_the_objective_and_its_derivatives_are_the_slides(survey):
    fit = sl.fit_ising(survey, "logistic")
    likelihood, theta = fit.likelihood("sad"), np.linspace(-0.5, 0.7, 6)
    margins = survey["sad"].to_numpy() * (literal.with_intercept_at(survey, 0) @ theta)
    assert likelihood.objective(theta) == pytest.approx(-2 * margins.sum() + np.log1p(np.exp(2 * margins)).sum())
    slope = optimize.approx_fprime(theta, likelihood.objective)
    np.testing.assert_allclose(likelihood.gradient(theta), slope, atol=1e-3)
    np.testing.assert_allclose(likelihood.hessian(theta), optimize.approx_fprime(theta, likelihood.gradient), atol=1e-3)
    np.testing.assert_allclose(likelihood.gradient(), 0, atol=1e-4)
    _, covariance = literal.logit(literal.with_intercept_at(survey, 0), survey["sad"] > 0)
    extremes = np.linalg.eigvalsh(4 * np.linalg.inv(covariance) / 600)[[0, -1]]
    np.testing.assert_allclose(fit.hessian_eigenvalues.loc["sad"], extremes, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize(("separated", "strength"), [(False, 0.08), (True, 1e-4)])
def test_penalised_fits_meet_their_optimality_conditions(survey, penalty, separated, strength):
    if separated:
        survey = survey.assign(sad=np.sign(survey["tired"] + survey["numb"] + survey["alone"]))
    theta = sl.fit_ising(survey, "logistic", penalty=penalty, strength=strength).nodewise.loc["sad"].to_numpy()
    design = literal.with_intercept_at(survey, 0)
    pull = design.T @ (survey["sad"].to_numpy() - np.tanh(design @ theta)) / len(survey)
    assert pull[0] == pytest.approx(0, abs=1e-7)
    pull, theta = pull[1:], theta[1:]
    if penalty == "l2":
        np.testing.assert_allclose(pull, strength * theta, atol=1e-7)
    else:
        assert theta.any()
        balanced = np.where(theta, strength * np.sign(theta), pull.clip(-strength, strength))
        np.testing.assert_allclose(pull, balanced, atol=1e-7)


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize(
    ("nodes", "rows", "scale", "gamma"), [(6, 600, 0.6, 0.25), (12, 150, 0.5, 0.0), (12, 3000, 0.15, 1.0)]
)
def test_the_lasso_chooses_what_the_whole_path_would(nodes, rows, scale, gamma):
    data = (draw(*random_model(nodes, scale, seed=3), rows, rng=4) + 1) // 2
    found = sl.fit_ising(data, gamma=gamma).nodewise01.to_numpy() * (1 - np.eye(nodes))
    expected = np.array([literal.lasso_by_ebic(data, node, gamma) for node in range(4)])
    assert expected.any()
    np.testing.assert_array_equal(found[:4] != 0, expected != 0)
    np.testing.assert_allclose(found[:4], expected, atol=1e-4)


def test_and_needs_both_regressions_and_or_needs_one():
    data = draw(*random_model(12, 0.3, seed=3), 400, rng=4)
    both, either = sl.fit_ising(data), sl.fit_ising(data, rule="OR")
    slopes = both.nodewise.to_numpy() * (1 - np.eye(12))
    assert len(both.edges) < len(either.edges)
    np.testing.assert_allclose(either.coupling, (slopes + slopes.T) / 2)
    np.testing.assert_allclose(both.coupling, np.where(slopes * slopes.T, either.coupling, 0))


def test_the_refit_is_a_glm_on_the_chosen_edges(survey):
    chosen, refit = sl.fit_ising(survey).coupling != 0, sl.fit_ising(survey, refit=True)
    pd.testing.assert_frame_equal(refit.coupling != 0, chosen)
    neighbours = survey.columns[chosen["sad"]]
    beta, _ = literal.logit(np.c_[np.ones(600), survey[neighbours]], survey["sad"] > 0)
    np.testing.assert_allclose(refit.nodewise.loc["sad", ["sad", *neighbours]], beta / 2, atol=1e-6)
    pd.testing.assert_frame_equal(refit.bse.notna(), chosen)


def test_the_lasso_works_with_more_nodes_than_rows():
    generator = np.random.default_rng(0)
    data = generator.choice([-1, 1], (60, 90))
    data[:, 1] = data[:, 0] * np.resize([1] * 8 + [-1], 60)
    assert sl.fit_ising(data).edges.loc[0, ["source", "target"]].tolist() == [0, 1]
    with pytest.raises(ValueError, match="too few rows"):
        sl.fit_ising(data, "logistic")


@pytest.mark.parametrize(("method", "error"), [("lasso", 0.03), ("logistic", 0.03), ("sparsitron", 0.08)])
def test_each_method_recovers_a_known_model(truth, method, error):
    fit = sl.fit_ising(draw(*truth, 50_000, rng=0), method)
    np.testing.assert_allclose(fit.coupling, truth[0], atol=error)
    np.testing.assert_allclose(fit.field, truth[1], atol=error)


def test_the_sparsitron_keeps_within_its_width(survey):
    assert sl.fit_ising(survey, "sparsitron", width=0.3).nodewise.abs().sum(axis=1).between(0.01, 0.3).all()


@pytest.mark.parametrize("options", FITS)
def test_the_fitted_distribution_reproduces_the_means(survey, options):
    fit = sl.fit_ising(survey, **options)
    states, probabilities = literal.enumerate_model(fit.coupling.to_numpy(), fit.field.to_numpy())
    np.testing.assert_allclose(fit.distribution.exact().means, probabilities @ states, atol=1e-9)
    np.testing.assert_allclose(probabilities @ states, survey.mean(), atol=1e-9)


@pytest.mark.parametrize("options", FITS)
def test_recoding_only_flips_the_fields(survey, options):
    fit, flipped = sl.fit_ising(survey, **options), sl.fit_ising(-survey, **options)
    np.testing.assert_allclose(flipped.coupling, fit.coupling, atol=1e-6)
    np.testing.assert_allclose(flipped.field, -fit.field, atol=1e-6)


@given(st.sampled_from(FITS), st.permutations(range(7)), st.lists(st.text(), min_size=7, max_size=7, unique=True))
def test_relabelling_or_reordering_nodes_only_permutes_the_fit(options, order, names):
    data = draw(*random_model(7, 0.5, seed=5), 500, rng=6)
    fit, moved = sl.fit_ising(data, **options), sl.fit_ising(pd.DataFrame(data[:, order], columns=names), **options)
    assert moved.coupling.index.tolist() == names
    np.testing.assert_allclose(moved.coupling, fit.coupling.loc[order, order], atol=1e-6)
    np.testing.assert_allclose(moved.field, fit.field[order], atol=1e-6)


def test_an_empty_cell_is_refused_unpenalised_and_flagged_under_a_penalty(survey):
    data = survey[(survey["sad"] > 0) | (survey["tired"] > 0)]
    for options in ({"method": "logistic"}, {"refit": True}):
        with pytest.raises(ValueError, match=r"separation.*'sad' and 'tired' are never both -1.*penalty"):
            sl.fit_ising(data, **options)
    for options in ({}, {"method": "logistic", "penalty": "l2"}):
        with pytest.warns(UserWarning, match="'sad' and 'tired' are never both -1"):
            assert "Warning: Separation" in sl.fit_ising(data, **options).summary()


def test_separation_by_several_columns_is_found(survey):
    data = survey.assign(vote=np.sign(survey["sad"] + survey["numb"] + survey["alone"]))[["vote", *survey]]
    with pytest.raises(ValueError, match=r"separation.*'vote' is predicted without error from 'sad'.*'alone'"):
        sl.fit_ising(data, "logistic")
    with pytest.warns(UserWarning, match="predict 'vote'"):
        sl.fit_ising(data)


@pytest.mark.parametrize("fields", [True, False])
def test_a_fit_is_refused_exactly_when_linear_programming_finds_separation(fields):
    verdicts = []
    for seed in range(40):
        data = draw(*random_model(5, 0.7, seed, density=1), 70, seed)
        designs = [literal.with_intercept_at(data, node) if fields else np.delete(data, node, 1) for node in range(5)]
        verdicts.append(any(literal.is_separated(design, data[:, node]) for node, design in enumerate(designs)))
        with pytest.raises(ValueError, match=r"separation|infinite") if verdicts[-1] else contextlib.nullcontext():
            sl.fit_ising(data, "logistic", fields=fields)
    assert 5 < sum(verdicts) < 35


def test_the_result_converts_to_every_form(survey):
    fit = pickle.loads(pickle.dumps(sl.fit_ising(survey)))
    graph, edges = fit.to_networkx(), fit.edges
    assert list(graph) == fit.nodes == list(survey)
    assert edges["coupling"].abs().is_monotonic_decreasing
    assert len(edges) == graph.number_of_edges() == np.count_nonzero(fit.coupling) // 2
    for edge in edges.itertuples():
        assert edge.coupling == graph[edge.source][edge.target]["weight"] == fit.coupling.loc[edge.source, edge.target]
    assert graph.nodes["sad"]["field"] == fit.field["sad"]
    states, probabilities = literal.enumerate_model(fit.coupling.to_numpy(), fit.field.to_numpy())
    ones = (states + 1) // 2
    weights = np.exp(ones @ fit.thresholds01.to_numpy() + np.sum(ones @ fit.weights01.to_numpy() * ones, axis=1) / 2)
    np.testing.assert_allclose(weights / weights.sum(), probabilities)
    with pytest.raises(ValueError, match="need an unpenalised fit"):
        fit.conf_int()


def test_the_distribution_runs_in_a_spin_model(survey):
    model = sl.SpinModel(sl.fit_ising(survey).distribution, rng=0)
    model.run(5000)
    spins = model.datacollector.to_xarray()["spin"].to_pandas()
    pd.testing.assert_series_equal(spins.mean(), survey.mean(), atol=0.1, check_names=False)


def test_the_bootstrap_is_repeatable_on_any_number_of_threads(survey):
    fit, steps = sl.fit_ising(survey), []
    with sl.use_threads(1):
        alone = fit.bootstrap(40, rng=1)
    with sl.use_threads(3):
        shared = fit.bootstrap(40, rng=1, progress=steps.append)
    pd.testing.assert_frame_equal(alone.edges, shared.edges)
    assert sum(steps) == 40
    assert shared.failed == 0
    assert shared.edges["stability"].iloc[0] == 1
    assert shared.edges["stability"].iloc[-1] < 0.5


def test_bootstrap_intervals_agree_with_the_standard_errors(survey):
    fit = sl.fit_ising(survey, "logistic")
    resampled, normal = fit.bootstrap(600, rng=0), fit.conf_int()
    np.testing.assert_allclose(resampled.edges.eval("high - low"), normal.eval("high - low"), rtol=0.2)
    np.testing.assert_allclose(resampled.fields.eval("high - low"), 2 * 1.96 * fit.field_bse, rtol=0.2)


@pytest.mark.filterwarnings("ignore:Separation")
def test_failed_replicates_are_counted(survey):
    fit = sl.fit_ising(survey.assign(twin=survey["sad"] * np.where(np.arange(600) == 0, -1, 1)))
    with pytest.warns(UserWarning, match="bootstrap replicates failed.*duplicated columns"):
        resampled = fit.bootstrap(200, rng=0)
    # The one row that differs is absent from a share 1/e of resamples; this is four standard errors.
    assert resampled.failures == {"duplicated columns": pytest.approx(200 / np.e, abs=28)}
    assert f"{resampled.failed} failed" in resampled.summary()


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_column_that_hardly_varies_in_a_resample_has_no_edges_there(survey):
    resampled = sl.fit_ising(survey.assign(rare=np.arange(600) < 2)).bootstrap(40, rng=0)
    assert resampled.failed == 0
    assert np.isfinite(resampled.fields).all(axis=None)


def test_the_bootstraps_fields_surround_those_that_match_the_means():
    # So heavy a penalty puts the pseudo-likelihood's fields far from these.
    data = draw(0.2 * (1 - np.eye(8)), np.full(8, -0.08), 20_000, rng=0)
    fields = sl.fit_ising(data, "logistic", penalty="l2", strength=0.5).bootstrap(30, rng=0).fields
    assert fields.eval("low < field < high").all()
