"""Batched methods and columns. Each class is tried as written, and with its decorators taken off."""

import inspect
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, gaussian_evidence, small_model, weak_matrix

SEEN = np.random.default_rng(1).normal(0.7, 1, (8, 6))


def agent_classes(decorate):
    class Depositor(sl.LearningAgent):
        withdrawn = sl.Column(False)
        pressure = sl.Column(0.0)

        @decorate
        def observe(self):
            return super().observe() + self.pressure

        @decorate
        def step(self):
            self.withdrawn |= self.belief[..., 1] > 0.45
            self.pressure = self.source_mean("withdrawn")

    class Sceptic(sl.LearningAgent):
        def __init__(self, model, node):
            super().__init__(model, node)
            self.limit = 0.5 + node / 10

        @decorate
        def update(self, observation):
            return super().update(np.clip(observation, -self.limit, self.limit))

        @decorate
        def combine(self):
            return super().combine() + self.log_shared - self.log_belief

    class Dreamer(sl.LearningAgent):
        memory = sl.Column(np.zeros(3))
        mood = sl.Column("calm")

        @decorate
        def step(self):
            before = self.memory.copy()
            self.memory += self.rng.normal(self.source_mean("belief"))
            self.mood = np.where(self.decision == 1, "sure", "anxious")[()]
            self.log_belief = self.log_belief + self.memory - before

    class Reader(sl.LearningAgent):
        @decorate
        def observe(self):
            return np.stack([super().observe(), self.node], axis=-1)

        @decorate
        def update(self, observation):
            return super().update(observation[..., 0] - observation[..., 1] / 5)

    class Heir(Depositor):
        def observe(self):
            return 2 * super().observe() if self.withdrawn else super().observe()

    class Contrarian(sl.SpinAgent):
        flips = sl.Column(0)

        @decorate
        def update(self):
            spin = -super().update()
            self.flips += spin != self.spin
            return spin

    class Loyal(sl.SpinAgent):
        habit = sl.Column(0.0)

        @property
        @decorate
        def local_field(self):
            return super().local_field + self.habit + self.source_mean("habit")

        @decorate
        def step(self):
            self.habit = self.habit / 2 + self.source_mean("spin")
            self.spin = np.where((self.rng.random() < 0.1) & np.logical_not(self.clamped), 1, self.spin)[()]

    return {kind.__name__: kind for kind in (Depositor, Sceptic, Dreamer, Reader, Heir, Contrarian, Loyal)}


BATCHED, ALONE = agent_classes(sl.batched), agent_classes(lambda method: method)


def assert_same_records(model, other):
    frames = [each.datacollector.get_agent_vars_dataframe() for each in (model, other)]
    assert frames[0].select_dtypes(exclude="float").equals(frames[1].select_dtypes(exclude="float"))
    assert_allclose(*(frame.select_dtypes("float") for frame in frames), atol=1e-12)


@pytest.mark.parametrize("decorated", [BATCHED, ALONE], ids=["batched", "alone"])
def test_depositors_follow_the_equations(decorated):
    model, matrix = small_model(observations=SEEN, agent_class=decorated["Depositor"]), weak_matrix()
    model.run(8)
    log_belief, withdrawn = np.zeros((6, 3)), np.zeros(6, bool)
    pressure = np.zeros(6)
    for seen in SEEN:
        log_belief = log_softmax(matrix.T @ (log_belief + gaussian_evidence(seen + pressure)), axis=1)
        pressure = matrix.T @ withdrawn
        withdrawn = withdrawn | (np.exp(log_belief[:, 1]) > 0.45)
    assert withdrawn.sum() > 0
    assert_array_equal(model.column("withdrawn"), withdrawn)
    assert_allclose(model.log_beliefs, log_belief, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"rule": sl.Linear(), "stubborn": [4]}, {"likelihood": stats.t(4, loc=MEANS)}])
@pytest.mark.parametrize(
    "names",
    [
        *(dict.fromkeys(range(6), name) for name in ("Sceptic", "Dreamer", "Reader")),
        {0: "Depositor", 2: "Heir", 3: "Sceptic", 5: "Depositor"},
    ],
)
def test_learners_give_the_same_numbers_batched_or_not(names, options):
    models = [
        small_model(agent_class={node: kinds[name] for node, name in names.items()}, **options)
        for kinds in (BATCHED, ALONE)
    ]
    for model in models:
        model.run(4)
        model.remove_agents([1])
        model.run(3)
    assert_same_records(*models)


@pytest.mark.parametrize("order", ["fixed", "random"])
@pytest.mark.parametrize("names", [["Contrarian"], ["Loyal"], ["Contrarian", "Loyal", None, "alone"]])
def test_spins_keep_their_places_batched_or_not(names, order):
    distribution = sl.IsingDistribution(nx.gnm_random_graph(40, 90, seed=0), 0.4, 0.1, clamped={7: -1})
    models = []
    for kinds in (BATCHED, ALONE):
        kinds = kinds | {None: sl.SpinAgent, "alone": ALONE["Contrarian"]}
        models.append(
            sl.SpinModel(
                distribution, {node: kinds[names[node % len(names)]] for node in range(40)}, rng=0, order=order
            )
        )
        models[-1].run(6)
    assert_same_records(*models)


