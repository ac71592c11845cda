import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mesa_sociallearn as sl
from tests.ising.estimation.literal import draw, random_model

pytestmark = pytest.mark.filterwarnings("ignore:.*Separation")


@pytest.mark.parametrize("words", [1, 8])
def test_labels_are_whole_and_collide_with_nothing(words):
    data = np.hstack([draw(*random_model(10, 0.4, seed), 500, seed) for seed in (0, 1)])
    names = [f"${number}^ " + " ".join(["symptom"] * words) for number in range(20)]
    ax = Figure(figsize=(8, 7), layout="constrained").subplots()
    sl.fit_ising(pd.DataFrame(data, columns=names)).plot(ax, predictability=False)
    ax.figure.draw_without_rendering()
    assert [text.get_text().replace("\n", " ").replace("\\", "") for text in ax.texts] == names
    boxes, nodes = (
        [text.get_window_extent() for text in ax.texts],
        ax.transData.transform(ax.collections[1].get_offsets()),
    )
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert not any(box.count_contains(nodes) for box in boxes)


def test_nodes_show_their_community_place_and_predictability(survey):
    fit, communities = sl.fit_ising(survey), dict(zip(survey.columns[::-1], "aabbbb", strict=True))
    positions = {node: (place, place**2) for place, node in reversed(list(enumerate(survey)))}
    ax = fit.plot(Figure().subplots(), communities=communities, positions=positions, labels={"sad": "Low mood"})
    nodes, rings = ax.collections[1], ax.collections[3]
    assert pd.factorize(pd.Series(map(tuple, nodes.get_facecolor())))[0].tolist() == [0, 0, 0, 0, 1, 1]
    np.testing.assert_allclose(nodes.get_offsets(), [(place / 5, place**2 / 25) for place in range(6)])
    assert ax.texts[0].get_text() == "Low mood"
    turns = [(np.arctan2(*path.vertices[1]) / (2 * np.pi)) % 1 for path in rings.get_paths()]
    np.testing.assert_allclose(turns, fit.predictability().query("predictability > 0")["predictability"])


@pytest.mark.filterwarnings("ignore:.*Left out")
def test_two_groups_share_their_layout_and_their_scale(survey):
    result = sl.compare_ising(survey[:400], survey[400:].assign(sad=1), 2, rng=0)
    a, b = result.plot(Figure().subplots(1, 2))
    np.testing.assert_array_equal(a.collections[1].get_offsets()[1:], b.collections[1].get_offsets())
    sizes = np.concatenate([np.sort(fit.edges["coupling"].abs()) for fit in result.fits])
    widths = np.concatenate([ax.collections[0].get_linewidths() for ax in (a, b)])
    assert np.corrcoef(sizes, widths)[0, 1] == pytest.approx(1)


def test_a_network_without_edges_is_drawn_with_its_stability():
    fit = sl.fit_ising(np.array(list(itertools.product((0, 1), repeat=4)) * 10))
    network, curves = Figure().subplots(1, 2)
    stability = fit.stability(10, rng=0)
    stability.plot(curves)
    fit.plot(network, communities="auto").figure.draw_without_rendering()
    assert len(network.texts) == 4
    assert stability.coefficients.isna().all()


def test_curves_show_the_mean_scores(survey):
    fit = sl.fit_ising(survey)
    stability, recovery = fit.stability(20, rng=0), fit.recovery([100, 300], 4, rng=0)
    drawn = stability.plot(Figure().subplots()).lines[1].get_ydata()
    np.testing.assert_allclose(drawn, stability.correlations.groupby("dropped")["strength"].mean())
    np.testing.assert_allclose(recovery.plot(Figure().subplots()).lines[0].get_ydata(), recovery.table["sensitivity"])
