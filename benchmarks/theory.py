"""Predictions, forecasts and inference, beside simulating and beside plain SciPy."""

import functools
import itertools
import time

import networkx as nx
import numpy as np
import psutil
from scipy import integrate, sparse, stats
from scipy.sparse import linalg

import mesa_sociallearn as sl

from .baselines import random_matrix
from .harness import Row, best_times, real_graph
from .plan_baselines import greedy_recruits

MEANS = np.arange(5.0)


def with_senders(matrix, count):
    """The same edges, but the first agents listen to nobody."""
    return sparse.csc_array(matrix.multiply(np.arange(matrix.shape[0]) >= count))


def path(agents):
    """A two-way chain between a sender at each end."""
    inner = np.ones(agents - 2)
    return sparse.diags_array([np.r_[inner, 0], np.r_[0, inner]], offsets=[1, -1])


def small_world(agents):
    """A directed ring with 10 sources each, 1% of them rewired."""
    rng, listeners = np.random.default_rng(0), np.repeat(np.arange(agents), 10)
    sources = (listeners - np.tile(np.arange(1, 11), agents)) % agents
    sources = np.where(rng.random(len(sources)) < 0.01, rng.integers(agents, size=len(sources)), sources)
    return sparse.csc_array((np.ones(len(sources)), (sources, listeners)), (agents, agents))


def model_on(matrix, likelihood=None, **options):
    likelihood = likelihood or sl.Gaussian(MEANS)
    truth = np.random.default_rng(0).integers(likelihood.shape[-1], size=matrix.shape[0])
    return sl.SocialLearningModel(matrix, likelihood, truth, weights="edges", collect_every=None, rng=0, **options)


def beside_steps(case, model, target=None):
    predicting, running = best_times(model.predict, lambda: model.run(100), repeats=2)
    return Row(case, predicting, "1,000 simulated steps", 10 * running, target=target)


def bench_predict():
    """`predict()` with 5 Gaussian hypotheses and random truths, beside ten times `run(100)` on the same model."""
    agents = 100_000
    random = random_matrix(agents)
    lattice = linalg.LaplacianNd((316, 316)).tosparse().maximum(0).astype(float)
    targeted = {
        "10 random sources each, one sender": random,
        "the same, 20 senders": with_senders(random, 20),
        "the same, 10,000 senders": with_senders(random, 10_000),
        "a one-way chain": sparse.eye_array(agents, k=1),
        "a two-way chain between two senders": path(agents),
    }
    others = {
        "an undirected lattice": lattice,
        "a lattice with 20 senders": with_senders(lattice, 20),
        "a small world with 20 senders": with_senders(small_world(agents), 20),
    }
    for name, matrix in (targeted | others).items():
        yield beside_steps(f"100,000 agents: {name}", model_on(matrix), 1 if name in targeted else None)
    for name in ("polblogs.mtx", "Wiki-Vote.txt"):
        if file := real_graph(name):
            yield beside_steps(name, model_on(sl.read_graph(file, "listens").adjacency))
    matrix = with_senders(random_matrix(10_000), 1000)
    yield beside_steps("10,000 agents, 1,000 senders", model_on(matrix))
    yield beside_steps("the same, 100 hypotheses", model_on(matrix, sl.Gaussian(np.arange(100.0))))


def bench_million():
    """A million agents with ten million edges and 1,000 senders: built, run for 10 steps and predicted."""
    import resource

    model = model_on(with_senders(random_matrix(1_000_000), 1000))
    (running,) = best_times(lambda: model.run(5), repeats=1)
    start = time.perf_counter()
    model.predict()
    yield Row("predict", time.perf_counter() - start, "1,000 simulated steps", 200 * running)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1024 if psutil.LINUX else 1)
    yield Row("Peak memory of the process", peak / 1e9, "the budget", 3, "GB", target=1)


def direct_shares(matrix, senders):
    receiving = sparse.eye_array(matrix.shape[0] - senders, format="csc") - matrix[senders:, senders:]
    return matrix[:senders, senders:] @ linalg.spsolve(receiving, np.ones(receiving.shape[0]))


def bench_graphs():
    """Senders, their shares, and divergences by quadrature, beside the usual NetworkX and SciPy calls."""
    for agents in (10_000, 100_000):
        graph = sl.weak_graph({"a": 100, "b": 100}, {"c": agents - 200}, {("a", "c"): 0.1, ("b", "c"): 0.2}, rng=0)
        theirs = functools.partial(nx.condensation, graph.to_networkx())
        ours, theirs = best_times(lambda graph=graph: sl.structure(graph).senders, theirs, repeats=1, warm_up=False)
        yield Row(f"structure, {agents:,} agents", ours, "networkx.condensation", theirs)
    for agents in (300, 3000):
        matrix = sl.combination_matrix(with_senders(random_matrix(agents), 30), "edges")
        ours, theirs = best_times(
            lambda matrix=matrix: sl.network_limit(matrix).shares(),
            functools.partial(direct_shares, matrix, 30),
            repeats=1,
        )
        yield Row(f"Senders' shares, {agents:,} agents", ours, "spsolve, senders known", theirs)
    centres = np.random.default_rng(0).normal(size=(200, 5))
    model = sl.SocialLearningModel(np.eye(200), stats.t(4, centres), truth=0)

    def integrand(x):
        log_density = stats.t.logpdf(x, 4, centres)
        return np.exp(log_density[:, :1]) * (log_density[:, :1] - log_density)

    ours, theirs = best_times(model.predict, lambda: integrate.quad_vec(integrand, -np.inf, np.inf, epsrel=1e-10))
    yield Row("predict, 200 senders with their own Student likelihoods", ours, "quad_vec, divergences only", theirs)