class Saver(sl.LearningAgent):
    savings = sl.Column(1.0)
    history = sl.Column([0, 0])


class Spender(Saver):
    savings = sl.Column(-1.0)


def test_columns_follow_agents_and_are_collected_and_pickled():
    model = small_model(agent_class={0: Saver, 1: Spender, 4: Saver})
    held = model.column("savings")
    held[4] = 5
    model.agent_at(4).history[1] = 9
    model.run(2)
    model.remove_agents([0, 2])
    model.add_agent("new", [1], Spender)
    model.step()
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert dict(zip(each.nodes, each.column("savings"), strict=True)) == {1: -1, 3: 1, 4: 5, 5: 1, "new": -1}
        records = each.datacollector.to_xarray()
        assert_array_equal(records.savings.isel(agent=[0, 4, 6]), [[1, 5, np.nan]] * 3 + [[np.nan, 5, -1]])
        assert each.datacollector.get_agent_vars_dataframe().query("node == 4").history_1.tolist() == [9] * 4
    with pytest.raises(ValueError, match="read-only"):
        held[0] = 0


def test_a_batchs_values_act_as_numbers_do():
    class Counter(sl.LearningAgent):
        count, gain = sl.Column(0), sl.Column(0)

        @sl.batched
        def step(self):
            before = spare = self.count
            spare += 100
            self.count += 1
            self.count[self.node == 3] += 10
            self.gain = self.count - before

    model = small_model(agent_class={1: Counter, 3: Counter})
    model.run(2)
    assert (model.column("count").tolist(), model.column("gain").tolist()) == ([0, 2, 0, 22, 0, 0], [0, 1, 0, 11, 0, 0])


@pytest.mark.parametrize(
    ("method", "body", "advice"),
    [
        ("step", lambda self: 1 if self.count > 0 else 0, "np.where"),
        ("step", lambda self: float(self.count), "NumPy's functions"),
        ("step", lambda self: self.belief.max(), r"max\(axis=-1\)"),
        ("step", lambda self: self.count.fill(1), "Assign to it"),
        ("step", lambda self: setattr(self, "other", 1), r"other = sl.Column"),
        ("step", lambda self: setattr(self, "count", 0.5), r"sl.Column\(0.0\)"),
        ("step", lambda self: setattr(self, "count", np.ones(3)), r"belief\[..., 1\]"),
        ("step", lambda self: self.random.random(), "self.rng"),
        ("step", lambda self: self.rng.random(2), r"len\(self\)"),
        ("step", lambda self: self.sources, "source_mean"),
        ("observe", lambda self: np.ones((6, 1)), r"returned shape \(6, 1\).*need shape \(6,\)"),
        ("observe", lambda self: self.count.mean(), "np.full"),
        ("observe", lambda self: np.full(6, np.nan), "finite"),
        ("combine", lambda self: self.log_belief[0], r"need shape \(6, 3\)"),
    ],
    ids=lambda value: "" if inspect.isfunction(value) else value,
)
def test_a_mistake_in_a_batched_method_is_told_what_to_write(method, body, advice):
    model = small_model(agent_class=type("Own", (sl.LearningAgent,), {method: sl.batched(body), "count": sl.Column(0)}))
    with pytest.raises(ValueError, match=advice):
        model.step()
    assert model.steps == 0


def test_what_a_batch_assigns_is_matched_by_label():
    class Labelled(sl.LearningAgent):
        rank = sl.Column(0)

        @sl.batched
        def step(self):
            self.rank = pd.Series({"c": 3, "a": 1, "b": 2})
            self.belief = pd.DataFrame({"yes": [0.3, 0.2, 0.1], "no": [0.7, 0.8, 0.9]}, list("cba"))

    model = sl.SocialLearningModel(
        nx.path_graph("abc"), sl.Gaussian([0, 1]), "no", hypotheses=["no", "yes"], agent_class=Labelled
    )
    model.step()
    assert model.column("rank").tolist() == [1, 2, 3]
    assert_allclose(model.beliefs[:, 1], [0.1, 0.2, 0.3])


def test_a_batched_rule_is_asked_only_about_the_agent_that_alters_its_observation():
    rows = []

    def fading(self, log_belief, log_likelihood):
        rows.append(len(log_belief))
        return log_belief + log_likelihood / self.step

    models = []
    for update in (fading, sl.batched(fading)):
        rows.clear()
        rule = type("Fading", (sl.Rule,), {"update": update})()
        models.append(small_model(observations=SEEN + 3, rule=rule, agent_class=ALONE["Sceptic"], stubborn=[4]))
        models[-1].run(3)
    assert sum(rows) == 3 * (6 + 5)
    assert_same_records(*models)
