import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from scipy import stats

import mesa_sociallearn as sl
from mesa_sociallearn.studies import results, store, tasks
from tests.studies.factories import Walk

pytestmark = pytest.mark.usefixtures("no_figure")


def test_a_replicate_is_that_run_of_the_ensemble_with_the_prediction_beside_it(study):
    runs = study(sweep={"weight": [0.9, 0.1, 0.5]}, replicates=40, steps=200, by_agent=True)
    assert runs.columns[:5].tolist() == ["weight", "replicate", "seed", "agent", "decision"]
    assert runs.groupby("weight", sort=False).predicted.first().to_dict() == {0.1: "B", 0.5: "draw", 0.9: "A"}
    even = runs[runs.weight == 0.5]
    beliefs = sl.get_scenario("truth-in-between").build().simulate(200, 40, rng=even.seed.iloc[0]).log_belief
    ordered = np.sort(beliefs.values[:, -1, 6:], axis=-1)
    np.testing.assert_allclose(even.rate, (ordered[..., -1] - ordered[..., -2]).ravel() / 200)
    np.testing.assert_allclose(even.predicted_rate, 0.5)
    assert even.agent.tolist() == [6, 7, 8] * 40
    assert (even.accuracy == 0).all()
    assert (even.agreement == 1).all()


def test_decision_shares_match_the_normal_distribution(study, tmp_path):
    (tmp_path / "one.toml").write_text("likelihood.mean = [0, 1]\ntruth = 1\ngraph.senders.alone = 1")
    study(tmp_path / "one.toml", sweep={"steps": [1, 4, 9]}, replicates=20_000)
    summary = sl.load_results(tmp_path / "out", summary=True)
    np.testing.assert_allclose(summary.accuracy, stats.norm.cdf(np.sqrt([1, 4, 9]) / 2), atol=4 * 0.5 / 20_000**0.5)


@pytest.mark.parametrize("truth", ["truth_schedule = { 1 = 0, 6 = 1 }", "truth_chain = { switch = 0.5 }"])
def test_accuracy_follows_a_changing_truth(study, tmp_path, truth):
    keys = 'likelihood = { mean = [0, 1], sd = 0.01 }\nrule = "adaptive"\nadaptive.delta = 1\ngraph.senders.all = 2\n'
    (tmp_path / "s.toml").write_text(keys + truth)
    runs = study(tmp_path / "s.toml", sweep={"steps": [5, 6]}, replicates=20)
    assert set(runs.decision) == {0, 1}
    assert (runs.accuracy == 1).all()
    assert runs.predicted.isna().all()
    assert runs.agreement.isna().all()


def test_spin_replicates_have_the_exact_mean(study):
    runs = study("ising-lattice", values={"side": 3, "temperature": 5, "field": 0.5}, steps=30, replicates=2000)
    exact = sl.IsingDistribution(sl.torus(3), 1.0, 0.5, temperature=5).exact().means.mean()
    assert runs.magnetisation.mean() == pytest.approx(exact, abs=4 * runs.magnetisation.sem())


@pytest.mark.parametrize(
    ("scenario", "name", "values"),
    [
        ("truth-in-between", "weight", [0, 0.3, 1]),
        ("ising-random-graph", "coupling", [0, 0.3, 1]),
        (Walk, "drift", [0, 0.3, 1]),
    ],
)
def test_a_run_does_not_depend_on_the_grid_the_order_or_the_batches(study, monkeypatch, scenario, name, values):
    whole = study(scenario, sweep={name: values}, steps=10, replicates=70)
    monkeypatch.setattr(tasks, "_BATCH_VALUES", 5)
    for replicates in (1, 37, 70):
        part = study(scenario, "grown", sweep={name: [1.0, 0.3]}, steps=10, replicates=replicates)
    assert_frame_equal(part, whole[whole[name] > 0].reset_index(drop=True), check_exact=True)
    other = study(scenario, "reseeded", sweep={name: [1.0, 0.3]}, steps=10, replicates=70, seed=1)
    assert not set(other.seed) & set(whole.seed)
    assert whole.groupby("seed")[name].nunique().max() == 1


def test_points_are_crossed_with_the_sweep_and_a_default_keeps_its_seed(study):
    points = [{"weight": 0.2, "distance": 2}, {"weight": 0.1, "distance": 3}]
    runs = study(points=points, sweep={"rule": ["log-linear", "linear"]}, steps=5)
    assert runs[["weight", "rule"]].values.tolist() == [
        [0.1, "linear"],
        [0.1, "log-linear"],
        [0.2, "linear"],
        [0.2, "log-linear"],
    ]
    assert study(out="alone", sweep={"weight": [0.2]}, steps=5).rate.item() == runs.rate.iloc[-1]


