"""A folder is used again only if its runs come out the same today."""

import itertools
import json
import shutil
import time
import zipfile
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.families.signatures import differing_parts, signature
from mesa_sociallearn.studies import reproduction
from tests.studies import first_release
from tests.studies.factories import Walk, ring

pytestmark = pytest.mark.usefixtures("no_figure")

HEAD = "import mesa, networkx as nx, mesa_sociallearn as sl\nRING = nx.cycle_graph(5)\n"
LEARNERS = "def build(rng): return sl.SocialLearningModel(RING, sl.Gaussian({}), 1, rng=rng, {})"
EDITS = {
    "a global list": "MEANS = [0, @]\n" + LEARNERS.format("MEANS", ""),
    "a function that it calls": "def means(): return [0, @]\n" + LEARNERS.format("means()", ""),
    "a base class": "class Base(sl.SpinModel):\n"
    "  def __init__(self, rng): super().__init__(sl.IsingDistribution(RING, 0.1, -@), rng=rng)\n"
    "class build(Base): pass",
    "an agent's stage": "class A(sl.LearningAgent):\n  def update(self, x): return super().update(x + @)\n"
    + LEARNERS.format("[0, 1]", "agent_class=A"),
    "what an agent keeps": "class A(sl.LearningAgent):\n  def step(self): self.purse = {'a': [self.belief[1] * @]}\n"
    + LEARNERS.format("[0, 1]", "agent_class=A"),
    "a column": "class A(sl.LearningAgent):\n  c = sl.Column(0.0)\n  def step(self): self.c += @\n"
    + LEARNERS.format("[0, 1]", "agent_class=A"),
    "a spin's column": "class A(sl.SpinAgent): c = sl.Column('up' if @ > 1 else 'down')\n"
    "def build(rng): return sl.SpinModel(sl.IsingDistribution(RING, 0.1), agent_class=A, rng=rng)",
    "what a rule keeps": "class R(sl.Rule):\n  def share(self, x): self.seen = @; return x\n"
    + LEARNERS.format("[0, 1]", "rule=R()"),
    "a plain Mesa agent": "class build(mesa.Model):\n"
    "  def __init__(self, rng): super().__init__(rng=rng); mesa.Agent(self)._mood = 'up' if @ > 1 else 'down'",
    "a plain Mesa model": "class build(mesa.Model):\n"
    "  def __init__(self, rng): super().__init__(rng=rng); self.level = self.rng.random(3) * @",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def built(source, value):
    exec(HEAD + source.replace("@", value), scope := {})
    return scope["build"]


@pytest.mark.parametrize("replicates", [3, 5], ids=["reused", "extended"])
@pytest.mark.parametrize("source", EDITS.values(), ids=EDITS)
def test_an_edit_is_refused_even_if_no_measure_shows_it(study, tmp_path, source, replicates):
    options = {"steps": 5, "measures": ["steps"]}
    study(built(source, "0.1"), replicates=3, **options)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"different study: its run at replicate \d now ends with other values"):
        study(built(source, "2.0"), replicates=replicates, **options)
    assert contents(tmp_path) == before
    assert len(study(built(source, "(0.05 + 0.05)"), replicates=replicates, **options)) == replicates


def test_an_edit_to_an_ensemble_or_a_measure_is_refused(study):
    def ensemble(gap):
        return sl.register("edited", ensemble=True)(lambda rng: ring(rng, gap)) and "edited"

    study(ensemble(5), measures=["accuracy"])
    with pytest.raises(ValueError, match="other values of 'beliefs'"):
        study(ensemble(5.001), measures=["accuracy"])
    study(out="measure", measures={"twice": lambda model: 2 * model.steps}, steps=3)
    with pytest.raises(ValueError, match="now gives other values of 'twice'"):
        study(out="measure", measures={"twice": lambda model: 3 * model.steps}, steps=3)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr("mesa_sociallearn.scenarios.registry._registered", {})


