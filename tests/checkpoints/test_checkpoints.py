import copy
import gzip
import json
import math
import pickle
import pickletools
import zipfile
from pathlib import Path

import cloudpickle
import mesa
import pytest
from numpy.testing import assert_array_equal

import mesa_sociallearn as sl
from mesa_sociallearn.abm import checkpoint
from tests.checkpoints import cases

FOLDER = Path(__file__).with_name("stored")
STORED = [
    pytest.param(path, name.removesuffix(".pickle"), id=f"{path.stem}: {name}")
    for path in sorted(FOLDER.glob("*.zip"))
    for name in zipfile.ZipFile(path).namelist()
    if name.endswith(".pickle")
]
needs_events = pytest.mark.skipif(not cases.HAS_EVENTS, reason="Mesa schedules events from 3.5 on")


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def assert_same_future(model, name, expected):
    seen = cases.future(model, name)
    assert list(seen) == list(expected)
    for what, values in expected.items():
        # pandas 2 marks missing text with None, and pandas 3 with NaN.
        found, values = ([math.nan if each is None else each for each in column] for column in (seen[what], values))
        close = [pytest.approx(each, rel=1e-9, nan_ok=True) if isinstance(each, float) else each for each in values]
        assert found == close, what


@pytest.fixture
def opened(write):
    return lambda data: sl.load_model(write(data, "model.pickle"))


@pytest.mark.parametrize(("path", "name"), STORED)
def test_a_stored_model_carries_on_as_the_version_that_wrote_it_did(path, name, opened):
    with zipfile.ZipFile(path) as archive:
        data, expected = archive.read(f"{name}.pickle"), json.loads(archive.read(f"{name}.json"))
    if name == "events" and not cases.HAS_EVENTS:
        with pytest.raises(ValueError, match=r"Mesa 3\.5|mesa\.time"):
            opened(data)
        return
    model = opened(data)
    # Saving it again is the last step of an upgrade.
    again = pickled(model)
    assert_same_future(model, name, expected)
    assert_same_future(again, name, expected)


@pytest.mark.parametrize(("path", "name"), [each for each in STORED if each.id.startswith("0.1.0")])
def test_plain_pickle_never_half_opens_a_model_of_the_first_release(path, name):
    with zipfile.ZipFile(path) as archive, pytest.raises((AttributeError, ModuleNotFoundError)) as error:
        pickle.loads(archive.read(f"{name}.pickle"))
    assert "sl.load_model" in str(error.value) or (path.stem.endswith("3.5") and not cases.HAS_EVENTS)


def test_results_that_an_old_model_keeps_in_its_attributes_still_work(opened):
    with zipfile.ZipFile(FOLDER / "0.1.0-mesa-3.3.zip") as archive:
        assert opened(archive.read("prediction.pickle")).expected.winner == 6 * ["cloud"]
        cooling, fitted = opened(archive.read("cooling.pickle")), opened(archive.read("fits.pickle"))
    for fit, (description, coupling) in zip(fitted.fits, fitted.described, strict=True):
        assert fit.describe() == description
        assert_array_equal(fit.coupling, coupling)
    assert cooling.start.exact().means.to_numpy() == pytest.approx(cooling.exact_means)


def test_an_old_attribute_named_like_an_argument_is_not_assigned_by_a_guess(opened, caplog):
    with zipfile.ZipFile(FOLDER / "0.1.0-own-names.zip") as archive:
        model = opened(archive.read("own names.pickle"))
    assert "Wary.trust()" in caplog.text
    with pytest.raises(ValueError, match=r"del model\.activity"):
        model.activity = 0
    del model.activity
    model.activity = 0
    assert not model.system.activity.any()


@pytest.mark.parametrize("name", cases.CASES)
def test_pickles_and_copies_carry_on_alike_and_leave_the_model_as_it_was(name):
    model = cases.started(name)
    twins = [pickled(model), copy.deepcopy(model), copy.copy(model)]
    assert all(vars(twin).keys() == vars(model).keys() for twin in twins)
    expected = cases.future(cases.started(name), name)
    for each in (*twins, model):
        assert_same_future(each, name, expected)


@pytest.mark.parametrize("name", [name for name in cases.CASES if name not in ("prediction", "fits")])
def test_a_pickle_names_only_public_classes_by_their_public_names(name):
    operations = pickletools.genops(pickle.dumps(cases.started(name), protocol=3))
    named = [argument.split() for operation, argument, _ in operations if operation.name == "GLOBAL"]
    ours = [(module, member) for module, member in named if module.startswith("mesa_sociallearn")]
    assert ours
    assert all(module == "mesa_sociallearn" and member in sl.__all__ for module, member in ours), ours
    assert not [member for module, member in named if module.startswith("mesa") and member.startswith("_")]


