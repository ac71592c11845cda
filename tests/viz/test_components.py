"""What the components tell the browser, with no browser."""

import base64
import html
import json
import re

import networkx as nx
import numpy as np
import pytest
import solara
from mesa.visualization.utils import force_update

import mesa_sociallearn as sl
from mesa_sociallearn.graphs.graph import as_graph
from mesa_sociallearn.viz.app.views import print_figure
from mesa_sociallearn.viz.learning.decisions import decision_colours, decision_palette, decision_shades
from mesa_sociallearn.viz.learning.expectations import describe
from mesa_sociallearn.viz.learning.sources import trusted_links
from mesa_sociallearn.viz.marks import marks_of
from mesa_sociallearn.viz.names import find_agents, names
from mesa_sociallearn.viz.network import drawn_links
from mesa_sociallearn.viz.style import distinct_texts
from mesa_sociallearn.viz.viewing import viewing


class Shown:
    """Components of one model, and the widgets that they have made."""

    def __init__(self, model, *components):
        @solara.component
        def Page():
            solara.Div(children=[show(model) for show, _ in components])

        self.root, self.context = solara.render(Page(), handle_error=False)

    def having(self, trait):
        found, waiting = [], [self.root]
        while waiting:
            found += [widget := waiting.pop(0)] * widget.has_trait(trait)
            waiting += [child for child in getattr(widget, "children", ()) if not isinstance(child, str)]
        return found

    def part(self, name):
        return json.loads(getattr(self.having("places")[0], name))

    @property
    def markup(self):
        return "".join(widget.unsafe_innerHTML for widget in self.having("unsafe_innerHTML"))

    @property
    def links(self):
        return np.frombuffer(base64.b64decode(self.part("links")["rows"]), "<f4").reshape(-1, 5)[:, :2].tolist()


@pytest.fixture
def show():
    pages = []
    yield lambda *arguments: pages.append(Shown(*arguments)) or pages[-1]
    for page in pages:
        page.context.close()


def labelled(**labels):
    network = nx.path_graph(list(labels))
    nx.set_node_attributes(network, {node: label for node, label in labels.items() if label}, "label")
    return as_graph(network)


@pytest.mark.parametrize(
    ("text", "found"),
    [("Ann", "a"), (" ann ", "a"), ("b", "b"), ("nn", "ab"), ("Bo", "cd"), ("Bo (d)", "d"), ("e", "e"), ("Zed", "")],
)
def test_a_search_goes_by_name_then_id_then_part_of_a_name(text, found):
    graph = labelled(a="Ann", b="Annabel", c="Bo", d="Bo", e=None)
    assert names(graph) == ["Ann", "Annabel", "Bo (c)", "Bo (d)", "e"]
    assert find_agents(graph, text) == list(found)


def test_a_click_marks_the_agent_and_gives_its_beliefs_and_sources(two_senders, show):
    model = two_senders(share=0.8, self_weight={"a": 1, "b": 1, "r": 0})
    model.run(3)
    page = show(model, sl.viz.make_network_component(), sl.viz.make_belief_component("a"))
    assert "<b>a</b>" in page.markup
    page.having("places")[0].vue_choose(2)
    assert page.part("chosen") == {"row": 2, "name": "r", "sources": [0, 1]}
    assert "<b>r</b>" in page.markup
    assert f"low: {model.beliefs[2, 0]:.0%}" in page.markup
    assert page.having("agents")[0].agents == [[0, "a", "(80%)"], [1, "b", "(20%)"]]


def test_the_page_has_the_colours_of_the_figures():
    log_beliefs = np.log([[1e-9, 1, 1e-9], [0.5, 0.2, 0.3], [0.4, 0.4, 0.2], [0.1, 0.1, 0.8]])
    shown = decision_palette(3)[decision_shades(log_beliefs)]
    np.testing.assert_allclose(shown, decision_colours(log_beliefs), atol=2 / 255)


def test_a_curve_passes_through_the_beliefs(two_senders, show):
    model = two_senders()
    model.run(10)
    first = re.search(r'polyline points="([^"]*)"', show(model, sl.viz.make_belief_component("r")).markup)[1]
    x, y = np.array(first.split(","), float).reshape(-1, 2).T / 2000
    beliefs = np.exp(model.datacollector.to_xarray().log_belief.sel(agent="r", hypothesis="low"))
    np.testing.assert_allclose(50 * x, range(11))
    np.testing.assert_allclose(1.04 - 1.08 * y, beliefs, atol=1e-3)


def test_no_label_becomes_markup(show):
    tag = '"><script>'
    network = nx.DiGraph([(f"a{tag}", f"b{tag}")])
    nx.set_node_attributes(network, f"g{tag}", "group")
    hypotheses = [f"x{tag}", f"y{tag}"]
    model = sl.SocialLearningModel(network, sl.Gaussian(mean=[0, 1]), hypotheses[0], hypotheses=hypotheses, rng=0)
    model.run(2)
    viewing(model).marks = ((1, f"m{tag}"),)
    kinds = ("network", "belief", "population", "decision_table")
    text = show(model, *(getattr(sl.viz, f"make_{kind}_component")() for kind in kinds)).markup
    assert "<script" not in text
    assert all(html.escape(letter + tag) in text for letter in "abgxym")


