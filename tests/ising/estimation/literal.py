"""Slow, literal versions of the estimators and of the model, which share no code with the package."""

import itertools

import numpy as np
from scipy import optimize, special


def random_model(nodes, scale, seed, density=0.5, field=0.3):
    generator = np.random.default_rng(seed)
    upper = np.triu(generator.uniform(-scale, scale, (nodes, nodes)) * (generator.random((nodes, nodes)) < density), 1)
    return upper + upper.T, generator.uniform(-field, field, nodes)


def enumerate_model(coupling, field):
    """Return every state and its probability."""
    states = np.array(list(itertools.product((-1, 1), repeat=len(field))))
    return states, special.softmax(states @ field + np.einsum("si,ij,sj->s", states, coupling, states) / 2)


def draw(coupling, field, rows, rng):
    states, probabilities = enumerate_model(np.asarray(coupling), np.asarray(field))
    return states[np.random.default_rng(rng).choice(len(states), rows, p=probabilities)]


def logit(design, ones):
    """Return glm's coefficients and covariance, by plain iteratively reweighted least squares."""
    beta = np.zeros(design.shape[1])
    for _ in range(30):
        chance = special.expit(design @ beta)
        covariance = np.linalg.inv(design.T @ (design * (chance * (1 - chance))[:, None]))
        beta = beta + covariance @ design.T @ (ones - chance)
    return beta, covariance


def with_intercept_at(data, node):
    design = np.array(data, dtype=float)
    design[:, node] = 1
    return design


def is_separated(design, spins):
    """Whether some direction improves a row and harms none, by linear programming."""
    signed = design * spins[:, None]
    return -optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun > 1e-7


def lasso_by_ebic(data01, node, gamma):
    """Return IsingFit's 0/1 slopes for one node, from the whole path, solved by L-BFGS-B on split coefficients."""
    others, y = np.delete(data01, node, axis=1), data01[:, node]
    rows, count = others.shape
    z = (others - others.mean(axis=0)) / others.std(axis=0)

    def objective(point, penalty):
        margin = point[0] + z @ (point[1 : count + 1] - point[count + 1 :])
        residual = (special.expit(margin) - y) / rows
        loss = np.mean(np.logaddexp(0, margin) - y * margin)
        return loss + penalty * point[1:].sum(), np.r_[residual.sum(), penalty + residual @ z, penalty - residual @ z]

    point, path = np.r_[special.logit(y.mean()), np.zeros(2 * count)], []
    bounds = [(None, None)] + [(0, None)] * (2 * count)
    for penalty in np.abs(z.T @ (y - y.mean())).max() / rows * np.geomspace(1, 1e-2 if rows < count else 1e-4, 100):
        options = {"ftol": 0, "gtol": 1e-9}
        point = optimize.minimize(objective, point, (penalty,), jac=True, bounds=bounds, options=options).x
        slopes = point[1 : count + 1] - point[count + 1 :]
        slopes[np.abs(slopes) < 1e-7] = 0
        deviance = 2 * rows * objective(point, 0)[0]
        ebic = deviance + np.count_nonzero(slopes) * (np.log(rows) + 2 * gamma * np.log(count))
        path.append((ebic, deviance, slopes / others.std(axis=0)))
        if len(path) >= 5 and (path[-2][1] - deviance < 1e-5 * path[0][1] or deviance < 1e-3 * path[0][1]):
            break
    return np.insert(min(path, key=lambda step: step[0])[2], node, 0)


def gibbs(adjacency, field, chains, sweeps, rng):
    """Return independent chains' states after heat-bath sweeps, one node at a time."""
    generator = np.random.default_rng(rng)
    spins = generator.choice([-1.0, 1.0], (len(field), chains))
    for _ in range(sweeps):
        for node, (start, end) in enumerate(itertools.pairwise(adjacency.indptr)):
            local = field[node] + adjacency.data[start:end] @ spins[adjacency.indices[start:end]]
            spins[node] = np.where(generator.random(chains) < special.expit(2 * local), 1, -1)
    return spins.T
