import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.ising.answers import brute_force, mixed_system

TREATMENTS = [{}, {"hold": 1}, {"shift": 0.7}, {"shift": -np.linspace(0.2, 1.5, 7)}]
COUPLING, FIELD = mixed_system(7, 3)
COUNTED = np.array([1, 1, 0, 1, 1, 0, 1], bool)


def chances_of_plus(treated, treatment, field=FIELD):
    field, clamped = field.copy(), {3: 1}
    for node in treated:
        if "shift" in treatment:
            field[node] += np.broadcast_to(treatment["shift"], 7)[node]
        else:
            clamped[node] = treatment.get("hold", -1)
    states, chances, _ = brute_force(COUPLING, field, 1.3, clamped)
    return chances @ (states > 0)


def small(field=FIELD):
    return sl.IsingDistribution(COUPLING, field=field, temperature=1.3, clamped={3: 1})


@pytest.mark.parametrize("treatment", TREATMENTS)
@pytest.mark.parametrize("draws", [None, 20_000])
@pytest.mark.parametrize("rare", [0, -30])
def test_each_intervention_is_the_change_from_the_models_own_baseline(treatment, draws, rare):
    field = FIELD + rare * (np.arange(7) == 1)
    table = small(field).interventions(**treatment, audience=COUNTED, draws=draws)
    assert list(table.index) == [0, 1, 2, 4, 5, 6]
    baseline = chances_of_plus([], treatment, field)
    for node, row in table.iterrows():
        change = chances_of_plus([node], treatment, field) - baseline
        assert row["baseline"] == pytest.approx(baseline[node], abs=0.015 if draws else 1e-9)
        assert row["total"] == pytest.approx(change @ COUNTED, abs=4.5 * row["total_se"] + 1e-9)
        others = change @ COUNTED - change[node] * COUNTED[node]
        assert row["others"] == pytest.approx(others, abs=4.5 * row["others_se"] + 1e-9)
    assert table["others_se"].max() < (0.05 if draws else 1e-300)


def test_errors_are_honest_and_do_not_grow_with_the_graph():
    # On a long ring with no field, spins d apart have the correlation tanh(J)ᵈ.
    table = sl.IsingDistribution(nx.cycle_graph(2000), 0.4).interventions(hold=1, draws=1024)
    scores = (table["others"] - np.tanh(0.4) / (1 - np.tanh(0.4))) / table["others_se"]
    assert abs(scores.mean()) < 0.2
    assert 0.9 < scores.std() < 1.15
    assert table["others_se"].mean() < 0.04


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_small_plan_is_the_best_of_all_sets(treatment):
    sign = np.sign(np.sum(treatment.get("shift", treatment.get("hold", -1))))
    sets = [chosen for size in range(4) for chosen in itertools.combinations([0, 1, 2, 5, 6], size)]
    best = max(sets, key=lambda chosen: sign * chances_of_plus(chosen, treatment) @ COUNTED)
    plan = small().plan(3, **treatment, audience=COUNTED, candidates=[0, 1, 2, 3, 5, 6])
    assert (sorted(plan.actions), plan.optimal, plan.se) == (list(best), True, 0)
    assert [plan.before, plan.after] == pytest.approx([chances_of_plus(s, treatment) @ COUNTED for s in ([], best)])
    np.testing.assert_allclose((1 + plan.apply().exact().means) / 2, chances_of_plus(best, treatment))


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_sampled_plan_reports_its_own_effect(treatment):
    plan = small().plan(2, **treatment, audience=COUNTED, draws=8000)
    change = (chances_of_plus(plan.actions, treatment) - chances_of_plus([], treatment)) @ COUNTED
    assert plan.after - plan.before == pytest.approx(change, abs=4.5 * plan.se)
    assert 0 < plan.se < 0.02


def test_a_large_plan_does_not_pay_twice_for_the_same_followers():
    # Either of two bound hubs sways their 30 followers; a third hub has 15 of its own.
    graph = nx.Graph([("a", "b", {"weight": 4.0})])
    graph.add_weighted_edges_from((hub, leaf, 0.8) for leaf, hub in enumerate("ab" * 15 + "c" * 15))
    graph.add_nodes_from(range(45, 300))
    dist, steps = sl.IsingDistribution(graph), []
    assert set(dist.interventions(hold=1).loc[["a", "b", "c"], "total"].nlargest(2).index) == {"a", "b"}
    plan = dist.plan(2, hold=1, candidates=["a", "b", "c"], draws=2000, progress=steps.append)
    assert plan.actions[1] == "c"
    assert plan.after - plan.before == pytest.approx((3 + 45 * np.tanh(0.8)) / 2, abs=4.5 * plan.se)
    assert sum(steps) == 2


@pytest.mark.parametrize("draws", [None, 2000])
def test_a_plan_leaves_out_nodes_that_would_do_harm(draws):
    dist = sl.IsingDistribution(nx.star_graph(5), -2.0)
    assert dist.plan(3, hold=1, candidates=[0], draws=draws).actions == []


def test_an_audience_is_labels_or_a_mask_and_never_both():
    dist = sl.IsingDistribution(nx.path_graph([2, 1, 0]), 0.5, {2: 0.4})
    by_label = dist.interventions(audience=[2, 1])
    for mask in ([True, True, False], pd.Series([False, True, True]), {2: True, 1: True}):
        pd.testing.assert_frame_equal(dist.interventions(audience=mask), by_label)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hold": 0}, "hold must be 1 or -1"),
        ({"hold": 1, "shift": 1}, "not both"),
        ({"shift": np.arange(7) - 2}, "one sign"),
        ({"shift": 0}, "0 at all"),
        ({"candidates": [3]}, "clamped already"),
        ({"audience": []}, "No node is among the audience"),
        ({"audience": ["x"]}, "Unknown node or group 'x'"),
        ({"draws": 5}, "at least 64"),
    ],
)
def test_a_bad_plan_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        small().plan(1, **arguments)