def test_links_that_trust_or_rewiring_has_dropped_disappear_and_nobody_moves(show):
    prior = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9]]
    model = sl.SocialLearningModel(nx.path_graph(3), sl.Gaussian(mean=[0, 1]), 0, prior=prior, rng=0)
    page = show(model, sl.viz.make_network_component())
    places = page.part("places")
    assert page.links == [[0, 1], [1, 2]]
    model.trust = sl.BoundedConfidence(0.3)
    force_update()
    assert page.links == [[0, 1]]
    assert "1 of 2 links in use" in page.markup
    model.trust = None
    model.set_graph(nx.Graph([(0, 1), (0, 2)]))
    force_update()
    assert (page.links, page.part("places")) == ([[0, 1], [0, 2]], places)


def test_a_sample_of_links_stays_when_others_go():
    network = nx.gnm_random_graph(500, 6000, seed=0)
    before = drawn_links(as_graph(network))
    network.remove_edges_from(list(network.edges)[::100])
    after = drawn_links(as_graph(network))
    assert len(set(zip(*before[:2], strict=True)) & set(zip(*after[:2], strict=True))) >= 3000 - 60


def test_looking_at_trust_does_not_change_the_run(two_senders):
    class Moody(sl.LearningAgent):
        def trust(self, source):
            return self.model.rng.random() * self.random.random()

    seen, unseen = (two_senders(agent_class=Moody) for _ in range(2))
    assert trusted_links(seen).nnz
    for model in (seen, unseen):
        model.run(2)
    np.testing.assert_array_equal(seen.log_beliefs, unseen.log_beliefs)


@pytest.mark.parametrize(
    "truth", [sl.Schedule({1: "a", 6: "b"}, period=9), sl.MarkovChain([[0.7, 0.3], [0.3, 0.7]], "a")]
)
@pytest.mark.parametrize("strides", [[30], [1, 7, 0, 22]])
def test_marks_lie_where_the_truth_changed_however_seldom_one_looks(truth, strides):
    watched, stepped = (
        sl.SocialLearningModel(np.eye(2), sl.Gaussian(mean=[0, 1]), truth, hypotheses=["a", "b"], rng=1)
        for _ in range(2)
    )
    path = ["a"] + [stepped.step() or stepped.true_hypotheses[0] for _ in range(30)]
    for stride in strides:
        watched.run(stride)
        marks = marks_of(watched)
    assert marks == [(step, f"truth: {path[step]}") for step in range(1, 31) if path[step] != path[step - 1]]
    assert marks


def test_fields_and_held_spins_are_marked_on_the_page_and_in_print(show):
    distribution = sl.IsingDistribution(nx.path_graph("abc"), 0.5, field=[-2, 0, 1], clamped={"c": 1})
    model = sl.SpinModel(distribution, rng=0, spins=[1, 1, 1])
    viewing(model).choose("b")
    page = show(model, sl.viz.make_spin_component(), sl.viz.make_trace_component())
    assert page.part("pulls") == {"held": [2], "pulled": [0, 2], "pull": [-1, 0.5]}
    assert f"given its neighbours: {1 / (1 + np.exp(-2)):.0%}" in page.markup
    nodes, held, up, down, chosen = (
        part.get_offsets().tolist() for part in print_figure(model).axes[0].collections[1:]
    )
    assert (held, up, down, chosen) == ([nodes[2]], [nodes[2]], [nodes[0]], [nodes[1]])
    model.clamped = {}
    force_update()
    assert page.part("pulls")["held"] == []


def test_the_printed_figure_has_the_chosen_agent_and_the_marks(two_senders):
    model = two_senders()
    model.run(20)
    viewing(model).chosen, viewing(model).marks = "b", ((5, "noise 2"),)
    beliefs = print_figure(model).axes[1]
    assert beliefs.get_title() == "Agent b"
    assert [(text.get_text(), text.get_position()[0]) for text in beliefs.texts] == [("noise 2", 5)]


def test_a_receiver_that_reaches_its_truth_is_not_mind_controlled(two_senders):
    model = two_senders(share=0.9)
    model.truth = {"a": "low", "b": "high", "r": "low"}
    assert describe(model) == "Learning the truth: 1 receiver ends at low."


@pytest.mark.parametrize(
    "pattern", ["{} office of the department", "the department's office {}", "the office {} of the state"]
)
def test_long_names_are_never_cut_to_the_same_text(pattern):
    assert len(set(distinct_texts([pattern.format(side) for side in ("north", "south")], 10))) == 2
