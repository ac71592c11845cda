import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.text import Text

import mesa_sociallearn as sl
from mesa_sociallearn.viz.learning.decisions import decision_colours
from mesa_sociallearn.viz.learning.expectations import try_predict
from mesa_sociallearn.viz.style import colours


def lines(ax, style):
    return [line for line in ax.lines if line.get_linestyle() == style]


def test_a_node_has_the_colour_of_its_decision_and_is_paler_when_unsure():
    sure, unsure, tied = decision_colours(np.log([[1e-12, 1, 1e-12], [0.3, 0.4, 0.3], [0.4, 0.4, 0.2]]))
    np.testing.assert_allclose(sure, to_rgb(colours(3)[1]), atol=1e-9)
    np.testing.assert_allclose(np.cross(1 - unsure, 1 - sure), 0, atol=1e-12)
    assert sure.sum() < unsure.sum()
    assert np.ptp(tied) == 0


def test_the_network_shows_three_collapsed_decisions(two_senders, ax):
    model = two_senders()
    model.run(200)
    sl.viz.plot_network(model, ax)
    expected = [to_rgb(colours(3)[position]) for position in (0, 2, 1)]
    np.testing.assert_allclose(ax.collections[-1].get_facecolors()[:, :3], expected, atol=1e-6)
    assert {"senders (2)", "receivers (1)"} <= {text.get_text() for text in ax.texts}


def test_belief_curves_are_the_beliefs_at_each_step(two_senders, ax):
    model, seen = two_senders(), []
    for _ in range(20):
        seen.append(model.beliefs[2].copy())
        model.step()
    sl.viz.plot_beliefs(model, ax=ax)
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], np.transpose([*seen, model.beliefs[2]]))
    assert ax.get_ylabel() == "belief of agent r"


def test_dashed_lines_fall_at_the_gap_between_divergences(two_senders, ax):
    model = two_senders(share=0.4)
    model.run(100)
    sl.viz.plot_beliefs(model, "r", ax, log=True)
    slopes = [np.diff(line.get_ydata())[0] / 100 for line in lines(ax, "--")]
    # The divergences from −1, 0 and 1 are 1.2, 0.5 and 0.8, and the winner has no line.
    np.testing.assert_allclose(slopes, [-0.7, np.nan, -0.3])


def test_dashed_lines_start_where_the_model_was_last_changed(two_senders, ax):
    model = two_senders(share=0.4)
    model.run(30)
    model.truth, changed = "low", model.log_beliefs[2]
    model.run(20)
    sl.viz.plot_beliefs(model, "r", ax, log=True)
    starts = [line.get_xydata()[0] for line in lines(ax, "--")]
    np.testing.assert_allclose(starts[1:], [(30, changed[1]), (30, changed[2])])


def test_an_impossible_hypothesis_does_not_spoil_the_axis(two_senders, ax):
    model = two_senders(prior=[0, 0.5, 0.5])
    model.run(30)
    sl.viz.plot_beliefs(model, "b", ax, log=True)
    ax.figure.draw_without_rendering()
    assert ax.get_ylim()[0] < model.log_beliefs[1, 1] < 0


def test_an_agent_has_no_curve_before_it_joins(two_senders, ax):
    model = sl.SocialLearningModel(np.eye(2), sl.Gaussian(mean=[0, 1]), truth=1, rng=0)
    model.run(5)
    model.add_agent("late", [0])
    model.run(5)
    sl.viz.plot_beliefs(model, "late", ax)
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == [True] * 6 + [False] * 5


def test_strips_change_colour_with_the_decision(ax):
    observations = np.array([[2.0]] * 3 + [[-10.0]] * 3)
    model = sl.SocialLearningModel(np.eye(1), sl.Gaussian(mean=[-1, 1]), observations=observations)
    model.run(6)
    sl.viz.plot_decisions(model, ax=ax)
    expected = [(0.8, 0.8, 0.8)] + [to_rgb(colours(3)[1])] * 3 + [to_rgb(colours(3)[0])] * 3
    np.testing.assert_allclose(ax.collections[0].get_array()[0], expected, atol=0.03)


