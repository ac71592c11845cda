"""A study measures the run that the user would have got by hand: its records, its agents and its curves."""

import copy

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

import mesa_sociallearn as sl
from mesa_sociallearn.studies import results
from tests.studies.factories import Market, Walk, history, ring

pytestmark = pytest.mark.usefixtures("no_figure")


def by_hand(factory, seed, steps, **values):
    model = factory(int(seed), **values)
    while model.running and model.steps < steps:
        model.step()
    return model


@pytest.mark.parametrize("every", [1, 5, None])
def test_a_reporter_is_read_at_the_last_step(study, every):
    runs = study(Market, values={"every": every}, steps=12, replicates=3, measures=["buyers", "mean_belief_good"])
    models = [by_hand(Market, seed, 12) for seed in runs.seed]
    assert runs.buyers.tolist() == [sum(agent.bought for agent in model.agents) for model in models]
    assert runs.buyers.any()
    np.testing.assert_allclose(runs.mean_belief_good, [model.beliefs[:, 1].mean() for model in models])


class Settling(sl.SocialLearningModel):
    """Reads its own records, to stop when it has settled."""

    def __init__(self, rng):
        super().__init__(nx.cycle_graph(4), sl.Gaussian([0, 1]), 1, rng=rng)

    def step(self):
        super().step()
        self.running = history(self).iloc[-1] < 0.99


def with_mesas_collector(rng):
    model = ring(rng)
    model.datacollector = mesa.DataCollector({"mean_belief_1": lambda model: model.beliefs[:, 1].mean()})
    return model


@pytest.mark.parametrize("factory", [ring, Settling, with_mesas_collector, lambda rng: ring(rng, every=7)])
def test_a_measure_and_a_step_see_the_history(study, factory):
    runs = study(factory, steps=30, replicates=3, measures={"area": lambda model: history(model).sum(), "steps": None})
    models = [by_hand(factory, seed, 30) for seed in runs.seed]
    np.testing.assert_allclose(runs.area, [history(model).sum() for model in models])
    assert runs.steps.tolist() == [model.steps for model in models]


def test_no_history_is_kept_for_measures_that_read_none(study):
    assert study(ring, measures={"records": lambda model: len(model.datacollector.history)}).records.item() == 1


def test_a_run_ends_when_its_model_stops(study, monkeypatch):
    runs = study(Market, values={"stops": 1}, steps=200, replicates=4, measures=["steps"])
    assert runs.steps.tolist() == [by_hand(Market, seed, 200, stops=1).steps for seed in runs.seed]
    assert runs.steps.max() < 200
    monkeypatch.setattr("mesa_sociallearn.scenarios.registry._registered", {})
    sl.register("settling", ensemble=True)(Settling)
    short, long = (study("settling", f"{steps}", steps=steps, replicates=3, measures=["rate"]) for steps in (99, 500))
    assert_frame_equal(short, long)
    assert short.rate.nunique() == 3


def test_an_ensemble_with_own_agents_is_that_of_simulate(study, monkeypatch):
    monkeypatch.setattr("mesa_sociallearn.scenarios.registry._registered", {})
    sl.register("market", ensemble=True)(Market)
    runs = study("market", steps=5, replicates=3, measures=["confidence"])
    ends = Market(0).simulate(5, 3, rng=int(runs.seed[0])).log_belief[:, -1]
    np.testing.assert_allclose(runs.confidence, np.exp(ends).max("hypothesis").mean("agent"))


def named(rng):
    graph = nx.relabel_nodes(nx.cycle_graph(4), dict(enumerate("dbca")))
    return sl.SocialLearningModel(graph, sl.Gaussian([0, 0.3]), 1, rng=rng)


AGENT_COLUMNS = {
    "array": lambda model: model.beliefs[:, 1],
    "list": lambda model: model.beliefs[:, 1].tolist(),
    "series": lambda model: pd.Series(model.beliefs[:, 1], model.nodes).sort_index(),
    "mapping": lambda model: {agent.node: agent.belief[1] for agent in reversed(list(model.agents))},
    "by_id": lambda model: model.datacollector.get_agent_vars_dataframe().belief_1.xs(model.steps),
    "xarray": lambda model: np.exp(model.datacollector.to_xarray().log_belief[-1, :, 1]),
}


@pytest.mark.parametrize("steps", [3, 4, 9], ids=["records as agents", "steps as agents", "neither"])
def test_a_column_of_the_agents_is_aligned_by_node(study, steps):
    runs = study(named, measures=AGENT_COLUMNS, steps=steps, by_agent=True)
    means = study(named, "means", measures=AGENT_COLUMNS, steps=steps, agents=["a", "b"])
    expected = by_hand(named, runs.seed[0], steps).beliefs[:, 1]
    assert runs.agent.tolist() == list("dbca")
    for name in AGENT_COLUMNS:
        np.testing.assert_allclose(runs[name], expected)
        assert means[name].item() == pytest.approx(expected[[1, 3]].mean())


