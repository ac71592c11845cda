import math

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse, stats

import mesa_sociallearn as sl

WEAK = np.array(
    [[0.6, 0.3, 0, 0.1, 0], [0.4, 0.7, 0, 0, 0], [0, 0, 1, 0.1, 0.2], [0, 0, 0, 0.5, 0.4], [0, 0, 0, 0.3, 0.4]]
)
PERIODIC = np.array([[0, 1, 0, 0.5, 0], [0, 0, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0.5, 0]])
GENERATOR = np.random.default_rng(0)
MEANS, TRUTHS, PRIOR = GENERATOR.normal(size=(5, 4)), GENERATOR.normal(size=5), GENERATOR.dirichlet(np.ones(4), 5)
OWN_MEANS, SHARED_MEANS = sl.Gaussian(MEANS, 1.5), sl.Gaussian([-1, 0, 0.5, 1])


def model(graph=WEAK, likelihood=OWN_MEANS, **options):
    options = {"truth": sl.Gaussian(TRUTHS, 0.8), "prior": PRIOR} | options
    return sl.SocialLearningModel(graph, likelihood, collect_every=None, rng=0, **options)


def literal_moments(matrix, steps, delta, gain):
    """The dense recursion over all agents' ratios to hypothesis 0."""
    slopes = (MEANS - MEANS[:, :1]) / 1.5**2
    drift = slopes * (TRUTHS[:, None] - (MEANS + MEANS[:, :1]) / 2)
    noise = linalg.block_diag(*(0.8**2 * np.outer(slope, slope) for slope in slopes))
    pool = np.kron(matrix.T, np.eye(4))
    mean, covariance = np.log(PRIOR / PRIOR[:, :1]).ravel(), np.zeros((20, 20))
    for _ in range(steps):
        mean = pool @ ((1 - delta) * mean + gain * drift.ravel())
        covariance = pool @ ((1 - delta) ** 2 * covariance + gain**2 * noise) @ pool.T
    return mean.reshape(5, 4), covariance


def assert_agrees_with_runs(process, steps, method, **options):
    forecast = process.forecast(steps, **options)
    assert forecast.method == method
    runs = process.simulate(max(steps), runs=20_000, every=1, rng=7).log_belief.sel(step=steps).to_numpy()
    best = runs >= runs.max(axis=-1, keepdims=True) - 1e-9
    seen, expected = (best / best.sum(axis=-1, keepdims=True)).mean(axis=0), forecast.decision_probability.to_numpy()
    variance = (expected * (1 - expected) + 1e-4) * (1 / 20_000 + 1 / forecast.attrs.get("runs", math.inf))
    assert (np.abs(seen - expected) < 4.5 * np.sqrt(variance)).all()
    assert_allclose(expected.sum(axis=-1), 1)
    return forecast, runs


@pytest.mark.parametrize("matrix", [WEAK, PERIODIC], ids=["weak", "periodic"])
@pytest.mark.parametrize(("delta", "gain"), [(0, 1), (0.003, 0.5), (0.3, 0.3), (1, 1)])
def test_moments_match_the_dense_recursion(matrix, delta, gain):
    steps = [0, 1, 2, 7, 900, 901, 902]
    forecast = model(matrix, rule=sl.Adaptive(delta, gain)).forecast(steps)
    for step in steps:
        mean, covariance = literal_moments(matrix, step, delta, gain)
        assert_allclose(forecast.log_ratio_mean.sel(step=step), mean, atol=1e-9)
        assert_allclose(forecast.log_ratio_variance.sel(step=step), covariance.diagonal().reshape(5, 4), atol=1e-9)


def test_probabilities_of_full_rank_match_scipys_normal_distribution():
    mean, covariance = literal_moments(WEAK, 6, 0, 1)
    found = model().forecast(6, agents=[4]).decision_probability[0, 0]
    for best in range(4):
        behind = np.delete(np.eye(4) - np.eye(4)[best], best, axis=0)
        gaps = stats.multivariate_normal(behind @ mean[4], behind @ covariance[16:, 16:] @ behind.T, seed=0)
        assert found[best] == pytest.approx(gaps.cdf(np.zeros(3)), abs=3e-4)


