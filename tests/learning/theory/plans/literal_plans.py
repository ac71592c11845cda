"""Plans by the book: dense matrices, and every set of actions tried. Likelihoods are Gaussians of sd 1."""

import dataclasses
import itertools

import networkx as nx
import numpy as np

import mesa_sociallearn as sl


@dataclasses.dataclass
class World:
    matrix: np.ndarray
    means: np.ndarray
    truths: np.ndarray
    log_prior: np.ndarray
    delta: float = 0.0

    @classmethod
    def random(cls, seed, size=9, delta=0.0):
        rng = np.random.default_rng(seed)
        graph = nx.gnm_random_graph(size, int(size * rng.uniform(1.1, 2.2)), seed, directed=True)
        nx.set_edge_attributes(graph, {edge: rng.uniform(0.3, 1) for edge in graph.edges}, "weight")
        means = np.arange(2 + seed % 2) + rng.normal(0, 0.15, (size, 2 + seed % 2))
        truths = means[np.arange(size), np.minimum(rng.geometric(0.35, size) - 1, 1) * (means.shape[1] - 1)]
        log_prior = np.log(rng.dirichlet(np.full(means.shape[1], 5), size))
        return cls(sl.combination_matrix(graph).toarray(), means, truths, log_prior, delta)

    def model(self, **options):
        rule = sl.Adaptive(self.delta) if self.delta else sl.LogLinear()
        given = {"prior": np.exp(self.log_prior), "rule": rule, "collect_every": None, "rng": 0} | options
        return sl.SocialLearningModel(self.matrix, sl.Gaussian(self.means), sl.Gaussian(self.truths), **given)

    def after(self, action, actions):
        matrix, truths = self.matrix.copy(), self.truths.copy()
        for each in actions:
            if action == "recruit":
                matrix[:, each], truths[each] = np.eye(len(matrix))[each], self.means[each, 0]
            elif action == "link":
                matrix[:, each[1]] *= 0.8
                matrix[each] += 0.2
            else:
                matrix[each[1], each[1]] += matrix[each]
                matrix[each] = 0
        return dataclasses.replace(self, matrix=matrix, truths=truths)

    def won(self, horizon=None, audience=slice(None)):
        """How many favour hypothesis 0."""
        evidence, pool, keep = -((self.truths[:, None] - self.means) ** 2) / 2, self.matrix.T, 1 - self.delta
        if horizon is not None:
            mean = self.log_prior
            for _ in range(horizon):
                mean = pool @ (keep * mean + (self.delta or 1) * evidence)
        elif self.delta:
            mean = np.linalg.solve(np.eye(len(pool)) - keep * pool, pool @ evidence)
        else:
            mean = np.linalg.matrix_power(pool, 2**20) @ evidence
        return np.count_nonzero((mean[:, 0] - mean[:, 1:].max(axis=1))[audience] > 1e-9)

    def options(self, action):
        if action == "recruit":
            return list(range(len(self.matrix)))
        pairs = itertools.permutations(range(len(self.matrix)), 2)
        return [pair for pair in pairs if (self.matrix[pair] > 0) == (action == "cut")]

    def optimum(self, action, budget, horizon=None):
        sets = (itertools.combinations(self.options(action), size) for size in range(budget + 1))
        return max(self.after(action, chosen).won(horizon) for chosen in itertools.chain(*sets))