def test_forecast_bands_are_two_standard_deviations_of_a_random_walk(ax):
    model = sl.SocialLearningModel(np.eye(1), sl.Gaussian(mean=[0, 1], sd=1.0), truth=1, rng=0)
    forecast = model.forecast([4, 100])
    model.run(100)
    sl.viz.plot_forecast(forecast, ax=ax, model=model)
    # Each step adds a normal number of mean 1/2 and variance 1 to the ratio.
    corners = {tuple(corner) for corner in ax.collections[0].get_paths()[0].vertices.round(9).tolist()}
    assert corners == {(4, -2), (4, 6), (100, 30), (100, 70)}
    assert ax.lines[-1].get_ydata()[-1] == pytest.approx(np.diff(model.log_beliefs[0])[0])


def test_error_curves_stop_where_no_run_erred(two_senders, ax):
    ensemble = two_senders().simulate(300, runs=200, every=10, rng=0, reduce=True)
    sl.viz.plot_error_probability(ensemble, ["a"], ax)
    ax.figure.draw_without_rendering()
    errors = ensemble.error_probability.sel(agent="a").values
    assert errors[0] > 0 == errors[-1]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), np.where(errors > 0, errors, np.nan))


def test_inferred_weights_are_matched_to_true_ones_by_label(ax):
    weight = xr.DataArray([[0.2, 0.8]], coords={"agent": ["r"], "sender": ["a", "b"]})
    estimate = xr.Dataset({"weight": weight, "low": weight - 0.1, "high": weight + 0.1})
    sl.viz.plot_influence(estimate, pd.DataFrame({"b": [0.5, 0.7], "a": [0.5, 0.3]}, index=["q", "r"]), ax)
    assert [dots.get_offsets().tolist() for dots in ax.collections[1::2]] == [[[0.3, 0.2]], [[0.7, 0.8]]]
    with pytest.raises(ValueError, match="no weight of sender 'b' in agent 'r'"):
        sl.viz.plot_influence(estimate, pd.DataFrame({"a": [0.3]}, index=["r"]), ax)


def bars(ax):
    """Return (row, left, right) for each piece of the bars of limits."""
    boxes = [path.get_extents() for path in ax.collections[0].get_paths()]
    return [(round(box.y0 + 0.4), round(box.x0, 6), round(box.x1, 6)) for box in boxes]


def test_the_overview_has_a_collapsed_limit_and_a_split_one(two_senders):
    models = [two_senders(share=0.4), two_senders(share=0.4, rule=sl.Linear())]
    for model in models:
        model.run(50)
    _, collapsed, _, split = sl.viz.plot_overview(*models, agents=["r"]).axes[1:]
    assert bars(collapsed) == [(0, 0, 1), (1, 0, 1), (2, 0, 1)]
    assert bars(split) == [(0, 0, 1), (1, 0, 1), (2, 0, 0.4), (2, 0.4, 1)]


def test_the_overview_draws_a_time_average_where_there_is_no_limit(two_senders):
    model = two_senders(rule=sl.Adaptive(0.2))
    model.run(40)
    figure = sl.viz.plot_overview(model)
    mean = np.exp(model.datacollector.to_xarray().log_belief.sel(step=slice(20, None), agent="a")).mean("step")
    assert "time average" in [text.get_text() for text in figure.texts]
    np.testing.assert_allclose([right for row, _, right in bars(figure.axes[-1]) if row == 0], mean.cumsum(), atol=1e-6)


