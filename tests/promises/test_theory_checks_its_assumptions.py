"""The theory answers only for a process that it describes, and "exact" means exact.

A new feature adds a line to DEPARTURES, EDITS or WATCHERS, and a new question to the theory a line to QUESTIONS.
"""

import copy
import dataclasses
import functools
import math

import mesa
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import mesa_sociallearn as sl

VEE = np.array([[1, 0, 0.1], [0, 1, 0.3], [0, 0, 0.6]])

QUESTIONS = {
    "predict": lambda model: model.predict().divergence,
    "forecast": lambda model: model.forecast(5).decision_probability,
    "infer_influence": lambda model: sl.infer_influence(model, log_beliefs=[[-100, -1, 0]], steps=100).weight,
    "influence": lambda model: model.influence(),
    "plan": lambda model: model.plan(0, 1).after,
}


def build(kind=sl.SocialLearningModel, **options):
    return kind(**{"graph": VEE, "likelihood": sl.Gaussian([-1, 0, 1]), "truth": [0, 2, 0], "rng": 0} | options)


def stepping(action):
    class Own(sl.SocialLearningModel):
        def step(self):
            super().step()
            action(self)

    return build(Own)


def acting(action):
    class Own(sl.LearningAgent):
        def step(self):
            action(self)

        def retract(self):
            self.belief = [1, 0, 0]

    return build(agent_class={2: Own})


def censor(model, from_step=0):
    if model.steps >= from_step:
        model.agent_at(0).belief = [1, 0, 0]


class Policy:
    def __call__(self, model):
        self.enforce(model)

    def enforce(self, model):
        model.rule = sl.DeGroot()


class Twice(sl.SocialLearningModel):
    def step(self):
        for _ in range(2):
            super().step()


class Pausing(sl.SocialLearningModel):
    def step(self):
        if self.steps > 3:
            return
        super().step()


class Delegating(sl.SocialLearningModel):
    def __init__(self, **options):
        super().__init__(**options)
        self.policies = [Policy()]

    def step(self):
        super().step()
        for policy in self.policies:
            policy(self)


class Contrary(sl.LearningAgent):
    @sl.batched
    def step(self):
        self.belief = self.belief[..., ::-1]


class Tempered(sl.LogLinear):
    def update(self, log_belief, log_likelihood):
        return log_belief + log_likelihood / 2


def overriding(hook):
    return build(agent_class={2: type("Own", (sl.LearningAgent,), {hook: lambda *_: 0.0})})


def with_a_step_assigned():
    model = build()
    model.step = lambda: None
    return model


def with_a_field_unknown_to_the_theory():
    model = build()
    kind = dataclasses.make_dataclass("Later", [("telepathy", float, 0.0)], bases=(type(model.system),), frozen=True)
    fields = {field.name: getattr(model.system, field.name) for field in dataclasses.fields(model.system)}
    model._engine.system = kind(**fields, telepathy=0.5)
    return model


class Hurried(sl.SocialLearningModel):
    def step(self):
        super().step()
        self.catch_up()

    def catch_up(self):
        super().step()


class Thrice(sl.SocialLearningModel):
    def step(self):
        super().step()
        list(map(lambda _: sl.SocialLearningModel.step(self), "ab"))  # noqa: C417


