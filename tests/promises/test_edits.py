"""An edit takes effect or raises: whatever can be assigned or mutated joins one of the two tables here."""

import copy
import inspect
import operator
import pickle

import mesa
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import mesa_sociallearn as sl

STAY = np.full((2, 2), 0.5)


def network():
    graph = nx.path_graph("cabd")
    nx.set_node_attributes(graph, {"c": "press", "a": "press"}, "group")
    nx.set_edge_attributes(graph, {("a", "b"): 3}, "weight")
    return graph


def learners(**changes):
    given = {"graph": network(), "likelihood": sl.Gaussian([0, 1]), "truth": 1, "forged": {"d": sl.Laplace([1, 0])}}
    return sl.SocialLearningModel(**given | {"truth": None if "observations" in changes else 1, "rng": 0} | changes)


def listeners(evidence=np.zeros((12, 4, 2))):  # noqa: B008
    return sl.SocialLearningModel(network(), evidence=evidence)


def spins(
    graph=None, coupling=2.0, order="fixed", spins=(1, 1, -1, -1), rng=0, collect_every=1, distribution=None, **changes
):
    distribution = distribution or sl.IsingDistribution(graph or network(), coupling, **changes)
    return sl.SpinModel(distribution, collect_every=collect_every, rng=rng, order=order, spins=spins)


def future(model):
    model.run(12)
    records = model.datacollector.to_xarray()
    return records["spin" if isinstance(model, sl.SpinModel) else "log_belief"].values[1:]


ASSIGNMENTS = [
    (learners, "graph", nx.cycle_graph("cabd")),
    (learners, "graph", sl.Schedule({1: nx.cycle_graph("cabd"), 4: nx.path_graph("abcd")})),
    (learners, "likelihood", sl.Laplace([0, 2])),
    (learners, "truth", 0),
    (learners, "truth", [0, 1, 1, 0]),
    (learners, "truth", sl.Schedule({1: 0, 5: sl.Gaussian(3)})),
    (learners, "truth", sl.MarkovChain(STAY, 0)),
    (learners, "observations", np.arange(48.0).reshape(12, 4)),
    (listeners, "evidence", np.arange(96.0).reshape(12, 4, 2) % 5),
    (learners, "rule", sl.Linear()),
    (learners, "weights", "uniform"),
    (learners, "self_weight", 0.9),
    (learners, "prior", {"press": [0.9, 0.1]}),
    (learners, "stubborn", ["press"]),
    (learners, "forged", {"a": sl.Gaussian([1, 0])}),
    (learners, "forged", None),
    (learners, "link_loss", 0.5),
    (learners, "self_weight", {"press": 0.9, "b": 0.1, "d": 0}),
    (learners, "rule", sl.Adaptive({"press": 0.9, "b": 0.1, "d": 1})),
    (learners, "trust", sl.BoundedConfidence(0.1)),
    (learners, "gossip", True),
    (learners, "activity", {"press": 0.5}),
    (learners, "collect_every", 5),
    (learners, "rng", 7),
    (spins, "graph", nx.cycle_graph("cabd")),
    (spins, "distribution", sl.IsingDistribution(network(), -1)),
    (spins, "coupling", -1),
    (spins, "field", {"press": -20}),
    (spins, "temperature", 50),
    (spins, "clamped", {"a": -1}),
    (spins, "order", "random"),
    (spins, "spins", -1),
    (spins, "collect_every", 5),
    (spins, "rng", 7),
]
CASES = [pytest.param(*case, id=f"{case[0].__name__}.{case[1]}") for case in ASSIGNMENTS]
FIXED = {"hypotheses": ["x", "y"], "agent_class": type("Own", (sl.LearningAgent, sl.SpinAgent), {})}


@pytest.mark.parametrize(("make", "name", "value"), CASES)
def test_assigning_an_argument_is_building_with_it(make, name, value):
    model, expected = make(), future(make(**{name: value}))
    setattr(model, name, value)
    assert not np.array_equal(expected, future(make()))
    for each in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model):
        assert_allclose(future(each), expected, atol=1e-12)


@pytest.mark.parametrize(("make", "name", "value"), CASES)
def test_a_bad_value_is_refused_and_changes_nothing(make, name, value):
    model = make()
    with pytest.raises((ValueError, TypeError)):
        setattr(model, name, "nonsense")
    assert_array_equal(future(model), future(make()))


@pytest.mark.parametrize(("make", "kind"), [(learners, sl.SocialLearningModel), (spins, sl.SpinModel)])
def test_every_argument_of_a_model_is_assignable_or_fixed(make, kind):
    names = set(inspect.signature(kind).parameters)
    assert names - {name for maker, name, _ in ASSIGNMENTS if isinstance(maker(), kind)} <= FIXED.keys()
    for name in names & FIXED.keys():
        with pytest.raises((ValueError, AttributeError)):
            setattr(make(), name, FIXED[name])


