"""What keeps the app's pictures right, and their cost level, as a run grows."""

import io

import numpy as np
import pytest
from PIL import Image

import mesa_sociallearn as sl
from mesa_sociallearn.viz.learning.beliefs import BeliefPanel, belief_trace
from mesa_sociallearn.viz.learning.decisions import DecisionPanel
from mesa_sociallearn.viz.learning.expectations import describe, standing
from mesa_sociallearn.viz.learning.tally import tally
from mesa_sociallearn.viz.panel import LiveFigure
from mesa_sociallearn.viz.records import Trace


def panels(model, figure):
    left, right = figure.subplots(1, 2)
    return [DecisionPanel(model, left), BeliefPanel(model, right, "r", log=True, growing=True)]


def pixels(frame):
    return np.asarray(Image.open(io.BytesIO(frame)))


@pytest.mark.parametrize("steps", [3, 70])
def test_an_updated_picture_equals_one_drawn_from_nothing(steps, two_senders):
    model, live = two_senders(), LiveFigure(panels, (500, 300))
    first = live.frame(model)
    model.run(steps)
    assert live.frame(model) != first
    np.testing.assert_array_equal(pixels(live.frame(model)), pixels(LiveFigure(panels, (500, 300)).frame(model)))


def test_a_picture_follows_a_change_of_graph(two_senders):
    model, live = two_senders(), LiveFigure(panels, (500, 300))
    live.frame(model)
    model.remove_agents(["b"])
    live.frame(model)
    assert len(live.figure.axes[0].collections[-1].get_offsets()) == 2


def test_a_long_trace_is_thinned_evenly_and_keeps_true_values(two_senders):
    model = two_senders()
    trace = belief_trace(model, ["r"])
    for steps in (1, 450, 7, 9000):
        model.run(steps)
        kept, values = trace.follow(model)
    assert kept.tolist() == [*range(0, 9458, 32), 9458]
    np.testing.assert_allclose(values, model.datacollector.to_xarray().log_belief.sel(step=kept, agent=["r"]))


def test_a_frame_reads_no_more_records_late_than_early(two_senders):
    model, read = two_senders(), []
    trace = Trace(lambda reader, states: read.append(len(states)) or np.zeros(len(states)))
    for steps in (10, 100_000):
        model.run(steps)
        trace.follow(model)
        read.clear()
        model.step()
        trace.follow(model)
        assert sum(read) <= 2


def test_a_model_that_collects_nothing_is_traced_at_each_frame(two_senders):
    model = two_senders(collect_every=None)
    trace = belief_trace(model, ["r"])
    for steps in (0, 3, 0, 4):
        model.run(steps)
        kept, _ = trace.follow(model)
    assert kept.tolist() == [0, 3, 7]


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"share": 0.9}, "Mind control: 1 receiver ends at low"),
        ({"share": 0.5}, "Truth in between: 1 receiver ends at mid"),
        ({"share": 0.25}, "Tie: 1 receiver stays undecided"),
        ({"rule": sl.Linear()}, "no collapse for 1 receiver"),
        ({"rule": sl.Adaptive(0.1)}, "No prediction"),
    ],
)
def test_the_sentence_names_the_effect(options, sentence, two_senders):
    assert sentence in describe(two_senders(**options))


def test_the_sentence_follows_a_switch_of_rule_and_tells_of_discord():
    model = sl.get_scenario("belief-collapse").build()
    assert "2 receivers end at θ4" in describe(model)
    assert "discord" in describe(model)
    model.rule = sl.Linear()
    assert "discord" not in describe(model)


def test_without_a_prediction_the_sentence_gives_the_present_count():
    model = sl.SocialLearningModel(np.eye(3), sl.Gaussian(mean=[0, 50]), truth="far", hypotheses=["near", "far"])
    assert standing(model) == "Decisions now: all tied; the truth is far."
    model.step()
    assert standing(model) == "Decisions now: far (3 agents); the truth is far."


def test_the_table_goes_from_ties_to_agreement(two_senders):
    model = two_senders()
    assert tally(model)[2] == ("r", "receiver", "mid", "tied", "0 of 1")
    model.run(200)
    assert tally(model) == [
        ("a", "sender", "low", "low", "1 of 1"),
        ("b", "sender", "high", "high", "1 of 1"),
        ("r", "receiver", "mid", "mid", "1 of 1"),
    ]


def test_the_table_stays_short_and_counts_everyone():
    model = sl.SocialLearningModel(np.eye(80), sl.Gaussian(mean=range(8)), truth=list(range(8)) * 10, rng=0)
    model.run(300)
    assert [row.agree for row in tally(model)] == ["10 of 10"] * 4 + ["40 of 40"]
