import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, small_model, weak_matrix

TABLE = np.array([[0.0, 0.5, 0.5], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
FAMILIES = {
    "gaussian": (sl.Gaussian(MEANS, [1, 2, 0.5]), lambda h: stats.norm(MEANS[h], [1, 2, 0.5][h])),
    "laplace": (sl.Laplace(MEANS, [1, 2, 0.5]), lambda h: stats.laplace(MEANS[h], [1, 2, 0.5][h])),
    "poisson": (sl.Poisson([1, 4, 60]), lambda h: stats.poisson([1, 4, 60][h])),
    "poisson, large": (sl.Poisson([900, 1000, 1100]), lambda h: stats.poisson([900, 1000, 1100][h])),
    "bernoulli": (sl.Bernoulli([0.2, 0.3, 0.9]), lambda h: stats.bernoulli([0.2, 0.3, 0.9][h])),
    "categorical": (sl.Categorical(TABLE), lambda h: stats.rv_discrete(values=(range(3), TABLE[h]))),
    "scipy, with a count": (stats.binom(9, [0.2, 0.3, 0.9]), lambda h: stats.binom(9, [0.2, 0.3, 0.9][h])),
    "scipy": (stats.t(3, loc=MEANS), lambda h: stats.t(3, loc=MEANS[h])),
}


def log_density(distribution, x):
    return distribution.logpmf(x) if hasattr(distribution, "logpmf") else distribution.logpdf(x)


def observed(model):
    return np.array([model.agent_at(node).observation for node in model.nodes])


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_draws_from_and_weighs_as_scipy_does(name):
    likelihood, scipy_version = FAMILIES[name]
    model = sl.SocialLearningModel(sparse.eye_array(20_000), likelihood, truth=1, rng=0)
    model.step()
    x = observed(model)
    expected = log_softmax(np.column_stack([log_density(scipy_version(h), x) for h in range(3)]), axis=1)
    assert_allclose(model.log_beliefs, expected, atol=1e-10)
    points = np.unique(x)
    gap = np.abs(np.searchsorted(np.sort(x), points, "right") / len(x) - scipy_version(1).cdf(points)).max()
    # The Dvoretzky–Kiefer–Wolfowitz bound at level 1e-4.
    assert gap < np.sqrt(np.log(2e4) / (2 * len(x)))


def test_draws_are_independent_across_agents_and_steps():
    model = sl.SocialLearningModel(sparse.eye_array(50), sl.Gaussian([0, 1]), truth=sl.Gaussian(0.5), rng=0)
    model.run(4000)
    history = model.datacollector.to_xarray().log_belief.values
    x = np.diff(history[..., 1] - history[..., 0], axis=0)
    correlations = np.corrcoef(np.hstack([x[1:], x[:-1]]).T) - np.eye(100)
    assert np.abs(correlations).max() < 5.5 / np.sqrt(4000)


def test_groups_can_have_their_own_family_truth_and_prior():
    graph = nx.empty_graph("abcd")
    nx.set_node_attributes(graph, {"a": "counts", "b": "reals", "c": "counts", "d": "reals"}, "group")
    model = sl.SocialLearningModel(
        graph,
        {"counts": sl.Poisson([2, 5]), "reals": stats.norm([0, 1])},
        truth={"counts": "high", "reals": stats.uniform(10, 1), "d": "low"},
        hypotheses=["low", "high"],
        prior={"b": [0.9, 0.1]},
        rng=0,
    )
    model.step()
    a, b, _, d = observed(model)
    assert 10 < b < 11
    assert abs(d) < 6
    assert_allclose(model.log_beliefs[0], log_softmax(stats.poisson([2, 5]).logpmf(a)))
    assert_allclose(model.log_beliefs[1], log_softmax(np.log([0.9, 0.1]) + stats.norm([0, 1]).logpdf(b)))
    assert model.true_hypotheses == ["high", None, "high", "low"]


def test_a_truth_for_each_agent_is_a_label_and_not_a_mean():
    model = sl.SocialLearningModel(np.eye(3), sl.Gaussian([[1, 2, 3], [4, 5, 6], [7, 8, 9]], 1e-6), truth=[2, 0, 1])
    model.step()
    assert_allclose(observed(model), [3, 4, 8], atol=1e-4)


def test_large_close_means_keep_their_precision():
    model = sl.SocialLearningModel([[1]], sl.Gaussian([1e9, 1e9 + 1]), observations=[[1e9 + 0.25]])
    model.step()
    assert_allclose(model.log_beliefs[0], log_softmax([-0.5 * 0.25**2, -0.5 * 0.75**2]), atol=1e-12)


def test_a_users_function_can_correlate_agents_and_is_seeded():
    def common_signal(rng, step):
        return np.full(6, step + rng.random())

    first, second = (small_model(observations=common_signal) for _ in range(2))
    first.run(3)
    second.run(3)
    assert len(set(observed(first))) == 1
    assert 3 < observed(first)[0] < 4
    assert_array_equal(first.log_beliefs, second.log_beliefs)


def test_recorded_columns_are_matched_to_nodes_by_label():
    graph = nx.empty_graph(["a", "b"])
    model = sl.SocialLearningModel(graph, sl.Gaussian(MEANS), observations=pd.DataFrame({"b": [2.0], "a": [1.0]}))
    model.step()
    assert observed(model).tolist() == [1, 2]


@pytest.mark.parametrize(("likelihood", "value"), [(sl.Poisson([1, 2]), 1.5), (sl.Bernoulli([0.2, 0.7]), 2)])
def test_an_impossible_observation_names_the_agent_and_step(likelihood, value):
    model = sl.SocialLearningModel(np.eye(2), likelihood, observations=[[1, 0], [0, 1], [1, value]])
    with pytest.raises(ValueError, match=f"Agent 1 has no hypothesis left at step 3: its observation {value}"):
        model.run(3)
    assert model.steps == 2
    assert observed(model).tolist() == [0, 1]


def test_too_few_recorded_observations_are_refused_before_any_step():
    model = small_model(observations=np.zeros((5, 6)))
    with pytest.raises(ValueError, match="observations has 5 rows"):
        model.run(6)
    assert model.steps == 0
    model.run(5)
    with pytest.raises(ValueError, match="observations has 5 rows"):
        model.step()
    assert model.steps == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": None}, "exactly one of truth"),
        ({"truth": 1, "observations": np.zeros((2, 6))}, "exactly one of truth"),
        ({"truth": "rian", "hypotheses": ["rain", "sun", "fog"]}, "Did you mean 'rain'"),
        ({"truth": [0, 1]}, "2 entries, but there are 6 agents"),
        ({"truth": {0: 1}}, "no entry for the nodes 1, 2"),
        ({"truth": stats.norm([0, 1])}, r"shape \(2,\)"),
        ({"hypotheses": ["a", "b"]}, "2 labels, but the likelihood has 3"),
        ({"hypotheses": ["a", "a", "b"]}, "must differ"),
        ({"likelihood": sl.Gaussian(np.zeros((4, 3)))}, r"shape \(4, 3\)"),
        ({"likelihood": [1, 2, 3]}, "must be a family"),
        ({"prior": [1, 1, 1]}, "sums to 3"),
        ({"prior": [0.5, 0.5]}, r"shape \(3,\)"),
        ({"observations": np.zeros((6, 9))}, "transpose"),
        ({"observations": np.full((2, 6), np.nan)}, "agent 0 at step 1 is NaN"),
        ({"stubborn": [9]}, "Unknown node or group 9"),
        ({"link_loss": 2}, "link_loss must be"),
        ({"collect_every": 0}, "collect_every must be"),
        ({"agent_class": dict}, "subclass of LearningAgent"),
        ({"rng": "seed"}, "rng must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        small_model(**options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.Gaussian([0, 1], sd=0), "sd must be positive"),
        (lambda: sl.Gaussian([0, np.nan]), "mean must be finite"),
        (lambda: sl.Gaussian([0, 1], sd=[1, 2, 3]), "do not match"),
        (lambda: sl.Bernoulli([0.5, 1.5]), "between 0 and 1"),
        (lambda: sl.Categorical([[0.5, 0.5], [0.5, 0.6]]), "row 1 sums to 1.1"),
        (lambda: small_model(likelihood=stats.gamma([-1, 1, 2])), "outside its range"),
        (lambda: sl.SocialLearningModel(weak_matrix().T, sl.Gaussian(MEANS), 1), r"A\.T"),
        (lambda: sl.SocialLearningModel([[np.nan]], sl.Gaussian(MEANS), 1), "NaN"),
        (lambda: sl.SocialLearningModel(np.ones((2, 3)), sl.Gaussian(MEANS), 1), "square"),
    ],
)
def test_bad_parameters_and_matrices_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
