"""Weights that change at every step: trust and asynchrony. Agents have 10 sources and 3 Gaussian hypotheses."""

from functools import partial

import numpy as np
from scipy import sparse, special

import mesa_sociallearn as sl

from . import baselines
from .learning import build, compare

MEANS, RADIUS = np.array([0.0, 0.1, 0.2]), 0.3
SIZES = (1000, 10_000, 100_000)


def _priors(agents):
    return np.random.default_rng(1).dirichlet([1, 1, 1], agents)


def _evidence(agents):
    """Yield each step's log-likelihood ratios, (agents, 2), under the last hypothesis."""
    rng, slope, draws = np.random.default_rng(0), MEANS[1:], np.ones((2, agents))
    terms = np.stack([slope, MEANS[2] * slope - slope**2 / 2])
    while True:
        rng.standard_normal(out=draws[0])
        yield draws.T @ terms


def _first_ratios(agents):
    log_prior = np.log(_priors(agents))
    return log_prior[:, 1:] - log_prior[:, :1]


def bounded_numpy(matrix, steps):
    """One sparse matrix whose weights are overwritten, with one hypothesis's differences at a time."""
    pool, agents = sparse.csr_array(matrix.T, copy=True), matrix.shape[0]
    stock, sources, counts = pool.data.copy(), pool.indices.astype(np.intp), np.diff(pool.indptr)
    ratios, evidence, beliefs = _first_ratios(agents), _evidence(agents), np.empty((3, agents))
    for _ in range(steps):
        beliefs[0], beliefs[1:] = 0, ratios.T
        beliefs -= beliefs.max(axis=0)
        np.exp(beliefs, out=beliefs)
        beliefs /= beliefs.sum(axis=0)
        apart = 0
        for belief in beliefs:
            difference = belief.take(sources)
            difference -= belief.repeat(counts)
            apart += np.abs(difference, out=difference)
        np.multiply(stock, apart <= 2 * RADIUS, out=pool.data)
        ratios += next(evidence)
        ratios = pool @ ratios
        ratios /= np.add.reduceat(pool.data, pool.indptr[:-1])[:, None]


def bounded_by_link(matrix, steps):
    """The vectorised script that comes to mind first, with a row for each link."""
    links, agents = matrix.tocoo(), matrix.shape[0]
    ratios, evidence, pool = _first_ratios(agents), _evidence(agents), sparse.csr_array(matrix.T, copy=True)
    for _ in range(steps):
        beliefs = special.softmax(np.column_stack([np.zeros(agents), ratios]), axis=1)
        pool.data = links.data * (np.abs(beliefs[links.row] - beliefs[links.col]).sum(axis=1) / 2 <= RADIUS)
        ratios = pool @ (ratios + next(evidence)) / pool.sum(axis=1)[:, None]


def activity_numpy(matrix, steps):
    """Only the active rows are updated and written back."""
    pool, agents, rng = baselines.listeners(matrix), matrix.shape[0], np.random.default_rng(2)
    ratios, evidence = _first_ratios(agents), _evidence(agents)
    for _ in range(steps):
        active = np.flatnonzero(rng.random(agents) < 0.5)
        # A row of two floats is one complex number, which NumPy indexes much faster.
        rows = ratios.view(complex).ravel()
        rows[active] += next(evidence).view(complex).ravel()[active]
        rows[active] = (pool @ ratios).view(complex).ravel()[active]


def gossip_numpy(matrix, steps):
    """Each agent's source is found by one comparison with its running totals of weight."""
    agents, rng, own = matrix.shape[0], np.random.default_rng(2), matrix.diagonal()
    others = matrix - sparse.diags_array(own, format="csc")
    totals = np.ascontiguousarray((others.data.reshape(agents, -1).cumsum(axis=1) / (1 - own)[:, None]).T[:-1])
    ratios, evidence, own = _first_ratios(agents), _evidence(agents), own[:, None].repeat(2, axis=1)
    for _ in range(steps):
        links = others.indptr[:-1] + (totals < rng.random(agents)).sum(axis=0, dtype=np.uint8)
        ratios += next(evidence)
        heard = ratios.take(others.indices.take(links), axis=0)
        ratios -= heard
        ratios *= own
        ratios += heard


class Sceptic(sl.LearningAgent):
    @sl.batched
    def trust(self, source):
        return abs(self.belief - source.belief).sum(axis=-1) / 2 <= RADIUS


def _against(script, target, work, baseline="tuned NumPy", **options):
    for agents in SIZES:
        matrix, steps = baselines.random_matrix(agents), max(work // agents, 10)
        model = build(matrix, MEANS, prior=_priors(agents), **options)
        ours, theirs = partial(model.run, steps), partial(script, matrix, steps)
        yield compare(f"{agents:,} agents", ours, agents * steps, baseline, theirs, target=target)


def bench_bounded():
    """`model.run` with `BoundedConfidence`, default threads."""
    yield from _against(bounded_numpy, 8, 1_000_000, trust=sl.BoundedConfidence(RADIUS))
    yield from _against(bounded_by_link, None, 300_000, "NumPy, a row a link", trust=sl.BoundedConfidence(RADIUS))


def bench_own_trust():
    """The same rule as a batched `trust` method."""
    yield from _against(bounded_numpy, 1, 500_000, agent_class=Sceptic)
    yield from _against(bounded_by_link, None, 300_000, "NumPy, a row a link", agent_class=Sceptic)


def bench_activity():
    """Each agent takes part with probability 0.5."""
    yield from _against(activity_numpy, 3, 4_000_000, activity=0.5)


def bench_gossip():
    """Each agent hears one source a step."""
    yield from _against(gossip_numpy, 3, 4_000_000, gossip=True)