def test_a_factory_that_draws_its_graph_gets_a_new_one_for_each_replicate(study):
    def factory(rng, size):
        return sl.SocialLearningModel(nx.gnp_random_graph(size, 0.5, rng), sl.Gaussian([0, 1]), truth=1, rng=rng)

    measures = {"edges": lambda model: model.graph.edges, "accuracy": None}
    runs = study(factory, sweep={"size": np.array([12])}, replicates=6, measures=measures)
    assert runs.edges.tolist() == [nx.gnp_random_graph(12, 0.5, seed).number_of_edges() for seed in runs.seed.tolist()]
    assert runs.edges.nunique() > 1
    assert "accuracy" in runs
    assert "rate" not in runs


def test_the_summary_has_students_and_wilsons_intervals(study, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_BATCH_ROWS", 7)
    runs = study(values={"weight": 0.27}, steps=20, replicates=50, agents=[8])
    summary = pd.read_csv(tmp_path / "out" / "summary.csv").iloc[0]
    student = stats.t.interval(0.95, 49, runs.rate.mean(), runs.rate.sem())
    wilson = stats.binomtest(int(runs.agreement.sum()), 50).proportion_ci(method="wilson")
    assert (summary.rate_low, summary.rate_high) == pytest.approx(student)
    assert (summary.agreement_low, summary.agreement_high) == pytest.approx(tuple(wilson))
    assert summary.decision == runs.decision.mode().item()


def test_a_failing_run_is_reported_and_the_rest_are_kept(tmp_path, caplog):
    options = {"sweep": {"fails_above": [0.5, 1]}, "replicates": 20, "steps": 3, "workers": 1}
    result = sl.run_study(Walk, tmp_path, **options)
    (failure,) = result.failures
    assert failure.parameters == {"fails_above": 0.5}
    assert "fails_above = 0.5" in caplog.text
    assert "RuntimeError: bad luck" in (tmp_path / "failures.csv").read_text()
    runs = sl.load_results(tmp_path)
    assert f"lacks {failure.runs} of its 40 runs" in caplog.text
    failed = [replicate for replicates in failure.replicates for replicate in replicates]
    assert 0 < len(failed) < 20
    assert sorted([*runs[runs.fails_above == 0.5].replicate, *failed]) == list(range(20))
    assert sl.run_study(Walk, tmp_path, **options).failures == result.failures


def test_one_impossible_run_of_an_ensemble_fails_alone(tmp_path):
    (tmp_path / "s.toml").write_text(
        'likelihood = { family = "bernoulli", p = [0, 0] }\ntruth = { family = "bernoulli", p = 0.2 }\n'
        "graph.senders.one = 1"
    )
    result = sl.run_study(tmp_path / "s.toml", tmp_path / "out", steps=1, replicates=40, workers=1)
    failed = sum(failure.runs for failure in result.failures)
    assert 0 < failed < 20
    assert result.computed == 40 - failed


def test_a_stored_folder_of_format_1_still_opens():
    runs = sl.load_results(Path(__file__).with_name("format_1"))
    expected = pd.read_csv(Path(__file__).with_name("format_1.csv"))
    assert_frame_equal(runs, expected, check_dtype=False)


def test_a_newer_format_and_other_folders_are_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no study"):
        sl.load_results(tmp_path)
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "new")
    manifest = tmp_path / "new" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": store.FORMAT + 1}))
    with pytest.raises(ValueError, match="newer format"):
        sl.load_results(tmp_path / "new")


def test_figures_show_the_summary_and_the_predicted_boundaries(tmp_path):
    sweep = {"weight": [0.1, 0.2, 0.3, 0.7, 0.8], "distance": [1, 2]}
    result = sl.run_study("truth-in-between", tmp_path, sweep=sweep, replicates=5, steps=50, workers=1)
    _, boundaries = result.plot(ax=Figure().subplots()).collections
    assert {x for segment in boundaries.get_segments() for x in segment[:, 0]} == {0.25, 0.75}
    near = result.summary[result.summary.distance == 1]
    simulated, predicted = sl.viz.plot_study(near, "rate", Figure().subplots()).lines
    np.testing.assert_array_equal(simulated.get_xydata(), near[["weight", "rate"]])
    np.testing.assert_array_equal(predicted.get_ydata(), near.predicted_rate)
    (mesh,) = result.plot("rate", Figure().subplots()).collections
    np.testing.assert_array_equal(mesh.get_array()[0], near.rate)
    with pytest.raises(ValueError, match="Did you mean 'rate'"):
        result.plot("rates")


def test_a_spin_replicate_can_be_repeated_from_its_seed(study):
    last = study("ising-lattice", values={"side": 6}, steps=5, replicates=40).iloc[-1]
    spins = sl.get_scenario("ising-lattice").build(side=6).distribution.evolve(5, 32, rng=int(last.seed))
    assert spins[39 % 32].mean() == last.magnetisation
