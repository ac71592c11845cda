import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy.spatial.distance import pdist

import mesa_sociallearn as sl
from mesa_sociallearn.graphs.graph import as_graph
from mesa_sociallearn.viz.layout import layout
from mesa_sociallearn.viz.style import NEGATIVE, POSITIVE


@pytest.mark.parametrize(("first", "second", "receiving"), [(1, 1, 1), (3, 3, 3), (8, 2, 20), (300, 100, 2000)])
def test_senders_lie_above_receivers_and_apart_from_each_other(first, second, receiving):
    links = {("a", "r"): 0.1, ("b", "r"): 0.2}
    graph = sl.weak_graph({"a": first, "b": second}, {"r": receiving}, links, rng=0)
    a, b, r = (layout(graph)[graph.groups[name]] for name in "abr")
    assert min(a[:, 1].min(), b[:, 1].min()) > r[:, 1].max() + 0.15
    assert a[:, 0].max() + 0.15 < b[:, 0].min()
    assert pdist(layout(graph)).min() > 0.1 / np.sqrt(len(graph))


def test_a_receiver_lies_under_the_sender_that_it_hears():
    graph = as_graph(nx.DiGraph([("left", "x"), ("right", "y"), ("right", "z"), ("left", "z")]))
    across = dict(zip(graph.nodes, layout(graph)[:, 0], strict=True))
    assert across["left"] < across["right"]
    assert across["x"] < across["z"] < across["y"]


@pytest.mark.parametrize("size", [10, 300])
def test_linked_nodes_lie_closer_than_others(size):
    graph = as_graph(nx.planted_partition_graph(2, size, 8 / size, 0.1 / size, seed=0))
    points, edges = layout(graph), graph.adjacency.tocoo()
    assert np.hypot(*(points[edges.row] - points[edges.col]).T).mean() < 0.85 * pdist(points).mean()


def test_given_positions_are_kept():
    network = nx.path_graph(3)
    nx.set_node_attributes(network, {0: (10, 5), 1: (20, 7), 2: (50, 5)}, "pos")
    np.testing.assert_allclose(layout(as_graph(network)), [(0, 0), (0.25, 1), (1, 0)])


@pytest.mark.parametrize(
    "graph", [nx.empty_graph(1), nx.empty_graph(7), nx.empty_graph(500), np.eye(4), nx.path_graph(2)]
)
def test_graphs_with_hardly_any_edges_draw(graph, ax):
    drawing = sl.viz.draw_network(graph, ax=ax)
    ax.figure.draw_without_rendering()
    assert len(np.unique(drawing.positions, axis=0)) == len(graph)


def test_an_arrow_points_at_the_one_who_is_influenced(ax):
    drawing = sl.viz.draw_network(nx.DiGraph([("speaker", "listener")]), ax=ax)
    arrow, (speaker, listener) = ax.collections[0], drawing.positions
    assert np.dot((arrow.U[0], arrow.V[0]), listener - speaker) > 0.5 * np.sum((listener - speaker) ** 2)


def test_edges_take_the_colour_of_their_sign(ax):
    network = nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {"weight": -1.0})])
    sl.viz.draw_network(network, ax=ax, edge_colours="sign")
    assert [to_hex(colour).upper() for colour in ax.collections[0].get_colors()] == [POSITIVE, NEGATIVE]


def test_a_large_graph_says_that_its_edges_are_a_sample(ax):
    sl.viz.draw_network(nx.gnm_random_graph(500, 5000, seed=0), ax=ax)
    assert len(ax.collections[0].get_segments()) == 3000
    assert [text.get_text() for text in ax.texts] == ["3,000 of 5,000 links drawn"]


def test_labels_are_never_read_as_mathematics(ax):
    sl.viz.draw_network(nx.path_graph([r"$\oops{$", "a$b$"]), ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text().replace(r"\$", "$") for text in ax.texts] == [r"$\oops{$", "a$b$"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node_colours": ["red", "blue"]}, "2 colours for 3 nodes"),
        ({"positions": np.zeros((2, 2))}, r"shape \(3, 2\)"),
        ({"edge_colours": "signs"}, "Did you mean 'sign'"),
    ],
)
def test_bad_options_are_refused(options, message, ax):
    with pytest.raises(ValueError, match=message):
        sl.viz.draw_network(nx.path_graph(3), ax=ax, **options)