@pytest.mark.parametrize("name", ["likelihood", "truth", "stubborn", "forged", "prior", "weights", "observations"])
def test_an_argument_reads_back_as_what_holds_after_agents_come_and_go(name):
    def changed():
        model = learners(truth=[0, 1, 1, 0], stubborn=["c"])
        model.remove_agents(["a"])
        model.add_agent("e", ["b"], truth=sl.Gaussian(5), likelihood=sl.Laplace([0, 3]), prior=[0.2, 0.8])
        return model

    model = changed()
    setattr(model, name, getattr(model, name))
    assert_allclose(future(model), future(changed()), atol=1e-12)


def test_an_assignment_between_steps_keeps_beliefs_and_draws():
    model = learners(forged=None)
    model.run(4)
    model.truth = 0
    model.run(6)
    scheduled = learners(truth=sl.Schedule({1: 1, 5: 0}), forged=None)
    scheduled.run(10)
    assert_allclose(model.log_beliefs, scheduled.log_beliefs, atol=1e-12)
    assert (model.truth, model.true_hypotheses) == (0, [0] * 4)
    with pytest.raises(ValueError, match=r"model\.beliefs"):
        model.prior = [0.5, 0.5]


def put(container, key, value=0):
    container[key] = value


EDITS = {
    "nodes": lambda model: model.nodes.sort(),
    "graph's nodes": lambda model: model.graph.nodes.reverse(),
    "index": lambda model: put(model.graph.index, "a"),
    "adjacency": lambda model: put(model.graph.adjacency.data, 0),
    "adjacency's data": lambda model: setattr(model.graph.adjacency, "data", 2 * model.graph.adjacency.data),
    "adjacency's size": lambda model: model.graph.adjacency.resize((9, 9)),
    "groups": lambda model: put(model.graph.attributes["group"], 0),
    "add_edge": lambda model: model.grid.G.add_edge("c", "d"),
    "remove_edge": lambda model: model.grid.G.remove_edge("a", "b"),
    "remove_node": lambda model: model.grid.G.remove_node("a"),
    "weight": lambda model: put(model.grid.G["a"]["b"], "weight"),
    "weights": lambda model: nx.set_edge_attributes(model.grid.G, 2.0, "weight"),
    "group": lambda model: put(model.grid.G.nodes["a"], "group"),
    "occupants": lambda model: model.grid.G.nodes["a"]["agent"].clear(),
    "G": lambda model: setattr(model.grid, "G", network()),
    "grid": lambda model: setattr(model, "grid", mesa.space.NetworkGrid(network())),
    "remove_agent": lambda model: model.grid.remove_agent(model.agent_at("a")),
    "move_agent": lambda model: model.grid.move_agent(model.agent_at("a"), "b"),
    "place_agent": lambda model: model.grid.place_agent(model.agent_at("a"), "b"),
    "pos": lambda model: setattr(model.agent_at("a"), "pos", "b"),
    "node": lambda model: setattr(model.agent_at("a"), "node", "b"),
}
LEARNERS_EDITS = {
    "hypotheses": lambda model: model.hypotheses.reverse(),
    "matrix": lambda model: put(model.matrix.data, 0),
    "matrix's data": lambda model: setattr(model.matrix, "data", np.ones(model.matrix.nnz)),
    "matrix entry": lambda model: put(model.matrix, (0, 1)),
    "scaled matrix": lambda model: operator.imul(model.matrix, 2),
    "stubborn": lambda model: model.stubborn.append("a"),
    "stubborn mask": lambda model: put(model.system.stubborn, 0),
    "forged": lambda model: model.forged.clear(),
    "likelihood": lambda model: put(model.likelihood.parameters[0], 0),
    "likelihood's attribute": lambda model: setattr(model.likelihood, "mean", [0, 9]),
    "log_prior": lambda model: put(model.log_prior, 0),
}
SPINS_EDITS = {
    "coupling": lambda model: put(model.coupling.data, 0),
    "field": lambda model: put(model.field, 0),
    "clamped": lambda model: put(model.clamped, "a", 1),
    "spins": lambda model: put(model.spins, 0),
    "sweep_order": lambda model: model.sweep_order.reverse(),
}


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        pytest.param(make, edit, id=f"{make.__name__}: {name}")
        for make, own in ((learners, LEARNERS_EDITS), (spins, SPINS_EDITS))
        for name, edit in (EDITS | own).items()
    ],
)
def test_an_edit_in_place_raises_and_changes_nothing(make, edit):
    original, expected = make(), future(make())
    original.grid.get_neighbors("a")
    for model in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original), original):
        with pytest.raises((TypeError, ValueError)):
            edit(model)
        assert [agent.node for agent in model.grid.get_neighbors("a")] == ["c", "b"]
        assert_array_equal(future(model), expected)


