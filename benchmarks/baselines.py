"""What social learning costs without this package: tuned and textbook NumPy, and a plain Mesa model."""

import mesa
import numpy as np
from scipy import sparse
from scipy.special import logsumexp


def random_matrix(agents, sources=10, seed=0):
    """A combination matrix in which each agent has this many random sources, itself among them."""
    rng = np.random.default_rng(seed)
    sources = min(sources, agents)
    gaps = np.sort(rng.integers(1, agents - sources + 2, (agents, sources - 1)), axis=1) + np.arange(sources - 1)
    speakers = (np.arange(agents)[:, None] + np.hstack([np.zeros((agents, 1), int), gaps])) % agents
    weights = rng.uniform(0.5, 1.5, speakers.shape)
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, speakers.size + 1, sources, dtype=np.int32)
    return sparse.csc_array((weights.ravel(), speakers.ravel().astype(np.int32), starts), shape=(agents, agents))


def listeners(matrix):
    """Aᵀ in its fastest form: dense for a small or full matrix."""
    return matrix.T.toarray() if matrix.nnz > matrix.shape[0] ** 2 / 8 else sparse.csr_array(matrix.T)


def tuned_numpy(matrix, means, truth, steps, keep=1.0, gain=1.0):
    """H − 1 log-ratios, never normalised, and one matrix product a step."""
    rng, pool, agents = np.random.default_rng(0), listeners(matrix), matrix.shape[0]
    slope = gain * (means[1:] - means[0])
    # With a column of ones beside the draws, the evidence is one small matrix product, which beats broadcasting.
    terms = np.stack([slope, truth * slope - gain * (means[1:] ** 2 - means[0] ** 2) / 2])
    draws, ratios = np.ones((2, agents)), np.zeros((agents, len(slope)))
    for _ in range(steps):
        rng.standard_normal(out=draws[0])
        if keep != 1:
            ratios *= keep
        ratios += draws.T @ terms
        ratios = pool @ ratios
    return ratios


def batched_numpy(matrix, means, truth, steps, runs):
    """``tuned_numpy`` for many runs at once, with the runs along the last axis."""
    rng, pool, agents = np.random.default_rng(0), listeners(matrix), matrix.shape[0]
    slope = (means[1:] - means[0])[:, None]
    constant = truth * slope - (means[1:, None] ** 2 - means[0] ** 2) / 2
    ratios = np.zeros((agents, len(slope), runs))
    for _ in range(steps):
        ratios += rng.standard_normal((agents, 1, runs)) * slope
        ratios += constant
        ratios = (pool @ ratios.reshape(agents, -1)).reshape(ratios.shape)
    return ratios


def textbook_numpy(matrix, log_likelihood, draw, steps):
    """Equations 1 and 2 on logs, normalised after both stages."""
    rng, pool = np.random.default_rng(0), listeners(matrix)
    log_belief = 0.0
    for _ in range(steps):
        log_belief = log_belief + log_likelihood(draw(rng, matrix.shape[0])[:, None])
        log_belief = pool @ (log_belief - logsumexp(log_belief, axis=1, keepdims=True))
        log_belief -= logsumexp(log_belief, axis=1, keepdims=True)
    return log_belief


class PlainAgent(mesa.Agent):
    """Does the textbook step for itself."""

    def __init__(self, model, truth):
        super().__init__(model)
        self.truth = truth
        self.log_belief = np.full(len(model.means), -np.log(len(model.means)))

    def update(self):
        log_psi = self.log_belief - 0.5 * (self.model.rng.normal(self.truth) - self.model.means) ** 2
        self.log_psi = log_psi - np.logaddexp.reduce(log_psi)

    def combine(self):
        pooled = sum(weight * source.log_psi for source, weight in self.sources)
        self.log_belief = pooled - np.logaddexp.reduce(pooled)


class PerAgentModel(mesa.Model):
    """The model that a Mesa user would write, with unit-variance Gaussian likelihoods."""

    def __init__(self, matrix, means, truth_means, rng=None):
        super().__init__(rng=rng)
        matrix, self.means = sparse.csc_array(matrix), np.asarray(means, dtype=float)
        agents = [PlainAgent(self, truth) for truth in np.broadcast_to(truth_means, matrix.shape[0])]
        for agent, start, stop in zip(agents, matrix.indptr, matrix.indptr[1:], strict=False):
            edges = zip(matrix.indices[start:stop], matrix.data[start:stop].tolist(), strict=True)
            agent.sources = [(agents[source], weight) for source, weight in edges]

    def step(self):
        self.agents.do("update")
        self.agents.do("combine")
