"""Ising samplers beside dwave-samplers and mcising, which run on one thread; ours use the default threads.

dwave-samplers runs with Gibbs acceptance at a fixed β, and only the sampling time that it reports is counted, without
its set-up. Ours is the whole call. Costs are in nanoseconds a spin update unless a row says otherwise.
"""

from collections.abc import Iterator

import networkx as nx
import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

import mesa_sociallearn as sl
from mesa_sociallearn.ising.sampling import glauber
from mesa_sociallearn.ising.sampling.moves import Tempering, Wolff

from .harness import Row, best_times, real_graph

CRITICAL = np.arcsinh(1) / 2


def mixed(graph, strength=0.2):
    """Normal couplings and fields on a graph."""
    rng, upper = np.random.default_rng(0), sparse.triu(graph.adjacency, 1, format="csr")
    upper.data = rng.normal(0, strength, upper.nnz)
    return sl.IsingDistribution(upper + upper.T, field=rng.normal(0, 0.2, len(graph)))


def untuned() -> Iterator[tuple[str, sl.IsingDistribution]]:
    hubs = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(5000, 3, seed=0))
    yield "5,000 nodes with hubs", sl.IsingDistribution(hubs, 0.08, 0.02)
    yield "star of 5,000", sl.IsingDistribution(sl.star(5000), 0.3)
    yield "chain of 10,000", sl.IsingDistribution(sl.lattice(1, 10_000), 1.0, 0.05)
    yield "K300, hot", mixed(sl.random_graph(300, 1.0), 0.03)
    yield "K300, frozen", sl.IsingDistribution(sl.random_graph(300, 1.0), 0.05)
    if path := real_graph("Wiki-Vote.txt"):
        votes = sl.read_graph(path, direction="listens")
        yield "Wiki-Vote", sl.IsingDistribution(votes, 0.01, 0.02)


def dwave(distribution, sweeps, chains=1):
    """Nanoseconds an update, best of two."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    upper = sparse.triu(distribution.coupling, format="coo")
    model = dimod.BQM.from_numpy_vectors(-distribution.field, (upper.row, upper.col, -upper.data), 0, "SPIN")
    options = {"beta_range": (1, 1), "proposal_acceptance_criteria": "Gibbs", "num_sweeps": sweeps, "num_reads": chains}
    runs = (SimulatedAnnealingSampler().sample(model, **options).info["timing"]["sampling_ns"] for _ in range(2))
    return min(runs) / (sweeps * chains * len(distribution.nodes))


def per_update(call, updates, repeats=3):
    return 1e9 * best_times(call, repeats=repeats)[0] / updates


def evolve(distribution, sweeps, chains, method="glauber", repeats=3):
    updates = sweeps * chains * len(distribution.nodes)
    return per_update(lambda: distribution.evolve(sweeps, chains, method), updates, repeats)


def run(distribution, sweeps, **options):
    model = sl.SpinModel(distribution, **{"collect_every": None, **options})
    return per_update(lambda: model.run(sweeps), sweeps * len(model.nodes))


def numpy_swendsen_wang(distribution, sweeps):
    """Nanoseconds a spin, for the textbook move on SciPy's connected components."""
    upper, rng = sparse.triu(distribution.coupling, format="coo"), np.random.default_rng(0)
    chances, count = np.sign(upper.data) * -np.expm1(-2 * abs(upper.data)), len(distribution.nodes)

    def call():
        spins = rng.choice([-1, 1], count)
        for _ in range(sweeps):
            bonds = rng.random(upper.nnz) < chances * spins[upper.row] * spins[upper.col]
            graph = sparse.csr_array((chances[bonds], (upper.row[bonds], upper.col[bonds])), upper.shape)
            labels = connected_components(graph, directed=False)[1]
            keep = special.expit(2 * np.bincount(labels, distribution.field * spins))
            spins *= np.where(rng.random(len(keep)) < keep, 1, -1)[labels]

    return per_update(call, sweeps * count, repeats=1)