def test_an_attribute_of_the_agents_is_a_measure_in_any_mesa_model(study):
    def town(rng):
        model = mesa.Model(rng=rng)
        for wealth in (1, 2, 6):
            mesa.Agent(model).wealth = wealth
        return model

    assert study(town, measures=["wealth"]).wealth.item() == 3
    runs = study(town, "each", measures=["wealth"], by_agent=True, agents=[1, 3])
    assert runs[["agent", "wealth"]].values.tolist() == [[1, 1], [3, 6]]
    runs = study(Market, "ours", measures=["bought", "buyers"], steps=8, replicates=4)
    assert (4 * runs.bought).tolist() == runs.buyers.tolist()


@pytest.mark.parametrize("size", [5, 7, 8], ids=["neither", "steps as agents", "records as agents"])
def test_a_curve_has_a_row_for_each_step(study, tmp_path, monkeypatch, size):
    monkeypatch.setattr(results, "_BATCH_ROWS", 5)
    measures = {
        "labelled": history,
        "bare": lambda model: history(model).to_numpy(),
        "later": lambda model: history(model).tolist()[1:],
        "confidence": None,
    }
    runs = study(ring, sweep={"gap": [0.5, 1]}, values={"size": size}, steps=7, replicates=3, measures=measures)
    assert runs.columns[:4].tolist() == ["gap", "replicate", "seed", "step"]
    for (gap, seed), run in runs.groupby(["gap", "seed"]):
        expected = history(by_hand(ring, seed, 7, gap=gap, size=size))
        assert run.step.tolist() == list(range(8))
        np.testing.assert_allclose(run[["labelled", "bare"]].T, [expected, expected])
        np.testing.assert_allclose(run.later, [np.nan, *expected[1:]])
    summary = sl.load_results(tmp_path / "out", summary=True)
    np.testing.assert_allclose(summary.labelled, runs.groupby(["gap", "step"]).labelled.mean())
    lines = sl.viz.plot_study(summary, ax=Figure().subplots()).lines
    np.testing.assert_array_equal(lines[1].get_xydata(), summary[summary.gap == 1][["step", "labelled"]])
    assert sl.viz.plot_study(summary, "confidence", Figure().subplots()).get_xlabel() == "gap"


def test_curves_of_unequal_length_are_summarised_over_the_runs_that_reach_each_step(study, tmp_path):
    measures = {"curve": history, "belief": AGENT_COLUMNS["array"]}
    runs = study(Settling, steps=99, replicates=4, measures=measures, by_agent=True)
    summary, groups = sl.load_results(tmp_path / "out", summary=True), runs.groupby(["step", "agent"])
    assert summary.replicates.tolist() == groups.size().tolist()
    assert summary.replicates.nunique() > 1
    np.testing.assert_allclose(summary[["curve", "belief"]], groups[["curve", "belief"]].mean())


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda model: [1, 2], "gives 2 values, but there are 4 agents and 9 steps"),
        (lambda model: model.beliefs, "not a whole ndarray(4, 2)"),
        (lambda model: pd.Series(model.beliefs[:, 1]), "labels that are no agent's: 0, 1, 2, 3"),
        (lambda model: {"a": 1}, "no entry for the nodes 'd', 'b', 'c'"),
        (lambda model: model.nodes, "text for each agent"),
        (lambda model: [1, 2, "many", 4], "both text and numbers"),
        (lambda model: model, "numbers or text, not SocialLearningModel"),
    ],
)
def test_a_measure_of_another_shape_is_named(tmp_path, measure, message):
    (failure,) = sl.run_study(named, tmp_path, steps=9, measures={"mine": measure}, workers=1).failures
    assert "'mine'" in failure.error
    assert message in failure.error


@pytest.mark.parametrize("options", [{"replicates": 10}, {"sweep": {"drift": [-9, 9]}}], ids=["runs", "points"])
def test_text_and_numbers_in_one_measure_are_refused_and_gaps_are_not(study, tmp_path, options):
    def when(never):
        return {"when": lambda model: never if model.position < 0 else 3}

    for _ in range(2):
        with pytest.raises(ValueError, match="'when' gives both text and numbers"):
            study(Walk, measures=when("never"), steps=1, **options)
        assert len(sl.load_results(tmp_path / "out"))
    assert set(study(Walk, "gaps", measures=when(None), steps=1, **options).when.fillna(0)) == {0, 3}


