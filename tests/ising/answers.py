"""Slow, literal answers that share no code with the package."""

import itertools

import numpy as np
from scipy import special, stats


def mixed_system(nodes, seed, strength=0.6):
    """Couplings of both signs on most pairs, and fields."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0, strength, (nodes, nodes)) * (rng.random((nodes, nodes)) < 0.7), 1)
    return upper + upper.T, rng.normal(0, 0.4, nodes)


def brute_force(coupling, field, temperature=1.0, clamped=None):
    """Every state, its probability and ln Z, straight from the definition."""
    count = len(field)
    states = np.array(list(itertools.product([-1, 1], repeat=count)))
    weights = sum(field[i] * states[:, i] for i in range(count))
    weights = weights + sum(coupling[i, j] * states[:, i] * states[:, j] for i in range(count) for j in range(i))
    weights = weights / temperature
    for node, spin in (clamped or {}).items():
        weights[states[:, node] != spin] = -np.inf
    return states, special.softmax(weights), special.logsumexp(weights)


def state_numbers(spins):
    return (spins > 0) @ (2 ** np.arange(spins.shape[1])[::-1])


def fit_p_value(outcomes, probabilities):
    """Pearson's test of outcome numbers against their probabilities, with the rare ones pooled."""
    counts = np.bincount(outcomes, minlength=len(probabilities))
    assert not counts[probabilities == 0].any()
    expected = probabilities * len(outcomes)
    order = np.argsort(expected)
    rare = max(np.searchsorted(expected[order], 5), np.searchsorted(np.cumsum(expected[order]), 5) + 1)
    pooled = [np.append(values[order[:rare]].sum(), values[order[rare:]]) for values in (counts, expected)]
    return stats.chisquare(*pooled).pvalue


def cliques(size, within, between, fields):
    """Equal cliques, with all pairs across them coupled too: J, h, and the law of each one's number of +1 spins."""
    coupling = np.kron(between + (within - between) * np.eye(len(fields)), np.ones((size, size)))
    np.fill_diagonal(coupling, 0)
    ups = np.indices([size + 1] * len(fields)).reshape(len(fields), -1)
    sums = 2 * ups - size
    weights = np.dot(fields, sums) + ((within - between) * (sums**2).sum(axis=0) + between * sums.sum(axis=0) ** 2) / 2
    law = special.softmax(weights + np.log(special.comb(size, ups)).sum(axis=0))
    return coupling, np.repeat(fields, size), law.reshape([size + 1] * len(fields))


def clique_outcomes(spins, law):
    ups = (spins > 0).reshape(len(spins), law.ndim, -1).sum(axis=2)
    return np.ravel_multi_index(tuple(ups.T), law.shape)


def assert_mean(values, expected):
    """Within 4.5 standard errors, if the values are independent."""
    assert np.all(np.abs(values.mean(axis=0) - expected) < 4.5 * values.std(axis=0) / np.sqrt(len(values)))
