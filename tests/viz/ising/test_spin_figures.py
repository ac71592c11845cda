import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

import mesa_sociallearn as sl
from mesa_sociallearn.viz.ising.spins import SpinPanel
from mesa_sociallearn.viz.style import NEGATIVE, POSITIVE


@pytest.fixture
def ax():
    return Figure().subplots()


def inks(spins):
    return to_rgba_array([POSITIVE if spin > 0 else NEGATIVE for spin in spins])


def test_a_lattice_is_an_image_that_follows_the_model(ax):
    model = sl.SpinModel(sl.IsingDistribution(sl.lattice(3, 5), 0.2), rng=0)
    panel = SpinPanel(model, ax)
    model.step()
    panel.update(model)
    assert np.asarray(ax.images[0].get_array()) / 255 == pytest.approx(inks(model.spins).reshape(3, 5, 4))


def test_another_graph_is_a_network(ax):
    sl.viz.plot_spins(sl.IsingDistribution(nx.path_graph("abc")), {"c": 1, "a": -1, "b": 1}, ax)
    assert ax.collections[-1].get_facecolor() == pytest.approx(inks([-1, 1, 1]))


def test_the_cluster_view_shows_each_frozen_domain_and_leaves_the_model_alone(ax):
    spins = [1, 1, 1, -1, -1, 1]
    seen, unseen = (sl.SpinModel(sl.IsingDistribution(sl.lattice(1, 6), 50), rng=0, spins=spins) for _ in range(2))
    pixels = np.asarray(sl.viz.plot_random_cluster(seen, ax=ax).images[0].get_array())[0]
    assert (pixels[1:] != pixels[:-1]).any(axis=1).tolist() == [False, False, True, False, True]
    assert seen.rng.random() == unseen.rng.random()


def test_the_curve_of_a_pair_follows_its_closed_form(ax):
    sl.viz.plot_magnetisation_curve(nx.path_graph(2), [1.0, 0.0], draws=400, rng=0, ax=ax)
    agree = (1 + np.tanh([0, 1])) / 2
    assert ax.lines[0].get_ydata() == pytest.approx(agree, abs=0.1)
    assert ax.lines[1].get_ydata() == pytest.approx((1 + np.tanh([0, 1])) / 2, abs=0.05)
