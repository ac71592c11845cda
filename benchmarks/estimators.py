"""The three estimation problems, beside scikit-learn and NumPy."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import mesa_sociallearn as sl

from .harness import Row, best_times, peak_megabytes


def _samples(nodes: int, rows: int, degree: float = 4, coupling: float = 0.2, field: float = 0.0) -> np.ndarray:
    graph = sl.random_graph(nodes, degree=degree, rng=0)
    return sl.IsingDistribution(graph, coupling, field).evolve(40, chains=rows, rng=0)


@threadpool_limits.wrap(limits=1)
def _sklearn_loop(spins: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
    """Return the node-wise coefficients on the ±1 scale, with the intercepts on the diagonal."""
    data = spins.astype(float)
    nodewise = np.empty((data.shape[1],) * 2)
    for node in range(data.shape[1]):
        model = LogisticRegression(C=np.inf, tol=tolerance, max_iter=1000).fit(np.delete(data, node, 1), data[:, node])
        nodewise[node] = np.insert(model.coef_[0], node, model.intercept_[0]) / 2
    return nodewise


def bench_nodewise() -> Iterator[Row]:
    """`fit_ising` against a loop of unpenalised `LogisticRegression` (lbfgs, tol=1e-6).

    The loop runs on one BLAS thread, which is its fastest setting here. The two logistic fits are checked to agree to
    1e-3; ours is the more exact. Memory is the peak that the call allocates.
    """
    cases = {
        "100 × 20,000": (_samples(100, 20_000), 10, 0.5),
        "20 × 5,000": (_samples(20, 5_000), 5, None),
        "17 × 400": (_samples(17, 400, coupling=0.15), None, None),
        "40 × 5,000, dense and cold": (_samples(40, 5_000, degree=30, coupling=0.045), None, None),
        "30 × 10,000, rare items": (_samples(30, 10_000, field=-0.5), None, None),
    }
    sl.fit_ising(cases["17 × 400"][0])
    for name, (spins, logistic_target, lasso_target) in cases.items():
        answers = {}
        logistic, lasso, loop = best_times(
            lambda: answers.update(ours=sl.fit_ising(spins, "logistic").nodewise.to_numpy()),  # noqa: B023
            lambda: sl.fit_ising(spins),  # noqa: B023
            lambda: answers.update(theirs=_sklearn_loop(spins)),  # noqa: B023
            repeats=2 if spins.size > 10**6 else 3,
            warm_up=False,
        )
        np.testing.assert_allclose(answers["ours"], answers["theirs"], atol=1e-3)
        yield Row(f"logistic, {name}", logistic, "scikit-learn loop", loop, target=logistic_target)
        yield Row(f"lasso path and EBIC, {name}", lasso, "the same unpenalised loop", loop, target=lasso_target)
    peak = peak_megabytes(lambda: sl.fit_ising(cases["100 × 20,000"][0]))
    yield Row("lasso memory, 100 × 20,000", peak, "the budget", 500, "MB", 1)


def _numpy_sparsitron(spins: np.ndarray, width: float) -> np.ndarray:
    """One pass of the multiplicative weights, for all nodes at once, with no fields."""
    rows, nodes = spins.shape
    up, down = 1 - np.eye(nodes), 1 - np.eye(nodes)
    rate = np.log1p(np.sqrt(np.log(2 * nodes + 1) / rows))
    for row in spins.astype(float):
        margin = width * ((up - down) @ row) / (1 + (up + down).sum(axis=1))
        factor = np.exp(np.outer(rate * (row - np.tanh(margin)) / 4, row))
        up *= factor
        down /= factor
    return up - down


def bench_other_fits() -> Iterator[Row]:
    """The Sparsitron against NumPy over all nodes at once, and the bootstrap against the loop."""
    some, small = _samples(50, 5_000), _samples(17, 400, coupling=0.15)
    ours, theirs = best_times(
        lambda: sl.fit_ising(some, "sparsitron", width=2), lambda: _numpy_sparsitron(some[:4_000], 2)
    )
    yield Row("sparsitron, 50 × 5,000", ours, "NumPy, with no choice of iterate", theirs)
    fit = sl.fit_ising(small)
    ours, theirs = best_times(lambda: fit.bootstrap(100, rng=0), lambda: _sklearn_loop(small), repeats=2)
    yield Row("lasso bootstrap, 17 × 400, a replicate", ours / 100, "one scikit-learn loop", theirs)


def _one_sample(nodes: int) -> tuple[sl.Graph, np.ndarray, np.ndarray]:
    graph = sl.random_graph(nodes, degree=10, rng=0)
    features = np.random.default_rng(0).normal(size=(nodes, 3))
    spins = sl.IsingDistribution(graph, 0.05, features @ [0.3, -0.2, 0.1]).evolve(10, rng=0)[0]
    return graph, spins, features


def bench_network_logit() -> Iterator[Row]:
    """`fit_network_logit` (degree 10, 3 features), against `LogisticRegression` with no adjustment and no errors."""
    times = {}
    for nodes in (1_000, 100_000, 1_000_000):
        graph, spins, features = data = _one_sample(nodes)

        def by_hand(graph: sl.Graph = graph, spins: np.ndarray = spins, features: np.ndarray = features) -> None:
            LogisticRegression(C=np.inf, tol=1e-8).fit(np.column_stack([features, graph.adjacency @ spins]), spins)

        times[nodes], theirs = best_times(lambda data=data: sl.fit_network_logit(*data), by_hand, repeats=2)
        yield Row(f"{nodes:,} nodes", times[nodes], "scikit-learn, estimates only", theirs)
    groups = np.random.default_rng(1).integers(1000, size=len(spins))
    grouped, plain = best_times(
        lambda: sl.fit_network_logit(*data, groups=groups), lambda: sl.fit_network_logit(*data, adjust=False), repeats=2
    )
    yield Row("1,000,000 nodes, adjust=False", plain, "scikit-learn, estimates only", theirs)
    yield Row("1,000,000 nodes in 1,000 groups", grouped, "3 × adjust=False with no groups", 3 * plain, target=1)
    yield Row("1,000,000 nodes, growth", times[1_000_000], "10 × its time at 100,000", 10 * times[100_000])
    yield Row(
        "1,000,000 nodes, memory", peak_megabytes(lambda: sl.fit_network_logit(*data)), "the budget", 2000, "MB", 1
    )


def _numpy_permutations(graph: sl.Graph, spins: np.ndarray, count: int) -> np.ndarray:
    edges = sparse.triu(graph.adjacency, format="csr").astype(np.float32)
    generator, stack = np.random.default_rng(0), np.tile(spins.astype(np.float32), (100, 1))
    blocks = (np.ascontiguousarray(generator.permuted(stack, axis=1).T) for _ in range(count // 100))
    return np.concatenate([np.einsum("ij,ij->j", block, edges @ block) for block in blocks])


def bench_sign() -> Iterator[Row]:
    """`sign_test` with 2,000 permutations at degree 10, against NumPy with 100 permutations in each sparse product."""
    for nodes in (200, 2_000, 20_000):
        graph, spins, _ = _one_sample(nodes)
        ours, theirs = best_times(
            lambda: sl.sign_test(spins, graph, rng=0, permutations=2_000),  # noqa: B023
            lambda: _numpy_permutations(graph, spins, 2_000),  # noqa: B023
            repeats=2,
        )
        yield Row(f"{nodes:,} nodes", ours, "NumPy", theirs)