def bench_forecast():
    """`forecast([10, 100])` beside 20,000 reduced runs of 100 steps, timed on fewer runs and scaled."""
    cases = {"10 agents": (10, False, None), "1,000 agents": (1000, False, None)}
    cases |= {"1,000 agents with their own means": (1000, True, None), "10 of 100,000 agents": (100_000, False, 10)}
    for case, (agents, own, chosen) in cases.items():
        means = MEANS + own * np.random.default_rng(0).normal(0, 0.3, (agents, 5))
        model = model_on(with_senders(random_matrix(agents), agents // 5), sl.Gaussian(means))
        runs = min(20_000, 2_000_000 // agents // 5)
        ours, theirs = best_times(
            functools.partial(model.forecast, [10, 100], agents=chosen and range(agents - chosen, agents)),
            functools.partial(model.simulate, 100, runs, every=[10, 100], reduce=True),
            repeats=1,
        )
        yield Row(case, ours, "simulate, 20,000 runs", theirs * 20_000 / runs)


def bench_influence():
    """`infer_influence` for every receiver of three senders, beside the authors' pseudo-inverse for each in turn."""
    means = {"a": [0, 1, 2], "b": [1, 0, 1], "c": [2, 0, 1], "all": [0, 1, 2]}
    divergence = np.array([means[sender] for sender in "abc"]) ** 2 / 2
    for receivers in (1000, 10_000):
        graph = sl.weak_graph(dict.fromkeys("abc", 4), {"all": receivers}, {(s, "all"): 0.1 for s in "abc"}, rng=0)
        likelihood = {group: sl.Gaussian(values) for group, values in means.items()}
        model = sl.SocialLearningModel(graph, likelihood, sl.Gaussian(0), collect_every=None, rng=0)
        model.run(1000)

        def one_by_one(model=model):
            for row in model.log_beliefs[12:]:
                system = np.vstack([(divergence[:, [row.argmax()]] - divergence).T, np.ones(3)])
                np.linalg.pinv(system) @ np.r_[row / 1000, 1]

        ours, theirs = best_times(functools.partial(sl.infer_influence, model), one_by_one, repeats=2)
        yield Row(f"{receivers:,} receivers", ours, "pinv, with no bounds or intervals", theirs)


def bench_horizon():
    """`model.influence()` at 20 steps, beside the bare loop in SciPy."""
    for agents in (10_000, 1_000_000):
        matrix = sl.combination_matrix(with_senders(random_matrix(agents), 1000), "edges")
        model = sl.SocialLearningModel(matrix, sl.Gaussian([0, 1]), 0, collect_every=None)

        def by_hand(matrix=matrix):
            mass, total = np.full(matrix.shape[0], 1 / matrix.shape[0]), 0
            for _ in range(20):
                total += (mass := matrix @ mass) / 20
            return total

        ours, theirs = best_times(model.influence, by_hand, repeats=2, warm_up=False)
        yield Row(f"model.influence, {agents:,} agents", ours, "20 SciPy products, with no labels", theirs)


def bench_plans():
    """Plans on the political blogs, beside exhaustive greedy in NumPy and beside the allowed calls of `predict`."""
    if not (file := real_graph("polblogs.gml")):
        return
    graph = sl.read_graph(file, "listens")
    model = sl.SocialLearningModel(graph, sl.Gaussian([-1, 0, 1]), 2 * np.array(graph.attributes["value"]))

    def greedy():
        found = model.predict()
        return greedy_recruits(model.matrix, found.divergence, np.array([0, 0.5, 2]), found.structure.sender_of, 0, 10)

    ours, theirs, predicting = best_times(lambda: model.plan(0, 10), greedy, model.predict)
    yield Row(
        f"10 recruits, winning {model.plan(0, 10).after:,}", ours, f"greedy, winning {greedy():,}", theirs, target=5
    )
    for action, horizon in itertools.product(("link", "cut"), (None, 20)):
        (ours,) = best_times(functools.partial(model.plan, 0, 20, action, horizon), repeats=1, warm_up=False)
        yield Row(f"20 {action}s, horizon {horizon}", ours, "200 calls of predict", 200 * predicting, target=1)


def bench_large_plans():
    """Ten recruits among 100,000 agents with 10 sources each and 3 hypotheses, beside 100 calls of `predict`."""
    for senders, horizon in ((20, None), (10_000, None), (10_000, 20)):
        model = model_on(with_senders(random_matrix(100_000), senders), sl.Gaussian(MEANS[:3]))
        (predicting,) = best_times(model.predict, repeats=1)
        (ours,) = best_times(functools.partial(model.plan, 0, 10, horizon=horizon), repeats=1, warm_up=False)
        yield Row(f"{senders:,} senders, horizon {horizon}", ours, "100 calls of predict", 100 * predicting, target=1)
