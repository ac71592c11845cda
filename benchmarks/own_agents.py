"""Agents with behaviour of their own. Unless a case says otherwise: 10 sources, 3 Gaussian hypotheses."""

import math
from functools import partial

import mesa
import numpy as np
from scipy import sparse

import mesa_sociallearn as sl

from . import baselines
from .harness import Row, best_times

MEANS, ALARM, FEAR = np.array([0.0, 0.3, 0.6]), 0.2, 0.9
UNIT = "ns an agent-step"


class Depositor(sl.LearningAgent):
    withdrawn = sl.Column(False)

    @sl.batched
    def observe(self):
        return super().observe() + self.model.queue

    @sl.batched
    def step(self):
        self.withdrawn |= self.belief[..., 1] > FEAR


class Bank(sl.SocialLearningModel):
    queue = 0.0

    def step(self):
        super().step()
        self.queue = ALARM * self.column("withdrawn").mean()


def learners(matrix, kind=sl.SocialLearningModel, **options):
    return kind(matrix, sl.Gaussian(MEANS), 0, collect_every=None, rng=0, **options)


def numpy_bank(matrix, steps, runs=1):
    """Log-ratios, with the runs along the last axis, and only the one belief that the model needs."""
    rng, pool, agents = np.random.default_rng(0), baselines.listeners(matrix), matrix.shape[0]
    slopes, offsets = MEANS[1:], MEANS[1:] ** 2 / 2
    ratios, withdrawn, queue = np.zeros((2, agents, runs)), np.zeros((agents, runs), bool), 0.0
    for _ in range(steps):
        seen = rng.standard_normal((agents, runs))
        seen += queue
        for ratio, slope, offset in zip(ratios, slopes, offsets, strict=True):
            ratio += slope * seen - offset
            ratio[:] = pool @ ratio
        withdrawn |= np.exp(-ratios[0]) + np.exp(ratios[1] - ratios[0]) < 1 / FEAR - 1
        queue = ALARM * withdrawn.mean(axis=0)
    return withdrawn


def compare(case, ours, baseline, theirs, work, target=None, their_work=None):
    mine, other = best_times(ours, theirs)
    return Row(case, 1e9 * mine / work, baseline, 1e9 * other / (their_work or work), UNIT, target)


def bench_batched():
    """The bank run, whose depositors have a batched `observe` and `step`, and whose model has a `step`."""
    for agents in (1000, 10_000, 100_000):
        matrix, steps = baselines.random_matrix(agents), 3_000_000 // max(agents, 3000)
        ours, theirs = (
            partial(learners(matrix, Bank, agent_class=Depositor).run, steps),
            partial(numpy_bank, matrix, steps),
        )
        yield compare(f"`run`, {agents:,} agents", ours, "tuned NumPy", theirs, agents * steps, 1.5)
    matrix = baselines.random_matrix(30)
    ours = partial(learners(matrix, Bank, agent_class=Depositor).simulate, 100, 2000, rng=0)
    theirs = partial(numpy_bank, matrix, 100, 2000)
    yield compare("`simulate`, 30 agents × 2,000 runs", ours, "tuned NumPy", theirs, 6e6, 1)


class Loyal(sl.SpinAgent):
    habit = sl.Column(0.0)

    @property
    @sl.batched
    def local_field(self):
        return super().local_field + self.habit

    @sl.batched
    def step(self):
        self.habit = 0.9 * self.habit + 0.02 * self.spin


def numpy_spins(colours, steps):
    """One sparse product for each colour. The nodes are numbered by colour, so a colour is a slice."""
    rng, count = np.random.default_rng(0), colours[-1][0].stop
    spins, habit = np.ones(count), np.zeros(count)
    for _ in range(steps):
        chance = rng.random(count)
        for own, coupling in colours:
            spins[own] = 2.0 * (chance[own] * (1 + np.exp(-2 * (coupling @ spins + habit[own]))) < 1) - 1
        habit = 0.9 * habit + 0.02 * spins
    return spins


