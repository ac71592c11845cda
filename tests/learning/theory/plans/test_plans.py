import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mesa_sociallearn as sl
from tests.learning.theory.plans.literal_plans import World

OUTLOOKS = {"long run": (0, None), "horizon": (0, 4), "steady state": (0.1, None), "adaptive horizon": (0.3, 3)}
ACTIONS = ["recruit", "link", "cut"]


@pytest.mark.parametrize("outlook", [*OUTLOOKS, "no memory"])
@pytest.mark.parametrize("action", ACTIONS)
def test_a_plan_wins_what_it_says_and_applies_as_defined(action, outlook):
    delta, horizon = OUTLOOKS.get(outlook, (1, None))
    for seed in (0, 1):
        world = World.random(seed, 60, delta)
        model, audience = world.model(), range(10, 60)
        plan = model.plan(0, 4, action, horizon, audience)
        expected, applied = world.after(action, plan.actions), plan.apply()
        assert (plan.before, plan.after) == (world.won(horizon, audience), expected.won(horizon, audience))
        assert plan.after > plan.before
        assert_allclose(applied.matrix.toarray(), expected.matrix, atol=1e-15)
        assert_allclose(applied.forecast(2).log_ratio_mean, expected.model().forecast(2).log_ratio_mean, atol=1e-12)
        assert_array_equal(model.matrix.toarray(), world.matrix)
        steps = [world.after(action, plan.actions[:count]).won(horizon, audience) for count in range(1, 5)]
        assert plan.to_dataframe()["won"].tolist() == steps[: len(plan.actions)]


@pytest.mark.parametrize("seeds", [range(1, 3), pytest.param(range(3, 20), marks=pytest.mark.slow)], ids=["2", "17"])
@pytest.mark.parametrize("outlook", OUTLOOKS)
@pytest.mark.parametrize(("action", "budget", "size"), [("recruit", 3, 12), ("link", 2, 7), ("cut", 3, 8)])
def test_plans_reach_98_percent_of_the_optimum(action, budget, size, outlook, seeds):
    delta, horizon = OUTLOOKS[outlook]
    worlds = [World.random(seed, size, delta) for seed in seeds]
    found = [world.model().plan(0, budget, action, horizon).after for world in worlds]
    assert sum(found) >= 0.98 * sum(world.optimum(action, budget, horizon) for world in worlds)


def stars(**options):
    """Three papers with 6, 3 and 2 readers, all wrong."""
    graph = nx.DiGraph(
        (paper, f"{paper}{k}") for paper, count in zip("abc", (6, 3, 2), strict=True) for k in range(count)
    )
    given = {"truth": "rumour", "hypotheses": ["fact", "rumour"], "rng": 0} | options
    return sl.SocialLearningModel(graph, sl.Gaussian([0, 1]), **given)


def test_a_plan_has_a_table_and_a_comparison():
    done = []
    plan = stars().plan("fact", 2, progress=done.append)
    assert plan.to_dataframe().to_dict("list") == {
        "node": ["a", "b"],
        "adds": [7, 4],
        "won": [7, 11],
        "share": [0.5, 11 / 14],
    }
    assert plan.summary() == "With 2 recruits, 11 of 14 agents favour 'fact' in the long run, up from 0."
    assert plan.compare()[["plan", "degree", "PageRank", "long-run share"]].to_numpy().T.tolist() == [[0, 7, 11]] * 4
    assert plan.favourites().loc[["b0", "c0"], "after"].tolist() == ["fact", "rumour"]
    assert sum(done) == 2


@pytest.mark.parametrize(("share", "actions"), [(0, []), (0.5, ["a"]), (0.51, ["a", "b"]), (1, ["a", "b", "c"])])
def test_the_fewest_actions_that_win_a_share(share, actions):
    plan = stars().plan("fact", share=share)
    assert (plan.actions, plan.reached) == (actions, True)


def test_a_share_out_of_reach_is_said_to_be():
    plan = stars().plan("fact", share=0.9, candidates=["b", "c"])
    assert (plan.actions, plan.reached) == (["b", "c"], False)
    assert "falls short of the 13" in plan.summary()


def test_a_plan_says_when_no_action_helps_or_is_needed():
    plan = stars().plan("fact", 3, "link")
    assert (plan.actions, plan.before, plan.after) == ([], 0, 0)
    assert "No link was found that helps" in repr(plan)
    assert "No cut is needed" in repr(stars().plan("rumour", 3, "cut"))
    assert len(stars().plan("fact", 10).actions) == 3