@pytest.mark.parametrize("edited", [0, 17, 29])
def test_an_edit_that_touches_one_point_is_found(study, monkeypatch, edited):
    monkeypatch.setattr(reproduction, "_SECONDS", 600)
    study(lambda rng, x: Walk(rng, x), sweep={"x": range(30)}, steps=1)
    with pytest.raises(ValueError, match=f"x = {edited}, replicate 0"):
        study(lambda rng, x: Walk(rng, x + (x == edited)), sweep={"x": range(30)}, steps=1)


def test_points_that_are_no_longer_asked_for_are_checked_before_others_join_them(study):
    for values in ([1, 2], [3]):
        study(lambda rng, x: Walk(rng, x), sweep={"x": values}, steps=1)
    with pytest.raises(ValueError, match="now gives other values"):
        study(lambda rng, x: Walk(rng, -x), sweep={"x": [4]}, steps=1)


def test_a_new_default_does_not_inherit_the_runs_of_the_old_one(study):
    study(lambda rng, x=1: Walk(rng, x), sweep={"x": [1]}, steps=1)
    with pytest.raises(ValueError, match="the default of x was 1 and is now 2"):
        study(lambda rng, x=2: Walk(rng, x), sweep={"x": [2]}, steps=1)


def test_a_large_study_repeats_few_of_its_runs(study, monkeypatch):
    monkeypatch.setattr(reproduction, "_SMALL_STUDY", 100)
    monkeypatch.setattr(reproduction, "_SPARE", 0)
    calls = itertools.count()

    def counted(rng, x):
        next(calls)
        return Walk(rng, x)

    for _ in range(2):
        study(counted, sweep={"x": range(40)}, replicates=5, steps=1)
    assert next(calls) == 200 + 1 + 3


@pytest.mark.parametrize("edited", [7, 23])
def test_a_large_study_goes_on_over_its_points_in_the_time_that_its_work_earns(study, tmp_path, monkeypatch, edited):
    monkeypatch.setattr(reproduction, "_SMALL_STUDY", 10)
    monkeypatch.setattr(reproduction, "_SPARE", 10**6)
    before = study(lambda rng, x: Walk(rng, x), sweep={"x": range(30)}, steps=1)
    with pytest.raises(ValueError, match=f"x = {edited}, replicate 0 now gives other values"):
        study(lambda rng, x: Walk(rng, x + (x == edited)), sweep={"x": range(30)}, steps=1, replicates=2)
    assert_frame_equal(sl.load_results(tmp_path / "out"), before)


def test_a_file_that_a_function_reads_may_not_change_while_the_study_runs(study, tmp_path):
    (path := tmp_path / "drift.txt").write_text("1")

    def reading(rng, x):
        if x == 3:
            path.write_text("2")
        return Walk(rng, float(path.read_text()))

    with pytest.raises(ValueError, match=r"x = 0, replicate 0 now gives other values .* moved to"):
        study(reading, sweep={"x": range(6)}, steps=1)
    assert len(list(tmp_path.glob("out/set-aside-*/*.parquet"))) == 6
    assert not (tmp_path / "out" / "summary.csv").exists()
    again, fresh = (study(reading, out, sweep={"x": range(6)}, steps=1) for out in ("out", "fresh"))
    assert_frame_equal(again, fresh)


def test_a_clock_is_no_edit_but_a_model_without_a_seed_cannot_be_checked(study, caplog):
    def timed(rng):
        model = Walk(rng)
        model.began, model.broken = time.time_ns() % 10**9, np.ndarray
        return model

    study(timed, steps=2)
    assert len(study(timed, steps=2, replicates=2)) == 2
    assert "'model.began' can differ" in caplog.text
    study(lambda rng: Walk(None), "unseeded")
    with pytest.raises(ValueError, match="two runs with one seed differ in 'position'"):
        study(lambda rng: Walk(None), "unseeded")


