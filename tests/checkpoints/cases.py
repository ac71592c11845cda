"""Models to pickle, in public names only, and the script that stores them.

    python -c "from tests.checkpoints.cases import store; store('tests/checkpoints/stored/NAME.zip')"

An archive holds each model's pickle, and what that same version made of the model afterwards. Archives are never
made again: each shows that what one version wrote still opens. So add cases and classes here, and change none.
"""

import json
import pickle
import zipfile

import mesa
import networkx as nx
import numpy as np
from scipy import stats

import mesa_sociallearn as sl

WEATHER = ["sun", "cloud", "rain"]
STICKY = 0.7 * np.eye(3) + 0.1
HAS_EVENTS = hasattr(mesa.Model, "schedule_event")


def village():
    graph = nx.relabel_nodes(nx.wheel_graph(6), dict(enumerate("abcdef")))
    nx.set_node_attributes(graph, dict(zip("abcdef", 3 * ["east"] + 3 * ["west"], strict=True)), "group")
    return graph


def learners(graph=None, likelihood=None, truth="cloud", kind=sl.SocialLearningModel, **options):
    likelihood = sl.Gaussian([0.0, 0.4, 0.8]) if likelihood is None else likelihood
    return kind(village() if graph is None else graph, likelihood, truth, hypotheses=WEATHER, rng=7, **options)


def spins(coupling=0.4, kind=sl.SpinModel, **options):
    return kind(sl.IsingDistribution(village(), coupling, {"east": 0.2}, clamped={"b": -1}), rng=7, **options)


class Tempered(sl.Rule):
    def __init__(self, power):
        self.power = power

    def update(self, log_belief, log_likelihood):
        return log_belief + self.power * log_likelihood


class Gossip(sl.LearningAgent):
    def __init__(self, model, node):
        super().__init__(model, node)
        self.mood, self.friend = 0.0, None

    def observe(self):
        return super().observe() + self.mood

    def step(self):
        self.mood = self.model.rng.normal(scale=0.1) + self.random.random() / 10
        self.friend = self.random.choice(self.model.grid.get_neighbors(self.pos))


class Crier(mesa.Agent):
    cries = 0

    def step(self):
        self.cries += 1
        self.model.datacollector.add_table_row("cries", {"step": self.model.steps})


def count_agents(model):
    return len(model.agents)


def scaled_mood(agent, factor):
    return factor * getattr(agent, "mood", 0.0)


class Town(sl.SocialLearningModel):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, agent_class={"east": Gossip}, **options)
        self.crier, self.speakers, self._secret = Crier(self), [], "kept"
        self.easterners = self.agents.select(agent_type=Gossip)
        self.datacollector.add_reporters(
            {"size": count_agents, "secret": "_secret", "spoken": self.spoken},
            {"mood": [scaled_mood, [2.0]], "cries": "cries"},
            {Gossip: {"own_mood": "mood"}},
            {"cries": ["step"]},
        )

    def spoken(self):
        return "".join(self.speakers)

    def step(self):
        super().step()
        self.speakers.append(next(iter(self.easterners.shuffle())).node)
        self.agents.shuffle(inplace=True)


class Contrarian(sl.SpinAgent):
    flips = 0

    def update(self):
        self.flips += 1
        return -super().update()


class Cooling(sl.SpinModel):
    def __init__(self, distribution, **options):
        super().__init__(distribution, {"west": Contrarian}, **options)
        self.start = distribution
        self.exact_means = np.asarray(distribution.exact().means)
        self.datacollector.add_reporters({"temperature": "temperature"}, {"flips": "flips"})

    def step(self):
        super().step()
        self.temperature *= 0.95
        self.field = self.rng.normal(size=len(self.nodes))


class Eventful(sl.SocialLearningModel):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.alarm = self.schedule_event(self.convert, at=7.5)
        self.schedule_event(self.convert, at=6).cancel()
        self.schedule_recurring(self.convert, mesa.time.Schedule(interval=3))

    def convert(self):
        self.agent_at("a").belief = self.rng.dirichlet([1, 1, 1])


def drifting(rng, step):
    return rng.normal(step / 10, size=6)


def changed_learners():
    model = learners(likelihood={"east": sl.Gaussian([0, 1, 2]), "west": sl.Laplace([0, 1, 2])}, stubborn="c")
    model.run(2)
    model.add_agent("g", ["a", "b"], likelihood=sl.Gaussian([0, 2, 4]), prior=[0.2, 0.3, 0.5])
    model.agent_at("d").remove()
    model.agent_at("e").belief = [0, 0.5, 0.5]
    model.rule = sl.Linear()
    model.reset_rng(3)
    return model


def changed_spins():
    model = spins(order="random", collect_every=2)
    model.run(2)
    model.add_agent("g", ["a", "b"], field=0.3)
    model.remove_agents(["d"])
    model.clamped, model.temperature = {"a": 1}, 1.7
    return model


def with_mesas_collector():
    model = learners()
    model.datacollector = mesa.DataCollector({"size": count_agents})
    return model


def with_prediction():
    model = learners()
    model.expected = model.predict()
    return model


def with_fits():
    model = spins()
    data = model.distribution.replace(clamped=None).sample(100, rng=1)
    options = [
        {"gamma": 0.1},
        {"method": "logistic"},
        {"method": "logistic", "penalty": "l2"},
        {"method": "sparsitron"},
    ]
    model.fits = [sl.fit_ising(data, rng=2, **each) for each in options]
    model.described = [(fit.describe(), fit.coupling.to_numpy()) for fit in model.fits]
    return model