def test_a_lone_agent_has_the_textbook_error_and_collapse_step():
    process = sl.SocialLearningModel(np.eye(1), sl.Gaussian([0, 0.1]), truth=0)
    forecast = process.forecast([10, 10**5, 10**9], confidence=0.95, reference=1)
    assert_allclose(forecast.decision_probability[:2, 0, 1], stats.norm.cdf(-0.05 * np.sqrt([10, 10**5])))
    assert_allclose(forecast.log_ratio_mean[2, 0], [0.005 * 10**9, 0])
    expected = math.ceil((stats.norm.ppf(0.95) / 0.05) ** 2)
    assert forecast.collapse_step.item() == expected == process.forecast(1, confidence=0.95).collapse_step.item()


def test_an_early_wrong_certainty_is_no_collapse_and_a_tie_never_collapses():
    leaky = np.array([[1, 0.001], [0, 0.999]])
    process = sl.SocialLearningModel(leaky, sl.Gaussian([0, 1]), truth=[0, 1])
    assert process.forecast(100).decision_probability[0, 1, 1] > 0.999
    step = int(process.forecast(5000).collapse_step[1])
    before, then = process.forecast([step - 1, step]).decision_probability[:, 1, 0]
    assert before < 0.99 <= then
    tied = sl.SocialLearningModel(leaky, sl.Gaussian([0, 1]), truth=sl.Gaussian(0.5))
    assert np.isnan(tied.forecast(10).collapse_step).all()


def test_the_collapse_step_is_where_the_winners_probability_passes_the_confidence():
    process = model()
    steps = process.forecast(1, confidence=0.7).collapse_step.to_numpy()
    for agent, (step, winner) in enumerate(zip(steps, process.predict().winner, strict=True)):
        before, then = process.forecast([step - 1, step]).decision_probability[:, agent, winner]
        assert before < 0.7 <= then


def test_the_adaptive_steady_state_is_the_fixed_point():
    forecast = model(rule=sl.Adaptive(0.1)).forecast([math.inf, 500])
    mean, covariance = literal_moments(WEAK, 500, 0.1, 0.1)
    assert_allclose(forecast.log_ratio_mean[0], mean, atol=1e-12)
    assert_allclose(forecast.log_ratio_variance[0], covariance.diagonal().reshape(5, 4), atol=1e-12)
    assert_allclose(*forecast.decision_probability, atol=1e-9)


ZERO_PRIOR = np.vstack([[0, 0.5, 0.25, 0.25], PRIOR[1:]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"likelihood": SHARED_MEANS, "prior": None},
        {"likelihood": sl.Gaussian([0, 0, 1, 0]), "prior": [0.3, 0.3, 0.2, 0.2]},
        {"rule": sl.Adaptive(0.2), "stubborn": [2]},
        {"prior": ZERO_PRIOR},
        {"prior": ZERO_PRIOR, "graph": PERIODIC},
        {"prior": ZERO_PRIOR, "rule": sl.Adaptive(1)},
        {"forged": {2: SHARED_MEANS}},
    ],
    ids=["own means", "singular", "ties", "stubborn", "zero", "circling zero", "forgotten zero", "forged"],
)
def test_exact_probabilities_agree_with_20000_runs(options):
    assert_agrees_with_runs(model(**options), [1, 2, 3, 8], "exact")


@pytest.mark.parametrize(
    "options",
    [
        {"likelihood": sl.Gaussian(MEANS, [1, 1.5, 1, 2])},
        {"likelihood": sl.Laplace(MEANS), "rule": sl.Adaptive(0.2)},
        {"likelihood": sl.Poisson(np.exp(MEANS)), "truth": 1},
    ],
    ids=["unequal variances", "laplace", "poisson"],
)
def test_other_families_take_probabilities_from_an_ensemble_and_keep_exact_moments(options):
    forecast, runs = assert_agrees_with_runs(model(**options), [1, 6], "ensemble", runs=30_000, rng=1)
    ratios = runs - runs[..., :1]
    squares = (ratios - ratios.mean(axis=0)) ** 2
    for sample, expected in ((ratios, forecast.log_ratio_mean), (squares, forecast.log_ratio_variance)):
        assert (np.abs(sample.mean(axis=0) - expected) <= 4.5 * sample.std(axis=0) / 20_000**0.5 + 1e-9).all()


