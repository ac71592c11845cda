import importlib.util
import socket

import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.scenario import FunctionScenario, Parameter
from mesa_sociallearn.viz.app.controls import slider_step
from mesa_sociallearn.viz.app.session import Session, handle_class


def started(scenario, steps=0):
    scenario = sl.get_scenario(scenario)
    session = Session(lambda: scenario)
    session.restart()
    for _ in range(steps):
        session.step()
    return session


def test_a_changed_parameter_replays_the_run_to_the_same_step():
    session = started("truth-in-between", steps=12)
    session.change("weight", 0.9)
    expected = sl.get_scenario("truth-in-between").build(weight=0.9)
    expected.run(12)
    np.testing.assert_array_equal(session.model.log_beliefs, expected.log_beliefs)


def test_reset_keeps_the_settings_and_starts_again():
    session = started("truth-in-between", steps=3)
    session.change("rule", "linear")
    assert handle_class(session)().steps == 0
    assert session.model.rule == sl.Linear()


def test_temperature_and_field_act_on_the_running_spins():
    session = started("ising-lattice", steps=3)
    model, spins = session.model, session.model.spins.copy()
    session.change("temperature", 0.5)
    session.change("field", 0.5)
    assert session.model is model
    assert model.temperature == 0.5
    np.testing.assert_array_equal(model.spins, spins)
    for _ in range(150):
        session.step()
    assert model.magnetisation > 0.95


def test_another_scenario_starts_with_its_own_settings():
    session = started("truth-in-between", steps=3)
    session.change("weight", 0.9)
    session.switch(lambda: sl.get_scenario("ising-lattice"))
    assert (type(session.model), session.model.steps, session.problem) == (sl.SpinModel, 0, "")


@pytest.mark.parametrize(
    ("parameter", "step"),
    [
        (Parameter(0.5, low=0, high=1), 0.01),
        (Parameter(2.269, low=0.1, high=5, step=0.1), 0.001),
        (Parameter(10_000, low=1, high=50_000, step=100), 1),
        (Parameter(10_000, low=100, high=50_000, step=100), 100),
    ],
)
def test_a_slider_can_stand_on_its_default(parameter, step):
    assert slider_step(parameter) == pytest.approx(step)


def test_a_refused_value_changes_nothing():
    session = started("truth-in-between", steps=3)
    model = session.model
    session.change("weight", 7)
    assert "weight" in session.problem
    assert session.model is model
    session.restart()
    assert session.problem == ""


def test_a_step_that_fails_is_reported_until_reset():
    def short(rng):
        return sl.SocialLearningModel(np.eye(1), sl.Gaussian(mean=[0, 1]), observations=np.zeros((2, 1)), rng=rng)

    session = started(FunctionScenario.of(short, {}), steps=5)
    assert session.model.steps == 2
    assert "observations" in session.problem
    session.restart()
    session.step()
    assert (session.model.steps, session.problem) == (1, "")


def test_a_fault_in_a_scenarios_own_code_becomes_a_message():
    session = started(FunctionScenario.of(lambda rng: 1 / 0, {}), steps=1)
    assert session.problem == "ZeroDivisionError: division by zero"


def test_the_history_of_a_long_session_stays_small():
    # 400 records, and 200 more each time that the run doubles.
    assert len(started("belief-collapse", steps=3200).model.datacollector.history) == 1 + 400 + 3 * 200


def test_without_the_extra_the_command_says_what_to_install(sociallearn, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "solara" else find_spec(name))
    outcome = sociallearn("app", "--no-open")
    assert outcome.status == 1
    assert 'pip install ".[viz]"' in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["belief-colapse"], "Did you mean 'belief-collapse'"), (["--set", "weight=0.3"], "need a scenario")],
)
def test_a_mistake_in_the_command_is_reported_before_serving(arguments, message, sociallearn):
    outcome = sociallearn("app", *arguments, "--no-open")
    assert outcome.status == 1
    assert message in outcome.err


def test_a_port_in_use_is_reported(sociallearn):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = sociallearn("app", "belief-collapse", "--no-open", "--port", taken.getsockname()[1])
    assert outcome.status == 1
    assert "Choose another --port" in outcome.err