@pytest.mark.parametrize("name", ["stock", "spins"])
def test_every_private_attribute_has_its_place_in_the_format(name):
    """If this fails, give the new attribute to its class's ``_save`` and ``_restore``."""
    saved = cases.started(name).__reduce_ex__(4)[2]
    assert set(saved["attributes"]) <= {"collect_every", "datacollector", "log_prior"}


@pytest.mark.parametrize("first", ["agent", "collector", "grid"])
def test_a_part_that_is_pickled_first_belongs_to_the_model(first):
    model = cases.started("town")
    parts = {"agent": model.agent_at("a"), "collector": model.datacollector, "grid": model.grid}
    part, twin = pickled((parts[first], model))
    assert part is {"agent": twin.agent_at("a"), "collector": twin.datacollector, "grid": twin.grid}[first]
    assert_same_future(twin, "town", cases.future(model, "town"))


def test_an_attribute_that_holds_mesas_live_set_stays_live():
    model = cases.started("stock")
    model.agent_at("a").everyone = model.agents
    twin = pickled(model)
    twin.remove_agents(["b"])
    assert [agent.node for agent in twin.agent_at("a").everyone] == list("acdef")


class Logged(sl.SpinModel):
    __slots__ = ("title",)

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "log"}

    def __setstate__(self, state):
        vars(self).update(state, log="reopened")


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_a_subclass_keeps_its_own_say_in_pickling(duplicate):
    model = cases.spins(kind=Logged)
    model.log = (line for line in ())
    twin = duplicate(model)
    assert twin.log == "reopened"
    assert_same_future(twin, "spins", cases.future(model, "spins"))


def test_classes_and_reporters_from_a_notebook_travel_by_cloudpickle(opened):
    class Local(sl.SpinAgent):
        def update(self):
            return 1

    model = cases.spins(agent_class=Local)
    model.datacollector.add_reporters({"twice": lambda model: 2 * model.steps})
    data = cloudpickle.dumps(model)
    assert b"mesa_sociallearn." not in data
    twin = opened(data)
    twin.run(2)
    assert twin.spins.tolist() == [1, -1, 1, 1, 1, 1]
    assert twin.datacollector.model_vars["twice"] == [0, 2, 4]


class Saving(sl.SocialLearningModel):
    def step(self):
        super().step()
        if self.steps == 3:
            self.saved = pickle.dumps(self)


def test_a_model_saved_at_the_end_of_its_own_step_carries_on_with_every_record():
    model = cases.learners(kind=Saving)
    model.run(6)
    twin = pickle.loads(model.saved)
    twin.run(3)
    assert_array_equal(twin.datacollector.to_xarray().log_belief, model.datacollector.to_xarray().log_belief)


def test_a_model_is_not_saved_halfway_through_a_stage():
    class Hasty(sl.LearningAgent):
        def observe(self):
            pickle.dumps(self.model)

    with pytest.raises(ValueError, match="not within a stage"):
        cases.learners(agent_class=Hasty).step()


class Watched(sl.SpinModel):
    def note(self, signal):
        self.last_time = self.time


@needs_events
def test_observers_scenarios_and_events_stay_with_the_model():
    model = cases.spins(kind=Watched)
    model.scenario = mesa.experimental.scenarios.Scenario(rng=7, size=3)
    model.observe("time", "changed", model.note)
    model.alarm = model.schedule_event(model.remove_all_agents, at=3)
    model.run_for(1.5)
    twin = pickled(model)
    twin.alarm.cancel()
    twin.run_for(2.5)
    assert (twin.steps, twin.last_time, twin.scenario.size, len(twin.agents)) == (4, 4, 3, 6)


def test_several_models_in_one_pickle_open_together(opened):
    models = opened(pickle.dumps({name: cases.started(name) for name in ("stock", "spins")}))
    assert [model.steps for model in models.values()] == [4, 4]


def test_what_cannot_be_opened_gets_a_message_that_names_the_cause(opened, monkeypatch):
    data = pickle.dumps(cases.started("town"))
    for damaged in (
        b"",
        data[: len(data) // 2],
        gzip.compress(data),
        b"col,belief\n0,0.5\n",
        b"Index\n",
        data[:99] + b".",
    ):
        with pytest.raises(ValueError, match="not a whole pickle"):
            opened(damaged)
    with pytest.raises(ValueError, match="holds a list, and no model"):
        opened(pickle.dumps([1, 2]))
    monkeypatch.setattr(checkpoint, "FORMAT", 0)
    with pytest.raises(ValueError, match="saved in format 1, by a later"):
        opened(data)
    monkeypatch.delattr(cases, "Gossip")
    with pytest.raises(ValueError, match=r"needs Gossip from the module tests\.checkpoints\.cases"):
        opened(data)
