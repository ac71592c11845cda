"""Whichever way a model is taken forward, it follows the path of a plain loop of ``step``."""

import copy
import functools
import pickle
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mesa_sociallearn as sl
from mesa_sociallearn.abm.copies import independent_copy
from mesa_sociallearn.core.seeds import as_key
from mesa_sociallearn.learning.engine.observation_source import Noise
from mesa_sociallearn.learning.ensembles import simulate as ensembles
from mesa_sociallearn.learning.ensembles.together import TogetherRunner
from mesa_sociallearn.scenarios.scenario import FunctionScenario
from mesa_sociallearn.viz.app.session import Session
from tests.promises.door_cases import CASES, CERTAIN, NO_ENSEMBLE, TOGETHER

STEPS, SEED = 8, 3


def state(model):
    return model.spins if isinstance(model, sl.SpinModel) else model.log_beliefs


def stepped(model, end=STEPS):
    while model.steps < end and model.running:
        model.step()
    return model


def records(model):
    columns = model.datacollector._columns_in
    return [
        (block.steps.tolist(), block.reader.agent_vars(block.states), columns(block)) for block in each_record(model)
    ]


def each_record(model):
    history = model.datacollector.history
    return [history.blocks(position, position + 1)[0] for position in range(len(history))]


def assert_same(model, expected):
    assert (model.steps, getattr(model, "time", None)) == (expected.steps, getattr(expected, "time", None))
    assert [agent.unique_id for agent in model.agents] == [agent.unique_id for agent in expected.agents]
    assert_array_equal(state(model), state(expected))
    np.testing.assert_equal(records(model), records(expected))


def run(name):
    model = CASES[name](SEED)
    model.run(3)
    model.run(STEPS - 3)
    assert_same(model, stepped(CASES[name](SEED)))


def carried_over(name, duplicate):
    model = stepped(CASES[name](SEED), 3)
    twin = duplicate(model)
    twin.run(STEPS - 3)
    expected = stepped(CASES[name](SEED))
    assert_same(twin, expected)
    assert_same(stepped(model), expected)


def interrupted(name):
    model, struck = CASES[name](SEED), set()

    def strike(model):
        if model.steps in (1, 4) and model.steps not in struck:
            struck.add(model.steps)
            raise KeyboardInterrupt
        return model.steps

    model.datacollector.add_reporters({"clock": "steps", "struck": strike})
    for failing in (1, 4):
        with pytest.raises(KeyboardInterrupt):
            model.run(STEPS)
        assert_same(model, stepped(CASES[name](SEED), failing - 1))
    model.run(STEPS - 3)
    assert_same(model, stepped(CASES[name](SEED)))
    assert model.datacollector.model_vars["clock"] == list(range(model.steps + 1))


def session(name):
    scenario = FunctionScenario(name=name, factory=CASES[name], seed=SEED)
    page = Session(lambda: scenario)
    page.restart()
    for _ in range(STEPS):
        page.step()
    assert not page.problem
    assert_same(page.model, stepped(CASES[name](SEED)))


def digest(model):
    return float(np.tanh(state(model)).ravel() @ np.sin(np.arange(state(model).size)))


def study(name, folder):
    sl.run_study(CASES[name], folder, steps=STEPS, replicates=2, measures={"digest": digest}, workers=1)
    runs = sl.load_results(folder)
    assert runs.digest.tolist() == [digest(stepped(CASES[name](seed))) for seed in runs.seed.tolist()] != []


def simulate(name):
    model = stepped(CASES[name](SEED), 2)
    if isinstance(model, sl.SpinModel):
        pytest.skip("Spin models have no simulate().")
    if name in NO_ENSEMBLE:
        with pytest.raises(ValueError, match=NO_ENSEMBLE[name]):
            model.simulate(STEPS - 2, runs=9)
    else:
        with mock.patch.object(ensembles, "_take_runs", wraps=ensembles._take_runs) as attempts:
            result = model.simulate(STEPS - 2, runs=9, rng=0).isel(step=-1)
        assert attempts.call_args.args[1] is TogetherRunner or name not in TOGETHER
        ends = result.log_belief.values
        assert len(np.unique(ends, axis=0)) == (1 if name in CERTAIN else 9)
        for number in (0, 7):
            alone = independent_copy(model, [int(as_key(0)), number], {})
            alone._engine.reseed(Noise(as_key(0), number, in_ensemble=True))
            assert_array_equal(ends[number], stepped(alone).log_beliefs)
            for column in alone._own_columns().arrays:
                assert_array_equal(result[column][number], alone.column(column))
    assert_same(stepped(model), stepped(CASES[name](SEED)))


DOORS = {
    "run": run,
    "copy": functools.partial(carried_over, duplicate=copy.deepcopy),
    "pickle": functools.partial(carried_over, duplicate=lambda model: pickle.loads(pickle.dumps(model))),
    "interrupted": interrupted,
    "session": session,
    "study": study,
    "simulate": simulate,
}


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("case", CASES)
def test_the_same_through_every_door(case, door, tmp_path):
    DOORS[door](case, *[tmp_path] * (door == "study"))
