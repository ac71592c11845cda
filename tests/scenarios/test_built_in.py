import math
import pickle

import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.families.learning import polarisation
from mesa_sociallearn.scenarios.families.spins import branching_number
from mesa_sociallearn.scenarios.registry import BUILT_IN
from mesa_sociallearn.scenarios.schema import RULES

SMALL = {"misinformation": {"readers": 10}, "ising-lattice": {"side": 8}}


def finished(name, **values):
    scenario = sl.get_scenario(name)
    model = scenario.build(collect_every=None, **values)
    model.run(scenario.steps)
    return model


def state(model):
    return model.spins if isinstance(model, sl.SpinModel) else model.log_beliefs


@pytest.mark.parametrize("seed", range(5))
def test_belief_collapse_ends_as_the_papers_figure_does(seed):
    expected = ["θ5"] * 3 + ["θ3"] * 3 + ["θ4", "θ4", "θ3"]
    model = finished("belief-collapse", rng=seed)
    assert model.nodes == list(range(1, 10))
    assert list(model.decisions) == model.predict().winner == expected


def test_echo_chambers_form_only_where_agents_drop_sources(tmp_path):
    sl.run_study("echo-chambers", tmp_path, points=[{"radius": 0.02}, {"radius": 1}], replicates=3, workers=1)
    by_radius = sl.load_results(tmp_path).groupby("radius").polarisation
    assert by_radius.min()[0.02] > 0.5
    assert by_radius.max()[1] < 0.1


@pytest.mark.parametrize(
    ("beliefs", "expected"), [([[0.3, 0.7]] * 2, 0), (np.eye(3), 1), ([[1, 0], [1, 0], [1, 0], [0, 1]], 0.75)]
)
def test_polarisation_runs_from_agreement_to_equal_certain_camps(beliefs, expected):
    assert polarisation(np.log(np.maximum([beliefs], 1e-300))) == pytest.approx([expected])


def test_the_audience_follows_the_media_against_its_own_data():
    model = finished("mind-control")
    assert list(model.true_hypotheses) == ["fake"] * 3 + ["true"] * 9
    assert set(model.decisions) == {"fake"}


@pytest.mark.parametrize(
    ("weight", "winner"), [(0, "B"), (0.24, "B"), (0.25, None), (0.26, "draw"), (0.74, "draw"), (0.76, "A"), (1, "A")]
)
def test_truth_in_between_has_its_boundaries_at_a_quarter_and_three_quarters(weight, winner):
    assert sl.get_scenario("truth-in-between").build(weight=weight).predict().winner[-3:] == [winner] * 3


def test_adaptive_agents_follow_the_weather_and_log_linear_ones_lag():
    def right_at_250(rule):
        runs = sl.get_scenario("drifting-truth").build(rule=rule).simulate(250, 200, rng=0)
        return float((runs.log_belief.idxmax("hypothesis") == "rain").mean())

    assert right_at_250("adaptive") > 0.95
    assert right_at_250("log-linear") < 0.05


@pytest.mark.parametrize(("shared", "believed"), [("near", "near"), ("true", "true")])
def test_partial_sharing_makes_agents_believe_what_is_discussed(shared, believed):
    assert set(finished("partial-sharing", shared=shared).decisions) == {believed}


def test_the_campaign_captures_the_fringe_and_not_the_readers():
    model = finished("misinformation", readers=200)
    decisions = np.array(model.decisions)
    assert set(model.true_hypotheses) == {"fact"}
    assert set(decisions[model.graph.rows("fringe")]) == {"rumour"}
    assert set(decisions[model.graph.rows("readers")]) == {"fact"}


def test_the_lattice_has_onsagers_magnetisation():
    expected = (1 - math.sinh(2 / 1.8) ** -4) ** (1 / 8)
    assert finished("ising-lattice", temperature=1.8, start="up").magnetisation == pytest.approx(expected, abs=0.03)


def test_the_branching_number_of_a_regular_graph_is_its_excess_degree_times_tanh():
    distribution = sl.IsingDistribution(sl.torus(5), coupling=0.6, temperature=2)
    assert branching_number(distribution) == pytest.approx(3 * math.tanh(0.3))


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_can_be_chosen(rule):
    model = sl.get_scenario("belief-collapse").build(rule=rule)
    assert type(model.rule).__name__.lower() == rule.replace("-", "")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_printed_or_pickled_scenario_gives_the_same_run(name, sociallearn, tmp_path):
    scenario = sl.get_scenario(name).with_values(SMALL.get(name, {}))
    settings = [f"--set={key}={value}" for key, value in scenario.settings.items()]
    (tmp_path / "mine.toml").write_text(sociallearn("list", name, *settings).out, encoding="utf-8")
    defaults = {key: parameter.default for key, parameter in scenario.parameters.items()}
    models = [
        scenario.build(**defaults),
        sl.get_scenario("mine.toml").build(),
        pickle.loads(pickle.dumps(scenario)).build(),
    ]
    for model in models:
        model.run(5)
        np.testing.assert_array_equal(state(model), state(models[0]))