def bench_glauber() -> Iterator[Row]:
    """Glauber sweeps with nothing collected."""
    cases = {"64 × 64 torus": sl.IsingDistribution(sl.torus(64), CRITICAL)}
    cases["G(10,000, degree 10)"] = mixed(sl.random_graph(10_000, degree=10, rng=0))
    for name, distribution in cases.items():
        sweeps = 4_000_000 // len(distribution.nodes)
        theirs = dwave(distribution, sweeps)
        yield Row(f"{name}, one chain, evolve", evolve(distribution, sweeps, 1), "dwave-samplers", theirs, "ns", 2.5)
        yield Row(f"{name}, SpinModel.run", run(distribution, sweeps), "dwave-samplers", theirs, "ns", 2.5)
        yield Row(f"{name}, 64 chains", evolve(distribution, sweeps // 2, 64), "dwave-samplers", theirs, "ns", 15)
    small = mixed(sl.random_graph(50, degree=10, rng=0))
    yield Row(
        "10,000 chains of 50 nodes", evolve(small, 100, 10_000), "dwave-samplers", dwave(small, 100, 1000), "ns", 15
    )


def bench_floor() -> Iterator[Row]:
    """64 chains on one thread, against the floor: drawing one logistic number an update, plus one multiply-add for
    each neighbour at the rate reached on a dense graph. A ratio of 1 would be the floor itself."""
    with sl.use_threads(1):
        positions, thresholds = np.empty(4096, np.uint32), np.empty(4096)
        noise = per_update(lambda: glauber.plan_sweep(np.uint64(1), 0, False, positions, thresholds), 4096, 200)
        edge = (evolve(mixed(sl.random_graph(201, 1.0)), 200, 64) - noise) / 200
        for name, graph in (("64 × 64 torus", sl.torus(64)), ("G(10,000)", sl.random_graph(10_000, degree=10, rng=0))):
            floor = noise + edge * graph.adjacency.nnz / len(graph)
            yield Row(name, evolve(mixed(graph), 200, 64), f"noise {noise:.2f} + edges", floor, "ns")


def bench_lattice() -> Iterator[Row]:
    """The critical 64 × 64 torus with 64 chains, beside a sampler that is written for lattices."""
    from mcising._core import IsingSimulation

    torus = sl.IsingDistribution(sl.torus(64), CRITICAL)
    for method, peer, sweeps, target in (
        ("glauber", "metropolis", 500, 2),
        ("swendsen-wang", "swendsen_wang", 60, 1.5),
    ):
        simulation = IsingSimulation(64, CRITICAL, 0, 0, 0, 0, peer)
        theirs = per_update(lambda: simulation.sweep(500, temperature=1.0), 500 * 4096)  # noqa: B023
        yield Row(method, evolve(torus, sweeps, 64, method), f"mcising {peer}", theirs, "ns", target)
    # Their sweep is one cluster, and ours a fixed number, so both are timed by the cluster.
    simulation, clusters = IsingSimulation(64, CRITICAL, 0, 0, 0, 0, "wolff"), Wolff(torus._free).moves
    start = torus.evolve(50, 64, "swendsen-wang")
    ours = per_update(lambda: torus.evolve(30, 64, "wolff", start=start), 30 * 64 * clusters) / 1000
    theirs = per_update(lambda: simulation.sweep(1000, temperature=1.0), 1000) / 1000
    yield Row("wolff", ours, "mcising wolff", theirs, "µs a cluster")


def bench_untuned() -> Iterator[Row]:
    """Every method on graphs that nothing was tuned on. Tempering is counted for each replica."""
    for name, distribution in untuned():
        sweeps = max(8_000_000 // (4 * len(distribution.nodes) + distribution.coupling.nnz), 100)
        single, cluster = dwave(distribution, sweeps), numpy_swendsen_wang(distribution, sweeps // 4)
        rungs = Tempering(distribution._free).replicas
        for method, chains, length, share in (
            ("glauber", 1, sweeps, 1),
            ("glauber", 64, sweeps // 2, 1),
            ("glauber-random", 2, sweeps, 1),
            ("tempering", 64, max(sweeps // rungs, 10), rungs),
        ):
            ours = evolve(distribution, length, chains, method, 2) / share
            yield Row(f"{name}: {method} × {chains}", ours, "dwave-samplers", single, "ns")
        for method in ("swendsen-wang", "wolff"):
            ours = evolve(distribution, sweeps, 2, method, 2)
            yield Row(f"{name}: {method} × 2", ours, "Swendsen–Wang in SciPy", cluster, "ns")


def bench_sample() -> Iterator[Row]:
    """1,000 draws from `sample`, with its search and diagnostics, beside 1,000 dwave-samplers reads of 100 sweeps,
    which are unchecked and, below the transition, wrong."""
    cases = {
        "K20": sl.IsingDistribution(sl.random_graph(20, 1.0), 0.3, 0.1),
        "K60": sl.IsingDistribution(sl.random_graph(60, 1.0), 0.3, 0.1),
        "critical 64 × 64 torus": sl.IsingDistribution(sl.torus(64), CRITICAL),
    }
    for name, distribution in (*cases.items(), *untuned()):
        theirs = dwave(distribution, 100, 4) * 1e-4 * len(distribution.nodes)
        (ours,) = best_times(lambda: distribution.sample(1000, rng=0), repeats=1, warm_up=len(distribution.nodes) < 400)  # noqa: B023
        yield Row(name, ours, "dwave-samplers, scaled from 4 reads", theirs)


def bench_model() -> Iterator[Row]:
    """`SpinModel` on a 32 × 32 torus through each door, beside a plain Mesa model with one method call an update."""
    import math

    import mesa

    class Plain(mesa.Agent):
        spin = 1

        def step(self):
            local = 0.4 * sum(other.spin for other in self.neighbours)
            self.spin = 1 if self.random.random() * (1 + math.exp(-2 * local)) < 1 else -1

    class Custom(sl.SpinAgent):
        def update(self):
            return super().update()

    graph, plain = sl.torus(32), mesa.Model(rng=0)
    agents = [Plain(plain) for _ in graph.nodes]
    for agent, neighbours in zip(agents, graph.adjacency.tolil().rows, strict=True):
        agent.neighbours = [agents[row] for row in neighbours]
    theirs = per_update(lambda: plain.agents.do("step"), 1024, repeats=20)
    torus = sl.IsingDistribution(graph, 0.4)
    model = sl.SpinModel(torus)

    def anneal():
        model.temperature *= 0.999
        model.step()

    for name, ours in {
        "run, collecting": run(torus, 1000, collect_every=1),
        "step, collecting": per_update(model.step, 1024, repeats=200),
        "step, changing the temperature": per_update(anneal, 1024, repeats=200),
        "run, 1% custom agents": run(torus, 100, agent_class=dict.fromkeys(range(0, 1000, 100), Custom)),
        "run, all custom agents": run(torus, 10, agent_class=Custom),
    }.items():
        yield Row(name, ours, "plain Mesa, not collecting", theirs, "ns")


def bench_exact() -> Iterator[Row]:
    """The partition function and all moments of 20 nodes, beside NumPy on the table of all states."""
    distribution = mixed(sl.random_graph(20, 0.5, rng=0))
    coupling = distribution.coupling.toarray()

    def table():
        states = 2.0 * (np.arange(2**20)[:, None] >> np.arange(20) & 1) - 1
        chances = special.softmax(states @ distribution.field + np.einsum("ij,ij->i", states @ coupling, states) / 2)
        return chances @ states, (chances * states.T) @ states

    ours, theirs = best_times(lambda: distribution.exact().correlations, table, repeats=1)
    yield Row("exact, 20 nodes", ours, "NumPy", theirs)
