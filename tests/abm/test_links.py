"""Edits of links, and agents that leave one by one, against the same edits made in NetworkX."""

import copy
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mesa_sociallearn as sl

SIZE = 11


def network(directed=True, labels=str):
    graph = nx.gnp_random_graph(SIZE, 0.5, seed=1, directed=directed)
    for number, (_, _, data) in enumerate(graph.edges(data=True)):
        data["weight"] = 1.0 + number % 3
    return nx.relabel_nodes(graph, labels)


def with_loops():
    graph = network()
    graph.add_weighted_edges_from([("0", "0", 2.0), ("5", "5", 0.5)])
    return graph


def learners(graph, **options):
    return sl.SocialLearningModel(graph, sl.Gaussian([0, 0.5, 1]), 1, rng=0, **options)


def spins(graph):
    return sl.SpinModel(sl.IsingDistribution(graph, field=0.1, temperature=12), rng=0)


MODELS = {
    "edges": lambda: learners(network()),
    "numbers": lambda: learners(network(labels=int)),
    "self-loops": lambda: learners(with_loops()),
    "undirected": lambda: learners(network(False)),
    "matrix": lambda: learners(sl.combination_matrix(network())),
    "uniform": lambda: learners(with_loops(), weights="uniform"),
    "metropolis": lambda: learners(network(), weights="metropolis"),
    "self_weight": lambda: learners(network(), self_weight=0.3),
    "uniform with self_weight": lambda: learners(network(), weights="uniform", self_weight=0.3),
    "stubborn": lambda: learners(sl.combination_matrix(network()), stubborn=[3]),
    "link_loss": lambda: learners(network(), link_loss=0.3),
    "trust": lambda: learners(network(), trust=sl.BoundedConfidence(0.3)),
    "gossip": lambda: learners(network(), gossip=True),
    "activity": lambda: learners(network(), activity=0.5, self_weight=np.linspace(0, 0.9, SIZE)),
    "Linear": lambda: learners(network(), rule=sl.Linear()),
    "Consensus": lambda: learners(network(), rule=sl.Consensus()),
    "spins": lambda: spins(network(False)),
}


def state(model):
    return model.spins if isinstance(model, sl.SpinModel) else model.log_beliefs


def set_graph(model, graph):
    if model.graph.is_matrix and isinstance(model, sl.SocialLearningModel):
        matrix = nx.to_numpy_array(graph, model.nodes)
        graph = matrix / matrix.sum(axis=0)
    model.set_graph(graph)


def some_links(graph, rng):
    links = [(listener, source) for source, listener in graph.edges if source != listener]
    return [links[position] for position in rng.choice(len(links), 3, replace=False)]


def stranger(graph, rng, listener):
    return (others := [node for node in graph if node != listener])[rng.integers(len(others))]


def rewire(model, graph, rng):
    moves = [(listener, old, stranger(graph, rng, listener)) for listener, old in some_links(graph, rng)]
    model.rewire(*map(np.array, zip(*moves, strict=True)))
    weights = [graph[old][listener]["weight"] for listener, old, _ in moves]
    graph.remove_edges_from((old, listener) for listener, old, _ in moves)
    for (listener, _, new), weight in zip(moves, weights, strict=True):
        graph.add_edge(new, listener, weight=weight + graph.get_edge_data(new, listener, {"weight": 0})["weight"])


def add_links(model, graph, rng):
    links = [(listener, stranger(graph, rng, listener), rng.uniform(0.1, 1)) for listener in list(graph)[:3]]
    model.add_links(*map(list, zip(*links, strict=True)))
    graph.add_weighted_edges_from((source, listener, weight) for listener, source, weight in links)


def remove_links(model, graph, rng):
    links = some_links(graph, rng)
    model.remove_links(*zip(*links, strict=True))
    graph.remove_edges_from((source, listener) for listener, source in links)


@pytest.mark.parametrize("edits", [[rewire] * 8, [rewire, add_links, rewire, remove_links] * 2], ids=["rewire", "all"])
@pytest.mark.parametrize("name", MODELS)
def test_editing_links_is_setting_the_edited_graph(name, edits):
    model, expected, rng = MODELS[name](), MODELS[name](), np.random.default_rng(0)
    grid, first, unread = model.grid, model.graph.adjacency.toarray(), [model.graph]
    for edit in edits:
        graph = expected.graph.to_networkx()
        edit(model, graph, rng)
        set_graph(expected, graph)
        unread.append(model.graph)
        for each in (model, expected):
            each.step()
        assert_allclose(state(model), state(expected), atol=1e-12)
    assert_allclose(model.graph.adjacency.toarray(), expected.graph.adjacency.toarray(), atol=1e-14)
    assert_array_equal(unread[0].adjacency.toarray(), first)
    for node in model.nodes:
        sources = {source for source in graph if graph.has_edge(source, node)} - {node}
        assert {agent.node for agent in grid.get_neighbors(node)} == sources
    twins = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    for each in (model, *twins):
        each.run(5)
    assert all(np.array_equal(state(twin), state(model)) for twin in twins)


