import networkx as nx
import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.scenario import FunctionScenario
from mesa_sociallearn.viz.app.what_if import WhatIf, silence
from tests.viz.app.test_session import started


def broadcast(rng, noise=1.0, rule=None):
    """The tv, whose truth is "a", is heard by ann, who is heard by bob. Their own truth is "b"."""
    matrix = np.array([[1, 0.5, 0], [0, 0.5, 0.5], [0, 0, 0.5]])
    likelihood = sl.Gaussian(mean=[0, 1], sd=noise)
    options = {"rule": rule} if rule else {}
    return sl.SocialLearningModel(matrix, likelihood, hypotheses=["a", "b"], truth=["a", "b", "b"], rng=rng, **options)


def trying(chosen, scenario=None, steps=4):
    session = started(scenario or FunctionScenario.of(broadcast, {}), steps)
    session.viewing.chosen = chosen
    return session, WhatIf(session)


def test_a_recruit_wins_itself_and_its_listener():
    session, what_if = trying(1)
    what_if.recruit(1)
    assert what_if.card()["rows"] == [("a", 3, 1), ("b", 0, 2)]
    assert session.viewing.marks == ((4, "recruited 1 for b"),)


def test_the_listeners_of_a_silenced_agent_learn_from_their_own_data():
    session, what_if = trying(0)
    what_if.silence()
    np.testing.assert_array_equal(session.model.matrix.toarray(), [[1, 0, 0], [0, 1, 0.5], [0, 0, 0.5]])
    assert what_if.card()["rows"] == [("a", 3, 1), ("b", 0, 2)]
    with pytest.raises(ValueError, match="Nobody listens to 0"):
        what_if.silence()


def test_a_suggested_plan_changes_nothing_until_applied_and_then_runs_as_the_plans_own_model():
    session, what_if = trying(None, "mind-control")
    goal = next(label for label in session.model.hypotheses if label not in session.model.predict().winner)
    plan = session.model.plan(goal, 1)
    what_if.suggest(session.model.hypotheses.index(goal), 1)
    assert session.edits == []
    what_if.apply()
    assert (goal, plan.before, plan.after) in what_if.card()["rows"]
    (expected := plan.apply()).run(5)
    session.step(5)
    np.testing.assert_array_equal(session.model.log_beliefs, expected.log_beliefs)
    with pytest.raises(ValueError, match="has changed"):
        what_if.apply()


def test_without_theory_copies_run_ahead_and_the_model_stays():
    session, what_if = trying(1, FunctionScenario.of(broadcast, {}).with_values({"rule": sl.DeGroot()}))
    what_if.recruit(1)
    assert session.model.steps == 4
    assert "step 54, in one run" in what_if.card()["title"]
    assert sum(after for _, _, after in what_if.card()["rows"]) == 3
    with pytest.raises(ValueError, match="log-linear or adaptive"):
        what_if.suggest(1, 1)


def test_a_replay_repeats_a_change_at_its_step_and_undo_takes_it_back():
    session, what_if = trying(0)
    what_if.silence()
    session.step(3)
    session.change("noise", 2.0)
    edited, plain = broadcast(0, 2.0), broadcast(0, 2.0)
    edited.run(4)
    edited.remove_links(listeners=[1], sources=[0])
    edited.run(3)
    np.testing.assert_array_equal(session.model.log_beliefs, edited.log_beliefs)
    session.undo()
    plain.run(7)
    np.testing.assert_array_equal(session.model.log_beliefs, plain.log_beliefs)
    assert session.viewing.marks == ()


def test_a_change_to_an_agent_that_is_gone_is_left_out_with_a_notice():
    session, what_if = trying(4000, "ising-lattice")
    what_if.hold(1)
    session.change("side", 4)
    assert "leaves out “held 4000 at +1”" in session.notice
    assert (session.model.steps, session.viewing.chosen) == (4, None)


def test_a_held_spin_stays_against_the_field_until_released():
    session, what_if = trying(5, sl.get_scenario("ising-lattice").with_values({"side": 4, "field": 50.0}))
    what_if.hold(-1)
    session.step(3)
    assert (session.model.spins[5], what_if.card()["held"]) == (-1, -1)
    what_if.hold(None)
    session.step()
    assert session.model.spins[5] == 1


def test_recruiting_under_a_moving_truth_is_refused():
    session, what_if = trying(0, "drifting-truth")
    with pytest.raises(ValueError, match="stay the same"):
        what_if.recruit(0)
    assert session.edits == []


@pytest.mark.parametrize("weights", [None, "uniform"])
def test_a_silenced_agent_still_hears_its_neighbours_in_an_undirected_graph(weights):
    model = sl.SocialLearningModel(nx.path_graph(3), sl.Gaussian(mean=[0, 1]), truth=0, weights=weights, rng=0)
    silence(model, 1)
    np.testing.assert_allclose(model.matrix.toarray(), [[1, 1 / 3, 0], [0, 1 / 3, 0], [0, 1 / 3, 1]])
