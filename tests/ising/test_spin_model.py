import pickle

import mesa
import networkx as nx
import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.ising.sampling import glauber
from tests.ising.answers import assert_mean, mixed_system


class Delegating(sl.SpinAgent):
    def update(self):
        return super().update()


def mixed(nodes=12, **options):
    coupling, field = mixed_system(nodes, seed=0, strength=1 / np.sqrt(nodes))
    return sl.IsingDistribution(coupling, field=field, temperature=1.2, **options)


def history(model):
    return model.datacollector.to_xarray().spin.values


@pytest.mark.parametrize("order", ["fixed", "random"])
@pytest.mark.parametrize("nodes", [12, 60], ids=["sparse", "dense"])
def test_run_step_and_delegating_agents_take_one_path(order, nodes):
    classes = (sl.SpinAgent, sl.SpinAgent, Delegating, {3: Delegating, 4: Delegating})
    ran, stepped, *custom = (sl.SpinModel(mixed(nodes, clamped={4: 1}), cls, 3, 5, order=order) for cls in classes)
    for model in (ran, *custom):
        model.run(10)
        model.run(20)
    for _ in range(30):
        stepped.step()
    assert len(np.unique(history(ran), axis=0)) > 5
    for model in (stepped, *custom):
        assert np.array_equal(history(model), history(ran))


def test_a_custom_agent_keeps_its_place_in_the_sweep():
    seen = []

    class Watcher(sl.SpinAgent):
        def update(self):
            seen.append(self.model.spins)
            return 1

    # The field turns every spin up, so those that are up have had their turn.
    model = sl.SpinModel(sl.IsingDistribution(sl.lattice(4), 0.1, 800), {6: Watcher}, spins=-1)
    model.step()
    assert set(np.flatnonzero(seen[0] > 0)) == set(model.sweep_order[: model.sweep_order.index(6)]) != set()


def test_a_random_sweep_misses_the_share_of_sites_that_it_should():
    model = sl.SpinModel(sl.IsingDistribution(sl.lattice(100), 0, 800), rng=0, order="random", spins=-1)
    model.step()
    assert_mean(model.spins < 0, np.exp(-1))


def test_overriding_the_local_field_changes_the_dynamics():
    class Zealot(sl.SpinAgent):
        @property
        def local_field(self):
            return super().local_field - 800

    model = sl.SpinModel(sl.IsingDistribution(nx.path_graph(3), 0.1, 50), {1: Zealot}, spins=1)
    model.run(2)
    assert model.spins.tolist() == [1, -1, 1]


def test_update_outside_a_sweep_draws_afresh_and_sets_nothing():
    model = sl.SpinModel(sl.IsingDistribution(nx.path_graph(2), 0.5, 0.3, temperature=2), rng=0, spins=[1, -1])
    assert_mean(np.array([model.agent_at(0).update() for _ in range(4000)]), np.tanh(-0.1))
    assert model.spins.tolist() == [1, -1]


def test_a_bad_update_is_named_and_changes_nothing():
    class Forgetful(sl.SpinAgent):
        def update(self):
            pass

    model = sl.SpinModel(sl.IsingDistribution(nx.path_graph(3), 0.1, 800), {1: Forgetful}, spins=-1)
    with pytest.raises(ValueError, match=r"update\(\) returns for node 1 must be 1 or -1, not None"):
        model.run(5)
    assert (model.steps, model.spins.tolist()) == (0, [-1, -1, -1])


