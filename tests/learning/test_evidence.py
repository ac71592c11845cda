"""Evidence from anywhere, observations that are vectors, and a rule that reads each agent's own ψ."""

import copy
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import mesa_sociallearn as sl

GRAPH, STEPS = nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3), (0, 3)]), 6
DATA = np.random.default_rng(0).normal(size=(STEPS, 4))
EVIDENCE = stats.norm.logpdf(DATA[..., None], [0, 0.5, 1])
MEANS, COVARIANCE = np.array([[0, 0], [0.6, 0], [0, 0.5]]), np.array([[1, 0.4], [0.4, 2]])
COVARIANCES = COVARIANCE * np.array([1, 1.5, 0.7])[:, None, None]


class Own(sl.Rule):
    def update(self, log_belief, log_likelihood):
        return log_belief + 0.5 * log_likelihood


class Doubter(sl.LearningAgent):
    def update(self, observation):
        return super().update(observation / 2)


class Halver(sl.LearningAgent):
    def observe(self):
        return super().observe() / 2


# Each of these compiles a kernel of its own.
OTHERS = (sl.Linear(), sl.HiddenMarkov(0.7 * np.eye(3) + 0.1), sl.PartialSharing(1), sl.Consensus(), sl.DeGroot())
RULES = [sl.LogLinear(), sl.Adaptive(0.2), Own(), *(pytest.param(rule, marks=pytest.mark.slow) for rule in OTHERS)]


def after(model, steps=STEPS):
    model.run(steps)
    return model.log_beliefs


def literal(evidence):
    matrix, logs = sl.combination_matrix(GRAPH).toarray(), np.zeros(evidence.shape[1:])
    for each in evidence:
        logs = matrix.T @ (logs + each)
    return special.log_softmax(logs, axis=1)


def of_step(rng, step):
    return EVIDENCE[step - 1]


@pytest.mark.parametrize("evidence", [EVIDENCE, of_step], ids=["array", "function"])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)
def test_evidence_is_the_likelihood_of_observations_through_every_door(rule, evidence):
    options = {"rule": rule, "prior": [0.5, 0.3, 0.2], "stubborn": [2]}
    expected = after(sl.SocialLearningModel(GRAPH, sl.Gaussian([0, 0.5, 1]), observations=DATA, **options))
    model = sl.SocialLearningModel(GRAPH, evidence=evidence, **options)
    assert_allclose(model.simulate(STEPS, runs=5).log_belief[:, 0], np.tile(expected, (5, 1, 1)), atol=1e-12)
    model.step()
    for each in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model):
        assert_allclose(after(each, STEPS - 1), expected, atol=1e-12)
    assert_array_equal(model.agent_at(3).observation, EVIDENCE[-1, 3])


@pytest.mark.parametrize("kind", [Doubter, Halver])
def test_an_agent_observes_its_evidence(kind):
    model = sl.SocialLearningModel(GRAPH, evidence=EVIDENCE, agent_class={1: kind})
    assert_allclose(after(model), literal(EVIDENCE * np.array([1, 0.5, 1, 1])[:, None]), atol=1e-12)


def test_evidence_may_rule_out_any_hypothesis_and_follows_agents_that_come_and_go():
    evidence = EVIDENCE.copy()
    evidence[0, 2, 0] = -np.inf
    model = sl.SocialLearningModel(GRAPH, evidence=evidence)
    assert np.isneginf(after(model, 2)[:, 0]).tolist() == [False, False, True, True]
    model.remove_agents([3])
    assert_allclose(after(model, 4)[:2], literal(EVIDENCE)[:2], atol=1e-12)
    table = pd.DataFrame({"a": 0.0, "b": range(5)})
    model = sl.SocialLearningModel(GRAPH, evidence=lambda rng, step: table)
    model.add_agent(4)
    assert (model.hypotheses, np.diff(after(model, 1)[4])) == (["a", "b"], pytest.approx(4))


def test_random_evidence_differs_by_run_and_follows_the_seed():
    model = sl.SocialLearningModel(GRAPH, evidence=lambda rng, step: rng.normal([0, 0.2], 1, (4, 2)))
    first, second = (model.simulate(3, runs=4, rng=1).log_belief.values for _ in range(2))
    assert_array_equal(first, second)
    assert len(np.unique(first[:, 0, 0, 0])) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"evidence": EVIDENCE[0]}, r"\(steps, agents, hypotheses\)"),
        ({"evidence": EVIDENCE[:, :3]}, "4 agents"),
        ({"evidence": EVIDENCE, "hypotheses": ["a", "b"]}, "2 hypotheses"),
        ({"evidence": special.softmax(EVIDENCE, axis=-1)}, "logarithms"),
        ({"evidence": np.where(DATA[..., None] > 1, np.nan, EVIDENCE)}, "agent 2 at step 2 holds NaN"),
        ({"evidence": lambda rng, step: np.full((4, 3), -np.inf)}, "every hypothesis"),
        ({"evidence": EVIDENCE[:2]}, "evidence has 2 rows"),
        ({"evidence": EVIDENCE, "truth": 1}, "leave out truth"),
        ({}, "Give a likelihood"),
        ({"likelihood": sl.MultivariateGaussian(MEANS), "truth": sl.Gaussian(0)}, "numbers and vectors of 2"),
        ({"likelihood": sl.MultivariateGaussian(MEANS), "observations": DATA}, "2 entries"),
    ],
)
def test_data_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        after(sl.SocialLearningModel(GRAPH, **options))


def test_the_theory_refuses_evidence():
    model = sl.SocialLearningModel(GRAPH, evidence=EVIDENCE)
    for ask in (model.predict, lambda: model.forecast([3])):
        with pytest.raises(sl.NoPrediction, match="evidence"):
            ask()


