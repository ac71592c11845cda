"""One distribution test for every sampler, then closed forms at sizes past enumeration."""

import networkx as nx
import numpy as np
import pytest
from scipy import linalg, special

import mesa_sociallearn as sl
from tests.ising.answers import (
    assert_mean,
    brute_force,
    clique_outcomes,
    cliques,
    fit_p_value,
    mixed_system,
    state_numbers,
)

METHODS = ["glauber", "glauber-random", "swendsen-wang", "wolff", "tempering"]
LEVEL = 1e-4


class Literal(sl.SpinAgent):
    def update(self):
        return 1 if self.random.random() < special.expit(2 * self.local_field / self.model.temperature) else -1


def from_model(distribution, draws=30_000, **options):
    model = sl.SpinModel(distribution, collect_every=12, rng=0, **options)
    model.run(12 * draws)
    return model.datacollector.to_xarray().spin.values[1:]


SAMPLERS = {
    **{f"evolve {name}": lambda d, name=name: d.evolve(30, 30_000, name, rng=0) for name in METHODS},
    **{f"sample {name}": lambda d, name=name: d.sample(30_000, 0, method=name) for name in ["auto", "exact", *METHODS]},
    "model": from_model,
    "model at random sites": lambda d: from_model(d, order="random"),
    "model with custom agents": lambda d: from_model(d, 1500, agent_class={0: Literal, 4: Literal}),
}


