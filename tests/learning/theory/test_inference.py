import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mesa_sociallearn as sl

LINKS = {("a", "near"): 0.3, ("b", "near"): 0.1, ("near", "far"): 0.2, ("c", "far"): 0.3}
GRAPH = sl.weak_graph({"a": 3, "b": 1, "c": 2}, {"near": 2, "far": 2}, LINKS, rng=0)
WEIGHTS = np.repeat([[0.75, 0.25, 0], [0.3, 0.1, 0.6]], 2, axis=0)
MEANS = {
    "a": [0, 1, 2, 0.5, 1],
    "b": [1, 0, 1, 2, 0],
    "c": [2, 1, 0, 0, 1],
    "near": [0, 2, 1, 3, 0],
    "far": [1, 0, 0, 1, 3],
}


def model(hypotheses=5, **options):
    likelihood = {group: sl.Gaussian(means[:hypotheses]) for group, means in MEANS.items()}
    options = {"likelihood": likelihood, "truth": sl.Gaussian(0.2), "rng": 0} | options
    return sl.SocialLearningModel(GRAPH, collect_every=None, **options)


def test_a_long_run_gives_the_weights_as_a_valid_weighting():
    process = model()
    process.run(200_000)
    found = sl.infer_influence(process)
    assert found.sender.to_numpy().tolist() == ["a", "b", "c"]
    assert_allclose(found.weight, WEIGHTS, atol=0.01)
    assert_allclose(found.weight.sum("sender"), 1)
    assert ((found.low >= 0) & (found.low <= found.weight) & (found.weight <= found.high)).all()
    assert (found.high - found.low).max() < 0.02


@pytest.mark.parametrize("hypotheses", [3, 5])
@pytest.mark.parametrize(("steps", "skew"), [(50, 0), (40_000, 0), (500, 40)])
def test_intervals_cover_the_weights_without_being_vacuous(hypotheses, steps, skew):
    prior = np.exp(-skew * np.arange(hypotheses))
    process = model(hypotheses, prior=prior / prior.sum())
    runs = process.simulate(steps, runs=120, rng=1).log_belief.to_numpy()[:, 0]
    fits = [sl.infer_influence(process, log_beliefs=run, steps=steps) for run in runs]
    low, high, weight, error = (
        np.array([fit[name] for fit in fits]) for name in ("low", "high", "weight", "standard_error")
    )
    assert ((low <= WEIGHTS) & (high >= WEIGHTS)).mean(axis=0).min() > 0.95 - 3 * (0.95 * 0.05 / 120) ** 0.5
    if steps == 40_000:
        # By now the allowance for the delay, which is alike in all runs, is small beside their spread.
        assert_allclose(error.mean(axis=0)[2:], weight.std(axis=0)[2:], rtol=0.3)


def test_recorded_observations_leave_only_the_delay_unknown():
    process = model(truth=None, observations=np.random.default_rng(0).normal(0.2, 1, (5000, 10)))
    process.run(5000)
    found = sl.infer_influence(process)
    assert_allclose(found.weight, WEIGHTS, atol=0.004)
    assert ((found.low <= WEIGHTS) & (found.high >= WEIGHTS)).all()


def test_the_estimate_comes_from_the_beliefs_and_not_from_the_graph():
    rates = np.array([-((np.array(MEANS[sender]) - 0.2) ** 2) / 2 for sender in "abc"])
    found = sl.infer_influence(model(), [6], log_beliefs=1000 * (np.array([0.1, 0.2, 0.7]) @ rates), steps=1000)
    assert_allclose(found.weight, [[0.1, 0.2, 0.7]])


def test_beliefs_beyond_every_weighting_give_the_nearest_valid_one():
    rates = np.array([-((np.array(MEANS[sender][:2]) - 0.2) ** 2) / 2 for sender in "ab"])
    beyond = 1000 * (np.array([1.3, -0.3]) @ rates)
    found = sl.infer_influence(model(2), [6], log_beliefs=beyond, steps=1000, senders=["a", "b"])
    assert_allclose(found.weight, [[1, 0]])


def test_three_senders_that_share_their_gaussians_cannot_be_told_apart():
    process = model(likelihood=sl.Gaussian([1, 2, 3, 4]), truth={"a": 0, "b": 1, "c": 3, "near": 0, "far": 0})
    process.run(20_000)
    with pytest.raises(sl.NoPrediction, match=r"'a', 'b', 'c' cannot be told apart.*rank 2"):
        sl.infer_influence(process)
    assert_allclose(sl.infer_influence(process, ["near"], senders=["a", "b"]).weight, WEIGHTS[:2, :2], atol=0.02)


OBSERVED = {"log_beliefs": -np.ones((4, 5)), "steps": 10}


@pytest.mark.parametrize(
    ("options", "asked", "message"),
    [
        ({}, {}, "has not run"),
        ({}, {"steps": 5}, "together"),
        ({}, {**OBSERVED, "log_beliefs": np.ones((3, 5))}, r"shape \(4, 5\)"),
        ({}, {**OBSERVED, "log_beliefs": np.full((4, 5), 0.2)}, "logarithms"),
        ({}, {**OBSERVED, "log_beliefs": np.full((4, 5), np.nan)}, "NaN"),
        ({}, {**OBSERVED, "receivers": ["a"]}, "these send: 0, 1, 2"),
        ({}, {**OBSERVED, "senders": ["d"]}, "Unknown sender"),
        ({"hypotheses": 2}, {**OBSERVED, "log_beliefs": -np.ones((4, 2))}, "cannot tell 3 senders apart"),
        ({"rule": sl.Adaptive(0.1)}, OBSERVED, "not Adaptive"),
    ],
)
def test_what_cannot_be_inferred_is_refused(options, asked, message):
    with pytest.raises(ValueError, match=message):
        sl.infer_influence(model(**options), **asked)


def test_the_authors_experiment(reference):
    case = json.loads((reference / "learning/ojsp_fig7_topology.json").read_text())
    true = np.array(case["topology"]["true_weights"])
    shared = {"graph": np.array(case["A"]), "likelihood": sl.Gaussian(case["likelihood"]["loc"])}
    replay = sl.SocialLearningModel(**shared, observations=case["observations"], prior=case["initial_beliefs"])
    replay.run(len(case["observations"]))
    blind = sl.SocialLearningModel(**shared, truth=sl.Gaussian(1))
    from_beliefs = sl.infer_influence(blind, log_beliefs=replay.log_beliefs, steps=replay.steps)
    for found in (from_beliefs, sl.infer_influence(replay)):
        assert np.abs(found.weight - true).max() < 0.43
        assert ((found.low <= true) & (found.high >= true)).all()