@pytest.mark.parametrize("weights", [None, "edges"])
def test_many_moves_that_nobody_reads_add_up(weights):
    rng, size = np.random.default_rng(0), 40
    sources = np.array([(listener + 1 + rng.permutation(size - 1)) % size for listener in range(size)])
    matrix = np.zeros((size, size))
    matrix[sources[:, :4].T, np.arange(size)] = np.array([[0.1], [0.2], [0.3], [0.4]])
    model, expected = learners(matrix, weights=weights), learners(matrix, weights=weights)
    for _ in range(30):
        listeners, used, unused = rng.permutation(size)[:15], rng.integers(4, size=15), rng.integers(4, size - 1, 15)
        old, new = sources[listeners, used], sources[listeners, unused]
        model.rewire(listeners, old, new)
        sources[listeners, used], sources[listeners, unused] = new, old
        matrix[new, listeners], matrix[old, listeners] = matrix[old, listeners], 0
        expected.set_graph(matrix)
        for each in (model, expected):
            each.step()
    assert_allclose(model.log_beliefs, expected.log_beliefs, atol=1e-12)
    assert_allclose(model.matrix.toarray(), expected.matrix.toarray(), atol=1e-15)
    assert_array_equal(model.graph.adjacency.toarray(), matrix)


def test_a_listener_with_many_sources_is_rewired_all_at_once():
    graph = nx.DiGraph([(source, 0) for source in range(1, 200, 2)])
    graph.add_nodes_from(range(200))
    model = learners(graph)
    model.rewire(0, np.arange(1, 198, 2), np.arange(2, 199, 2)[::-1])
    model.rewire(0, [2, 199], [199, 2])
    assert {agent.node: weight for agent, weight in model.agent_at(0).sources.items()} == pytest.approx(
        dict.fromkeys([0, *range(2, 199, 2), 199], 1 / 101)
    )


def test_a_new_link_weighs_as_the_models_others_do():
    matrix = learners(np.array([[0.5, 0, 0], [0.5, 1, 0], [0, 0, 1]]))
    matrix.add_links(0, np.array([False, True, True]))
    assert_allclose(matrix.matrix.toarray()[:, 0], 1 / 3)
    model = sl.SpinModel(sl.IsingDistribution(nx.path_graph("abc"), 0.3))
    model.add_links(model.agent_at("a"), model.agents.select(lambda agent: agent.node != "a"))
    assert_allclose(model.coupling.toarray(), 0.3 * (1 - np.eye(3)))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda model: model.rewire(["b", "c"], "a", "d"), "no link"),
        (lambda model: model.rewire(["b", "b"], "a", ["c", "d"]), "twice"),
        (lambda model: model.rewire("b", "a", "e"), "Unknown node"),
        (lambda model: model.rewire(["b", "c"], ["a", "b", "c"], "d"), "lengths"),
        (lambda model: model.remove_links("d", "a"), "no link"),
        (lambda model: model.add_links("d", "a", np.nan), "finite"),
        (lambda model: model.add_links(pd.Series(["c", "d"]), pd.Series(["a", "b"], [1, 0])), "indexes"),
    ],
)
@pytest.mark.parametrize("make", [learners, spins])
def test_a_bad_edit_is_refused_whole(make, edit, cause):
    model, untouched = (make(nx.path_graph("abcd", nx.DiGraph)) for _ in range(2))
    with pytest.raises(ValueError, match=cause):
        edit(model)
    for each in (model, untouched):
        each.run(5)
    assert_array_equal(state(model), state(untouched))


@pytest.mark.parametrize("ends", [(0, 1, SIZE), (-1, 1, 2), (0, 2**32 + 1, 2)])
def test_numbers_that_are_no_nodes_never_reach_the_kernel(ends):
    with pytest.raises(ValueError, match="Unknown node"):
        learners(network(labels=int)).rewire(*np.array(ends)[:, None])


class Restless(sl.SocialLearningModel):
    fails = False

    def step(self):
        super().step()
        rewire(self, self.graph.to_networkx(), self.rng)
        if self.fails:
            self.agents[0].remove()
            raise RuntimeError


def test_a_failed_step_takes_its_edits_back_and_the_theory_refuses_them():
    model, expected = (Restless(network(), sl.Gaussian([0, 1]), 1, rng=0) for _ in range(2))
    with pytest.raises(sl.NoPrediction):
        model.predict()
    model.run(2)
    model.fails = True
    with pytest.raises(RuntimeError):
        model.step()
    model.fails = False
    model.run(3)
    expected.run(5)
    assert_array_equal(model.log_beliefs, expected.log_beliefs)
    assert model.simulate(3, runs=2, rng=0).log_belief.shape == (2, 1, SIZE, 2)
    assert_array_equal(model.matrix.toarray(), expected.matrix.toarray())


@pytest.mark.parametrize("name", ["edges", "matrix", "spins"])
@pytest.mark.parametrize("then", [lambda model: model, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_agents_that_leave_one_by_one_share_one_rebuild(name, then, monkeypatch):
    model, expected = MODELS[name](), MODELS[name]()
    for each in (model, expected):
        each.run(2)
    leaving, before, rebuilds = model.nodes[1:8:2], state(model), []
    expected.set_graph(expected._restricted_graph(np.array([0, 2, 4, 6, 8, 9, 10])))
    take = sl.Graph.take
    monkeypatch.setattr(sl.Graph, "take", lambda *arguments: rebuilds.append(1) or take(*arguments))
    for row, agent in enumerate(list(model.agents)):
        assert_array_equal(agent.spin if name == "spins" else agent.log_belief, before[row])
        assert all(other in model.agents for other in model.grid.get_neighbors(agent.pos))
        if agent.node in leaving:
            agent.remove() if row < 5 else model.remove_agents([agent.node])
    assert (len(model.agents), rebuilds) == (SIZE - 4, [])
    model = then(model)
    assert [agent.row for agent in model.agents] == list(range(SIZE - 4))
    assert (model.nodes, len(rebuilds)) == (expected.nodes, 1)
    for each in (model, expected):
        each.run(3)
    assert_allclose(state(model), state(expected), atol=1e-12)