def test_a_model_is_safe_from_edits_to_what_it_was_given():
    truth, mean, matrix = {"press": 1, "b": 0, "d": 0}, np.array([0.0, 1]), sparse.csr_array(np.ones((4, 4)))
    graph = sl.Graph(list("cabd"), matrix, attributes={"group": {"c": "press", "a": "press"}})
    model = learners(graph=graph, truth=truth, likelihood=sl.Gaussian(mean))
    expected = future(copy.deepcopy(model))
    truth["press"], mean[1], matrix.data[0] = 0, 9, 9
    assert_array_equal(future(model), expected)
    assert model.truth["press"] == 1


def test_other_agents_and_own_attributes_live_on_the_grid():
    model = learners()
    visitor = mesa.Agent(model)
    model.grid.place_agent(visitor, "a")
    model.grid.move_agent(visitor, "b")
    model.grid.G.nodes["b"]["shops"] = 2
    twin = pickle.loads(pickle.dumps(model))
    assert [type(agent) for agent in twin.grid.get_cell_list_contents(["b"])] == [sl.LearningAgent, mesa.Agent]
    assert twin.grid.G.nodes["b"]["shops"] == 2
    free = model.grid.G.copy()
    free.remove_edge("a", "b")
    assert (type(free), free.number_of_edges(), nx.diameter(model.grid.G)) == (nx.Graph, 2, 3)
    model.remove_agents([model.agent_at("b")])
    assert visitor.pos is None


def test_a_subclass_may_keep_an_argument_before_it_builds_the_model():
    class Village(sl.SocialLearningModel):
        def __init__(self):
            self.truth = 1
            super().__init__(network(), sl.Gaussian([0, 1]), self.truth)

    model = Village()
    model.truth = 0
    assert (model.truth, model.true_hypotheses) == (0, [0] * 4)


def corrupt():
    matrix = sparse.csr_array(np.ones((2, 2)))
    matrix.indices[0] = 10**8
    return matrix


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sl.Graph([0, 1, 2], sl.torus(4).adjacency), "3 nodes"),
        (lambda: sl.Graph([0, 0], np.eye(2)), "repeat"),
        (lambda: sl.Graph([0, 1], [[0, np.nan], [1, 0]]), "NaN"),
        (lambda: sl.Graph([0, 1], [[0, 1], [0, 0]], directed=False), "symmetric"),
        (lambda: sl.Graph([0, 1], np.eye(2), attributes={"group": ["a"]}), "1 values"),
        (lambda: sl.Graph([0, 1], corrupt()), "indices"),
        (lambda: sl.structure(corrupt()), "indices"),
    ],
)
def test_a_graph_is_checked_when_it_is_built(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.filterwarnings("ignore:.*use_state")
@pytest.mark.parametrize("nodes", [[1, 2, 3], [2, 0, 1], "abc", [(0, 1), "x", 5]], ids=str)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_mesa_draws_each_agent_at_its_own_node(nodes, kind):
    from matplotlib.figure import Figure
    from mesa.visualization import SpaceRenderer
    from mesa.visualization.components import AgentPortrayalStyle
    from mesa.visualization.mpl_space_drawing import draw_network

    def portray(agent):
        return AgentPortrayalStyle(color="red" if agent.decision is None else "blue")

    model = learners(graph=nx.path_graph(nodes, kind), forged=None)
    first, second = Figure().subplots(2)
    draw_network(model.grid, portray, first)
    renderer = SpaceRenderer(model, "matplotlib")
    renderer.backend_renderer.initialize_canvas(second)
    if hasattr(renderer, "setup_agents"):
        renderer.setup_agents(portray).draw_agents()
    else:
        renderer.draw_agents(portray)
    expected = [nx.spring_layout(model.grid.G.copy(), seed=0)[node] for node in nodes]
    for ax in (first, second):
        assert_allclose(ax.collections[0].get_offsets(), expected)


def test_a_method_that_would_not_be_called_is_refused():
    with pytest.raises(ValueError, match="subclass"):
        sl.Gaussian([0, 1]).log_density = np.negative
    with pytest.raises(ValueError, match=r"between\(\) would not be called"):
        learners(trust=type("Deaf", (sl.BoundedConfidence,), {"between": lambda *_: False})(0.5))


def test_a_subclass_of_a_scipy_family_keeps_its_density_under_the_same_name():
    peaked = type("Peaked", (type(stats.norm),), {"_logpdf": lambda self, x: -abs(x)})(name="norm")
    model = sl.SocialLearningModel(nx.empty_graph(1), peaked([0, 1]), observations=[[5.0]])
    model.step()
    assert np.diff(model.log_beliefs).item() == pytest.approx(5 - 4)