def test_an_interrupted_run_resumes_on_the_same_path(monkeypatch):
    interrupted, whole = (sl.SpinModel(mixed(), rng=0) for _ in range(2))
    sweep = glauber.sweep_chain

    def sweep_then_interrupt(*arguments):
        sweep(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(glauber, "sweep_chain", sweep_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            interrupted.run(5)
    for model in (interrupted, whole):
        model.run(5)
    assert np.array_equal(history(interrupted), history(whole))


def test_agents_view_the_model_and_stand_on_its_grid():
    graph = nx.Graph([("a", "b", {"weight": 0.5}), ("b", "c", {"weight": -2})])
    model = sl.SpinModel(sl.IsingDistribution(graph, field={"b": 0.25}, clamped={"c": -1}), spins=1)
    middle = model.agent_at("b")
    assert isinstance(model.grid, mesa.space.NetworkGrid)
    assert {agent.node for agent in model.grid.get_neighbors(middle.pos)} == {"a", "c"}
    assert middle.local_field == 2.75
    model.agent_at("a").spin = -1
    assert (middle.local_field, model.magnetisation, model.energy) == (1.75, -1 / 3, -1.75)
    with pytest.raises(ValueError, match="'c' is clamped"):
        model.agent_at("c").spin = 1
    with pytest.raises(ValueError, match="read-only"):
        model.spins[0] = 1


def test_the_collector_uses_the_field_that_was_in_force():
    coupling, field = mixed_system(8, seed=0)
    model = sl.SpinModel(sl.IsingDistribution(coupling, field=field), rng=0)
    model.run(4)
    model.field = 0.5
    model.run(3)
    spins = model.datacollector.get_agent_vars_dataframe().spin.unstack().to_numpy()
    table = model.datacollector.get_model_vars_dataframe()
    fields = np.array([field] * 5 + [np.full(8, 0.5)] * 3)
    assert table.energy.to_numpy() == pytest.approx(-(spins * (fields + spins @ np.triu(coupling))).sum(axis=1))
    assert table.magnetisation.to_numpy() == pytest.approx(spins.mean(axis=1))


def test_temperature_field_coupling_and_clamps_change_mid_run():
    distribution = sl.IsingDistribution(sl.lattice(1, 10_000), 0.0, 1.0)
    model = sl.SpinModel(distribution, collect_every=None, rng=0)
    for name, value, mean in (("temperature", 2, np.tanh(0.5)), ("field", -0.4, np.tanh(-0.2))):
        setattr(model, name, value)
        model.step()
        assert_mean(model.spins, mean)
    model.field, model.coupling, model.clamped = 0, 0.8, {7: 1}
    model.run(30)
    assert_mean(model.spins[1:] * model.spins[:-1], np.tanh(0.4))
    assert 7 not in model.sweep_order
    assert model.spins[7] == 1
    assert distribution.temperature == 1
    with pytest.raises(ValueError, match="temperature"):
        model.temperature = -1
    assert model.temperature == 2


def test_edges_outlast_a_coupling_of_zero():
    model = sl.SpinModel(sl.IsingDistribution(nx.path_graph(4), 0.0))
    model.agent_at(0).remove()
    model.add_agent(4, [3])
    assert (model.coupling.nnz, len(model.grid.get_neighbors(3))) == (0, 2)
    model.coupling = 0.5
    assert model.coupling.toarray() == pytest.approx(0.5 * nx.to_numpy_array(nx.path_graph(4)))


def test_a_model_with_no_agents_left_still_steps():
    model = sl.SpinModel(mixed(), rng=0)
    model.step()
    model.remove_all_agents()
    model.run(2)
    assert model.datacollector.get_model_vars_dataframe().energy.tolist()[2:] == [0, 0]


def test_nodes_keep_their_state_when_the_graph_changes():
    distribution = sl.IsingDistribution(nx.path_graph("abc"), 0.3, [1, 2, 3], clamped={"c": 1})
    model = sl.SpinModel(distribution, rng=0, spins=[1, -1, 1])
    model.agent_at("a").remove()
    newcomer = model.add_agent("d", ["b"], field=4, spins=-1)
    assert (model.nodes, model.spins.tolist(), model.field.tolist()) == (["b", "c", "d"], [-1, 1, -1], [2, 3, 4])
    assert newcomer.local_field == pytest.approx(3.7)
    model.step()
    model.set_graph(nx.complete_graph("dcb"))
    assert model.coupling.toarray() == pytest.approx(0.3 * (1 - np.eye(3)))
    with pytest.raises(ValueError, match="self-coupling"):
        model.add_agent("e", ["e"])
    model.run(2)
    assert model.clamped == {"c": 1}
    assert model.datacollector.to_xarray().spin.sizes == {"step": 4, "agent": 3}


def test_a_pickled_model_carries_on_alike():
    model = sl.SpinModel(mixed(), {2: Delegating}, rng=0)
    model.run(3)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        each.run(5)
    assert np.array_equal(history(twin), history(model))


def test_a_graph_in_place_of_a_distribution_is_explained():
    with pytest.raises(ValueError, match=r"Pass IsingDistribution\(graph"):
        sl.SpinModel(nx.path_graph(3))


@pytest.mark.parametrize(
    "edit", [lambda model: setattr(model, "field", 2.0), lambda model: setattr(model.agent_at(1), "spin", 1)]
)
def test_an_edit_during_a_sweep_reaches_the_next_agent(edit):
    seen = []

    class Meddler(sl.SpinAgent):
        def update(self):
            seen.append(self.local_field)
            edit(self.model)
            return -1

    sl.SpinModel(sl.IsingDistribution(nx.path_graph(3), 1.0), {0: Meddler, 2: Meddler}, spins=-1).step()
    assert seen == [-1, 1]


@pytest.mark.parametrize("update", [Delegating.update, sl.batched(Delegating.update)], ids=["alone", "batched"])
def test_agents_with_their_own_update_follow_a_change_of_order(update):
    stock, own = (
        sl.SpinModel(mixed(), kind, rng=0) for kind in (sl.SpinAgent, type("Own", (Delegating,), {"update": update}))
    )
    for order in ("fixed", "random", "fixed"):
        for model in (stock, own):
            model.order = order
            model.run(3)
        assert own.spins.tolist() == stock.spins.tolist()


def test_records_keep_their_energies_but_not_each_coupling():
    graph = nx.gnp_random_graph(60, 0.5, seed=0)
    model, energies, sizes = sl.SpinModel(sl.IsingDistribution(graph, 0.05), rng=0), [], []
    for turn, edge in enumerate(list(graph.edges)[:20]):
        for rewires in (False, True):
            x = model.spins
            energies.append(-0.05 * sum(x[u] * x[v] for u, v in graph.edges) - model.field @ x)
            if not rewires:
                model.field = turn / 10
            else:
                model.remove_links(*edge)
                graph.remove_edge(*edge)
            model.step()
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] - sizes[0] < 2 * model.coupling.data.nbytes
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.datacollector.model_vars["energy"][:-1] == pytest.approx(energies)


def test_one_agent_averages_its_neighbours_by_the_size_of_each_coupling():
    graph = nx.Graph([(0, 1, {"weight": 1.0}), (0, 2, {"weight": -3.0})])
    graph.add_node(3)
    model = sl.SpinModel(sl.IsingDistribution(graph), spins=[1, 1, -1, 1])
    assert [agent.source_mean("spin") for agent in model.agents] == [-0.5, 1, 1, 0]