def test_a_design_keeps_its_order_its_labels_and_its_repeats(tmp_path):
    design = pd.DataFrame({"drift": [300, 100, 300, 200, 0], "fails_above": [1, 1, 1, -1.0, 1]}, list("vwxyz"))
    result = sl.run_study(Walk, tmp_path, points=design, steps=1, replicates=2, workers=1)
    assert_frame_equal(result.summary.set_index("point")[list(design)], design, check_names=False)
    np.testing.assert_allclose(result.summary.position, [300, 100, 300, np.nan, 0], atol=5)
    assert result.summary.replicates.tolist() == [2, 2, 2, 0, 2]
    runs = sl.load_results(tmp_path)
    assert "".join(runs.point) == "vvwwxxzz"
    assert runs.seed.is_unique
    (dots,) = result.plot(ax=Figure().subplots()).collections
    assert dots.get_offsets()[:, 0].compressed().tolist() == [300, 100, 300, 0]
    again = sl.run_study(Walk, tmp_path, points=design[::-1], steps=1, replicates=2, workers=1)
    assert (again.reused, again.summary.drift.tolist()) == (8, [0, 200, 300, 100, 300])


def test_each_row_of_a_design_is_crossed_with_the_sweep(study):
    runs = study(points=pd.DataFrame({"weight": [0.9, 0.1]}), sweep={"distance": [1, 2]}, steps=1)
    assert runs[["point", "weight", "distance"]].values.tolist() == [[0, 0.9, 1], [0, 0.9, 2], [1, 0.1, 1], [1, 0.1, 2]]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (pd.DataFrame({"weight": [0.1, None]}), "no value for 'weight' in row 1"),
        (pd.DataFrame({"weight": []}), "needs rows"),
        (pd.DataFrame(np.eye(2)), "named as that is"),
        (np.eye(2), "must be a DataFrame"),
    ],
)
def test_a_faulty_design_is_named(study, points, message):
    with pytest.raises(ValueError, match=message):
        study(points=points)


class Saver(sl.LearningAgent):
    savings, mood, activity = sl.Column(0.0), sl.Column("calm"), sl.Column(7)

    @sl.batched
    def step(self):
        self.savings += 10 * self.node


def savers(rng):
    model = sl.SocialLearningModel(nx.cycle_graph([2, 0, 3, 1]), sl.Gaussian([0, 1]), 1, agent_class=Saver, rng=rng)
    model.datacollector.add_reporters(model_reporters=dict.fromkeys(("link_loss", "influence"), "steps"))
    return model


@pytest.mark.parametrize("how", [None, lambda model: model.column("savings")], ids=["named", "function"])
def test_a_column_is_a_measure(study, how):
    runs = study(savers, steps=4, measures={"savings": how, "mood": None}, by_agent=True)
    assert dict(zip(runs.agent, runs.savings, strict=True)) == {0: 0, 1: 40, 2: 80, 3: 120}
    assert set(runs.mood) == {"calm"}
    assert study(savers, "mean", steps=4, measures={"savings": how}, agents=[2, 3]).savings.item() == 100


def test_a_users_name_comes_before_the_models_arguments_and_methods(study):
    names = ["activity", "link_loss", "influence", "gossip"]
    assert study(savers, steps=3, measures=names)[names].values.tolist() == [[7, 3, 3, 0]]


def test_a_copy_of_the_model_has_its_history(study):
    assert study(ring, steps=6, measures={"records": lambda model: len(history(copy.deepcopy(model)))}).records[0] == 7


MASK = pd.Series([False, False, True, True])


@pytest.mark.parametrize("mask", [MASK, MASK.astype(int)[::-1], MASK.astype("boolean"), MASK.to_dict()])
def test_a_mask_of_agents_is_honoured_or_refused(study, mask):
    assert study(savers, steps=1, measures=["savings"], agents=mask, by_agent=True).agent.tolist() == [2, 3]
    for plain in (MASK.tolist(), MASK.to_numpy(int)):
        with pytest.raises(ValueError, match="plain mask"):
            study(savers, agents=plain)


def test_labels_among_the_values_are_honoured_or_refused(study):
    def learners(rng, means=(0, 1)):
        return sl.SocialLearningModel(
            nx.empty_graph(1), sl.Gaussian(means), sl.Gaussian(9), hypotheses=[*"ab"], rng=rng
        )

    assert study(learners, values={"means": pd.Series({"b": 0, "a": 9})}, steps=5).decision.item() == "a"
    with pytest.raises(ValueError, match="values are stored"):
        study(learners, values={"means": pd.Series({1: 0, 0: 9})})
    design = pd.DataFrame({"gap": [1, 2], "steps": [3, 4]})
    with pytest.raises(ValueError, match="reset_index"):
        study(ring, points=design.set_index("gap"))
    with pytest.raises(ValueError, match="pass points"):
        study(ring, sweep=design)


def test_a_result_shows_its_summary_in_a_notebook(tmp_path):
    shown = sl.run_study(ring, tmp_path, measures={"<b>": lambda model: 1}, steps=1, workers=1)._repr_html_()
    assert "1 computed, 0 reused, 0 failed" in shown
    assert "<th>&lt;b&gt;</th>" in shown
