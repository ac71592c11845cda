"""The figures of a whole population, animations, and how models show themselves."""

import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from PIL import Image

import mesa_sociallearn as sl
from mesa_sociallearn.viz.learning.shares import share_trace
from mesa_sociallearn.viz.style import NEGATIVE, POSITIVE


def audience():
    graph = nx.DiGraph((0, listener) for listener in range(1, 81))
    graph.nodes[0]["label"] = "the herald"
    return sl.SocialLearningModel(graph, sl.Gaussian([0, 1], 3), 1, rng=0)


def test_shares_count_each_decision_and_the_ties():
    model, expected = audience(), [[0, 0, 1]]
    for _ in range(5):
        model.step()
        expected.append([model.decisions.count(label) / 81 for label in (0, 1, None)])
    steps, shares = share_trace(model).follow(model)
    assert steps.tolist() == list(range(6))
    assert_allclose(shares, expected)


def test_a_large_models_figure_names_the_most_influential_first():
    model = audience()
    model.run(5)
    bars = sl.viz.plot_overview(model).axes[-1]
    assert bars.get_yticklabels()[0].get_text() == "the herald"
    # Each listener keeps half of its weight, so after t steps the herald has 1 − 2⁻ᵗ of it.
    assert bars.patches[0].get_width() == pytest.approx((1 + 80 * np.mean(1 - 0.5 ** np.arange(1, 21))) / 81)


def test_an_animation_shows_the_run_and_leaves_the_model_alone(tmp_path):
    model = sl.SpinModel(sl.IsingDistribution(sl.lattice(4, 4), 0.0, field=50), spins=-1, rng=0)
    sl.viz.animate(model, 3, tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 4
        for frame, colour in ((0, NEGATIVE), (3, POSITIVE)):
            gif.seek(frame)
            centre = gif.convert("RGB").getpixel((gif.width // 2, gif.height // 2))
            assert_allclose(np.divide(centre, 255), to_rgb(colour), atol=0.03)
    assert model.steps == 0


def test_learners_are_animated_in_at_most_the_frames_asked_for(tmp_path):
    sl.viz.animate(audience(), 100, tmp_path / "run.gif", frames=3)
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 3
    with pytest.raises(ValueError, match="An animation is a GIF"):
        sl.viz.animate(audience(), 1, tmp_path / "run.png")


def test_models_and_agents_say_what_they_hold():
    options = {"hypotheses": ["sun", "rain"], "prior": [[0.2, 0.8], [0.5, 0.5]]}
    model = sl.SocialLearningModel(nx.path_graph(["<b>", "cy"]), sl.Gaussian([0, 1]), "sun", **options)
    first, second = model.agents
    assert repr(model) == "<SocialLearningModel of 2 agents at step 0: mean_belief_sun = 0.35, mean_belief_rain = 0.65>"
    assert repr([first, second]) == "[<LearningAgent '<b>' believes 'rain' at 0.8>, <LearningAgent 'cy' is undecided>]"
    assert "<th>&lt;b&gt;</th>" in model._repr_html_()
    first.remove()
    assert repr(first) == "<LearningAgent '<b>' is in no model>"
    spins = sl.SpinModel(sl.IsingDistribution(nx.path_graph(2), 1.0, clamped={0: -1}), spins=[-1, 1])
    assert repr(list(spins.agents)) == "[<SpinAgent 0 is held at -1>, <SpinAgent 1 has spin +1>]"
