"""The models that must be the same through every door. A new argument or hook adds a line to ``CASES``."""

import functools

import mesa
import networkx as nx
import numpy as np
from scipy import stats

import mesa_sociallearn as sl
from tests.learning.test_listening import Wary, WaryTogether

RING, MEANS = nx.cycle_graph(6), [0.0, 0.6, 1.5]


def learners(kind=sl.SocialLearningModel, **options):
    """Return a builder. An option that is a class of rule or of data is made afresh for each model."""

    def build(rng):
        made = {name: options[name]() for name in ("rule", "observations") if isinstance(options.get(name), type)}
        defaults = {"graph": RING, "likelihood": sl.Gaussian(MEANS)} | (
            {} if "observations" in options else {"truth": 1}
        )
        return kind(**defaults | options | made, rng=rng)

    return build


def spins(kind=sl.SpinModel, **options):
    return lambda rng: kind(sl.IsingDistribution(sl.lattice(5), 0.3, 0.1, clamped={3: 1}), rng=rng, **options)


class Annealed(sl.Rule):
    calls = 0

    def update(self, log_belief, log_likelihood):
        self.calls += 1
        return log_belief + log_likelihood / self.calls


class Delayed(sl.Rule):
    last = None

    def share(self, log_intermediate):
        told, self.last = log_intermediate if self.last is None else self.last, log_intermediate
        return told


class Noisy(sl.Linear):
    def combine(self, log_shared, matrix):
        return super().combine(log_shared, matrix) + self.rng.normal(size=log_shared.shape) / self.step


class OwnNoise(sl.Rule):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def share(self, log_intermediate):
        return log_intermediate + self.rng.normal(size=log_intermediate.shape)


class Censoring(sl.Rule):
    """Rules out the first hypothesis in some runs, and in others never."""

    def share(self, log_intermediate):
        log_intermediate[log_intermediate[:, 0] < -5, 0] = -np.inf
        return log_intermediate


class Drifting:
    level = 0.0

    def __call__(self, rng, step):
        self.level += rng.normal()
        return self.level + rng.normal(size=6)


def sensors(rng, step):
    return rng.normal(step / 10, size=6)


class Restless(sl.LearningAgent):
    mood = 0.0

    def observe(self):
        return super().observe() + self.mood

    def step(self):
        self.mood = self.mood / 2 + self.rng.random() - self.random.random()


class Sceptic(sl.LearningAgent):
    def update(self, observation):
        return super().update(np.clip(observation, -1, 1))


class Follower(sl.LearningAgent):
    def combine(self):
        return max((source.log_shared for source in self.sources), key=np.max)


class Shuffled(sl.SocialLearningModel):
    agent_order = "random"


class ByHand(sl.SocialLearningModel):
    agent_order = None

    def step(self):
        super().step()
        self.agents.shuffle_do("step")


class Stopping(sl.SocialLearningModel):
    def step(self):
        super().step()
        self.running = self.steps < 5


class Rewiring(sl.SocialLearningModel):
    def step(self):
        self.set_graph(nx.gnp_random_graph(6, 0.5, seed=self.steps))
        super().step()
        self.agent_at(0).belief = self.rng.dirichlet([1, 1, 1])


class Turnover(sl.SocialLearningModel):
    def step(self):
        super().step()
        self.agent_at(self.nodes[0]).remove()
        self.add_agent(10 + self.steps, self.nodes[:2])


class Nesting(sl.SocialLearningModel):
    def __init__(self, **options):
        super().__init__(**options)
        self.votes = sl.SpinModel(sl.IsingDistribution(nx.cycle_graph(40), 0.3), rng=self.rng)

    def step(self):
        super().step()
        self.votes.step()
        self.agent_at(0).log_belief += [0, 0, self.votes.spins @ np.sin(np.arange(40))]


class Pundit(mesa.Agent):
    reach = 0

    def step(self):
        self.reach += 1
        self.model.agent_at(1).log_belief += [self.reach, 0, 0]


class WithPundit(sl.SocialLearningModel):
    def __init__(self, **options):
        super().__init__(**options)
        Pundit(self)


class Contrarian(sl.SpinAgent):
    def update(self):
        return -super().update()


class Fickle(sl.SpinAgent):
    def step(self):
        if not self.clamped and self.random.random() < 0.2:
            self.spin = -self.spin


class Cooling(sl.SpinModel):
    agent_order = "random"

    def step(self):
        self.temperature *= 0.9
        super().step()
        self.running = self.steps < 6


class Depositor(sl.LearningAgent):
    withdrawn = sl.Column(False)

    @sl.batched
    def observe(self):
        return super().observe() + self.model.queue + self.source_mean("withdrawn")

    @sl.batched
    def step(self):
        self.withdrawn |= self.belief[..., 1] > 0.5


class Bank(sl.SocialLearningModel):
    queue = 0.0

    def step(self):
        super().step()
        self.queue = self.column("withdrawn").sum() / len(self.agents) + self.beliefs[:, 0].mean()