DEPARTURES = {
    "a second step in a helper": lambda: build(Hurried),
    "more steps in a lambda": lambda: build(Thrice),
    "a step that assigns beliefs": lambda: stepping(censor),
    "a step that does so late": lambda: stepping(functools.partial(censor, from_step=10**6)),
    "a step that sets the graph": lambda: stepping(lambda model: model.set_graph(np.eye(3))),
    "a step that sets through an AgentSet": lambda: stepping(lambda model: model.agents.set("belief", [1, 0, 0])),
    "a step that uses setattr": lambda: stepping(lambda model: setattr(model, "rule", sl.Linear())),
    "a step that adds an agent": lambda: stepping(lambda model: sl.LearningAgent(model, model.steps + 9)),
    "a step that edits the grid": lambda: stepping(lambda model: model.grid.G.add_edge(0, 1)),
    "a step that delegates": lambda: build(Delegating),
    "two steps in one": lambda: build(Twice),
    "a step that may be skipped": lambda: build(Pausing),
    "a step assigned to the model": with_a_step_assigned,
    "an agent that leaves": lambda: acting(lambda agent: agent.belief[0] > 0.999 and agent.remove()),
    "an agent that calls its own method": lambda: acting(lambda agent: agent.retract()),
    "a method called by name": lambda: acting(lambda agent: agent.model.agents.do("retract")),
    **{f"an agent's own {hook}": functools.partial(overriding, hook) for hook in sl.LearningAgent.stages},
    "a rule's own stage": lambda: build(rule=Tempered()),
    "another rule": lambda: build(rule=sl.DeGroot()),
    "a step that rewires": lambda: stepping(lambda model: model.rewire([2], [0], [1])),
    "a batched step that assigns beliefs": lambda: build(agent_class=Contrary),
    "activity": lambda: build(activity=0.5),
    "lost links": lambda: build(link_loss=0.1),
    "bounded confidence": lambda: build(trust=sl.BoundedConfidence(0.3)),
    "own trust": lambda: build(agent_class=type("Wary", (sl.LearningAgent,), {"trust": lambda self, source: 0.5})),
    "gossip": lambda: build(gossip=True),
    "own deltas": lambda: build(rule=sl.Adaptive(dict.fromkeys(build().nodes, 0.5))),
    "a switching graph": lambda: build(graph=sl.Schedule({1: VEE, 5: np.eye(3)})),
    "a changing truth": lambda: build(truth=sl.Schedule({1: 0, 5: 1})),
    "a field that the theory does not know": with_a_field_unknown_to_the_theory,
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("departure", DEPARTURES)
def test_what_the_theory_does_not_describe_is_refused_before_any_step(departure, question):
    model = DEPARTURES[departure]()
    if (departure, question) == ("a changing truth", "influence"):
        pytest.skip("Whose evidence counts does not depend on what it says.")
    with pytest.raises(sl.NoPrediction):
        QUESTIONS[question](model)


@pytest.mark.skipif(not hasattr(mesa.Model, "schedule_event"), reason="Events came with Mesa 3.5.")
@pytest.mark.parametrize("question", QUESTIONS)
def test_a_pending_event_is_refused(question):
    model = build()
    model.schedule_event(model.remove_all_agents, at=50)
    with pytest.raises(sl.NoPrediction, match="scheduled events"):
        QUESTIONS[question](model)


@pytest.mark.skipif(not hasattr(mesa.Model, "observe"), reason="The clock has observers from Mesa 3.5 on.")
def test_an_observer_of_the_clock_is_read_like_a_step():
    from mesa.experimental.mesa_signals import ObservableSignals

    model = build()

    def meddle(signal):
        censor(model)

    model.observe("time", ObservableSignals.CHANGED, meddle)
    with pytest.raises(sl.NoPrediction, match="an observer of time assigns"):
        model.predict()


def test_a_run_that_may_stop_has_a_long_run_but_no_forecast():
    def stop(model):
        model.running = model.steps < 2

    stopping, stopped = stepping(stop), build()
    stopped.running = False
    for model in (stopping, stopped):
        assert_allclose(model.predict().divergence, build().predict().divergence)
        with pytest.raises(sl.NoPrediction, match="running"):
            model.forecast(5)


class Voter(sl.LearningAgent):
    votes = 0

    def step(self):
        self.votes += self.belief[0] > np.mean([other.belief[0] for other in self.model.grid.get_neighbors(self.pos)])


class Poll(sl.SocialLearningModel):
    def __init__(self, **options):
        super().__init__(**options)
        self.agent_at(0).belief = self.beliefs[0]
        self.polls = []

    def step(self):
        super().step()
        self.polls.append({"run": 1, "leading": set(self.decisions)})


class Listener(sl.LearningAgent):
    @sl.batched
    def step(self):
        self.model.noted = self.source_mean("belief"), self.model.heard_matrix(), self.model.activity


WATCHERS = {
    "listeners": lambda: build(agent_class=Listener),
    "a poll": lambda: build(Poll),
    "voters": lambda: build(agent_class={2: Voter}),
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("watcher", WATCHERS)
def test_a_step_that_only_watches_gets_the_stock_answer(watcher, question):
    assert_allclose(QUESTIONS[question](WATCHERS[watcher]()), QUESTIONS[question](build()))


EDITS = {
    "rule": lambda model: setattr(model, "rule", sl.LogLinear()),
    "graph": lambda model: model.set_graph(VEE),
    "belief": lambda model: setattr(model.agent_at(2), "belief", [0.2, 0.3, 0.5]),
    "newcomer": lambda model: model.add_agent(3, [0], truth=0),
}


@pytest.mark.parametrize("edit", EDITS)
def test_inference_needs_a_process_that_has_not_changed_since_step_0(edit):
    early, late = build(), build()
    late.run(50)
    for model in (early, late):
        EDITS[edit](model)
        model.run(2000)
    assert_allclose(sl.infer_influence(early, [2]).weight, [[0.25, 0.75]], atol=0.03)
    for model in (late, copy.deepcopy(late)):
        with pytest.raises(sl.NoPrediction, match="changed after step 50"):
            sl.infer_influence(model)


def literal_probabilities(matrix, means, truths, steps, agent, keep=1.0):
    """For three hypotheses: each one's two leads as sums over every observation, then a one-dimensional integral."""
    weights = np.array([keep**step * np.linalg.matrix_power(matrix, step + 1)[:, agent] for step in range(steps)])
    result = []
    for best in range(3):
        rivals = np.delete(means, best, axis=1)
        slopes = means[:, [best]] - rivals
        lead = weights.sum(axis=0) @ (slopes * (truths[:, None] - (means[:, [best]] + rivals) / 2))
        loads = (weights[..., None] * slopes).reshape(-1, 2)
        lead, loads = lead / np.linalg.norm(loads, axis=0), loads / np.linalg.norm(loads, axis=0)
        (first, second), along = np.sort(lead), loads[:, 0] @ loads[:, 1]
        across = np.linalg.norm(loads[:, 1] - along * loads[:, 0])
        x = np.linspace(max(-first, -9), max(-first, 0) + 40, 200_001)
        log_density = stats.norm.logpdf(x) + special.log_ndtr((second + along * x) / max(across, 1e-300))
        result.append(integrate.trapezoid(np.exp(log_density), x))
    return result


def near_tie(leak):
    return np.array([[1, leak], [0, 1 - leak]]), np.array([[0, 1, 0], [-1, 1, 1]]), np.array([0.2, 0.5]), 3


def far_out(seed, steps, spread=1.0):
    rng = np.random.default_rng(seed)
    means = rng.normal(size=3) + spread * rng.normal(size=(4, 3))
    return rng.dirichlet(np.ones(4), 4).T, means, means[:, 0] + 0.3 * rng.normal(size=4), steps


HARD_CASES = {
    **{f"leak {leak}": near_tie(leak) for leak in (1e-2, 1e-5, 1e-7, 1e-10, 1e-18)},
    **{f"tail {seed}, step {steps}": far_out(seed, steps) for seed in range(4) for steps in (3, 30, 150)},
    **{f"nearly shared means {spread}": far_out(5, 40, spread) for spread in (0.1, 1e-3, 1e-6, 0)},
}


@pytest.mark.parametrize("delta", [0, 0.02])
@pytest.mark.parametrize("case", HARD_CASES)
def test_exact_probabilities_are_right_at_near_ties_and_at_any_size(case, delta):
    matrix, means, truths, steps = HARD_CASES[case]
    model = sl.SocialLearningModel(matrix, sl.Gaussian(means), sl.Gaussian(truths), rule=sl.Adaptive(delta, 1))
    found = model.forecast(steps, agents=[1])
    assert found.method == "exact"
    expected = literal_probabilities(matrix, means, truths, steps, 1, 1 - delta)
    assert_allclose(found.decision_probability[0, 0], expected, rtol=0.02, atol=1e-300)
    assert_allclose(found.decision_probability[0, 0], expected, atol=1e-3)


@pytest.mark.parametrize("hypotheses", [4, 7])
@pytest.mark.parametrize("steps", [1, 300])
def test_tails_are_right_among_many_hypotheses(hypotheses, steps):
    # Each agent's evidence is about one hypothesis alone, so the log-beliefs are independent normals.
    gaps = np.linspace(1, 2, hypotheses)
    model = sl.SocialLearningModel(np.full((hypotheses,) * 2, 1 / hypotheses), sl.Gaussian(np.diag(gaps)), 0)
    mean, sd = steps * gaps**2 / 2 * np.where(gaps == 1, 1, -1), gaps * steps**0.5
    x = np.linspace(-4000, 4000, 80_001)[:, None] * steps**0.5 / 40
    below = stats.norm.logcdf(x, mean, sd)
    density = np.exp(stats.norm.logpdf(x, mean, sd) + below.sum(axis=1, keepdims=True) - below)
    found = model.forecast(steps, agents=[0]).decision_probability[0, 0]
    assert_allclose(found, integrate.trapezoid(density, x, axis=0), rtol=0.02)


KARATE = nx.karate_club_graph()
WITH_A_PAPER = nx.compose(KARATE.to_directed(), nx.DiGraph([(34, 33)]))
STEADY = {
    "one stubborn agent": (KARATE, [0, 1], {"stubborn": [0], "prior": {0: [0.01, 0.99]}}),
    "two": (KARATE, [0, 1, 2], {"stubborn": [0, 33], "prior": {0: [1e-4, 1e-4, 0.9998], 33: [0.001, 0.998, 0.001]}}),
    "a sender with no evidence": (WITH_A_PAPER, [[0, 0.1]] * 34 + [[0, 0]], {"prior": {34: [0.013, 0.987]}}),
    "a sender that rules out only a third hypothesis": (
        WITH_A_PAPER,
        [[0, 1, 2]] * 34 + [[0, 0, 2]],
        {"stubborn": [0], "prior": {0: [0.001, 0.998, 0.001]}},
    ),
}


@pytest.mark.parametrize("case", STEADY)
def test_listeners_of_senders_without_evidence_have_the_steady_state_of_the_recursion(case):
    graph, means, options = STEADY[case]
    model = sl.SocialLearningModel(graph, sl.Gaussian(means), 0, **options)
    evidence = -(np.broadcast_to(means, model.beliefs.shape) ** 2) / 2
    evidence[options.get("stubborn", [])] = 0
    mean, matrix = model.log_beliefs, model.matrix.toarray()
    for _ in range(20_000):
        mean = matrix.T @ (mean + evidence)
    prediction = model.predict()
    receives = ~prediction.structure.sends
    assert_allclose(prediction.beliefs[receives], special.softmax(mean, axis=1)[receives], atol=1e-8)
    assert (prediction.winner_index == mean.argmax(axis=1))[receives].all()
    assert set(prediction.effect) == {None, "steady"}


@pytest.mark.parametrize("family", [sl.Gaussian, sl.Laplace])
def test_the_steady_state_among_stubborn_senders_is_forecast(family):
    model = sl.SocialLearningModel(KARATE, family([0, 1]), 0, stubborn=[0], prior={0: [0.01, 0.99]})
    seen = model.simulate(300, runs=2000, reduce=True, rng=1).decision_probability[0]
    assert_allclose(model.forecast(math.inf, runs=2000, rng=2).decision_probability[0], seen, atol=0.07)