def test_no_text_of_the_main_figure_overlaps_or_leaves_it():
    models = [sl.get_scenario("belief-collapse").build(rule=rule) for rule in ("log-linear", "linear")]
    for model in models:
        model.run(100)
    figure = sl.viz.plot_overview(*models, title="belief-collapse")
    figure.draw_without_rendering()
    unused = set(figure.axes[0].xaxis.findobj(Text) + figure.axes[0].yaxis.findobj(Text))
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in unused]
    boxes = [text.get_window_extent() for text in texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


def test_every_figure_takes_labels_that_look_like_mathematics(two_senders, tmp_path):
    model = two_senders(names=[r"$\a{$", r"$\b{$", r"$\r{$"], hypotheses=[r"$\x{$", "_y", r"$\z{$"])
    forecast, ensemble = model.forecast([1, 5]), model.simulate(5, runs=10, every=1, reduce=True)
    model.run(5)
    figure = sl.viz.plot_overview(model, title=r"$\t{$")
    sl.viz.plot_beliefs(model, ax=figure.add_subplot(221))
    sl.viz.plot_decisions(model, ax=figure.add_subplot(222))
    sl.viz.plot_forecast(forecast, ax=figure.add_subplot(223))
    sl.viz.plot_error_probability(ensemble, ax=figure.add_subplot(224))
    sl.viz.save(figure, tmp_path / "figure.svg")
    assert all(label in (tmp_path / "figure.svg").read_text() for label in (r"$\r{$", r"$\x{$", "_y"))


@pytest.mark.parametrize("plot", ["plot_beliefs", "plot_decisions", "plot_overview"])
def test_a_figure_of_the_past_needs_a_history(plot, two_senders):
    with pytest.raises(ValueError, match="collect_every=1"):
        getattr(sl.viz, plot)(two_senders(collect_every=None))


def test_the_wrong_dataset_is_refused_by_name(two_senders, ax):
    raw = two_senders().simulate(3, runs=2)
    with pytest.raises(ValueError, match="reduce=True"):
        sl.viz.plot_error_probability(raw, ax=ax)
    with pytest.raises(ValueError, match=r"model\.forecast"):
        sl.viz.plot_forecast(raw, ax=ax)


def test_spin_traces_start_at_the_ordered_state(ax):
    model = sl.SpinModel(sl.IsingDistribution(sl.torus(4), coupling=0.1), spins=np.ones(16), rng=0)
    model.run(10)
    sl.viz.plot_spin_traces(model, ax)
    magnetisation, energy = (line.get_ydata() for line in ax.lines[:2])
    # A torus has two edges for each spin.
    assert (magnetisation[0], energy[0]) == pytest.approx((1, -0.2))
    assert magnetisation[-1] == model.spins.mean()


@pytest.mark.slow
def test_the_main_figure_needs_neither_pyplot_nor_xarray_nor_solara(tmp_path):
    script = f"""
import sys, mesa_sociallearn as sl
model = sl.get_scenario("belief-collapse").build()
model.run(5)
sl.viz.save(sl.viz.plot_overview(model), {str(tmp_path / "figure.png")!r})
print(sorted({{"matplotlib.pyplot", "xarray", "solara"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_overview_tells_apart_long_names_that_start_alike():
    names = ["the evening newspaper, north", "the evening newspaper, south"]
    matrix = pd.DataFrame(0.5, names, names)
    (model := sl.SocialLearningModel(matrix, sl.Gaussian(mean=[0, 1]), truth=0, rng=0)).run(3)
    headings = [text.get_text() for text in sl.viz.plot_overview(model).texts]
    assert [heading[-5:] for heading in headings if heading.startswith("agent ")] == ["north", "south"]


@pytest.mark.parametrize("steps", [0, 3])
def test_the_prediction_shown_follows_assigned_beliefs_and_is_kept_while_stepping(steps):
    model = sl.SocialLearningModel(np.eye(1), sl.Gaussian(mean=[0, 1, 2]), truth=0, rng=0)
    first = try_predict(model)
    model.run(steps)
    assert try_predict(model) is first
    assert first.prediction.winner == [0]
    # A belief of zero stays zero, so the nearest hypothesis that is left wins.
    model.beliefs = [[0, 0.5, 0.5]]
    assert try_predict(model).prediction.winner == [1]
    next(iter(model.agents)).belief = [0, 0, 1]
    assert try_predict(model).prediction.winner == [2]
