import copy
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, RULES, gaussian_evidence, literal_run, small_model, weak_matrix

OBSERVATIONS = np.random.default_rng(1).normal(0.7, 1, (12, 6))
PRIOR = np.random.default_rng(2).dirichlet(np.ones(3), 6)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_each_rule_follows_its_equations_in_run_step_and_simulate(rule):
    expected = literal_run(rule, weak_matrix(), PRIOR, gaussian_evidence(OBSERVATIONS))
    running, stepping = (small_model(observations=OBSERVATIONS, rule=rule, prior=PRIOR) for _ in range(2))
    simulated = running.simulate(12, runs=2).log_belief[1, 0]
    running.run(12)
    for _ in range(12):
        stepping.step()
    assert_allclose(running.log_beliefs, expected, atol=1e-11)
    assert_array_equal(stepping.log_beliefs, running.log_beliefs)
    assert_array_equal(simulated, running.log_beliefs)


@pytest.mark.parametrize(
    "rule", [sl.Linear(), sl.Consensus(), sl.HiddenMarkov(np.eye(3)), sl.PartialSharing(2)], ids=repr
)
def test_beliefs_far_below_the_smallest_float_stay_exact(rule):
    observations = np.random.default_rng(3).normal([200, 200, -200, 0, 0, 0], 1, (15, 6))
    model = small_model(observations=observations, rule=rule)
    model.run(15)
    assert model.log_beliefs.min() < -1000
    assert_allclose(
        model.log_beliefs, literal_run(rule, weak_matrix(), 1 / 3, gaussian_evidence(observations)), atol=1e-8
    )


def test_degroot_keeps_a_tiny_belief_decaying():
    model = sl.SocialLearningModel(
        [[1, 0.5], [0, 0.5]], sl.Gaussian([0, 1]), truth=0, rule=sl.DeGroot(), prior=[[1, 0], [0.5, 0.5]]
    )
    model.run(5000)
    assert model.log_beliefs[1, 1] == pytest.approx(5001 * np.log(0.5), rel=1e-12)


def test_a_million_steps_stay_finite_and_right():
    observations = np.random.default_rng(4).normal(1.5, 1, (10**6, 2))
    # Both agents hold the mean of the two streams of evidence, whose sum has a closed form.
    model = sl.SocialLearningModel(
        np.full((2, 2), 0.5), sl.Gaussian(MEANS), observations=observations, collect_every=None
    )
    model.run(10**6)
    expected = log_softmax(observations.sum() / 2 * MEANS - 10**6 * MEANS**2 / 2)
    assert_allclose(model.log_beliefs, [expected, expected], rtol=1e-10)


@pytest.mark.parametrize("rule", [sl.LogLinear(), sl.Linear()], ids=repr)
@pytest.mark.parametrize("hypotheses", [2, 7, 40])
@pytest.mark.parametrize("complete", [False, True])
def test_any_number_of_hypotheses_and_more_agents_than_a_tile(rule, hypotheses, complete):
    means, rng = np.linspace(0, 1, hypotheses), np.random.default_rng(5)
    matrix = rng.dirichlet(np.ones(303), 303).T if complete else weak_matrix(303)
    observations = rng.normal(size=(4, 303))
    model = sl.SocialLearningModel(matrix, sl.Gaussian(means), observations=observations, rule=rule)
    model.run(4)
    expected = 0.0
    for seen in observations:
        log_psi = log_softmax(expected - 0.5 * (seen[:, None] - means) ** 2, axis=1)
        expected = (
            np.log(matrix.T @ np.exp(log_psi)) if rule == sl.Linear() else log_softmax(matrix.T @ log_psi, axis=1)
        )
    assert_allclose(model.log_beliefs, expected, atol=1e-12)