class Teller(sl.SocialLearningModel):
    queue = property(lambda self: self.column("withdrawn").mean())


class WaryBank(Bank):
    def step(self):
        super().step()
        if self.queue > 0.5:
            self.queue = self.rng.random()


class Dreamer(sl.LearningAgent):
    memory = sl.Column(np.zeros(3))

    def __init__(self, model, node):
        super().__init__(model, node)
        self.limit = 1 + node / 10

    @sl.batched
    def update(self, observation):
        return super().update(np.clip(observation, -self.limit, self.limit)) + self.memory

    @sl.batched
    def combine(self):
        return super().combine() + self.log_shared / 10

    @sl.batched
    def step(self):
        self.memory += self.rng.normal(self.belief, 0.1)
        self.log_belief = self.log_belief / 2


class Conformist(sl.LearningAgent):
    """Mixes its rows, so its runs cannot be taken together."""

    @sl.batched
    def observe(self):
        return super().observe() + self.belief[..., 1].mean()


class BatchedLate(sl.Linear):
    @sl.batched
    def share(self, log_intermediate):
        return log_intermediate + self.rng.normal(size=log_intermediate.shape) / self.step

    @sl.batched
    def combine(self, log_shared, matrix):
        return super().combine(log_shared, matrix) + matrix.T @ self.own_log_belief / 10


class Habitual(sl.SpinAgent):
    habit = sl.Column(0.0)

    @sl.batched
    def update(self):
        self.habit += self.rng.normal()
        return np.where(self.habit > 1, self.spin, super().update())


RECORDED = np.random.default_rng(0).normal(size=(20, 6))
recorded = functools.partial(learners, observations=RECORDED)

CASES = {
    "stock": learners(),
    "weights": learners(weights="metropolis"),
    "self_weight": learners(self_weight=0.8),
    "prior": learners(prior={0: [0.7, 0.2, 0.1]}),
    "stubborn": learners(stubborn=[2]),
    "forged": learners(forged={1: sl.Gaussian(MEANS[::-1])}),
    "link_loss": learners(link_loss=0.3),
    "bounded confidence": learners(trust=sl.BoundedConfidence(0.2)),
    "gossip": learners(gossip=True, link_loss=0.3),
    "activity": learners(activity=0.6),
    "batched trust": learners(agent_class=WaryTogether),
    "own trust": learners(agent_class=Wary),
    "linear": learners(rule=sl.Linear()),
    "scipy": learners(likelihood=stats.t(4, loc=MEANS)),
    "truth schedule": learners(truth=sl.Schedule({1: 0, 4: 2})),
    "truth chain": learners(truth=sl.MarkovChain(np.full((3, 3), 1 / 3))),
    "graph schedule": learners(graph=sl.Schedule({1: RING, 4: nx.star_graph(5)})),
    "recorded": recorded(),
    "function": learners(observations=sensors),
    "function with state": learners(observations=Drifting),
    "rule that counts": learners(rule=Annealed),
    "rule that remembers": learners(rule=Delayed),
    "rule that draws": recorded(rule=Noisy),
    "rule with a generator": recorded(rule=OwnNoise),
    "rule that rules out": learners(rule=Censoring),
    "observe and step": recorded(agent_class=Restless),
    "update": learners(agent_class={1: Sceptic}, rule=Annealed),
    "combine": learners(agent_class={1: Follower}),
    "random order": recorded(Shuffled, agent_class=Restless),
    "shuffle_do": recorded(ByHand, agent_class=Restless),
    "running": learners(Stopping),
    "edits in a step": recorded(Rewiring),
    "turnover": learners(Turnover, likelihood=stats.t(4, loc=MEANS)),
    "nested": recorded(Nesting),
    "other agents": learners(WithPundit),
    "batched": learners(Bank, agent_class=Depositor),
    "batched, with a property": learners(Teller, agent_class={1: Depositor, 4: Depositor}, link_loss=0.2),
    "batched, and a model that chooses": learners(WaryBank, agent_class=Depositor),
    "batched stages": learners(agent_class={0: Dreamer, 3: Dreamer}, rule=Annealed, stubborn=[3]),
    "batched, with SciPy": learners(agent_class=Dreamer, likelihood=stats.t(4, loc=MEANS)),
    "batched, mixing rows": learners(agent_class=Conformist),
    "batched rule": learners(rule=BatchedLate),
    "batched spins": spins(agent_class=Habitual, order="random"),
    "spins": spins(),
    "spins at random": spins(order="random"),
    "spin update": spins(agent_class={6: Contrarian, 7: Contrarian}),
    "spin step": spins(Cooling, agent_class=Fickle),
}
#: In these, every run is the same.
CERTAIN = {"recorded"}
#: These must need no copy of the model for each run.
TOGETHER = {"batched", "batched, with a property", "batched stages", "batched, with SciPy", "batched rule"}
#: ``simulate`` refuses these, with this message.
NO_ENSEMBLE = {"turnover": "same agents"}
