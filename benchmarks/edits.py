"""Networks that change, and evidence from outside. Unless a case says otherwise: 10 sources, 3 Gaussian hypotheses."""

from functools import partial

import numpy as np
from scipy import sparse

import mesa_sociallearn as sl

from . import baselines
from .harness import Row, best_times
from .learning import build, compare

MEANS = np.arange(3.0)


def _moves(matrix, steps):
    """For each step, 1% of the links: their places in the matrix, listeners, old sources and new ones.

    They are drawn beforehand, so that neither side is timed on choosing them.
    """
    rng, agents = np.random.default_rng(0), matrix.shape[0]
    sources = matrix.indices.reshape(agents, -1).astype(np.int64)
    for _ in range(steps):
        listeners = np.sort(rng.choice(agents, matrix.nnz // 100, replace=False))
        slots, new = rng.integers(sources.shape[1], size=len(listeners)), rng.integers(agents, size=len(listeners))
        valid = (sources[listeners, slots] != listeners) & (sources[listeners] != new[:, None]).all(axis=1)
        listeners, slots, new = listeners[valid], slots[valid], new[valid]
        yield listeners * sources.shape[1] + slots, listeners, sources[listeners, slots], new
        sources[listeners, slots] = new


def _there_and_back(moves):
    return moves + [(places, listeners, new, old) for places, listeners, old, new in reversed(moves)]


def _numpy_steps(pool, moves):
    """``tuned_numpy``, which overwrites a sparse matrix's indices and neither checks nor sorts them."""
    rng, slope = np.random.default_rng(0), MEANS[1:]
    terms = np.stack([slope, 2 * slope - slope**2 / 2])
    draws, ratios = np.ones((2, pool.shape[0])), np.zeros((pool.shape[0], 2))
    for places, _, _, new in moves:
        rng.standard_normal(out=draws[0])
        ratios += draws.T @ terms
        ratios = pool @ ratios
        pool.indices[places] = new


def _our_steps(model, moves):
    for _, listeners, old, new in moves:
        model.step()
        model.rewire(listeners, old, new)


def bench_rewiring():
    """A step, and then `rewire` of 1% of the links, default threads."""
    for agents in (1000, 10_000, 100_000):
        matrix = baselines.random_matrix(agents)
        moves = _there_and_back(list(_moves(matrix, max(1_000_000 // agents, 60))))
        theirs = partial(_numpy_steps, sparse.csr_array(matrix.T, copy=True), moves)
        for kind, options in (("a matrix", {}), ("edge weights", {"weights": "edges"})):
            ours = partial(_our_steps, build(matrix, MEANS, **options), moves)
            yield compare(f"{agents:,} agents, {kind}", ours, agents * len(moves), "tuned NumPy", theirs, target=2)


def bench_rebuilds():
    """Edits that rebuild the model's arrays, each followed by a step, at 10,000 agents."""
    matrix = baselines.random_matrix(10_000)
    waiting = [(model, list(model.agents)) for model in (build(matrix, MEANS, weights="edges") for _ in range(8))]
    smaller = waiting[0][0].graph.take(np.flatnonzero(np.arange(10_000) % 10))._with(is_matrix=False)

    def leave(one_by_one):
        model, agents = waiting.pop()
        for agent in agents[::10] if one_by_one else ():
            agent.remove()
        if not one_by_one:
            model.set_graph(smaller)
        model.step()

    ours, together = best_times(partial(leave, True), partial(leave, False))
    yield Row("1,000 agents call `remove()`", 1e3 * ours, "one `set_graph`", 1e3 * together, "ms")

    model, (_, listeners, _, new) = build(matrix, MEANS), next(_moves(matrix, 1))

    def relink():
        for edit in (model.add_links, model.remove_links) * 5:
            edit(listeners, new)
            model.step()

    def by_hand():
        links, ratios = sparse.csr_array(matrix.T), np.zeros((10_000, 2))
        for sign in (1, -1) * 5:
            links = links + sparse.csr_array((np.full(len(new), sign / 8), (listeners, new)), shape=links.shape)
            ratios += np.random.default_rng(0).standard_normal((10_000, 1)) * MEANS[1:]
            ratios = links @ ratios / links.sum(axis=1)[:, None]

    yield compare("`add_links` or `remove_links` of 1%", relink, 1e5, "SciPy's sparse sum", by_hand)


def _numpy_evidence(pool, evidence):
    logs = np.zeros(evidence.shape[1:])
    for each in evidence:
        logs += each
        logs = pool @ logs


def _numpy_vectors(pool, means, steps):
    """With the identity for a covariance, which any common one reduces to."""
    rng, slopes = np.random.default_rng(0), (means[1:] - means[0]).T
    terms = np.vstack([slopes, means[-1] @ slopes - ((means[1:] ** 2).sum(axis=1) - means[0] @ means[0]) / 2])
    draws, ratios = np.ones((len(terms), pool.shape[0])), np.zeros((pool.shape[0], slopes.shape[1]))
    for _ in range(steps):
        rng.standard_normal(out=draws[:-1])
        ratios += draws.T @ terms
        ratios = pool @ ratios


def bench_evidence():
    """`model.run` on recorded evidence, and on drawn vectors of 4 entries."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(3, 4))
    for agents in (1000, 100_000):
        matrix, steps = baselines.random_matrix(agents), 3_000_000 // agents
        pool, evidence = baselines.listeners(matrix), rng.normal(size=(steps, agents, 3))
        models = [sl.SocialLearningModel(matrix, evidence=evidence, collect_every=None) for _ in range(4)]
        for model in models:
            model.step()
        yield compare(
            f"evidence, {agents:,} agents",
            lambda models=models, steps=steps: models.pop().run(steps - 1),
            agents * (steps - 1),
            "tuned NumPy",
            partial(_numpy_evidence, pool, evidence[1:]),
        )
        ours = partial(build(matrix, means, likelihood=sl.MultivariateGaussian(means)).run, steps)
        theirs = partial(_numpy_vectors, pool, means, steps)
        yield compare(f"vectors, {agents:,} agents", ours, agents * steps, "tuned NumPy", theirs)