@pytest.mark.parametrize("ruled_out", [0, 2])
def test_a_zero_prior_is_permanent_and_spreads_only_downstream(ruled_out):
    prior = np.full((6, 3), 1 / 3)
    prior[2] = np.where(np.arange(3) == ruled_out, 0, 0.5)
    model = small_model(observations=OBSERVATIONS, prior=prior)
    model.run(12)
    assert np.isfinite(model.log_beliefs[:2]).all()
    assert model.beliefs[5, ruled_out] == 0
    assert_allclose(
        model.log_beliefs,
        literal_run(sl.LogLinear(), weak_matrix(), prior, gaussian_evidence(OBSERVATIONS)),
        atol=1e-11,
    )


def test_an_agent_left_with_no_hypothesis_is_named_with_the_step():
    chains = np.array([[1, 0, 0, 0.5], [0, 1, 0.5, 0], [0, 0, 0.5, 0.25], [0, 0, 0, 0.25]])
    prior = [[1, 0], [0, 1], [0.5, 0.5], [0.5, 0.5]]
    model = sl.SocialLearningModel(chains, sl.Gaussian([0, 1]), observations=OBSERVATIONS[:, :4], prior=prior)
    with pytest.raises(ValueError, match=r"Agent 3 has no hypothesis left at step 2"):
        model.run(10)
    assert model.steps == 1
    assert_array_equal(model.beliefs[2:], [[0, 1], [1, 0]])


class Tempered(sl.Rule):
    def update(self, log_belief, log_likelihood):
        return 0.8 * log_belief + 0.2 * log_likelihood


class TellsOne(sl.Rule):
    def share(self, log_intermediate):
        rest = np.logaddexp(log_intermediate[:, 0], log_intermediate[:, 2]) - np.log(2)
        return np.column_stack([rest, log_intermediate[:, 1], rest])


class Averages(sl.Rule):
    def combine(self, log_shared, matrix):
        return np.log(matrix.T @ np.exp(log_shared))


@pytest.mark.parametrize(
    ("own", "stock"), [(Tempered(), sl.Adaptive(0.2)), (TellsOne(), sl.PartialSharing(1)), (Averages(), sl.Linear())]
)
def test_a_users_rule_works_in_run_and_simulate(own, stock):
    expected = literal_run(stock, weak_matrix(), PRIOR, gaussian_evidence(OBSERVATIONS))
    model = small_model(observations=OBSERVATIONS, rule=own, prior=PRIOR)
    assert_allclose(model.simulate(12, runs=3).log_belief[2, 0], expected, atol=1e-11)
    model.run(12)
    assert_allclose(model.log_beliefs, expected, atol=1e-11)


def overriding(rule, hooks, shift=0.0):
    """Return the rule as a subclass whose hooks call super(), on log-beliefs that are off by a constant."""

    def calling_super(hook):
        return lambda self, first, *rest: getattr(super(subclass, self), hook)(first + shift, *rest)

    subclass = type("Same", (type(rule),), {hook: calling_super(hook) for hook in hooks})
    own = copy.copy(rule)
    object.__setattr__(own, "__class__", subclass)
    return own


@pytest.mark.parametrize("hooks", [["update"], ["share"], ["combine"], ["update", "share", "combine"]], ids="+".join)
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_an_override_that_only_calls_super_changes_no_number(rule, hooks):
    stock, own = (
        small_model(observations=OBSERVATIONS, rule=each, prior=PRIOR, stubborn=[3])
        for each in (rule, overriding(rule, hooks))
    )
    assert_array_equal(own.simulate(12, runs=2).log_belief, stock.simulate(12, runs=2).log_belief)
    stock.run(12)
    own.run(12)
    assert_array_equal(own.log_beliefs, stock.log_beliefs)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_super_follows_the_rules_equations_on_other_arguments(rule):
    own = overriding(rule, ["update", "share", "combine"], shift=1e-13)
    model = small_model(observations=OBSERVATIONS, rule=own, prior=PRIOR)
    expected = literal_run(rule, weak_matrix(), PRIOR, gaussian_evidence(OBSERVATIONS))
    assert_allclose(model.simulate(12, runs=2).log_belief[1, 0], expected, atol=1e-11)