def test_costs_are_matched_by_label_and_kept_to():
    model = stars()
    costs = pd.Series(9.0, model.nodes[::-1])
    costs[["a", "b", "c"]] = 5, 2, 2
    assert sorted(model.plan("fact", 4.5, costs=costs).actions) == ["b", "c"]
    assert sorted(model.plan("fact", 7, costs=costs).actions) == ["a", "b"]
    assert model.plan("fact", share=0.5, costs=costs).cost == 4


def test_candidates_may_be_pairs_listeners_or_masks():
    model = stars(truth=dict.fromkeys(stars().nodes, "fact") | {"a": "rumour"})
    assert model.plan("fact", 2, "cut", candidates=[("a", "a3"), ("b", "b0")]).actions == [("a", "a3")]
    assert model.plan("fact", 2, "cut", candidates=np.array(model.nodes) == "a4").actions == [("a", "a4")]
    assert model.plan("fact", 2, "link", costs={("c", "a"): 2, ("b", "a"): 3}).actions == [("c", "a")]


@pytest.mark.parametrize(
    "attack", [{"stubborn": [0], "prior": {0: [1e-9, 1 - 1e-9]}}, {"forged": {0: sl.Gaussian([9, 0])}}], ids=str
)
@pytest.mark.parametrize("action", ["recruit", "cut"])
def test_a_defence_against_attackers_holds_in_simulation(attack, action):
    model = sl.SocialLearningModel(nx.karate_club_graph(), sl.Gaussian([0, 1]), 0, rng=0, **attack)
    plan = model.plan(0, 4, action, horizon=30, candidates=range(1, 34))
    assert plan.after > plan.before
    mean = plan.apply().simulate(30, runs=4000, rng=0).log_belief.mean("run")[-1]
    lead = (mean[:, 0] - mean[:, 1]).to_numpy()
    assert np.sum(lead > 0.2) <= plan.after <= np.sum(lead > -0.2)


def test_cuts_win_listeners_of_a_stubborn_agent_in_their_steady_state():
    model = sl.SocialLearningModel(
        nx.karate_club_graph(), sl.Gaussian([0, 1]), 0, stubborn=0, prior={0: [1e-4, 0.9999]}
    )
    plan = model.plan(0, 2, "cut")
    assert plan.before < plan.after == np.sum(plan.apply().forecast(5000).log_ratio_mean[0, :, 1] < 0)


@pytest.mark.parametrize("outlook", OUTLOOKS)
def test_nobody_is_won_where_the_goal_is_ruled_out(outlook):
    delta, horizon = OUTLOOKS[outlook]
    plan = stars(prior={"a": [0, 1]}, rule=sl.Adaptive(delta, 1)).plan("fact", 1, horizon=horizon)
    assert (plan.actions, plan.after) == (["b"], 4)


def test_a_plan_is_applied_to_the_model_as_it_was_and_later_edits_keep_it():
    model = stars(weights="uniform", self_weight=0.3)
    model.run(3)
    plan, beliefs = model.plan("fact", 1), model.beliefs
    model.run(5)
    applied = pickle.loads(pickle.dumps(plan)).apply()
    assert applied.steps == 3
    assert_allclose(applied.beliefs, beliefs)
    applied.remove_agents(["c0"])
    applied.truth = applied.truth
    applied.run(300)
    assert applied.decisions.count("fact") == 7


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"goal": "fct"}, "Did you mean 'fact'"),
        ({"budget": None}, "Give a budget"),
        ({"budget": 1.5}, "whole number"),
        ({"budget": 10**6}, "at most 1,000 actions"),
        ({"action": "bribe"}, "Unknown action"),
        ({"horizon": 0}, "horizon"),
        ({"share": 50}, "at most 1"),
        ({"audience": ["z"]}, "Unknown node"),
        ({"action": "cut", "candidates": [("a0", "a")]}, "no link to cut"),
        ({"costs": {"a": 1}}, "no entry for 'a0'"),
        ({"costs": {"a": -1}, "candidates": ["a"]}, "cost of 'a'"),
    ],
)
def test_bad_arguments_are_named(asked, message):
    with pytest.raises(ValueError, match=message):
        stars().plan(**{"goal": "fact", "budget": 2} | asked)


def test_ten_recruits_among_the_political_blogs(reference):
    graph = sl.read_graph(reference / "graphs/polblogs.gml", "listens")
    model = sl.SocialLearningModel(graph, sl.Gaussian([-1, 0, 1]), 2 * np.array(graph.attributes["value"]))
    plan = model.plan(0, 10)
    assert plan.before == 274
    assert plan.after == plan.apply().predict().winner.count(0) >= 1290
    assert plan.compare(1).loc[10, ["degree", "PageRank", "long-run share"]].tolist() == [937, 1045, 1066]
