import networkx as nx
import numpy as np
import pytest
from scipy import linalg, stats

import mesa_sociallearn as sl
from mesa_sociallearn.ising.sampling.diagnostics import ConvergenceError, judge
from mesa_sociallearn.ising.sampling.system import SpinSystem
from tests.ising.answers import assert_mean, clique_outcomes, cliques, mixed_system

RING = SpinSystem(sl.torus(1, 200).adjacency, np.zeros(200))


def coins(seed, chance=0.5, length=16):
    return np.where(np.random.default_rng(seed).random((length, 2, 200, 32)) < chance, 1, -1).astype(np.int8)


@pytest.mark.parametrize("chance", [0.5, 0.1, 0.003])
def test_independent_records_nearly_always_pass(chance):
    assert sum(judge(RING, coins(seed, chance), 0.01).passed for seed in range(40)) >= 34


def test_one_frozen_spin_among_many_fails():
    records = coins(0)
    records[:, :, 17] = records[0, :, 17]
    assert not judge(RING, records, 0.1).passed


def test_a_frozen_edge_fails_even_though_its_spins_keep_flipping():
    records = coins(0)
    records[:, :, 18] = records[:, :, 17] * records[0, :, 18]
    assert not judge(RING, records, 0.1).passed


def test_one_chain_in_another_mode_fails():
    records = coins(0, 0.99)
    records[:, 0, :, 5] *= -1
    verdict = judge(RING, records, 0.1)
    assert not verdict.passed
    assert verdict.r_hat > 2


def test_r_hat_and_effective_size_match_their_definitions():
    # Each spin keeps its value with probability 0.8, so ρ(t) = 0.6ᵗ and a record is worth (1 − 0.6)/(1 + 0.6).
    records = np.cumprod(coins(0, 0.8, 400), axis=0, dtype=np.int8) * coins(1, length=1)
    verdict = judge(RING, records, 0.1)
    assert verdict.correlation == pytest.approx(0.6, abs=0.03)
    assert verdict.efficiencies()["magnetisation"] == pytest.approx(0.25, rel=0.15)
    totals = records.sum(axis=2).reshape(400, 64)
    within = totals.var(axis=0, ddof=1).mean()
    expected = np.sqrt((399 / 400 * within + totals.mean(axis=0).var(ddof=1)) / within)
    assert verdict.r_hats()["magnetisation"] == pytest.approx(expected)


def test_successive_draws_of_a_chain_are_uncorrelated_near_the_transition():
    spins, diagnostics = sl.IsingDistribution(sl.torus(12), 0.4).sample_with_diagnostics(6400, rng=0)
    order = stats.zscore(np.abs(spins.sum(axis=1)))
    assert_mean(order[diagnostics.chains :] * order[: -diagnostics.chains], 0)
    assert diagnostics.r_hat < 1.01
    assert diagnostics.effective_size > 0.8 * 6400
    assert f"thinning {diagnostics.thinning}" in str(diagnostics)


def test_a_method_that_sticks_raises_and_says_what_to_try():
    distribution = sl.IsingDistribution(nx.complete_graph(20), 0.3, 0.1)
    with pytest.raises(ConvergenceError, match=r"glauber, .* R-hat .*Try the method 'auto', a budget of 0\.01"):
        distribution.sample(100, rng=0, method="glauber", budget=0.001)


def test_a_spin_glass_past_the_budget_raises():
    coupling, field = mixed_system(150, seed=0, strength=2)
    with pytest.raises(ConvergenceError, match="no draws are returned"):
        sl.IsingDistribution(coupling, field=field).sample(10, rng=0, budget=0.01)


def test_few_draws_at_high_temperature_rest_on_dobrushins_bound():
    spins, diagnostics = sl.IsingDistribution(sl.torus(1, 3000), 0.3).sample_with_diagnostics(40, rng=0)
    assert 40 * 3000 * (2 * np.tanh(0.3)) ** diagnostics.burn_in <= diagnostics.error_bound
    assert_mean((spins[:, 1:] * spins[:, :-1]).ravel(), np.tanh(0.3))


def test_trees_small_components_and_chains_are_put_back_in_their_places():
    big, _, law = cliques(30, 0.02, 0, [0.1])
    parts = [big, 0.7 * nx.to_numpy_array(nx.cycle_graph(3)), -0.6 * nx.to_numpy_array(nx.path_graph(2)), [[0.0]]]
    order = np.random.default_rng(0).permutation(36)
    coupling, field = linalg.block_diag(*parts), np.array([0.1] * 30 + [0] * 5 + [-1])
    distribution = sl.IsingDistribution(coupling[np.ix_(order, order)], field=field[order])
    spins, diagnostics = distribution.sample_with_diagnostics(5000, rng=0)
    spins, link = spins[:, np.argsort(order)], np.tanh(0.7)
    assert diagnostics.exact_nodes == 6
    assert_mean(clique_outcomes(spins[:, :30], law), law @ np.arange(31))
    assert_mean(spins[:, 30] * spins[:, 31], (link + link**2) / (1 + link**3))
    assert_mean(spins[:, 33] * spins[:, 34], np.tanh(-0.6))
    assert_mean(spins[:, 35], np.tanh(-1))
    with pytest.raises(ValueError, match="30 nodes are left over"):
        distribution.sample(1, method="exact")


@pytest.mark.parametrize("graph", [sl.star(5), sl.torus(8)], ids=["exact", "chains"])
def test_progress_adds_up_to_the_draws(graph):
    done = []
    sl.IsingDistribution(graph, 0.3).sample(100, rng=0, progress=done.append)
    assert sum(done) == 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "within", "between", "fields"), [(60, 0.02, 0, [0.01]), (15, 0.5, 0.03, [0.45, -0.42])]
)
def test_means_of_draws_scatter_as_those_of_independent_draws(size, within, between, fields):
    coupling, field, law = cliques(size, within, between, fields)
    totals = np.indices(law.shape).sum(axis=0)
    mean = (law * totals).sum()
    error = np.sqrt((law * (totals - mean) ** 2).sum() / 1000)
    distribution = sl.IsingDistribution(coupling, field=field)
    scores = np.array(
        [((distribution.sample(1000, seed) > 0).sum(axis=1).mean() - mean) / error for seed in range(100)]
    )
    assert abs(scores.mean()) < 0.4
    assert stats.chi2.sf(scores @ scores, 100) > 1e-4