def test_a_rules_stages_can_be_called_on_their_own():
    matrix, beliefs = weak_matrix(303), np.random.default_rng(6).dirichlet(np.ones(3), 303)
    assert_allclose(sl.Linear().combine(np.log(beliefs), matrix), np.log(matrix.T @ beliefs))
    assert_allclose(sl.Rule().combine(np.log(beliefs), matrix), matrix.T @ np.log(beliefs))
    assert_allclose(sl.Adaptive(0.25).update(np.log(beliefs), beliefs), 0.75 * np.log(beliefs) + 0.25 * beliefs)


def test_a_rule_can_rule_out_the_first_hypothesis_in_every_batch_of_runs():
    class NeverFirst(sl.Rule):
        def update(self, log_belief, log_likelihood):
            return super().update(log_belief, log_likelihood) + np.array([-np.inf, 0, 0])

    model = small_model(observations=OBSERVATIONS, rule=NeverFirst())
    expected = literal_run(sl.LogLinear(), weak_matrix(), [0, 0.5, 0.5], gaussian_evidence(OBSERVATIONS))
    assert_allclose(model.simulate(12, runs=3).log_belief[:, 0], [expected] * 3, atol=1e-11)


def test_the_rule_can_be_switched_between_steps():
    model = small_model(observations=OBSERVATIONS)
    model.run(5)
    halfway = model.beliefs
    model.rule = sl.Linear()
    model.run(7)
    assert_allclose(
        model.log_beliefs,
        literal_run(sl.Linear(), weak_matrix(), halfway, gaussian_evidence(OBSERVATIONS[5:])),
        atol=1e-11,
    )
    assert_allclose(model.datacollector.to_xarray().log_belief.sel(step=5), np.log(halfway))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.Adaptive(1.5), "delta must be .* at most 1"),
        (lambda: sl.Adaptive(0), "also the gain"),
        (lambda: sl.Adaptive(0.1, gain=-1), "gain must be"),
        (lambda: sl.HiddenMarkov([[0.5, 0.4], [0.5, 0.5]]), "row 0 sums to 0.9"),
        (lambda: small_model(rule=sl.HiddenMarkov(np.eye(2))), "2 rows, but there are 3 hypotheses"),
        (lambda: small_model(rule=sl.PartialSharing("bset")), "Did you mean 'best'"),
        (lambda: small_model(rule=sl.Linear), "rule must be a rule object"),
        (lambda: sl.Linear().combine(np.zeros((3, 2)), np.eye(4)), r"matrix of shape \(3, 3\)"),
        (lambda: sl.Consensus().share(np.zeros((3, 2))), "rule of a running model"),
    ],
)
def test_bad_rules_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def published_rule(rule):
    match rule["name"]:
        case "adaptive":
            return sl.Adaptive(rule["delta"])
        case "adaptive_unscaled":
            return sl.Adaptive(rule["delta"], gain=1)
        case "hmm":
            return sl.HiddenMarkov(rule["transition"], gain=rule["gamma"])
        case "partial":
            return sl.PartialSharing("best" if rule["shared"] == "max" else rule["shared"], rule["self_aware"])
    return {"log_linear": sl.LogLinear()}[rule["name"]]


@pytest.mark.parametrize(
    "name", ["ojsp_fig2", "ojsp_fig4", "ojsp_fig7_topology", "asl_fig1_2_drift", "partial_fig7", "hmm_fig2"]
)
def test_log_beliefs_match_the_published_scripts(reference, name):
    case = json.loads((reference / "learning" / f"{name}.json").read_text())
    family = case["likelihood"]
    loc, scale = np.array(family["loc"]), family["scale"]
    likelihood = stats.norm(loc, scale)
    if family["family"] == "truncnorm":
        likelihood = stats.truncnorm((family["low"] - loc) / scale, (family["high"] - loc) / scale, loc, scale)
    for run in case["runs"]:
        model = sl.SocialLearningModel(
            case["A"],
            likelihood,
            observations=case["observations"],
            prior=case["initial_beliefs"],
            rule=published_rule(run["rule"]),
        )
        for step, expected in run["log_beliefs"].items():
            model.run(int(step) - model.steps)
            assert_allclose(model.log_beliefs, expected, rtol=0, atol=1e-8)