@pytest.mark.parametrize("clamped", [None, {1: -1, 5: 1}], ids=["free", "clamped"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_matches_enumeration(sampler, clamped):
    coupling, field = mixed_system(7, seed=3)
    # Node 6 is a leaf, so that summing out trees takes part.
    coupling[6, 1:] = coupling[1:, 6] = 0
    coupling[0, 6] = coupling[6, 0] = -0.9
    spins = SAMPLERS[sampler](sl.IsingDistribution(coupling, field=field, temperature=1.3, clamped=clamped))
    assert fit_p_value(state_numbers(spins), brute_force(coupling, field, 1.3, clamped)[1]) > LEVEL


def test_the_distribution_test_sees_a_five_percent_error():
    coupling, field = mixed_system(7, seed=3)
    spins = sl.IsingDistribution(1.05 * coupling, field=field).sample(30_000, rng=0)
    assert fit_p_value(state_numbers(spins), brute_force(coupling, field)[1]) < LEVEL


def test_k20_has_the_right_share_of_positive_states():
    spins = sl.IsingDistribution(nx.complete_graph(20), 0.3, 0.1).sample(20_000, rng=0)
    assert_mean(spins.sum(axis=1) > 0, special.expit(4))


@pytest.mark.parametrize(
    ("size", "within", "between", "fields"),
    [
        pytest.param(60, 0.008, 0, [0.1], id="K60 above the transition"),
        pytest.param(60, 1 / 60, 0, [0.01], id="K60 at it"),
        pytest.param(60, 0.03, 0, [0.02], id="K60 below it"),
        pytest.param(60, 0.3, 0, [0.03], id="K60 frozen"),
        pytest.param(40, -1.0, 0, [0.5], id="K40 repelling"),
        pytest.param(30, 0.3, 0.0005, [0.02, -0.01], id="weakly linked cliques"),
        pytest.param(15, 0.5, 0.03, [0.45, -0.42], id="cliques whose fields fight their links"),
        pytest.param(12, 0.5, -0.03, [0.05, 0.0, -0.02], id="three frustrated cliques"),
    ],
)
def test_cliques_match_their_closed_form(size, within, between, fields):
    coupling, field, law = cliques(size, within, between, fields)
    spins = sl.IsingDistribution(coupling, field=field).sample(2000, rng=0)
    assert fit_p_value(clique_outcomes(spins, law), law.ravel()) > LEVEL


def test_k60_never_shows_the_mode_that_its_field_rules_out():
    # Its probability is e⁻¹², but Glauber chains from fair coins end there nearly half the time.
    distribution = sl.IsingDistribution(nx.complete_graph(60), 0.3, 0.1)
    assert (distribution.evolve(100, 500, rng=0).sum(axis=1) < 0).mean() > 0.3
    assert (distribution.sample(500, rng=0).sum(axis=1) > 0).all()


def test_a_mode_that_the_fields_hide_is_found():
    # From fair coins, spins follow their fields, but the aligned state is likelier by e⁵⁰. Its signs are scrambled.
    signs = np.random.default_rng(0).choice([-1, 1], 60)
    coupling, field = 0.3 * (np.outer(signs, signs) - np.eye(60)), signs * np.resize([8.2, -8.0], 60)
    # A stronger clique, which its field holds at +1, takes over the leading eigenvector.
    whole = linalg.block_diag(coupling, 4 * (1 - np.eye(10)))
    whole[60, :60] = whole[:60, 60] = 0.01
    spins = sl.IsingDistribution(whole, field=np.append(field, np.full(10, 80))).sample(100, rng=0)
    assert (spins[:, :60] @ signs > 50).all()


def test_a_frozen_path_of_cliques_is_a_chain_of_large_spins():
    spins = sl.IsingDistribution(sl.path_of_cliques(4, 20), 0.5, 0.01).sample(4000, rng=0)
    chain = 0.5 * nx.to_numpy_array(nx.path_graph(4))
    assert fit_p_value(state_numbers(spins[:, 5::20]), brute_force(chain, np.full(4, 0.2))[1]) > LEVEL


@pytest.mark.parametrize("method", ["auto", "glauber", "swendsen-wang", "wolff"])
def test_correlations_on_a_tree_are_products_of_tanh(method):
    tree, rng = nx.balanced_tree(2, 5), np.random.default_rng(0)
    nx.set_edge_attributes(tree, {edge: rng.uniform(-1.2, 1.2) for edge in tree.edges}, "weight")
    spins = sl.IsingDistribution(tree).sample(4000, rng=0, method=method)
    paths = [nx.shortest_path(tree, 0, node) for node in range(1, 63)]
    expected = [np.prod([np.tanh(tree.edges[edge]["weight"]) for edge in nx.utils.pairwise(path)]) for path in paths]
    assert_mean(spins[:, :1] * spins[:, 1:], expected)


@pytest.mark.parametrize("graph", [nx.path_graph(2000), nx.cycle_graph(2000)], ids=["chain", "ring"])
def test_a_long_chain_in_a_field_has_the_transfer_matrix_magnetisation(graph):
    spins = sl.IsingDistribution(graph, 1.0, 0.1).sample(500, rng=0)
    assert_mean(spins[:, 100:-100].mean(axis=1), np.sinh(0.1) / np.sqrt(np.sinh(0.1) ** 2 + np.exp(-4)))


@pytest.mark.parametrize("sign", [1, -1], ids=["ferromagnet", "antiferromagnet"])
def test_onsagers_magnetisation(sign):
    spins = sl.IsingDistribution(sl.torus(32), 0.5 * sign).sample(1000, rng=0)
    order = (spins * sign ** np.indices((32, 32)).sum(axis=0).ravel()).mean(axis=1)
    assert_mean(np.abs(order), (1 - np.sinh(1.0) ** -4) ** (1 / 8))
    assert_mean(order > 0, 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_a_field_of_800_does_not_overflow(method):
    field = np.resize([800, -800], 36)
    distribution = sl.IsingDistribution(sl.torus(6), 0.2, field)
    assert (distribution.evolve(40, 20, method, rng=0) == np.sign(field)).all()
    assert (distribution.sample(5, rng=0, method=method) == np.sign(field)).all()


def test_huge_couplings_on_a_tree_pass_a_small_field_along():
    spins = sl.IsingDistribution(sl.lattice(1, 50), 800, {0: 0.5}).sample(4000, rng=0)
    assert (spins == spins[:, :1]).all()
    assert_mean(spins[:, -1], np.tanh(0.5))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("degree", [4, 50], ids=["sparse", "dense"])
def test_a_chain_depends_on_its_seed_and_number_alone(method, degree):
    distribution = sl.IsingDistribution(sl.random_graph(100, degree=degree, rng=0), 0.5 / degree, 0.05)
    with sl.use_threads(1):
        few, many = (distribution.evolve(4, chains, method, rng=7) for chains in (3, 600))
    with sl.use_threads(3):
        assert np.array_equal(many, distribution.evolve(4, 600, method, rng=7))
    assert np.array_equal(few, many[:3])
    assert len(np.unique(many, axis=0)) == 600
    assert not np.array_equal(few, distribution.evolve(4, 3, method, rng=8))


def test_draws_do_not_depend_on_threads():
    distribution = sl.IsingDistribution(sl.torus(16), 0.45)
    with sl.use_threads(1):
        alone = distribution.sample(100, rng=0)
    with sl.use_threads(3):
        assert np.array_equal(alone, distribution.sample(100, rng=0))


def test_evolve_starts_from_fair_coins_or_from_a_given_state():
    distribution = sl.IsingDistribution(sl.torus(5), 5.0, 0.1)
    coins = distribution.evolve(0, 4000, rng=0)
    assert_mean(coins, 0)
    assert_mean(coins[:, 1:] * coins[:, :-1], 0)
    assert np.array_equal(distribution.evolve(0, 40, start=coins[:40]), coins[:40])
    assert (distribution.evolve(3, 40, start=-1, rng=0) == -1).all()


def test_products_of_draws_do_not_overflow():
    spins = sl.IsingDistribution(sl.star(3)).sample(40_000, rng=0)
    assert (np.diag(spins.T @ spins) == 40_000).all()


def test_bonds_follow_the_random_cluster_measure():
    graph = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3)])
    distribution, chance, rng = sl.IsingDistribution(graph, 0.4), 1 - np.exp(-0.8), np.random.default_rng(0)
    edges, weights = list(graph.edges), []
    for subset in range(16):
        bonds = [edge for bit, edge in enumerate(edges) if subset >> bit & 1]
        parts = nx.number_connected_components(nx.compose(nx.empty_graph(4), nx.Graph(bonds)))
        weights.append(chance ** len(bonds) * (1 - chance) ** (4 - len(bonds)) * 2**parts)
    draws = [distribution.random_cluster(spins, rng) for spins in distribution.sample(2000, rng)]
    subsets = [sum(2 ** edges.index(tuple(bond)) for bond in draw.bonds) for draw in draws]
    assert fit_p_value(np.array(subsets), np.array(weights) / sum(weights)) > LEVEL