def densities(vectors, covariances):
    pairs = zip(MEANS, np.broadcast_to(covariances, (3, 2, 2)), strict=True)
    return np.stack([stats.multivariate_normal(*pair).logpdf(vectors) for pair in pairs], axis=-1)


@pytest.mark.parametrize("cov", [COVARIANCE, COVARIANCES], ids=["one covariance", "several"])
@pytest.mark.parametrize("kind", [sl.LearningAgent, Doubter])
def test_vectors_are_weighed_by_scipys_density(cov, kind):
    vectors = np.random.default_rng(0).normal(size=(STEPS, 4, 2))
    likelihood = sl.MultivariateGaussian(MEANS, cov)
    model = sl.SocialLearningModel(GRAPH, likelihood, observations=vectors, agent_class=kind)
    assert_allclose(after(model), literal(densities(vectors / (1 + (kind is Doubter)), cov)), atol=1e-12)


def test_entries_are_matched_by_name():
    means, cov = pd.DataFrame(MEANS, columns=["x", "y"]), pd.DataFrame(COVARIANCE, ["x", "y"], ["x", "y"])
    vectors = np.random.default_rng(0).normal(size=(STEPS, 4, 2))
    named = xr.DataArray(vectors[..., ::-1], {"entry": ["y", "x"]}, ("step", "agent", "entry"))
    likelihood = sl.MultivariateGaussian(means, cov.iloc[::-1, ::-1])
    model = sl.SocialLearningModel(GRAPH, likelihood, observations=named)
    assert_allclose(after(model), literal(densities(vectors, COVARIANCE)), atol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        model.truth = sl.MultivariateGaussian(pd.Series({"y": 0, "x": 1}))


@pytest.mark.parametrize("cov", [COVARIANCE, COVARIANCES], ids=["compiled", "NumPy"])
def test_draws_have_the_truths_moments_in_each_phase(cov):
    truth = sl.Schedule({1: 0, 2: stats.multivariate_normal([3, -1], [[2, -1], [-1, 1]])})
    model = sl.SocialLearningModel(nx.empty_graph(4000), sl.MultivariateGaussian(MEANS, cov), truth, rng=0)
    for mean, covariance in (([0, 0], COVARIANCE), ([3, -1], [[2, -1], [-1, 1]])):
        model.step()
        seen = np.array([agent.observation for agent in model.agents])
        assert_allclose(seen.mean(axis=0), mean, atol=0.1)
        assert_allclose(np.cov(seen.T), covariance, atol=0.2)


@pytest.mark.parametrize(("cov", "method"), [(COVARIANCE, "exact"), (COVARIANCES, "ensemble")])
def test_the_theory_of_vectors_matches_simulation(cov, method):
    truth = sl.MultivariateGaussian([0.4, 0.1], [[1.5, 0], [0, 1]])
    model = sl.SocialLearningModel(GRAPH, sl.MultivariateGaussian(MEANS, cov), truth, rng=0)
    forecast, runs = model.forecast([5], rng=1), model.simulate(5, runs=20_000, rng=0).log_belief[:, 0].values
    assert method in forecast.attrs["method"]
    shares = (runs.argmax(axis=-1)[..., None] == range(3)).mean(axis=0)
    assert_allclose(forecast.decision_probability[0], shares, atol=0.015)
    ratios = runs - runs[..., [forecast.attrs["reference"]]]
    assert_allclose(forecast.log_ratio_mean[0], ratios.mean(axis=0), atol=0.04)
    assert_allclose(forecast.log_ratio_variance[0], ratios.var(axis=0), rtol=0.06)
    draws = stats.multivariate_normal([0.4, 0.1], [[1.5, 0], [0, 1]]).rvs(200_000, random_state=0)
    average = np.sort(densities(draws, cov).mean(axis=0))
    assert_allclose(model.predict().rate, average[-1] - average[-2], atol=0.004)


def test_the_theory_refuses_vectors_that_it_has_no_closed_form_for():
    class Wary(sl.MultivariateGaussian):
        def log_density(self, x):
            return super().log_density(x - 1)

    model = sl.SocialLearningModel(GRAPH, Wary(MEANS), 1, rng=0)
    assert np.isfinite(after(model)).all()
    with pytest.raises(sl.NoPrediction, match="closed form"):
        model.predict()


@pytest.mark.parametrize(
    ("cov", "cause"),
    [([1, 2], "np.diag"), ([[1, 1], [0, 1]], "symmetric"), (np.ones((2, 2)), "definite"), (-1, "definite")],
)
def test_a_covariance_is_checked(cov, cause):
    with pytest.raises(ValueError, match=cause):
        sl.MultivariateGaussian(MEANS, cov)


class Herding(sl.Rule):
    """Agents hear only each other's decisions, and keep their own evidence."""

    def share(self, log_intermediate):
        return 1.0 * (log_intermediate == log_intermediate.max(axis=1, keepdims=True))

    def combine(self, log_shared, matrix):
        return self.own_log_intermediate + matrix.T @ log_shared - 0.1 * self.own_log_belief


def test_a_rules_combine_sees_each_agents_own_beliefs():
    matrix, logs = sl.combination_matrix(GRAPH).toarray(), np.zeros((4, 3))
    for each in EVIDENCE:
        own = logs + each
        logs = own + matrix.T @ (own == own.max(axis=1, keepdims=True)) - 0.1 * logs
    model, expected = (
        sl.SocialLearningModel(GRAPH, evidence=EVIDENCE, rule=Herding()),
        special.log_softmax(logs, axis=1),
    )
    assert_allclose(model.simulate(STEPS, runs=9).log_belief[-1, 0], expected, atol=1e-12)
    assert_allclose(after(model), expected, atol=1e-12)