def test_a_signature_ignores_rounding_and_sees_a_swap():
    values = np.random.default_rng(0).choice([-1.0, 1.0, -np.inf], 10_000)
    swapped = values.copy()
    swapped[[np.argmax(values > 0), np.argmax(values == -1)]] = -1, 1
    assert not differing_parts(signature({"x": values}), signature({"x": values * (1 + 1e-14), "new": 1}))
    assert differing_parts(signature({"x": values}), signature({"x": swapped})) == ["x"]


def test_agents_that_refer_to_each_other_leave_a_signature(study):
    def pair(rng):
        model = mesa.Model(rng=rng)
        one, other = mesa.Agent(model), mesa.Agent(model)
        one.friend, other.friend, model.huge, model.loop = other, one, 10**400, []
        model.loop.append(model.loop)
        return model

    for replicates in (1, 2):
        assert len(study(pair, measures=["steps"], steps=1, replicates=replicates)) == replicates


def test_a_later_version_extends_a_folder_that_it_reproduces(study, tmp_path):
    study(steps=5)
    path = tmp_path / "out" / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["versions"][0]["mesa-sociallearn"] = "0.0.1"
    path.write_text(json.dumps(manifest))
    assert_frame_equal(study(steps=5, replicates=3), study(out="fresh", steps=5, replicates=3))
    assert len(json.loads(path.read_text())["versions"]) == 2


@pytest.fixture
def stored(tmp_path):
    """Folders that version 0.1.0 wrote, each beside what it loaded from them."""
    with zipfile.ZipFile(Path(__file__).with_name("first_release.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", first_release.SOUND | first_release.WRONG)
def test_a_folder_of_format_1_opens_whole(stored, name, caplog):
    runs = sl.load_results(stored / name)
    assert_frame_equal(runs.fillna(np.nan), pd.read_csv(stored / f"{name}.csv"), check_dtype=False)
    summary = sl.load_results(stored / name, summary=True)
    assert_frame_equal(summary.fillna(np.nan), pd.read_csv(stored / name / "summary.csv"), check_dtype=False)
    assert ("version 0.1.0" in caplog.text) == (name not in ("built-in", "spins"))


@pytest.mark.parametrize("name", first_release.SOUND)
def test_a_sound_folder_of_format_1_is_extended(stored, name, caplog):
    before = contents(stored / name / "runs")
    result = first_release.run(name, stored / name, replicates=5)
    assert 2 * result.reused == 3 * result.computed
    assert before.items() < contents(stored / name / "runs").items()
    first_release.run(name, stored / "fresh", replicates=5)
    assert_frame_equal(sl.load_results(stored / name), sl.load_results(stored / "fresh"))
    assert not caplog.text
    # From now on, damage to the old files is seen too.
    path, content = before.popitem()
    path.write_bytes(content.replace(b"parquet-cpp", b"Parquet-cpp"))
    assert first_release.run(name, stored / name, replicates=5).computed == 3


@pytest.mark.parametrize("name", first_release.WRONG)
def test_runs_that_the_first_release_got_wrong_are_refused(stored, name, monkeypatch):
    monkeypatch.setattr(reproduction, "_RUNS_OF_FORMAT_1", 2)
    before = contents(stored / name)
    with pytest.raises(ValueError, match=r"now gives other values .* version 0\.1\.0 got these runs wrong"):
        first_release.run(name, stored / name)
    assert contents(stored / name) == before


def test_a_folder_of_format_1_gains_signatures_when_it_is_first_checked(stored):
    options = {"steps": 12, "replicates": 3, "workers": 1, "sweep": {"drift": [0, 1]}}

    def labelled(label):
        return lambda rng, drift=0.0: (model := Walk(rng, drift), setattr(model, "label", label)) and model

    assert sl.run_study(labelled("a"), stored / "mesa", **options).reused == 6
    with pytest.raises(ValueError, match=r"model\.label"):
        sl.run_study(labelled("b"), stored / "mesa", **options)


def test_the_stored_built_in_study_is_extended(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "old")
    options = {"sweep": {"weight": [0.1, 0.5, 0.9]}, "steps": 50, "replicates": 3, "workers": 1}
    assert sl.run_study("truth-in-between", tmp_path / "old", **options).reused == 6
