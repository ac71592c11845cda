"""Social learning through each of its interfaces. Unless a case says otherwise: 10 sources, 5 Gaussian hypotheses."""

import gc
import itertools
from functools import partial

import mesa
import numba
import numpy as np
from scipy import sparse, stats

import mesa_sociallearn as sl
from mesa_sociallearn.core.noise import bits, normal

from . import baselines, rule_baselines
from .harness import Row, best_times, real_graph

MEANS, TRUTH = np.arange(5.0), 2
UNIT = "ns an agent-step"


def build(matrix, means=MEANS, **options):
    options = {"likelihood": sl.Gaussian(means), "truth": min(TRUTH, len(means) - 1), "collect_every": None} | options
    return sl.SocialLearningModel(matrix, rng=0, **options)


def compare(case, ours, our_work, baseline, theirs, their_work=None, target=None, repeats=3):
    mine, other = best_times(ours, theirs, repeats=repeats)
    return Row(case, 1e9 * mine / our_work, baseline, 1e9 * other / (their_work or our_work), UNIT, target)


def against_tuned(case, matrix, means=MEANS, target=None, work=5_000_000):
    agents, model = matrix.shape[0], build(matrix, means)
    steps = min(max(work // agents, 8), 20_000)
    return compare(
        case,
        lambda: model.run(steps),
        agents * steps,
        "tuned NumPy",
        lambda: baselines.tuned_numpy(matrix, means, means[min(TRUTH, len(means) - 1)], steps),
        target=target,
    )


def against_per_agent(case, matrix, ours, steps, target=None):
    plain, agents = baselines.PerAgentModel(matrix, MEANS, TRUTH, rng=0), matrix.shape[0]
    turns = range(10_000 // agents)
    return compare(case, ours, agents * steps, "per-agent Mesa", lambda: [plain.step() for _ in turns], 10_000, target)


def textbook(matrix):
    baselines.textbook_numpy(matrix, lambda x: -0.5 * (x - MEANS) ** 2, lambda rng, n: rng.normal(2, 1, n), 100)


@numba.njit(error_model="numpy")
def _draw(streams, out, steps):
    for step in range(steps):
        for cell in range(len(out)):
            out[cell] += normal(bits(streams[cell], step))


def bench_run():
    """`model.run`, log-linear rule, default threads, nothing collected."""
    for agents in (10, 1000, 10_000, 100_000, 1_000_000):
        matrix = baselines.random_matrix(agents)
        yield against_tuned(f"{agents:,} agents", matrix, target=2, work=30_000_000)
    matrix = baselines.random_matrix(1000)
    model = build(matrix)
    yield against_per_agent("1,000 agents", matrix, lambda: model.run(2000), 2000, 500)
    yield compare("1,000 agents", lambda: model.run(2000), 2e6, "textbook NumPy", partial(textbook, matrix), 1e5)


def bench_floor():
    """`model.run` on one thread, against the floor. A ratio of 1 would be the floor itself.

    That is one normal draw an agent, plus a multiply-add for each edge at the rate reached on a complete graph.
    """
    streams, draws = np.arange(1000, dtype=np.uint64), np.zeros(1000)
    noise = best_times(lambda: _draw(streams, draws, 1000))[0] / 1e6
    with sl.use_threads(1):
        dense = build(baselines.random_matrix(200, 200))
        edge = best_times(lambda: dense.run(1000))[0] / (1000 * 200**2)
        for agents in (1000, 100_000):
            model = build(baselines.random_matrix(agents))
            ours = best_times(partial(model.run, 10**7 // agents))[0] / 1e7
            yield Row(
                f"{agents:,} agents", 1e9 * ours, f"noise {1e9 * noise:.2f} + edges", 1e9 * (noise + 10 * edge), UNIT
            )


def bench_shapes():
    """`model.run` on graphs and numbers of hypotheses that differ from the headline's."""
    size, rng = 20_000, np.random.default_rng(0)
    # Popularity follows Zipf's law, so that a few hubs reach most agents, and one agent listens to everyone.
    speakers = np.append((size ** rng.random(8 * size)).astype(int) - 1, np.arange(size))
    audience = np.append(rng.integers(size, size=8 * size), np.zeros(size, int))
    hubs = sl.combination_matrix(sparse.csr_array((np.ones(9 * size), (speakers, audience))), "uniform")
    chain = sl.combination_matrix(sparse.eye_array(size, k=1), "uniform")
    for name in ("polblogs.mtx", "Wiki-Vote.txt"):
        if path := real_graph(name):
            yield against_tuned(name, sl.combination_matrix(sl.read_graph(path, "listens")))
    yield against_tuned("hubs, 20,000 agents", hubs)
    yield against_tuned("one chain, 20,000 agents", chain)
    yield against_tuned("complete graph, 500 agents", baselines.random_matrix(500, 500), work=200_000)
    for count in (2, 10, 100):
        means = np.linspace(0, 4, count)
        yield against_tuned(f"{count} hypotheses, 3,000 agents", baselines.random_matrix(3000), means, work=600_000)


class Doubter(sl.LearningAgent):
    def update(self, observation):
        return 0.5 * super().update(observation)


class Doubting(sl.Rule):
    def update(self, log_belief, log_likelihood):
        return 0.5 * (log_belief + log_likelihood)


def first_run(matrix, steps, collect_every):
    """Time a new model's run, after the last one's memory has gone back to the system."""
    gc.collect()
    model = build(matrix, collect_every=collect_every)
    model.step()
    return best_times(lambda: model.run(steps), repeats=1, warm_up=False)[0]


def bench_interfaces():
    """Other ways to step a model of 1,000 agents, and to read what it collected."""
    matrix = baselines.random_matrix(1000)
    for agents, steps in ((10, 20_000), (1000, 2000), (100_000, 30)):
        sized = baselines.random_matrix(agents)
        costs = [[first_run(sized, steps, every) for every in (1, None)] for _ in range(5)]
        collecting, silent = 1e9 * np.min(costs, axis=0) / (agents * steps)
        yield Row(f"collecting every step, {agents:,} agents", collecting, "collecting nothing", silent, UNIT, 0.5)
    for agents in (10, 1000):
        sized = baselines.random_matrix(agents)
        model = build(sized, collect_every=1)
        yield against_per_agent(
            f"`step()` in a loop, collecting, {agents:,} agents",
            sized,
            lambda m=model: [m.step() for _ in range(500)],
            500,
        )
    for share, target in ((1, 20), (100, None)):
        model = build(matrix, agent_class=dict.fromkeys(range(10 * share), Doubter))
        steps = 100 // share + 1
        yield against_per_agent(f"{share}% override `update`", matrix, lambda m=model, n=steps: m.run(n), steps, target)
    own = build(matrix, rule=Doubting())
    yield compare("a `Rule` of one's own", lambda: own.run(100), 100_000, "textbook NumPy", partial(textbook, matrix))

    def ours():
        model = build(matrix, collect_every=1)
        model.run(200)
        model.datacollector.get_agent_vars_dataframe()

    plain = baselines.PerAgentModel(matrix, MEANS, TRUTH)

    def stock():
        collector = mesa.DataCollector(agent_reporters={"log_belief": lambda agent: agent.log_belief.copy()})
        for plain.steps in range(50):
            plain.time = plain.steps
            collector.collect(plain)
        collector.get_agent_vars_dataframe()

    yield compare("build, run and agent dataframe", ours, 200_000, "Mesa's collector alone", stock, 50_000)


def bench_rules():
    """Each rule at 1,000 agents, beside a vectorised NumPy version of it that may underflow where ours cannot."""
    matrix, steps = baselines.random_matrix(1000), 300
    for rule, version in rule_baselines.versions(matrix, MEANS, TRUTH):
        model = build(matrix, rule=rule)
        name = type(rule).__name__ + (f" ({rule.shared})" if isinstance(rule, sl.PartialSharing) else "")
        yield compare(name, lambda m=model: m.run(steps), 1000 * steps, "NumPy", lambda v=version: v(steps), target=2)


def bench_families():
    """Each likelihood family and stock option at 1,000 agents, beside NumPy with one sparse product a step."""
    matrix, steps = baselines.random_matrix(1000), 300
    pool, chances = baselines.listeners(matrix), np.linspace(0.3, 0.7, 5)
    table, student = np.log([1 - chances, chances]), stats.t(3, loc=MEANS)
    families = {
        "Laplace": (sl.Laplace(MEANS), lambda rng: -np.abs(rng.laplace(2, 1, 1000) - MEANS[:, None]).T),
        "Poisson": (sl.Poisson(MEANS + 1), lambda rng: np.outer(rng.poisson(3, 1000), np.log(MEANS + 1)) - MEANS),
        "Bernoulli": (sl.Bernoulli(chances), lambda rng: table.take(rng.random(1000) < 0.5, axis=0)),
        "SciPy's t": (student, lambda rng: student.logpdf(2 + rng.standard_t(3, (1000, 1)))),
    }

    def numpy_version(evidence):
        rng, state = np.random.default_rng(0), np.zeros((1000, 5))
        for _ in range(steps):
            state += evidence(rng)
            state = pool @ state

    for name, (likelihood, evidence) in families.items():
        model = build(matrix, likelihood=likelihood)
        yield compare(name, lambda m=model: m.run(steps), 1000 * steps, "NumPy", lambda e=evidence: numpy_version(e))
    options = {
        "5% stubborn, 5% forged": {"stubborn": range(50), "forged": dict.fromkeys(range(50, 100), sl.Gaussian(-MEANS))},
        "Markov truth": {"truth": sl.MarkovChain(0.9 * np.eye(5) + 0.02)},
        "10% of links lost": {"link_loss": 0.1},
    }
    for name, option in options.items():
        model = build(matrix, **option)
        yield compare(
            name,
            lambda m=model: m.run(steps),
            1000 * steps,
            "tuned NumPy without it",
            lambda: baselines.tuned_numpy(matrix, MEANS, TRUTH, steps),
        )


def bench_simulate():
    """`model.simulate` with default threads, beside tuned NumPy batched over the runs."""
    cases = ((10, 10_000, 200, 4), (30, 50_000, 40, None), (1000, 200, 100, None), (20_000, 10, 50, None))
    for (agents, runs, steps, target), reduce in itertools.product(cases, (False, True)):
        matrix = baselines.random_matrix(agents)
        model = build(matrix)
        yield compare(
            f"{agents:,} agents, {runs:,} runs, {steps} steps" + ", reduced" * reduce,
            lambda m=model, n=steps, r=runs, reduce=reduce: m.simulate(n, r, rng=0, reduce=reduce),
            agents * runs * steps,
            "batched NumPy",
            lambda m=matrix, n=steps, r=runs: baselines.batched_numpy(m, MEANS, TRUTH, n // 4, r),
            agents * runs * (steps // 4),
            None if reduce else target,
            repeats=2,
        )