class Confiding(sl.LearningAgent):
    def __init__(self, model, node):
        super().__init__(model, node)
        self.trust = 0.5

    def step(self):
        self.trust *= self.belief.max()


class Wary(sl.LearningAgent):
    def trust(self, other):
        return other.node == "a"


class Busy:
    """Keeps its own attributes under names that models were given after 0.1.0."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        vars(self).update(weights=[1, 2], activity=0, trust=0.5, order=["a"], prior="none", gossip=False)
        self.datacollector.add_reporters(model_reporters={name: name for name in ("activity", "trust", "prior")})

    def step(self):
        super().step()
        self.activity += 0.01
        self.trust /= 2
        self.order, self.weights, self.prior, self.gossip = self.order[::-1], None, f"step {self.steps}", True


class BusyLearners(Busy, sl.SocialLearningModel):
    pass


class BusySpins(Busy, sl.SpinModel):
    pass


#: Only 0.1.0 can build these as they are meant.
OLD_NAMES = {
    "own names": lambda: learners(kind=BusyLearners, agent_class={"east": Confiding, "west": Wary}),
    "spins' own names": lambda: spins(kind=BusySpins),
}
CASES = {
    "stock": learners,
    "town": lambda: learners(kind=Town),
    "spins": spins,
    "cooling": lambda: spins(kind=Cooling),
    **({"events": lambda: learners(kind=Eventful)} if HAS_EVENTS else {}),
    "linear": lambda: learners(rule=sl.Linear(), weights="metropolis", collect_every=3),
    "adaptive": lambda: learners(truth=sl.Schedule({1: "sun", 4: "rain"}, period=7), rule=sl.Adaptive(0.2)),
    "markov": lambda: learners(truth=sl.MarkovChain(STICKY), rule=sl.HiddenMarkov(STICKY)),
    "partial": lambda: learners(rule=sl.PartialSharing("cloud", self_aware=True), self_weight=0.5),
    "consensus": lambda: learners(rule=sl.Consensus(), collect_every=None),
    "degroot": lambda: learners(rule=sl.DeGroot(), prior={"east": [0.8, 0.1, 0.1]}),
    "own rule": lambda: learners(rule=Tempered(0.5)),
    "laplace": lambda: learners(likelihood=sl.Laplace([0, 1, 2]), truth=sl.Gaussian(0.5)),
    "poisson": lambda: learners(likelihood=sl.Poisson([1, 2, 3])),
    "bernoulli": lambda: learners(likelihood=sl.Bernoulli([0.3, 0.5, 0.7])),
    "categorical": lambda: learners(likelihood=sl.Categorical(STICKY)),
    "scipy": lambda: learners(likelihood=stats.t(df=3, loc=[0, 1, 2]), truth={"east": "sun", "west": stats.gamma(2)}),
    "forged": lambda: learners(stubborn="west", forged={"a": sl.Gaussian([0.8, 0.4, 0.0])}, link_loss=0.2),
    "switching": lambda: learners(sl.Schedule({1: village(), 3: nx.cycle_graph("abcdef")}, period=6)),
    "recorded": lambda: learners(np.full((6, 6), 1 / 6), truth=None, observations=np.sin(np.arange(90)).reshape(-1, 6)),
    "function": lambda: learners(truth=None, observations=drifting),
    "changed": changed_learners,
    "mesa's collector": with_mesas_collector,
    "prediction": with_prediction,
    "fits": with_fits,
    "changed spins": changed_spins,
    "uncoupled spins": lambda: spins(0.0),
}


def started(name):
    model = (CASES | OLD_NAMES)[name]()
    model.run(4)
    return model


def future(model, name):
    """Carry a model on, and return what a user can see of it: numbers, and everything else as text."""
    before = [getattr(agent, "observation", None) for agent in model.agents] if name != "stock" else []
    model.run(4)
    model.step()
    if name in ("stock", "markov", "adaptive", "forged", "spins", "uncoupled spins"):
        model.add_agent("z", ["a"])
        model.run(2)
    collector = model.datacollector
    seen = {
        "observed": before,
        "clock": [model.steps, model.running],
        "nodes": model.nodes,
        "ids": [agent.unique_id for agent in model.agents],
        "classes": [type(agent).__name__ for agent in model.agents],
        "draws": [model.rng.random(), model.random.random()],
        "state": (model.spins if isinstance(model, sl.SpinModel) else model.beliefs).ravel().tolist(),
        "logged": collector.tables.get("cries", {}).get("step", []),
    }
    frames = [collector.get_model_vars_dataframe()] if model.collect_every else []
    frames += [collector.get_agent_vars_dataframe()] if frames and collector.agent_reporters else []
    frames += [collector.get_agenttype_vars_dataframe(kind) for kind in collector.agenttype_reporters]
    for position, frame in enumerate(frames):
        seen |= {f"{position} {column}": values.tolist() for column, values in frame.reset_index().items()}
    return seen


def store(path, names=CASES):
    with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
        for name in names:
            model = started(name)
            archive.writestr(f"{name}.pickle", pickle.dumps(model))
            archive.writestr(f"{name}.json", json.dumps(future(model, name)))