def test_a_two_point_truth_is_not_approximated_by_a_normal():
    process = sl.SocialLearningModel(np.eye(1), sl.Gaussian([-0.4, 0.6]), truth=sl.Bernoulli(0.08), rng=0)
    forecast = process.forecast(1)
    assert forecast.decision_probability[0, 0, 0] == pytest.approx(0.92, abs=0.005)


def test_an_ensemble_gives_the_steady_state_and_the_collapse_step():
    coin = sl.Bernoulli([0.2, 0.8])
    forgetful = sl.SocialLearningModel(np.eye(1), coin, truth=1, rule=sl.Adaptive(0.6), prior=[1 - 1e-9, 1e-9])
    # With δ above ½, the last toss outweighs all earlier ones.
    assert forgetful.forecast(math.inf, rng=0).decision_probability[0, 0, 1] == pytest.approx(0.8, abs=0.006)
    # A majority of 5 or 6 tosses is right with probability 0.942, and of 7 with 0.967.
    assert sl.SocialLearningModel(np.eye(1), coin, truth=1).forecast(20, confidence=0.955, rng=0).collapse_step == 7


def test_moments_that_do_not_exist_are_nan_downstream_only():
    truth = dict.fromkeys(range(5), 0) | {2: stats.cauchy()}
    means = model(truth=truth).forecast(3, runs=10).log_ratio_mean[0, :, 1]
    assert np.isnan(means).to_numpy().tolist() == [False, False, True, True, True]


def test_a_forecast_starts_from_the_current_beliefs_and_leaves_them():
    process = model()
    process.run(5)
    now = process.log_beliefs
    assert_allclose(process.forecast(0).log_ratio_mean[0], now - now[:, :1])
    assert_allclose(process.log_beliefs, now)


def test_a_large_graph_is_answered_for_chosen_agents():
    size = 100_000
    process = sl.SocialLearningModel(
        sparse.eye_array(size, k=1), sl.Gaussian([0, 1]), truth=0, weights="uniform", collect_every=None
    )
    with pytest.raises(ValueError, match=r"agents=\["):
        process.forecast(2)
    assert process.forecast(2, agents=[size - 1]).log_ratio_variance[0, 0, 1] == pytest.approx(2 / 4 + 6 / 16)


def test_many_agents_with_any_labels_keep_their_order():
    graph = nx.grid_2d_graph(9, 9)
    process = sl.SocialLearningModel(graph, sl.Gaussian([0, 1]), truth=sl.Gaussian(np.arange(81) / 100))
    forecast = process.forecast(1)
    assert forecast.agent.to_numpy().tolist() == list(graph)
    assert_allclose(forecast.log_ratio_mean[0, :, 1], process.matrix.T @ (np.arange(81) / 100 - 0.5), atol=1e-15)


@pytest.mark.parametrize(
    ("options", "steps", "asked", "message"),
    [
        ({"rule": sl.Linear()}, 1, {}, "not Linear.*simulate"),
        ({"link_loss": 0.5}, 1, {}, "loses links"),
        ({"truth": sl.Schedule({1: 0, 3: 1})}, 1, {}, "fixed truth"),
        ({"prior": np.eye(4)[[0, 0, 1, 0, 0]]}, 5, {}, "Agent 3 has no hypothesis left at step 1"),
        ({}, math.inf, {}, "no steady state"),
        ({}, [1, -2], {}, "whole number"),
        ({}, [1.5], {}, "whole number"),
        ({}, [], {}, "at least one step"),
        ({}, 1, {"confidence": 1}, "confidence"),
        ({}, 1, {"agents": ["x"]}, "Unknown node"),
        ({}, 1, {"reference": 9}, "Unknown hypothesis"),
        ({"likelihood": sl.Laplace(MEANS)}, 10**9, {}, "runs="),
    ],
)
def test_what_cannot_be_forecast_is_refused(options, steps, asked, message):
    with pytest.raises(ValueError, match=message):
        model(**options).forecast(steps, **asked)
