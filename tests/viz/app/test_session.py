import importlib.util
import io
import socket
import tomllib

import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.scenario import FunctionScenario, Parameter
from mesa_sociallearn.viz.app.controls import describe_control, read_control, slider_step
from mesa_sociallearn.viz.app.saving import save
from mesa_sociallearn.viz.app.session import Session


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
    session.restart()
    assert session.model.steps == 0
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
    assert "code failed: division by zero" in session.problem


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


def test_a_long_run_on_a_large_graph_is_replayed_in_full():
    session = started("misinformation")
    session.step(396)
    session.change("reach", 0.2)
    assert (session.model.steps, session.notice) == (396, "")


def test_a_replay_that_is_stopped_says_so():
    session = started("truth-in-between", steps=12)
    session.carry_on = lambda progress: False
    session.change("weight", 0.9)
    assert (session.model.steps, session.notice) == (0, "The replay stopped at step 0 of 12.")


def test_a_bad_seed_is_called_a_seed_and_steps_do_not_clear_the_message():
    session = started("truth-in-between")
    session.change("seed", "many")
    session.step()
    assert "seed must be a whole number" in session.problem
    assert session.model.steps == 1


def test_no_model_runs_behind_a_file_that_cannot_be_built(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'likelihood = { mean = [0, 1], sd = %s }\ntruth = %s\ngraph = { topology = "star", size = 3 }\n'
    text += '[parameters]\nnoise = { key = "likelihood.sd", low = 0.1, high = 9 }'
    session = Session(lambda: sl.get_scenario(path))

    def reset(noise, truth):
        path.write_text(text % (noise, truth))
        session.restart()

    reset(1, 0)
    session.change("noise", 3.0)
    session.change("seed", 4)
    reset(1, 7)
    session.step()
    assert session.model is None
    assert "truth" in session.problem
    reset(2, 1)
    assert (session.values, session.problem) == ({"seed": 4}, "")


def test_a_live_setting_is_marked_until_a_replay_applies_it_from_the_start():
    session = started("ising-lattice", steps=3)
    session.change("temperature", 0.5)
    assert session.viewing.marks == ((3, "temperature 0.5"),)
    session.change("side", 8)
    assert session.viewing.marks == ()
    assert "from step 0" in session.notice


@pytest.mark.parametrize(
    ("default", "typed", "value"),
    [(0.5, " .25", 0.25), (0.5, "−1", -1.0), (3, "007", 7), (3, "1_000", 1000), (3, "x", "x"), ("a", "1", "1")],
)
def test_what_is_typed_is_read_as_the_parameters_kind(default, typed, value):
    assert repr(read_control(Parameter(default), typed)) == repr(value)


@pytest.mark.parametrize(("low", "high", "log"), [(1, 1_000_000, True), (0, 1_000_000, False), (0.1, 5, False)])
def test_sizes_slide_on_a_log_scale(low, high, log):
    assert describe_control("size", Parameter(2, low=low, high=high), 2)["range"]["log"] is log


@pytest.fixture
def served(sociallearn, monkeypatch):
    """Runs the command, and returns a session on what it would have served."""

    def run(*arguments):
        sources = {}
        monkeypatch.setattr("mesa_sociallearn.viz.app.server.serve", lambda given, *_: sources.update(given))
        assert sociallearn("app", *arguments).status == 0
        session = Session(*sources.values())
        session.restart()
        return session

    return run


@pytest.fixture
def files(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,weight\nsad,tired,0.5\ntired,sleep,0.25\n")
    (tmp_path / "nodes.csv").write_text("node,field,side\ntired,-0.5,x\nsad,0.25,x\nsleep,1,y\n")
    return tmp_path / "edges.csv", tmp_path / "nodes.csv"


def test_reset_reads_an_edited_table_of_nodes(served, files):
    session = served(files[0], "--direction=influences", "--nodes", files[1], "--group-by=side")
    files[1].write_text("node,side\ntired,new\nsad,new\nsleep,new\n")
    session.restart()
    assert list(session.model.graph.groups) == ["new"]


def test_the_description_follows_the_means(served, files):
    session = served(files[0], "--direction=influences", "--means=left=-2,right=3")
    assert session.scenario.description == "Observations have the mean -2 under left, 3 under right."


@pytest.mark.parametrize("field", [["--field=field"], []])
def test_a_fitted_network_opens_with_its_fields_and_held_nodes(field, served, files):
    model = served(files[0], "--nodes", files[1], *field, "--clamp=sad=-1").model
    assert dict(zip(model.nodes, model.field, strict=True)) == {"sad": 0.25, "tired": -0.5, "sleep": 1}
    assert dict(model.clamped) == {"sad": -1}
    assert model.coupling.sum() == 1.5


@pytest.mark.parametrize(
    ("line", "table", "expected"),
    [
        ("", "node,field\nsad,1\ntired,2\nsleep,3", [1, 2, 3]),
        ('field = "h"', "node,h\nsad,1\ntired,2\nsleep,3", [1, 2, 3]),
        ("field = 0", "node,field\nsad,1\ntired,2\nsleep,3", [0, 0, 0]),
        ("", "node,group\nsad,1\ntired,2\nsleep,2", [0, 0, 0]),
        ("", "node,h\nsad,1\ntired,2\nsleep,3", 'field = "h"'),
        ("", "node,field\nsad,1\ntired,\nsleep,3", "no number for 'tired'"),
    ],
)
def test_a_scenarios_table_of_nodes_gives_the_fields_or_is_refused(line, table, expected, files):
    files[1].write_text(table)
    path = files[0].with_name("spins.toml")
    path.write_text(
        f'model = "ising"\n{line}\ngraph = {{ file = "edges.csv", direction = "both", nodes = "nodes.csv" }}'
    )
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            sl.get_scenario(path).build()
    else:
        model = sl.get_scenario(path).build()
        assert [model.field[model.nodes.index(node)] for node in ("sad", "tired", "sleep")] == expected


@pytest.mark.parametrize("kind", ["built in", "learners", "spins"])
def test_run_repeats_the_saved_scenario_from_another_folder(kind, served, files, sociallearn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments, setting = {
        "built in": (["truth-in-between"], ("weight", 0.9)),
        "learners": (["edges.csv", "--direction=listens", "--unweighted", "--means=a=0,b=1"], ("noise", 2.0)),
        "spins": (["edges.csv", "--nodes=nodes.csv", "--clamp=sad=1"], ("temperature", 2.0)),
    }[kind]
    session = served(*arguments)
    session.change(*setting)
    session.step(7)
    session.change("seed", 11)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    name, content = save(session, "Scenario (TOML)")
    shown = pd.read_csv(io.BytesIO(save(session, "Agents (CSV)")[1]))
    monkeypatch.chdir(elsewhere)
    (elsewhere / name).write_bytes(content)
    assert sociallearn("run", name, "--no-figure", "--out=run.csv").status == 0
    repeated = pd.read_csv("run.csv")
    assert repeated.node.tolist() == shown.node.tolist()
    if kind == "spins":
        assert repeated.spin.tolist() == shown.spin.tolist()
    else:
        np.testing.assert_allclose(repeated.belief, shown.filter(regex="^belief_").max(axis=1), rtol=1e-13)
    assert session.notice == ""


def test_saving_a_scenario_says_what_it_cannot_repeat():
    session = started("ising-lattice", steps=3)
    session.change("temperature", 0.5)
    session.edit("held two\nlines\x00", lambda _model: None)
    text = save(session, "Scenario (TOML)")[1].decode()
    assert "temperature 0.5 at step 3" in session.notice
    comment = " ".join(line[2:] for line in text.splitlines() if line.startswith("# "))
    assert "temperature 0.5 at step 3; held two lines" in comment
    assert tomllib.loads(text)["temperature"] == 0.5


@pytest.mark.parametrize(
    ("name", "column"), [("ising-lattice", "magnetisation"), ("truth-in-between", "mean_belief_A")]
)
def test_the_history_is_saved_with_its_steps(name, column):
    table = pd.read_csv(io.BytesIO(save(started(name, steps=3), "History (CSV)")[1]))
    assert table.step.tolist() == [0, 1, 2, 3]
    assert column in table