def test_clusters_are_the_components_of_satisfied_bonds():
    coupling, field = mixed_system(20, seed=0, strength=0.1)
    draw = sl.IsingDistribution(coupling, field=field).random_cluster(rng=0)
    first, second = draw.bonds.T
    assert (coupling[first, second] * draw.spins[first] * draw.spins[second] > 0).all()
    parts = list(nx.connected_components(nx.compose(nx.empty_graph(20), nx.Graph(draw.bonds.tolist()))))
    assert draw.sizes.tolist() == sorted(map(len, parts), reverse=True)
    assert set(draw.largest) in parts
    assert len(draw.largest) == draw.sizes[0] > 1


@pytest.mark.slow
def test_the_critical_torus_has_its_exact_energy():
    # Ferdinand and Fisher: the mean product across an edge is √2/2 + 0.3112/L, up to O(1/L³).
    spins = sl.IsingDistribution(sl.torus(32), np.arcsinh(1) / 2).sample(8000, rng=0).reshape(-1, 32, 32)
    assert_mean((spins * np.roll(spins, 1, axis=1)).mean(axis=(1, 2)), np.sqrt(0.5) + 0.3112 / 32)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_tempering_solves_a_cold_spin_glass(seed):
    coupling, field = mixed_system(24, seed, strength=1.0)
    distribution = sl.IsingDistribution(coupling, field=field)
    spins = distribution.sample(6000, rng=0, method="tempering")
    assert (
        fit_p_value(state_numbers(spins[:, :12]), distribution.exact().probabilities.reshape(4096, -1).sum(1)) > LEVEL
    )
