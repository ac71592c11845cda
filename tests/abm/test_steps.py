"""Mesa's habits, the clock and failures. ``tests/promises`` compares the doors; these give the right values."""

import signal
import threading

import mesa
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mesa_sociallearn as sl
from mesa_sociallearn.learning.ensembles.runners import CompiledRunner
from tests.promises.door_cases import RECORDED, Annealed, learners, spins

needs_signals = pytest.mark.skipif(not hasattr(mesa.Model, "observe"), reason="time is observable from Mesa 3.5 on")


def logging_model(family, step=None, order="fixed"):
    """Return a model whose agents log their steps, and the log."""
    log, kind = [], sl.SocialLearningModel if family is learners else sl.SpinModel
    agent = type("Logger", (kind.stock_agent,), {"step": lambda self: log.append(self.node)})
    members = {"agent_order": order} | ({"step": lambda self: step(self, kind)} if step else {})
    return family(type("Own", (kind,), members), agent_class=agent)(0), log


HABITS = {
    "after super": lambda model, kind: (kind.step(model), model.agents.shuffle_do("step")),
    "alone": lambda model, kind: model.agents.shuffle_do("step"),
    "in a loop": lambda model, kind: (kind.step(model), [agent.step() for agent in model.agents]),
}


@pytest.mark.parametrize("family", [learners, spins])
@pytest.mark.parametrize("habit", HABITS)
def test_stepping_agents_by_hand_is_refused_with_what_to_write(family, habit):
    model, _ = logging_model(family, HABITS[habit])
    with pytest.raises(ValueError, match="agent_order = 'random'"):
        model.step()
    assert model.steps == 0


def test_stock_agents_and_other_mesa_agents_are_guarded_too():
    with pytest.raises(ValueError, match=r"super\(\).step\(\)"):
        learners()(0).agents.shuffle_do("step")
    model, _ = logging_model(learners, lambda model, kind: (kind.step(model), clock.step()))
    clock = type("Clock", (mesa.Agent,), {"step": lambda self: None})(model)
    with pytest.raises(ValueError, match=r"Clock.step\(\) was called by hand"):
        model.step()


@pytest.mark.parametrize("family", [learners, spins])
@pytest.mark.parametrize(("order", "habit"), [("random", None), (None, HABITS["after super"])])
def test_in_random_order_each_agent_steps_once(family, order, habit):
    model, log = logging_model(family, habit, order)
    model.run(4)
    turns = np.reshape(log, (4, -1))
    assert (np.sort(turns) == model.nodes).all()
    assert len(np.unique(turns, axis=0)) > 1


def test_a_rule_knows_the_step_and_is_not_shared_between_models():
    class ByStep(sl.Rule):
        def update(self, log_belief, log_likelihood):
            return log_belief + log_likelihood / self.step

    for rule in (ByStep(), Annealed()):
        model = sl.SocialLearningModel([[1]], sl.Gaussian([-0.5, 0.5]), observations=np.ones((4, 1)), rule=rule)
        model.step()
        assert_allclose(model.simulate(3, runs=9).log_belief.diff("hypothesis"), 1 + 1 / 2 + 1 / 3 + 1 / 4)
    with pytest.raises(ValueError, match="rule of its own"):
        learners(rule=rule)(0).step()
    assert rule.calls == 1


def test_an_ensemble_that_reaches_the_model_itself_is_refused():
    model, untouched = learners()(0), learners()(0)
    model.agent_at(0).observe = lambda: model.rng.random()
    with pytest.raises(ValueError, match="outer variable"):
        model.simulate(2, runs=2)
    assert model.rng.random() == untouched.rng.random()


def test_draws_do_not_repeat_after_agents_leave():
    model, seen = learners(graph=nx.cycle_graph(30), likelihood=stats.t(4, loc=[0, 1, 2]))(0), []
    for _ in range(25):
        model.step()
        seen += [agent.observation for agent in model.agents]
        model.remove_agents(model.nodes[-1:])
    assert len(set(seen)) == len(seen)


def test_inside_a_stage_the_truth_and_the_graph_are_this_steps():
    seen = []

    class Peek(sl.LearningAgent):
        def observe(self):
            seen.append((self.model.true_hypotheses[0], len(self.model.grid.get_neighbors(0))))
            return super().observe()

    graphs = sl.Schedule({1: nx.path_graph(3), 3: nx.complete_graph(3)})
    learners(graph=graphs, truth=sl.Schedule({1: 0, 3: 1}), agent_class={0: Peek})(0).run(3)
    assert seen == [(0, 1), (0, 1), (1, 2)]


@pytest.mark.parametrize("rule", [sl.LogLinear(), sl.Linear(), Annealed()])
def test_a_reporter_reads_what_was_shared_in_its_own_step(rule):
    observations = np.array([[1.0], [10], [100], [1000]])
    model = sl.SocialLearningModel([[1]], sl.Gaussian([-0.5, 0.5]), observations=observations, rule=rule)
    model.datacollector.add_reporters(agent_reporters={"psi": lambda agent: np.diff(agent.log_shared)[0]})
    model.run(3)
    expected = np.cumsum([0, 1, 10, 100] / np.array([1, 1, 2, 3] if isinstance(rule, Annealed) else 1))
    assert_allclose(model.datacollector.get_agent_vars_dataframe().psi, expected)
    model.set_graph([[1]])
    assert np.diff(model.agent_at(0).log_shared) == pytest.approx(expected[-1])


def test_ctrl_c_waits_for_the_end_of_a_custom_step():
    def step(model, kind):
        if model.steps == 3:
            signal.raise_signal(signal.SIGINT)
        kind.step(model)

    model, log = logging_model(learners, step)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.run(10)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert (model.steps, len(log), len(model.datacollector.history)) == (3, 18, 4)


def test_ctrl_c_stops_the_other_threads_of_an_ensemble(monkeypatch):
    blocks, started = [], threading.Event()

    def advance(self, done, steps, recording):
        if threading.current_thread() is threading.main_thread():
            started.wait(10)
            raise KeyboardInterrupt
        started.set()
        blocks.append(steps)
        threading.Event().wait(0.01)

    monkeypatch.setattr(CompiledRunner, "advance", advance)
    with sl.use_threads(2), pytest.raises(KeyboardInterrupt):
        learners()(0).simulate(10**7, runs=256)
    assert 0 < sum(blocks) < 10**7 / 2


def test_model_vars_follow_the_steps_when_read_at_each():
    model = learners(observations=RECORDED, collect_every=3)(0)
    for _ in range(7):
        model.step()
        read = list(model.datacollector.model_vars["mean_belief_0"])
    whole = learners(observations=RECORDED, collect_every=3)(0)
    whole.run(7)
    assert_array_equal(read, whole.datacollector.model_vars["mean_belief_0"])


@needs_signals
@pytest.mark.parametrize("family", [learners, spins])
def test_observers_and_recorders_see_the_clock_as_in_plain_mesa(family):
    from mesa.experimental.data_collection import DataRecorder
    from mesa.experimental.mesa_signals import ObservableSignals

    def watched(model, advance):
        times = []

        def note(message):
            times.append(message.additional_kwargs["new"])

        model.observe("time", ObservableSignals.CHANGED, note)
        model.data_registry.track_model(model, "clock", fields="steps")
        model.data_registry["clock"].record(recorder := DataRecorder(model))
        getattr(model, advance)(5)
        return times, recorder.get_table_dataframe("clock").values.tolist()

    assert watched(family()(0), "run") == watched(family()(0), "run_for") == watched(mesa.Model(), "run_for")