def by_colour(model):
    order = np.array(model.sweep_order)
    coupling = sparse.csr_array(model.coupling[order][:, order])
    earlier, starts = sparse.tril(coupling, format="csr"), [0]
    for row in np.flatnonzero(np.diff(earlier.indptr)):
        if earlier.indices[earlier.indptr[row] : earlier.indptr[row + 1]].max() >= starts[-1]:
            starts.append(row)
    return [(slice(*ends), coupling[slice(*ends)]) for ends in zip(starts, [*starts[1:], len(order)], strict=True)]


def bench_spins():
    """Spin agents with a batched `local_field` and `step`, on a random graph of mean degree 6."""
    for agents in (1000, 10_000, 100_000):
        distribution, steps = (
            sl.IsingDistribution(sl.random_graph(agents, degree=6, rng=0), 0.15),
            3_000_000 // max(agents, 3000),
        )
        model = sl.SpinModel(distribution, Loyal, collect_every=None, rng=0)
        theirs = partial(numpy_spins, by_colour(model), steps)
        yield compare(f"{agents:,} agents", partial(model.run, steps), "tuned NumPy", theirs, agents * steps, 1)


OVERRIDES = {
    "observe": lambda self: sl.LearningAgent.observe(self) + 0.1,
    "update": lambda self, observation: sl.LearningAgent.update(self, min(observation, 1.0)),
    "combine": lambda self: 0.99 * sl.LearningAgent.combine(self),
    "step": lambda self: self.belief[1] > FEAR,
}


class Contrarian(sl.SpinAgent):
    def update(self):
        return -super().update()


class PlainContrarian(mesa.Agent):
    spin = 1

    def step(self):
        local = sum(coupling * other.spin for other, coupling in self.neighbours)
        self.spin = -1 if self.random.random() * (1 + math.exp(-2 * local)) < 1 else 1


def step_often(model, steps):
    for _ in range(steps):
        model.step()


def bench_one_at_a_time():
    """1,000 agents whose methods are not batched. With one such agent, the target is five stock steps."""
    matrix, torus = baselines.random_matrix(1000), sl.IsingDistribution(sl.torus(32), 0.4)
    stock, plain = learners(matrix), baselines.PerAgentModel(matrix, MEANS, 0.0, rng=0)
    for method, body in OVERRIDES.items():
        own = type("Own", (sl.LearningAgent,), {method: body})
        one = partial(learners(matrix, agent_class={0: own}).run, 1000)
        yield compare(f"One overrides `{method}`", one, "stock `step`", partial(step_often, stock, 1000), 1e6, 0.2)
        ours, theirs = partial(learners(matrix, agent_class=own).run, 5), partial(step_often, plain, 5)
        yield compare(f"All override `{method}`", ours, "plain Mesa", theirs, 5e3, 1)
    stock, one, everyone = (sl.SpinModel(torus, own, None, 0) for own in (sl.SpinAgent, {500: Contrarian}, Contrarian))
    yield compare(
        "One spin overrides `update`",
        partial(one.run, 1000),
        "stock `step`",
        partial(step_often, stock, 1000),
        1.024e6,
        0.2,
    )
    plain = mesa.Model(rng=0)
    agents = [PlainContrarian(plain) for _ in torus.nodes]
    for agent, rows in zip(agents, torus.coupling.tolil().rows, strict=True):
        agent.neighbours = [(agents[row], 0.4) for row in rows]

    def sweep_plain():
        for _ in range(50):
            plain.agents.do("step")

    yield compare("All spins override `update`", partial(everyone.run, 50), "plain Mesa", sweep_plain, 50 * 1024, 1)


def bench_copies():
    """`simulate` on 30 agents that all override `observe` one at a time: 400 runs of 50 steps, each on a copy."""
    own = type("Own", (sl.LearningAgent,), {"observe": OVERRIDES["observe"]})
    ours = partial(learners(baselines.random_matrix(30), agent_class=own).simulate, 50, 400, rng=0)
    yield compare("All cores", ours, "one core", sl.use_threads(1)(ours), 6e5)
